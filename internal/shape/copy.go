package shape

import (
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// New returns an empty T, which must be a pointer type.
func New[T Object]() T {
	obj, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	return obj
}

// NewLike returns an empty object of obj's type.
func NewLike[T Object](obj T) T {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T)
}

// ShareMetadata gives to a shallow copy of from's metadata.
func ShareMetadata[T Object](to, from T) {
	if u, ok := Object(from).(*unstructured.Unstructured); ok {
		metadata, _ := u.Object["metadata"].(map[string]any)
		fields, copied := content(to), make(map[string]any, len(metadata))
		maps.Copy(copied, metadata)
		fields["apiVersion"], fields["kind"], fields["metadata"] = u.Object["apiVersion"], u.Object["kind"], copied
		return
	}
	v, l, _ := inspect(from)
	l.metadata.copy(reflect.ValueOf(to).Elem(), v)
}

// ShareStatus gives to a shallow copy of from's status.
func ShareStatus[T Object](to, from T) {
	if u, ok := Object(from).(*unstructured.Unstructured); !ok {
		v, l, _ := inspect(from)
		l.status.copy(reflect.ValueOf(to).Elem(), v)
	} else if status := u.Object["status"]; status != nil {
		content(to)["status"] = status
	} else {
		delete(content(to), "status")
	}
}

// WithStatusOf returns an object with no spec that shares the metadata of one object
// and the status of another.
func WithStatusOf[T Object](metadata, status T) T {
	obj := NewLike(metadata)
	if _, ok := Object(obj).(*unstructured.Unstructured); ok {
		ShareMetadata(obj, metadata)
		ShareStatus(obj, status)
		return obj
	}
	to, l, _ := inspect(obj)
	l.metadata.copy(to, reflect.ValueOf(metadata).Elem())
	l.status.copy(to, reflect.ValueOf(status).Elem())
	return obj
}

// WithoutSpec is [WithStatusOf] for one object, which has the status. It also returns the new object's status.
func WithoutSpec[T Object](obj T, s Status) (T, Status) {
	if s.layout == nil || !s.layout.direct {
		obj = WithStatusOf(obj, obj)
		s, _ = StatusOf(obj)
		return obj, s
	}
	pointer, metadata := reflect.New(s.layout.typ), s.layout.metadata.index[0]
	to := pointer.Elem()
	to.Field(metadata).Set(reflect.ValueOf(obj).Elem().Field(metadata))
	status := Status{to.Field(s.layout.status.index[0]), s.layout}
	status.value.Set(s.value)
	obj, _ = reflect.TypeAssert[T](pointer)
	return obj, status
}

// CloneConditions gives the status a list of conditions of its own, if that is all that it shares with a shallow
// copy, apart from the fields to skip. It reports whether it has.
func (s Status) CloneConditions(skip func(*Field) bool) bool {
	if s.layout == nil || !s.layout.direct {
		return false
	}
	for _, f := range s.layout.deep {
		if !skip(f) && !s.value.FieldByIndex(f.index).IsZero() {
			return false
		}
	}
	if list, _ := reflect.TypeAssert[*[]metav1.Condition](s.value.Field(s.layout.conditions.index[0]).Addr()); *list != nil {
		shared := *list
		own := make([]metav1.Condition, len(shared)) // Cheaper than slices.Clone.
		copy(own, shared)
		*list = own
	}
	return true
}

// Kept is a shallow copy of a status.
type Kept struct{ value reflect.Value }

// Keep returns a shallow copy of the status, in the memory of an earlier one if there is any.
func (s Status) Keep(earlier Kept) Kept {
	switch {
	case s.isLoose():
		return Kept{reflect.ValueOf(s.Map(false))}
	case !s.value.IsValid():
		return Kept{}
	case !earlier.value.IsValid():
		earlier.value = reflect.New(s.value.Type()).Elem()
	}
	earlier.value.Set(s.value)
	return earlier
}

// WithKept returns an object of obj's type that has nothing but the kept status.
func WithKept[T Object](obj T, kept Kept) T {
	obj = NewLike(obj)
	if _, ok := Object(obj).(*unstructured.Unstructured); ok {
		content(obj)["status"] = kept.value.Interface()
	} else if v, l, _ := inspect(obj); kept.value.IsValid() {
		l.status.in(v, true).Set(kept.value)
	}
	return obj
}

// content returns the fields of an unstructured object, for editing.
func content(obj Object) map[string]any {
	u := obj.(*unstructured.Unstructured)
	if u.Object == nil {
		u.Object = map[string]any{}
	}
	return u.Object
}

func (f *field) copy(to, from reflect.Value) {
	if v := f.in(from, false); v.IsValid() {
		f.in(to, true).Set(v)
	}
}

// Shallow returns a copy of obj that shares all its fields.
func Shallow[T Object](obj T) T {
	copied := NewLike(obj)
	if u, ok := Object(obj).(*unstructured.Unstructured); ok {
		maps.Copy(content(copied), u.Object)
	} else {
		reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(obj).Elem())
	}
	return copied
}
