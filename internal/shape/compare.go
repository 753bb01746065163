package shape

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Differing returns the names of the fields in which two typed statuses of one type differ in memory, except those to skip.
func (s Status) Differing(other Status, skip func(*Field) bool) (names []string) {
	fields := s.Fields()
	for i := range fields {
		if f := &fields[i]; (f.Flat || !skip(f)) && !f.sameIn(&s.value, &other.value) {
			names = append(names, f.Name)
		}
	}
	return names
}

func (f *Field) sameIn(first, second *reflect.Value) bool {
	var a, b reflect.Value
	if f.near {
		a, b = first.Field(f.index[0]), second.Field(f.index[0])
	} else {
		a, b = f.orZero(*first), f.orZero(*second)
	}
	switch a.Kind() { // Most fields are settled here, without a call.
	case reflect.String:
		return a.String() == b.String()
	case reflect.Int, reflect.Int32, reflect.Int64:
		return a.Int() == b.Int()
	case reflect.Slice, reflect.Map, reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
	default:
	}
	return f.same(a, b)
}

// orZero returns the field within v, or its zero if it is behind a nil pointer.
func (f *field) orZero(v reflect.Value) reflect.Value {
	if v = f.in(v, false); v.IsValid() {
		return v
	}
	return reflect.New(f.typ).Elem()
}

// comparerFor returns reflect.DeepEqual for values of the type that are not nil, or a faster function that agrees with it.
func comparerFor(t reflect.Type) func(a, b reflect.Value) bool {
	switch {
	case t.Kind() < reflect.Array:
		return reflect.Value.Equal
	case t == reflect.TypeFor[[]metav1.Condition]():
		return typed(slices.Equal[[]metav1.Condition])
	case t == reflect.TypeFor[map[string]string](): // DeepEqual allocates for each entry.
		return typed(maps.Equal[map[string]string, map[string]string])
	}
	return deepEqual
}

func deepEqual(a, b reflect.Value) bool {
	return reflect.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
}

func typed[V any](equal func(a, b V) bool) func(a, b reflect.Value) bool {
	return func(a, b reflect.Value) bool {
		first, _ := reflect.TypeAssert[V](a)
		second, _ := reflect.TypeAssert[V](b)
		return equal(first, second)
	}
}
