package status

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/headway/headway/internal/shape"
)

// ErrUnencodable is for a status that cannot be sent.
var ErrUnencodable = errors.New("the status cannot be encoded as JSON: look for a NaN, or a value of the wrong type")

// Change is the fields and conditions in which two statuses differ, as they are in
// each. The zero Change is none.
type Change struct{ before, after object }

// Ignore names what a Change leaves out, because the library writes it itself.
type Ignore struct {
	Conditions []string
	Fields     []string
}

// Between returns the change from one object's status to another's.
func Between[T shape.Object](before, after T, ignore Ignore) (Change, error) {
	from, to, err := decodeBoth(before, after, Differing(before, after))
	c := Change{from, to}.Without(ignore.Fields)
	return c.WithoutConditions(func(conditionType string) bool { return slices.Contains(ignore.Conditions, conditionType) }), err
}

// Empty reports whether c changes nothing.
func (c Change) Empty() bool { return len(c.before)+len(c.after) == 0 }

// Fields returns the names of the fields that c changes.
func (c Change) Fields() []string { return keysOf(c.before, c.after) }

// Conditions returns the types of the conditions that c sets.
func (c Change) Conditions() []string {
	list, _ := conditionsIn(c.after["conditions"])
	return list.ids
}

// Without returns c with no change at the paths, which are as the API server words them
// without "status.": "id", "volume.size" or "items[2].name". A list counts as one value.
func (c Change) Without(paths []string) Change {
	before, after := without(c.before, c.after, "", paths)
	return Change{before, after}
}

func without(before, after object, prefix string, paths []string) (from, to object) {
	from, to = object{}, object{}
	for _, key := range keysOf(before, after) {
		path, old, value := prefix+key, before[key], after[key]
		below := func(p string) bool { return strings.HasPrefix(p, path+".") }
		oldFields, fields, _, nested := allOf[object](old, value, nil)
		switch {
		case slices.ContainsFunc(paths, func(p string) bool { return p == path || strings.HasPrefix(p, path+"[") }):
			continue
		case slices.ContainsFunc(paths, below) && (!nested || old == nil || value == nil): // A part may not be valid without the rest.
			continue
		case slices.ContainsFunc(paths, below):
			old, value = without(oldFields, fields, path+".", paths)
		}
		if !sameJSON(old, value) {
			from[key], to[key] = old, value
		}
	}
	return from, to
}

// Touches reports whether c changes anything at the paths.
func (c Change) Touches(paths []string) bool { return !c.Equal(c.Without(paths)) }

// Paths returns where c changes something, with the type in place of a condition's number.
func (c Change) Paths() (paths []string) {
	var walk func(prefix string, patch object)
	walk = func(prefix string, patch object) {
		for _, key := range keysOf(patch, nil) {
			if inner, ok := patch[key].(object); ok && len(inner) > 0 {
				walk(prefix+key+".", inner)
			} else {
				paths = append(paths, prefix+key)
			}
		}
	}
	from, _ := conditionsIn(c.before["conditions"])
	to, _ := conditionsIn(c.after["conditions"])
	for _, conditionType := range keysOf(from.byID, to.byID) {
		paths = append(paths, "conditions["+conditionType+"]")
	}
	rest := c.WithoutConditions(func(string) bool { return true })
	walk("", mergePatch(rest.before, rest.after))
	return paths
}

// WithoutConditions returns c with no change to the conditions for which drop is true.
func (c Change) WithoutConditions(drop func(conditionType string) bool) Change {
	from, fromOK := conditionsIn(c.before["conditions"])
	to, toOK := conditionsIn(c.after["conditions"])
	if !fromOK || !toOK {
		return c
	}
	changed := func(conditionType string) bool {
		return !sameJSON(from.byID[conditionType], to.byID[conditionType]) && !drop(conditionType)
	}
	c = c.Without([]string{"conditions"})
	if before, after := from.items(changed), to.items(changed); len(before)+len(after) > 0 {
		c.before["conditions"], c.after["conditions"] = before, after
	}
	return c
}

// WithoutMessages returns c without the conditions in which only the message changes.
func (c Change) WithoutMessages() Change {
	from, _ := conditionsIn(c.before["conditions"])
	to, _ := conditionsIn(c.after["conditions"])
	return c.WithoutConditions(func(conditionType string) bool {
		before, _ := from.byID[conditionType].(object)
		after, _ := to.byID[conditionType].(object)
		patch := mergePatch(before, after)
		_, changed := patch["message"]
		// Some helpers move a time with the message.
		maps.DeleteFunc(patch, func(key string, value any) bool { return key == "message" || isTime(value) && isTime(before[key]) })
		return changed && len(patch) == 0
	})
}

// OnlyTimes reports whether c does nothing but replace times by other times.
func (c Change) OnlyTimes() bool { return c.Empty() || sameButTimes(c.before, c.after) }

func sameButTimes(a, b any) bool {
	if first, second, _, ok := allOf[object](a, b, nil); ok {
		return maps.EqualFunc(first, second, sameButTimes)
	}
	if first, second, _, ok := allOf[[]any](a, b, nil); ok {
		return slices.EqualFunc(first, second, sameButTimes)
	}
	return sameJSON(a, b) || isTime(a) && isTime(b)
}

func isTime(value any) bool {
	text, _ := value.(string)
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}

// Apply makes the change in obj's status. With yield set, a value that has also
// changed there stays as it is.
func (c Change) Apply(obj shape.Object, yield bool) error {
	if c.Empty() {
		return nil
	}
	names := c.Fields()
	current, err := decode(obj, names)
	if err != nil {
		return err
	}
	merged := mergeObjects(c.before, c.after, current, yield)
	if conditions, ok := mergeConditions(c.before["conditions"], c.after["conditions"], current["conditions"], yield); ok {
		merged["conditions"] = conditions
	}
	data, err := json.Marshal(merged)
	if err != nil || shape.SetStatusJSON(obj, names, data) != nil {
		return ErrUnencodable
	}
	return nil
}

// decode returns the named fields of obj's status as JSON values.
func decode(obj shape.Object, names []string) (fields object, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	data, err := shape.StatusJSON(obj, names)
	if err != nil || utiljson.Unmarshal(data, &fields) != nil {
		return nil, ErrUnencodable
	}
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	return fields, nil
}

func decodeBoth(before, after shape.Object, names []string) (from, to object, err error) {
	if from, err = decode(before, names); err == nil {
		to, err = decode(after, names)
	}
	if err != nil {
		return nil, nil, err
	}
	return from, to, nil
}

// DropConditionFields removes the named fields from every condition of an unstructured object.
func DropConditionFields(obj shape.Object, names []string) {
	items, _ := view(obj).Map(false)["conditions"].([]any)
	for _, item := range items {
		fields, _ := item.(object)
		maps.DeleteFunc(fields, func(name string, _ any) bool { return slices.Contains(names, name) })
	}
}
