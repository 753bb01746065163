package reconcilertest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/wrapped"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

func (s *simulation[T]) isMain() bool { return s.process.opts.Mode == reconciler.Mode{} }

// excused has, for each object, the conventions that the function's own last write
// of the status broke. They are not the library's to answer for.
type excused map[*history][]error

// add takes what is on the server after such a write, and what the function sent. If
// the write failed, the library goes on to save the latter.
func (e excused) add(h *history, sent progress.Object) {
	if e[h] = kstatus.Check(sent); h.live != nil {
		e[h] = append(e[h], kstatus.Check(h.live)...)
	}
}

// judge checks a status that the library has written.
func (s *simulation[T]) judge(h *history, u *unstructured.Unstructured) {
	if _, writesItself := s.excused[h]; writesItself && (wrapped.Is(s.process.opts.Reconcile) || hasUnstampedReady(u)) {
		return // The library leaves such a function's Ready and observedGeneration as it wrote them.
	}
	findings := slices.DeleteFunc(kstatus.Check(u), func(finding error) bool {
		return slices.ContainsFunc(s.excused[h], func(known error) bool { return sameFinding(known, finding) })
	})
	if err := errors.Join(findings...); err != nil {
		s.report("the controller wrote a status that breaks the conventions:\n" + err.Error())
	}
}

func hasUnstampedReady(u *unstructured.Unstructured) bool {
	ready, _ := conditions.Get(u, conditions.Ready)
	return ready != nil && ready.ObservedGeneration == 0
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// sameFinding allows for a condition that has moved within the list.
func sameFinding(a, b error) bool {
	return listIndex.ReplaceAllString(a.Error(), "") == listIndex.ReplaceAllString(b.Error(), "")
}

// function is a call of the author's function.
type function[T progress.Object] struct {
	// obj is the function's copy of the object, and before is how it got that.
	obj, before T
	discards    []discard
}

// watched wraps the author's function to see what it does to its copy of the object.
func (s *simulation[T]) watched(f reconciler.Func[T]) reconciler.Func[T] {
	if f == nil {
		return nil
	}
	watch := func(ctx context.Context, p *reconciler.Pass, obj T) error {
		before := obj.DeepCopyObject().(T)
		s.pass.function = &function[T]{obj: obj, before: before}
		err := f(ctx, p, obj)
		if part := s.unsavedEdit(before, obj); part != "" && err == nil && !s.config.EditsInMemory && !s.pass.struck {
			s.report(fmt.Sprintf("the reconciler changed the object's %s in memory, but a pass saves only the status: "+
				"write it with a client, or set Config.EditsInMemory if it need not last", part))
		}
		if status.Differing(before, obj) != nil {
			s.pass.inMemory = obj
		}
		return err
	}
	if wrapped.Is(f) {
		return wrapped.Mark(watch)
	}
	return watch
}

// checkCopies finds the progress annotation in what a pass wrote to other objects.
func (s *simulation[T]) checkCopies(p *pass[T]) {
	s.t.Helper()
	for _, c := range p.writes {
		if c.history == p.history || c.after == nil {
			continue
		}
		for path, value := range s.progressIn(c.after) {
			if s.progressIn(c.before)[path] != value {
				s.fail(fmt.Sprintf("the reconciler copied its progress annotation to %s, at %s. That annotation changes with every attempt, "+
					"so each one rewrites the child and restarts its pods: leave out the keys that start with %q when copying annotations, "+
					"or keep the records in storage.Status()", c.id, path, s.process.opts.Name+"/"))
			}
		}
	}
}

// progressIn returns the progress annotations anywhere in u, as in a pod template, by path.
func (s *simulation[T]) progressIn(u *unstructured.Unstructured) (found fields) {
	if u != nil {
		walk(nil, u.Object, func(path []string, value any) {
			if n := len(path); n > 1 && path[n-2] == "annotations" && s.isProgressKey(path[n-1]) {
				found = found.with(path, value)
			}
		})
	}
	return found
}

func (s *simulation[T]) isProgressKey(key string) bool {
	return strings.HasSuffix(key, "-progress") && strings.HasPrefix(key, s.process.opts.Name+"/")
}

// unsavedEdit names a part of the object that the function changed without writing it. Each
// part and key is looked for by itself, since others may have changed the rest meanwhile.
func (s *simulation[T]) unsavedEdit(before, after T) string {
	unsaved := func(same func(a, b T) bool) bool {
		return s.pass.live != nil && !same(before, after) &&
			!slices.ContainsFunc(s.pass.versions[s.pass.from:], func(version []byte) bool {
				return version != nil && same(s.decode(version), after)
			})
	}
	unsavedKey := func(changes map[string]*string, of func(T) map[string]string) bool {
		for key := range changes {
			if !strings.HasPrefix(key, s.process.opts.Name+"/") && unsaved(func(a, b T) bool { return sameAt(key, of(a), of(b)) }) {
				return true
			}
		}
		return false
	}
	switch tags := commit.TagsBetween(before, after); {
	case unsaved(func(a, b T) bool { return sameSpec(a, b) }):
		return "spec"
	case unsaved(func(a, b T) bool { return slices.Equal(a.GetFinalizers(), b.GetFinalizers()) }):
		return "finalizers"
	case unsavedKey(tags.Labels, T.GetLabels):
		return "labels"
	case unsavedKey(tags.Annotations, T.GetAnnotations):
		return "annotations"
	}
	return ""
}

func sameAt(key string, a, b map[string]string) bool {
	first, inFirst := a[key]
	second, inSecond := b[key]
	return first == second && inFirst == inSecond
}

// probeTimestamps finds a time in the status that is set anew on every pass. JSON
// keeps whole seconds, so such a reconciler looks settled within the second, and
// yet writes on every later pass.
func (s *simulation[T]) probeTimestamps() {
	s.t.Helper()
	if s.config.Filter { // The last pass may be one that wrote.
		s.queueChanged()
		s.drain()
	}
	firsts := s.queueChanged()
	if len(firsts) == 0 {
		return
	}
	s.clock.SetTime(s.clock.Now().Add(time.Millisecond))
	s.drain()
	for _, it := range s.process.items {
		first, second := firsts[it.history], it.inMemory
		if first == nil || second == nil || first == second {
			continue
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
}

// queueChanged asks for a pass over each object whose function has changed the status in memory, and returns those copies.
func (s *simulation[T]) queueChanged() map[*history]progress.Object {
	changed := map[*history]progress.Object{}
	for _, it := range s.process.items {
		if it.inMemory != nil {
			changed[it.history] = it.inMemory
			s.process.add(it.history)
		}
	}
	return changed
}
