package status

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/shape"
)

// Differing returns the fields of the status, ledgers aside, in which two objects of
// one type differ in memory. They may still be the same as JSON.
func Differing[T shape.Object](a, b T) []string { return differing(view(a), view(b)) }

func differing(first, second shape.Status) (names []string) {
	fields := first.Fields()
	for i := range fields {
		if f := &fields[i]; !holdsLedgers(f) && !same(f.Values(&first, &second)) {
			names = append(names, f.Name)
		}
	}
	if fields != nil {
		return names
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

// same is reflect.DeepEqual with shortcuts, which halve the time of a settled pass.
func same(a, b reflect.Value) bool {
	switch kind := a.Kind(); {
	case !a.IsValid() || !b.IsValid(): // Behind a nil pointer.
		return (!a.IsValid() || a.IsZero()) && (!b.IsValid() || b.IsZero())
	case kind == reflect.String:
		return a.String() == b.String()
	case a.CanInt():
		return a.Int() == b.Int()
	case kind < reflect.Array:
		return a.Equal(b)
	case (kind == reflect.Slice || kind == reflect.Map) && a.Len()+b.Len() == 0:
		return a.IsNil() == b.IsNil()
	}
	if first, ok := reflect.TypeAssert[[]metav1.Condition](a); ok {
		second, _ := reflect.TypeAssert[[]metav1.Condition](b)
		return slices.Equal(first, second)
	}
	if first, ok := reflect.TypeAssert[map[string]string](a); ok { // DeepEqual allocates for each entry.
		second, _ := reflect.TypeAssert[map[string]string](b)
		return maps.Equal(first, second)
	}
	return reflect.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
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
