package shape

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Differs reports whether the field differs in memory between two statuses of its type.
func (f *Field) Differs(a, b *Status) bool {
	if len(f.index) == 1 && a.layout.inline {
		return !f.same(a.value.Field(f.index[0]), b.value.Field(f.index[0]))
	}
	first, second := f.in(a.value, false), f.in(b.value, false)
	if !first.IsValid() || !second.IsValid() { // Behind a nil pointer.
		return first.IsValid() && !first.IsZero() || second.IsValid() && !second.IsZero()
	}
	return !f.same(first, second)
}

// comparerFor returns reflect.DeepEqual for values of the type, or a faster function that agrees with it.
func comparerFor(t reflect.Type) func(a, b reflect.Value) bool {
	switch kind := t.Kind(); {
	case kind == reflect.String:
		return func(a, b reflect.Value) bool { return a.String() == b.String() }
	case reflect.Zero(t).CanInt():
		return func(a, b reflect.Value) bool { return a.Int() == b.Int() }
	case kind < reflect.Array:
		return reflect.Value.Equal
	case t == reflect.TypeFor[[]metav1.Condition]():
		return typed(slices.Equal[[]metav1.Condition])
	case t == reflect.TypeFor[map[string]string](): // DeepEqual allocates for each entry.
		return typed(maps.Equal[map[string]string, map[string]string])
	case kind == reflect.Slice, kind == reflect.Map, kind == reflect.Pointer:
		return nilOr(deepEqual)
	}
	return deepEqual
}

func deepEqual(a, b reflect.Value) bool {
	return reflect.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
}

func nilOr(same func(a, b reflect.Value) bool) func(a, b reflect.Value) bool {
	return func(a, b reflect.Value) bool {
		if first, second := a.IsNil(), b.IsNil(); first || second {
			return first == second
		}
		return same(a, b)
	}
}

func typed[V any](equal func(a, b V) bool) func(a, b reflect.Value) bool {
	return nilOr(func(a, b reflect.Value) bool {
		first, _ := reflect.TypeAssert[V](a)
		second, _ := reflect.TypeAssert[V](b)
		return equal(first, second)
	})
}
