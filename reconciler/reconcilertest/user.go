package reconcilertest

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/headway/headway/internal/shape"
)

// Create creates an object of the reconciled kind, with a new UID. Unlike a real
// server it keeps the status, so that a test can start from what an earlier
// controller left.
func (s *Sim[T]) Create(obj T) {
	s.t.Helper()
	defer s.asUser()()
	h := s.object(s.For(obj).key)
	if h.live != nil || h.key.Name == "" {
		s.fail("an object needs a name, and a name holds one object at a time")
	}
	u := s.encode(obj)
	s.initialize(h, u)
	s.server.commit(h, u, "created")
}

// Edit changes the object as a user or another controller would, status included.
// It may be called during a pass.
func (s *Sim[T]) Edit(edit func(obj T)) {
	s.t.Helper()
	defer s.asUser()()
	h := s.mustExist()
	obj, before := s.Object(), s.Object()
	edit(obj)
	obj.SetResourceVersion("")
	var parts []string
	stored := func(status bool) bool {
		last := h.last()
		s.must(s.store(h, s.encode(obj), status, ""))
		return h.last() > last
	}
	if !reflect.DeepEqual(s.encode(obj).Object["status"], s.encode(before).Object["status"]) && stored(true) {
		parts = append(parts, "status")
	}
	switch {
	case !stored(false):
	case sameSpec(obj, before):
		parts = append(parts, "metadata")
	default:
		parts = append(parts, "spec")
	}
	if parts != nil {
		s.note(h, strings.Join(parts, " and ")+" edited")
	}
}

// store writes the object or its status with no request, unless that changes nothing.
func (s *simulation[T]) store(h *history, u *unstructured.Unstructured, status bool, what string) error {
	next, changed, err := h.updated(u, status, writer{manager: defaultManager})
	if changed {
		s.server.commit(h, next, what)
	}
	return err
}

// Delete asks for the object's deletion. Finalizers hold it up. Once it is gone, so
// are the objects that it owned.
func (s *Sim[T]) Delete() {
	s.t.Helper()
	defer s.asUser()()
	s.must(s.remove(s.mustExist(), &metav1.DeleteOptions{}))
}

func (s *Sim[T]) mustExist() *history {
	s.t.Helper()
	h := s.object(s.key)
	if h.live == nil {
		s.fail("the object does not exist")
	}
	return h
}

func (s *simulation[T]) encode(obj runtime.Object) *unstructured.Unstructured {
	u, err := encode(obj)
	s.must(err)
	return u
}

func (s *simulation[T]) decode(data []byte) T {
	obj := shape.New[T]()
	s.must(utiljson.Unmarshal(data, obj))
	return obj
}
