package status

import (
	"maps"
	"reflect"
	"slices"

	"github.com/headway/headway/internal/shape"
)

// Differing returns the fields of the status, ledgers aside, in which two objects of
// one type differ in memory. They may still be the same as JSON.
func Differing[T shape.Object](a, b T) []string { return differing(view(a), view(b)) }

func differing(first, second shape.Status) (names []string) {
	if first.Fields() != nil {
		return first.Differing(second, holdsLedgers)
	}
	from, to := withoutLedgers(first.Map(false)), withoutLedgers(second.Map(false))
	if maps.EqualFunc(from, to, sameJSON) {
		return nil
	}
	for _, name := range keysOf(from, to) {
		if !sameJSON(from[name], to[name]) {
			names = append(names, name)
		}
	}
	return names
}

func sameJSON(a, b any) bool {
	switch first := a.(type) {
	case map[string]any:
		second, ok := b.(map[string]any)
		return ok && maps.EqualFunc(first, second, sameJSON)
	case []any:
		second, ok := b.([]any)
		return ok && slices.EqualFunc(first, second, sameJSON)
	case string, int64, bool, nil:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// keysOf returns the keys of either map, sorted.
func keysOf(a, b object) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
