package reconcilertest

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/headway/headway/internal/defaults"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// pass is what the Sim knows of the pass that is running.
type pass[T progress.Object] struct {
	*item
	cancel context.CancelFunc
	// aside is set while the test's own code runs within the pass.
	aside   bool
	crashed bool
	// from is the version of the object that the pass read from the cache.
	from int
	// function is nil until the author's function is called.
	function *function[T]
	writes   []change
	// hindered is set if a save failed, or someone else changed the object.
	hindered bool
	// retried is set if a step failed and will be tried again.
	retried bool
}

// calling reports whether a call that is made now is the controller's.
func (s *simulation[T]) calling() bool { return s.pass != nil && !s.pass.aside }

// asUser keeps calls from counting as the controller's until its result is called.
func (s *simulation[T]) asUser() (restore func()) {
	p := s.pass
	if p == nil || p.aside {
		return func() {}
	}
	p.aside = true
	return func() { p.aside = false }
}

// run makes one pass, and then lets the others act.
func (s *simulation[T]) run(it *item) {
	s.t.Helper()
	disturbed := s.faults.disturbed == it.history
	it.struck, it.inMemory = false, nil
	ctx, cancel := context.WithCancel(klog.NewContext(defaults.WithKeysInTurn(context.Background()), s.config.Log))
	defer cancel()
	p := &pass[T]{item: it, cancel: cancel}
	s.pass, s.cache.warm = p, true
	delay, err := s.process.passes.Reconcile(ctx, it.key)
	p.aside = true

	switch {
	case s.gaps.open:
		s.pass = nil
		s.process.add(it.history)
		return
	case p.crashed:
		s.start()
	case err != nil:
		s.note(it.history, "the pass failed: "+err.Error())
		it.due = s.clock.Now().Add(5 * time.Millisecond << min(it.failures, 17)) // As a workqueue does.
		it.failures++
	default:
		if it.failures = 0; s.config.Filter && delay == time.Millisecond { // The filter has withheld an event.
			s.clock.SetTime(s.clock.Now().Add(delay))
			s.process.add(it.history)
		} else if delay > 0 {
			it.due = s.clock.Now().Add(delay)
		}
		s.checkDiscards(p)
	}
	it.streak = it.streak.after(p.writes, s.clock.Now(), p.retried || p.function != nil && p.writes == nil && it.inMemory == nil)
	s.checkCopies(p)
	if disturbed {
		s.undisturb()
	}
	s.pass = nil
	s.others()
}

func (s *simulation[T]) others() {
	if s.config.Others != nil {
		s.config.Others(s.first)
	}
}

var verbs = map[progress.State]string{
	progress.Succeeded: "succeeds",
	progress.Waiting:   "waits",
	progress.Retrying:  "fails, and backs off",
	progress.Failed:    "fails for good",
	progress.Exhausted: "gives up",
}

func (s *simulation[T]) observer() reconciler.Observer {
	return reconciler.Observer{
		Transition: func(_ context.Context, _ progress.Object, v reconciler.Transition) { s.pass.state = v.To },
		Save: func(_ context.Context, _ progress.Object, result reconciler.SaveResult) {
			s.pass.hindered = s.pass.hindered || result == reconciler.SaveRefused || result == reconciler.SaveFailed
		},
		Step: func(_ context.Context, _ progress.Object, r progress.Report) {
			switch p := s.pass; {
			case p.crashed:
			case r.Retired:
				s.note(p.history, "step "+r.Step+" is retired")
			default:
				p.retried = p.retried || r.State == progress.Retrying
				s.note(p.history, "step "+r.Step+" "+verbs[r.State])
			}
		},
	}
}

// passClient is the library's way to the objects.
type passClient[T progress.Object] struct{ *simulation[T] }

func (c passClient[T]) Cached(_ context.Context, key types.NamespacedName) (obj T, err error) {
	h, possible := c.object(key), cacheFaults
	if len(c.gaps.unseen) > 0 && c.faults.disturbed == nil {
		possible = cacheFaultsAfterChange
	}
	err = c.through(Call{"cache", h.kind.Kind}, possible, func(fault Fault) error {
		if fault == MissedState {
			c.gaps.open = true
			return fault
		}
		c.gaps.see(c.faults.trial)
		c.cache.reach(h, min(1, h.last())) // The object's first event has brought the pass.
		if c.pass.from = c.cache.read(h, fault == StaleRead); c.pass.from < h.last() {
			c.process.add(h) // The event for the newer version is still to come.
		}
		obj, err = c.version(h, c.pass.from)
		return err
	})
	return obj, err
}

func (c passClient[T]) Live(_ context.Context, key types.NamespacedName) (obj T, err error) {
	h := c.object(key)
	err = c.through(Call{"get", h.kind.Kind}, readFaults, func(Fault) error {
		obj, err = c.version(h, h.last())
		return err
	})
	return obj, err
}

func (c passClient[T]) version(h *history, version int) (obj T, err error) {
	if h.versions[version] == nil {
		return obj, notFound(h.kind.Kind, h.key.Name)
	}
	return c.decode(h.versions[version]), nil
}

func (c passClient[T]) Patch(_ context.Context, key types.NamespacedName, patchType types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string) (metav1.Object, error) {
	r := c.patchRequest(id{c.kind(), key}, len(subresources) > 0, patchType, patch, &opts)
	if r.status && c.isMain() {
		r.stored = c.judge
	}
	answer, err := c.write(r)
	if err != nil {
		return nil, err
	}
	return editable(answer), nil
}
