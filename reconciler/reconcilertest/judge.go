package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// judge checks a status that the controller has written.
func (s *Sim[T]) judge(u *unstructured.Unstructured) {
	if !s.isMain() {
		return
	}
	if err := errors.Join(kstatus.Check(u)...); err != nil {
		s.report("the controller wrote a status that breaks the conventions:\n" + err.Error())
	}
}

// watched wraps the author's function to see what it does to its copy of the object.
func (s *Sim[T]) watched(f reconciler.Func[T]) reconciler.Func[T] {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, p *reconciler.Pass, obj T) error {
		before := obj.DeepCopyObject().(T)
		err := f(ctx, p, obj)
		if part := s.unsavedEdit(before, obj); part != "" && err == nil && !s.config.EditsInMemory {
			s.report(fmt.Sprintf("the reconciler changed the object's %s in memory, but a pass saves only the status: "+
				"write it with a client, or set Config.EditsInMemory if it need not last", part))
		}
		if status.Differing(before, obj) != nil {
			s.inMemory = obj
		}
		return err
	}
}

// unsavedEdit names a part of the object that the function changed without writing it.
func (s *Sim[T]) unsavedEdit(before, after T) string {
	differs := func(a, b T) string {
		switch {
		case !sameSpec(a, b):
			return "spec"
		case !slices.Equal(a.GetFinalizers(), b.GetFinalizers()):
			return "finalizers"
		case !s.sameOwnKeys(a.GetLabels(), b.GetLabels()):
			return "labels"
		case !s.sameOwnKeys(a.GetAnnotations(), b.GetAnnotations()):
			return "annotations"
		}
		return ""
	}
	part := differs(before, after)
	if part == "" || s.server.current() == nil {
		return ""
	}
	for _, version := range s.server.versions {
		if version != nil && differs(s.decode(version), after) == "" {
			return ""
		}
	}
	return part
}

// sameOwnKeys leaves out the keys that the pass itself writes.
func (s *Sim[T]) sameOwnKeys(a, b map[string]string) bool {
	within := func(some, other map[string]string) bool {
		for key, value := range some {
			if same, ok := other[key]; (!ok || same != value) && !strings.HasPrefix(key, s.opts.Name+"/") {
				return false
			}
		}
		return true
	}
	return within(a, b) && within(b, a)
}

// probeTimestamps finds a time in the status that is set anew on every pass. JSON
// keeps whole seconds, so such a reconciler looks settled within the second, and
// yet writes on every later pass.
func (s *Sim[T]) probeTimestamps() {
	s.t.Helper()
	first := s.inMemory
	if first == nil {
		return
	}
	s.clock.SetTime(s.clock.Now().Add(time.Millisecond))
	s.queued = true
	s.drain()
	second := s.inMemory
	if second == nil {
		return
	}
	for _, obj := range []progress.Object{first, second} {
		for _, conditionType := range []string{conditions.Ready, conditions.Reconciling, conditions.Stalled} {
			_, _ = conditions.Remove(obj, conditionType) // The pass keeps their times steady. A kind may have none.
		}
	}
	if status.Differing(first, second) != nil {
		s.fail("the reconciler never settles: it changes the status on every pass. Set a time only when what it dates changes:\n" +
			cmp.Diff(first, second, exportAll))
	}
}
