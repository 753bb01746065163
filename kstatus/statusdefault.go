package kstatus

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/headway/headway/conditions"
)

// defaultProblem says what is wrong with the default of a status and how to mend it,
// or returns "". A good default is valid, and reads as InProgress.
func (n *node) defaultProblem() string {
	current, _ := n.defaultValue().(map[string]any)
	problem := "a new object reads as Current before its controller has run: "
	if n.readsAsInProgress(current) {
		if n.admits(current) {
			return ""
		}
		problem = "the server will refuse the default of the status, which does not fit the schema: "
	}
	proposal := map[string]any{}
	maps.Copy(proposal, current)
	delete(proposal, "observedGeneration")
	// A zero would vanish at the first update from a Go type with omitempty.
	if observed := n.field("observedGeneration"); observed == nil || observed.inRange(-1) {
		proposal["observedGeneration"] = -1.0
	} else if slices.Contains(n.Required, "observedGeneration") {
		return problem + "mark ObservedGeneration +optional, and check again"
	} else {
		proposal["conditions"] = []any{n.field("conditions").element().pendingCondition()}
	}
	if unfilled := n.fill(proposal, "status"); unfilled != "" {
		return problem + "mark " + unfilled + " +optional, and check again"
	}
	value, _ := json.Marshal(proposal)
	switch {
	case strings.Contains(string(value), "["): // +kubebuilder:default does not read JSON lists.
		return problem + "add the marker +default=" + string(value) + " to the Status field, in place of any +kubebuilder:default"
	case current != nil:
		return problem + "put the marker +kubebuilder:default=" + string(value) + " on the Status field, in place of its default"
	}
	return problem + "add the marker +kubebuilder:default=" + string(value) + " to the Status field"
}

func (n *node) defaultValue() any {
	if n == nil {
		return nil
	}
	return n.Default
}

// readsAsInProgress reports whether a status has an observedGeneration that no object's
// generation equals, or is Reconciling. The former may come from the field's own default.
func (n *node) readsAsInProgress(status map[string]any) bool {
	observed := status["observedGeneration"]
	if observed == nil && status != nil {
		observed = n.field("observedGeneration").defaultValue()
	}
	generation, _ := observed.(float64)
	list, _ := status["conditions"].([]any)
	return generation < 0 || slices.ContainsFunc(list, func(item any) bool {
		c, _ := item.(map[string]any)
		return c["type"] == conditions.Reconciling && c["status"] == "True"
	})
}

// pendingCondition has no Ready beside it, which a wrapped function could take for its own.
func (n *node) pendingCondition() map[string]any {
	c := map[string]any{"type": conditions.Reconciling, "status": "True"}
	for name, value := range map[string]string{"reason": "Pending", "message": "waiting for the controller", "lastTransitionTime": epoch} {
		if n.field(name) != nil {
			c[name] = value
		}
	}
	return c
}

// fill gives an object a valid value for each required field. It returns the path of a
// field for which it finds none, or "".
func (n *node) fill(object map[string]any, path string) (unfilled string) {
	if n == nil {
		return ""
	}
	for _, name := range n.Required {
		f := n.field(name)
		if value, ok := object[name]; f == nil || ok && f.admits(value) {
			continue
		}
		candidates := f.candidates()
		i := slices.IndexFunc(candidates, f.admits)
		if i < 0 {
			return path + "." + name
		}
		object[name] = candidates[i]
	}
	return ""
}

const epoch = "1970-01-01T00:00:00Z"

// candidates returns values that claim as little as possible, the best first.
func (n *node) candidates() []any {
	values := []any{n.Default}
	switch {
	case n.IntOrString, n.Type == "integer", n.Type == "number":
		values = append(values, 0.0)
		for _, bound := range []*float64{n.Minimum, n.Maximum} {
			if bound != nil {
				values = append(values, math.Ceil(*bound), math.Ceil(*bound)+1, math.Floor(*bound)-1)
			}
		}
	case n.Format == "date-time":
		values = append(values, epoch)
	case n.Type == "string" && n.Format != "": // No guess is sure to have the format.
	case n.Type == "string":
		values = append(values, "", "Pending", "Unknown", "pending", "unknown", "0")
	case n.Type == "boolean":
		values = append(values, false)
	case n.Type == "array":
		values = append(values, []any{})
	default:
		object := map[string]any{}
		n.fill(object, "")
		values = append(values, object)
	}
	return append(values, n.Enum...)
}

// admits reports whether a value passes the schema, CEL rules aside.
func (n *node) admits(value any) bool {
	if n == nil || value == nil {
		return n == nil
	}
	if n.Enum != nil && !n.lists(value) {
		return false
	}
	switch v := value.(type) {
	case float64:
		return n.inRange(v)
	case string:
		matches, _ := regexp.MatchString(n.Pattern, v)
		return matches && float64(len(v)) >= n.MinLength && (n.MaxLength == nil || float64(len(v)) <= *n.MaxLength)
	case []any:
		return float64(len(v)) >= n.MinItems && !slices.ContainsFunc(v, func(item any) bool { return !n.Items.admits(item) })
	case map[string]any:
		for name, inner := range v {
			if !n.Properties[name].admits(inner) {
				return false
			}
		}
		return float64(len(v)) >= n.MinProperties && !slices.ContainsFunc(n.Required, func(name string) bool { return v[name] == nil })
	}
	return true
}
