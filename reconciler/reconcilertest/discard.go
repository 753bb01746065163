package reconcilertest

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/progress"
)

// discard is a value in the status that the function had set when a client call
// inside a step replaced it by the server's.
type discard struct {
	verb, path string
	set, left  any
}

// answer replaces obj by the server's JSON, and notes any status that this discards.
func (s *simulation[T]) answer(obj client.Object, verb string, data []byte) error {
	if !s.calling() || s.pass.function == nil || obj != client.Object(s.pass.function.obj) || !insideStep() {
		return s.fill(obj, data)
	}
	f := s.pass.function
	before, set := s.statusOf(s.encode(f.before)), s.statusOf(s.encode(obj))
	err := s.fill(obj, data)
	left := s.statusOf(s.encode(obj))
	for _, paths := range []fields{set, before} {
		for path := range paths {
			if set[path] != before[path] && set[path] != left[path] {
				f.discards = append(f.discards, discard{verb, path, set[path], left[path]})
			}
		}
	}
	return err
}

// fill leaves a typed child without its kind, as a real client may.
func (s *simulation[T]) fill(obj client.Object, data []byte) error {
	err := fill(obj, data)
	_, isObject := obj.(T)
	if _, isPartial := obj.(*metav1.PartialObjectMetadata); isTyped(obj) && !isObject && !isPartial {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return err
}

func (s *simulation[T]) statusOf(u *unstructured.Unstructured) fields {
	return s.lasting(map[string]any{"status": u.Object["status"]})
}

var (
	stepPackage = reflect.TypeFor[progress.Record]().PkgPath() + "."
	kitPackage  = reflect.TypeFor[discard]().PkgPath() + "."
)

// insideStep reports whether the caller runs in a step's handler. The stack tells,
// where a context cannot: a handler may use the one of the function around it.
func insideStep() bool {
	callers := make([]uintptr, 256)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for {
		frame, more := frames.Next()
		switch {
		case strings.HasPrefix(frame.Function, stepPackage):
			return true
		case !more || strings.HasPrefix(frame.Function, kitPackage) && strings.Contains(frame.Function, ".watched."):
			return false
		}
	}
}

// checkDiscards fails the test if a discarded value was neither saved nor set again.
// The library puts back what finished steps have set, so only the end of the pass
// tells, and only of a pass that could save.
func (s *simulation[T]) checkDiscards(p *pass[T]) {
	s.t.Helper()
	if p.function == nil || p.function.discards == nil || p.struck || p.hindered || p.live == nil {
		return
	}
	inMemory := s.statusOf(s.encode(p.function.obj))
	lost := slices.DeleteFunc(p.function.discards, func(d discard) bool { return inMemory[d.path] != d.left })
	for _, c := range p.writes {
		if c.history == p.history && c.after != nil {
			saved := s.statusOf(c.after)
			lost = slices.DeleteFunc(lost, func(d discard) bool { return saved[d.path] == d.set })
		}
	}
	var paths []string
	for _, d := range lost {
		paths = append(paths, d.path)
	}
	if slices.Sort(paths); paths != nil {
		s.fail(fmt.Sprintf("a client call inside a step (%s %s) threw away status that was not saved yet: %s. "+
			"A client replaces the object by the server's answer: set status after the call, or make the call on a copy",
			lost[0].verb, p.kind.Kind, strings.Join(slices.Compact(paths), ", ")))
	}
}
