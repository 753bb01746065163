package shape

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Status is a view of an object's status.
type Status struct {
	// value is a typed object's status field, if it has one, or an unstructured object.
	value  reflect.Value
	layout *layout // Nil for an unstructured object.
}

func looseStatus(u *unstructured.Unstructured) Status { return Status{value: reflect.ValueOf(u)} }

func (s Status) isLoose() bool { return s.layout == nil && s.value.IsValid() }

func (s Status) loose() *unstructured.Unstructured {
	return s.value.Interface().(*unstructured.Unstructured)
}

// StatusOf returns a view of obj's status, which need not exist.
func StatusOf(obj runtime.Object) (Status, error) {
	if l := lastLayout.Load(); l.isDirectFor(obj) {
		if v := reflect.ValueOf(obj).Elem(); v.IsValid() {
			return Status{v.Field(l.status.index[0]), l}, nil
		}
	}
	return findStatus(obj)
}

func (l *layout) isDirectFor(obj any) bool {
	return l != nil && l.direct && reflect.TypeOf(obj) == l.pointer
}

func findStatus(obj runtime.Object) (Status, error) {
	u, ok := obj.(*unstructured.Unstructured)
	if !ok || u == nil {
		v, l, err := inspect(obj)
		if err != nil {
			return Status{}, err
		}
		return Status{value: l.status.in(v, false), layout: l}, nil
	}
	if _, ok := u.Object["status"].(map[string]any); !ok && u.Object["status"] != nil {
		return looseStatus(u), fmt.Errorf("status is a %T: it must be an object", u.Object["status"])
	}
	return looseStatus(u), nil
}

// Fields returns the fields of a typed status, and none for an unstructured one.
func (s Status) Fields() []Field {
	if s.layout == nil {
		return nil
	}
	return s.layout.fields
}

// Value returns one of the status's fields. A nil pointer on the way to it is filled
// if create is set, and otherwise gives the invalid Value.
func (s Status) Value(f *Field, create bool) reflect.Value { return f.in(s.value, create) }

// Map returns the status of an unstructured object, and nil for a typed one.
func (s Status) Map(create bool) map[string]any {
	if !s.isLoose() {
		return nil
	}
	fields, _ := s.loose().Object["status"].(map[string]any)
	if fields == nil && create {
		fields = map[string]any{}
		content(s.loose())["status"] = fields
	}
	return fields
}

// CheckObservedGeneration reports a type that cannot hold status.observedGeneration.
func (s Status) CheckObservedGeneration() error {
	if s.isLoose() || s.layout.observed.typ != nil && isInteger(reflect.Zero(indirect(s.layout.observed.typ))) {
		return nil
	}
	return s.lacks("ObservedGeneration int64 `json:\"observedGeneration,omitempty\"`")
}

// ObservedGeneration returns status.observedGeneration, and whether the object
// has a place for it.
func (s Status) ObservedGeneration() (int64, bool) {
	if s.isLoose() {
		return integer(s.Map(false)["observedGeneration"])
	}
	if s.layout.plainObserved {
		return s.value.Field(s.layout.observed.index[0]).Int(), true
	}
	if v := follow(s.layout.observed.in(s.value, false), false); isInteger(v) {
		return getInteger(v), true
	}
	return 0, s.layout.observed.typ != nil
}

// SetObservedGeneration needs a status that passes CheckObservedGeneration.
func (s Status) SetObservedGeneration(generation int64) {
	if s.isLoose() {
		s.Map(true)["observedGeneration"] = generation
		return
	}
	s.layout.observed.renew(s.value, func(v reflect.Value) { setInteger(v, generation) })
}

// Judged returns the generation that a condition describes. As for kubectl wait, one
// that names none is as old as status.observedGeneration.
func (s Status) Judged(c *metav1.Condition) int64 {
	if c.ObservedGeneration != 0 {
		return c.ObservedGeneration
	}
	observed, _ := s.ObservedGeneration()
	return observed
}

// FieldOf returns the named field of a typed status, or nil if it has none of type V.
// Unless create is set, it also returns nil when the status itself is nil.
func FieldOf[V any](s Status, name string, create bool) *V {
	fields := s.Fields()
	for i := range fields {
		if f := &fields[i]; f.Name == name && f.typ == reflect.TypeFor[V]() {
			if v := s.Value(f, create); v.IsValid() {
				return v.Addr().Interface().(*V)
			}
		}
	}
	return nil
}

// CheckField reports a typed status that lacks the named field of type V.
func CheckField[V any](s Status, name, goName string) error {
	if slices.ContainsFunc(s.Fields(), func(f Field) bool { return f.Name == name && f.typ == reflect.TypeFor[V]() }) {
		return nil
	}
	return s.lacks(fmt.Sprintf("%s %v `json:\"%s,omitempty\"`", goName, reflect.TypeFor[V](), name))
}

func (s Status) lacks(declaration string) error {
	if s.layout == nil {
		return errors.New("an unstructured object has no Go fields")
	}
	return fmt.Errorf("the status of %v lacks a field: add %s to its status struct and regenerate the CRD", s.layout.typ, declaration)
}

// integer reads a number however its decoder typed it.
func integer(v any) (int64, bool) {
	switch n := v.(type) {
	case int64:
		return n, true
	case int:
		return int64(n), true
	case float64:
		return int64(n), true
	}
	return 0, false
}
