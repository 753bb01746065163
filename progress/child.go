package progress

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/headway/headway/internal/shape"
)

// onceParent returns the depth of the outermost running Once, or zero. When that is done, no
// step inside it is reached until its own input changes.
func (s *stack) onceParent() int {
	return slices.IndexFunc(s.frames, func(f frame) bool { return f.once }) + 1
}

// checkChild refuses a step that would have to run while its parent is done.
func (r *Run) checkChild(c *call) error {
	if len(c.inputs) == 0 && c.every == 0 {
		return nil
	}
	switch depth := r.onceParent(); {
	case depth == 0:
		return nil
	case c.every > 0 && !slices.ContainsFunc(r.frames[:depth], func(f frame) bool { return f.once && 0 < f.every && f.every <= c.every }):
		return r.unreachable(depth, "it would never repeat")
	case !r.parentValues(depth, c.key).IsSuperset(valuesIn(c.inputs)):
		return r.unreachable(depth, "its input has a value that its parent's input or key lacks, and a change would be missed")
	}
	return nil
}

// checkKeys refuses an Each whose keys come from the spec, and would change while its parent is done.
func (r *Run) checkKeys(name string, keys []string) error {
	depth := r.onceParent()
	if depth == 0 || r.parentValues(depth, "").IsSuperset(valuesIn([]any{keys})) || !r.fromSpec(name, keys) {
		return nil
	}
	return r.unreachable(depth, "its keys come from the spec but are not in its parent's input, and a change would be missed")
}

// fromSpec reports whether the keys of an Each are values in the spec. With no keys to go by, it
// looks for an empty list there that has a word of the step's name.
func (r *Run) fromSpec(name string, keys []string) bool {
	if len(keys) > 0 {
		return valuesIn([]any{r.desired()}).IsSuperset(valuesIn([]any{keys}))
	}
	words := strings.FieldsFunc(lastName(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return shape.IsEmptyList(r.under.obj, "spec", word) })
}

// parentValues returns the inputs of the handlers up to the depth, and all keys.
func (s *stack) parentValues(depth int, key string) values {
	return valuesFrom(append(s.inputsUpTo(depth), s.keysAround(key)...))
}

// keysAround returns the keys of the running handlers, and the given one unless it is empty.
func (s *stack) keysAround(key string) (keys []any) {
	for i := range s.frames {
		if s.frames[i].key != "" {
			keys = append(keys, s.frames[i].key)
		}
	}
	if key != "" {
		keys = append(keys, key)
	}
	return keys
}

func (s *stack) inputsUpTo(depth int) (inputs []any) {
	for i := range s.frames[:depth] {
		inputs = append(inputs, s.frames[i].inputs...)
	}
	return inputs
}

func (s *stack) unreachable(depth int, problem string) error {
	return fmt.Errorf("%s, since the Once step %q is not entered when it is done: call it beside that step, or inside an Ensure", problem, s.frames[depth-1].label())
}
