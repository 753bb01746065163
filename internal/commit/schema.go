package commit

import (
	"regexp"
	"slices"

	"github.com/headway/headway/internal/shape"
)

// schema is what refusals have shown about the CRD's schema. The zero schema takes all.
type schema struct {
	// noZeros lists the fields of the status whose zero the server refuses.
	noZeros []string
	// conditionLacks lists the fields that the conditions of an unstructured object lack.
	conditionLacks []string
	// retried is set once noZeros has been emptied in the course of a save.
	retried bool
}

var conditionField = regexp.MustCompile(`^conditions\[\d+\]\.(observedGeneration|lastTransitionTime|reason|message)$`)

// after returns the schema to try next after a refusal of a patch that set the zeros, and
// false if the refusal is not about what the library adds by itself.
func (s schema) after(r *Refusal, zeros []string, obj shape.Object) (schema, bool) {
	before := len(s.noZeros) + len(s.conditionLacks)
	if r.missing && !s.retried && slices.ContainsFunc(s.noZeros, r.names) { // The CRD has changed.
		return schema{conditionLacks: s.conditionLacks, retried: true}, true
	}
	for _, name := range zeros {
		if r.names(name) || r.paths == nil {
			s.noZeros = append(slices.Clip(s.noZeros), name)
		}
	}
	view, _ := shape.StatusOf(obj)
	for _, path := range r.paths {
		if match := conditionField.FindStringSubmatch(path); match != nil && r.unknown && view.Fields() == nil && !slices.Contains(s.conditionLacks, match[1]) {
			s.conditionLacks = append(slices.Clip(s.conditionLacks), match[1])
		}
	}
	return s, len(s.noZeros)+len(s.conditionLacks) > before
}
