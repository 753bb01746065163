package shape

import (
	"reflect"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// Scalar returns the string, number or boolean at a path of JSON names, as text.
// It returns "" if there is none.
func Scalar(obj runtime.Object, path ...string) string { return textOf(at(obj, path)) }

// Scalar is the function of that name for a field of the status, and quicker.
func (s Status) Scalar(name string) string {
	if s.isLoose() {
		return Scalar(s.loose(), "status", name)
	}
	if s.value.Kind() == reflect.Map {
		return textOf(concrete(member(s.value, name)))
	}
	for i := range s.Fields() {
		if f := &s.layout.fields[i]; f.Name == name {
			return textOf(concrete(f.in(s.value, false)))
		}
	}
	return ""
}

func textOf(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	}
	return ""
}

// IsEmptyList reports whether there is a list or a map with no entries at a path of JSON names.
func IsEmptyList(obj runtime.Object, path ...string) bool {
	v := at(obj, path)
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// at returns the value at a path of JSON names, or the invalid Value.
func at(obj runtime.Object, path []string) reflect.Value {
	v := reflect.ValueOf(obj)
	if u, ok := obj.(runtime.Unstructured); ok {
		v = reflect.ValueOf(u.UnstructuredContent())
	}
	for _, name := range path {
		v = member(concrete(v), name)
	}
	return concrete(v)
}

// IsZero reports whether nothing is set in the status of a typed object.
func (s Status) IsZero() bool {
	v := concrete(s.value)
	return !v.IsValid() || v.IsZero()
}

// concrete returns what is behind pointers and interfaces, or the invalid Value.
func concrete(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// member returns a field of a struct or a value of a map, or the invalid Value.
func member(v reflect.Value, name string) reflect.Value {
	switch {
	case v.Kind() == reflect.Struct:
		if f := structFields.of(v.Type(), fieldsByName)[name]; f != nil {
			return f.in(v, false)
		}
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		if values, ok := reflect.TypeAssert[map[string]any](v); ok { // MapIndex allocates.
			return reflect.ValueOf(values[name])
		}
		return v.MapIndex(reflect.ValueOf(name).Convert(v.Type().Key()))
	}
	return reflect.Value{}
}

var structFields typeCache[map[string]*field]

func fieldsByName(t reflect.Type) map[string]*field {
	fields := map[string]*field{}
	for name, f := range jsonFields(t, nil) {
		fields[name] = &f
	}
	return fields
}

// typeCache remembers what was worked out about each Go type.
type typeCache[V any] struct{ known sync.Map }

func (c *typeCache[V]) of(t reflect.Type, compute func(reflect.Type) V) V {
	v, ok := c.known.Load(t)
	if !ok {
		v, _ = c.known.LoadOrStore(t, compute(t))
	}
	return v.(V)
}
