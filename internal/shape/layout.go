// Package shape finds the parts of a Kubernetes object by their JSON names, in
// typed and unstructured objects alike, so that API types need no methods.
package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is a Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// field is the way from an object to one of its fields. The zero field is absent.
type field struct {
	index []int
	typ   reflect.Type
}

// Field is a field of a typed status. If the status's JSON does not come from its
// fields, the first has no name and stands for all of it.
type Field struct {
	Name string
	// Flat is set if an assignment copies all of it.
	Flat bool
	field
	same func(a, b reflect.Value) bool
	near bool // It is directly in a status that is no pointer.
}

// Type returns the field's Go type.
func (f *Field) Type() reflect.Type { return f.typ }

// layout is where one Go type keeps the fields that matter here.
type layout struct {
	typ, pointer         reflect.Type
	metadata, status     field            // Within the object.
	conditions, observed field            // Within the status.
	desired              map[string]field // All but type, metadata and status.
	fields               []Field          // Of the status, sorted by name.
	deep                 []*Field         // Those that are neither flat nor the conditions.
	standardConditions   bool
	// direct is set for the usual type: there is no pointer on the way to any field of its status, its conditions are a []metav1.Condition, and
	// they, the status and the metadata are one field away.
	direct bool
	// plainObserved is set if such a type's observedGeneration is an int64, and one field away too.
	plainObserved bool
}

var (
	layouts sync.Map // From the type of a pointer to its *layout.
	// lastLayout spares most lookups, since a pass asks for one type a dozen times in a row.
	lastLayout atomic.Pointer[layout]
)

// inspect returns the struct behind obj and its layout.
func inspect(obj runtime.Object) (reflect.Value, *layout, error) {
	v := reflect.ValueOf(obj)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return v, nil, fmt.Errorf("the object is a %T that points to nothing: pass a non-nil pointer to an API type", obj)
	}
	if l := lastLayout.Load(); l != nil && l.pointer == v.Type() {
		return v.Elem(), l, nil
	}
	l, known := layouts.Load(v.Type())
	if !known {
		if v.Elem().Kind() != reflect.Struct {
			return v, nil, errors.New(v.Elem().Type().String() + " is no struct: pass a pointer to an API type")
		}
		l, _ = layouts.LoadOrStore(v.Type(), newLayout(v.Elem().Type()))
	}
	lastLayout.Store(l.(*layout))
	return v.Elem(), l.(*layout), nil
}

func newLayout(t reflect.Type) *layout {
	top := jsonFields(t, nil)
	l := &layout{typ: t, pointer: reflect.PointerTo(t), metadata: top["metadata"], status: top["status"], desired: top}
	maps.DeleteFunc(top, func(name string, _ field) bool { return !isDesired(name) })
	if l.status.typ == nil {
		return l
	}
	status := jsonFields(l.status.typ, nil)
	l.conditions, l.observed = status["conditions"], status["observedGeneration"]
	list := l.conditions.typ
	l.standardConditions = list != nil && list.Kind() == reflect.Slice && list.Elem() == conditionType
	if t := indirect(l.status.typ); t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		l.fields = []Field{{field: field{typ: l.status.typ}, same: comparerFor(l.status.typ)}}
	}
	for _, name := range slices.Sorted(maps.Keys(status)) {
		f := status[name]
		flat, near := f.typ.Kind() < reflect.Array || f.typ.Kind() == reflect.String, len(f.index) == 1 && l.status.typ.Kind() == reflect.Struct && len(l.status.index) == 1
		l.fields = append(l.fields, Field{name, flat, f, comparerFor(f.typ), near})
	}
	empty := l.status.in(reflect.New(t).Elem(), false)
	inline := empty.Kind() == reflect.Struct && !slices.ContainsFunc(l.fields, func(f Field) bool { return f.Name == "" || !f.in(empty, false).IsValid() })
	l.direct = inline && list == listPointer.Elem() && len(l.conditions.index) == 1 && len(l.status.index) == 1 && len(l.metadata.index) == 1
	l.plainObserved = l.direct && l.observed.typ == reflect.TypeFor[int64]() && len(l.observed.index) == 1
	for i := range l.fields {
		if f := &l.fields[i]; !f.Flat && f.Name != "conditions" {
			l.deep = append(l.deep, f)
		}
	}
	return l
}

// jsonFields returns the fields of t by JSON name. As in encoding/json, a field
// hides those of embedded structs.
func jsonFields(t reflect.Type, prefix []int) map[string]field {
	fields := map[string]field{}
	if t = indirect(t); t.Kind() != reflect.Struct || len(prefix) > 16 { // A type may embed itself.
		return fields
	}
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := append(slices.Clone(prefix), i)
		switch {
		case name == "" && f.Anonymous && (f.IsExported() || f.Type.Kind() == reflect.Struct):
			for name, inner := range jsonFields(f.Type, index) {
				if outer, ok := fields[name]; !ok || len(inner.index) < len(outer.index) {
					fields[name] = inner
				}
			}
		case name == "-" || !f.IsExported():
		case name == "":
			fields[f.Name] = field{index, f.Type}
		default:
			fields[name] = field{index, f.Type}
		}
	}
	return fields
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// in returns the field within v, a struct or a pointer to one. A nil pointer on the way is filled
// if create is set, and otherwise gives the invalid Value, as does an absent field.
func (f *field) in(v reflect.Value, create bool) reflect.Value {
	if len(f.index) == 1 && v.Kind() == reflect.Struct {
		return v.Field(f.index[0])
	}
	return f.deepIn(v, create)
}

func (f *field) deepIn(v reflect.Value, create bool) reflect.Value {
	if f.typ == nil {
		return reflect.Value{}
	}
	for _, i := range f.index {
		if v.Kind() != reflect.Struct {
			if v = follow(v, create); !v.IsValid() {
				return v
			}
		}
		v = v.Field(i)
	}
	return v
}

// follow returns what v points to, or v if it is no pointer.
func follow(v reflect.Value, create bool) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	if v.IsNil() && create {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return v.Elem()
}

// StatusType returns the Go type of a typed object's status, or nil.
func StatusType(obj runtime.Object) reflect.Type {
	if _, l, err := inspect(obj); err == nil && l.status.typ != nil {
		return indirect(l.status.typ)
	}
	return nil
}
