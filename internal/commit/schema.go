package commit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/headway/headway/internal/shape"
)

// schema is what refusals have shown about the CRD's schema. The zero schema takes all.
type schema struct {
	// noZeros lists the paths in the status whose zero the server refuses.
	noZeros []string
	// conditionLacks lists the fields that the conditions of an unstructured object lack.
	conditionLacks []string
	// required lists the paths that the server has missed in the course of a save.
	required []string
}

var conditionField = regexp.MustCompile(`^conditions\[\d+\]\.(observedGeneration|lastTransitionTime|reason|message)$`)

// after returns the schema to try next after a refusal of a patch that set the zeros, and
// false if the refusal is not about what the library adds by itself.
func (s schema) after(r *Refusal, zeros []string, obj shape.Object) (schema, bool) {
	wanted := func(zero string) bool {
		return slices.ContainsFunc(r.missing, func(path string) bool { return within(zero, path) })
	}
	if slices.ContainsFunc(s.noZeros, wanted) { // It was left out on suspicion, or the CRD has changed.
		s.noZeros, s.required = slices.DeleteFunc(slices.Clone(s.noZeros), wanted), slices.Concat(s.required, r.missing)
		return s, true
	}
	before := len(s.noZeros) + len(s.conditionLacks)
	s.noZeros = slices.Concat(s.noZeros, s.suspects(r, zeros))
	view, _ := shape.StatusOf(obj)
	for _, path := range r.paths {
		if match := conditionField.FindStringSubmatch(path); match != nil && r.unknown && view.Fields() == nil && !slices.Contains(s.conditionLacks, match[1]) {
			s.conditionLacks = append(slices.Clip(s.conditionLacks), match[1])
		}
	}
	return s, len(s.noZeros)+len(s.conditionLacks) > before
}

// suspects returns the zeros that may have caused a refusal.
func (s schema) suspects(r *Refusal, zeros []string) []string {
	if r.paths == nil {
		zeros = those(zeros, func(zero string) bool {
			return !slices.ContainsFunc(s.required, func(path string) bool { return within(zero, path) })
		})
	}
	for _, clue := range []func(zero string) bool{
		func(zero string) bool { return r.names(zero) && !slices.Contains(s.required, zero) },
		func(zero string) bool { // It brought an object into being, which is refused or incomplete.
			return slices.ContainsFunc(r.paths, func(path string) bool { return within(zero, path) && zero != path }) ||
				slices.ContainsFunc(r.missing, func(path string) bool { return within(zero, path[:max(0, strings.LastIndex(path, "."))]) })
		},
		func(zero string) bool {
			return r.paths == nil && strings.Contains(r.said, zero[strings.LastIndex(zero, ".")+1:])
		},
		func(string) bool { return r.paths == nil },
	} {
		if found := those(zeros, clue); len(found) > 0 {
			return found
		}
	}
	return nil
}

func those(all []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return !keep(item) })
}
