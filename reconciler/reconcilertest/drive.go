package reconcilertest

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

const (
	// horizon is how long Settle waits, on the fake clock.
	horizon = time.Hour
	// maxInstant is the most passes over one object that may follow with no time between them.
	maxInstant = 100
)

// Settle runs the controller until it has nothing more to do for any object, and
// returns the object, or nil if that is gone. The fake clock moves on to each retry.
//
// It fails the test if an object is still reconciling, or still being written, after
// an hour. To look at an object that is meant to wait or retry, use [Sim.Advance].
func (s *Sim[T]) Settle() T {
	s.t.Helper()
	end := s.clock.Now().Add(horizon)
	s.runWhile(func(it *item) bool {
		// A fault from Explore near the end must leave time to recover.
		return (it.dueBy(end) || it.dueBy(s.faults.lastStrike.Add(horizon))) && !s.idle(it)
	})
	if s.gaps.open {
		return s.Object()
	}
	for _, it := range s.process.items {
		switch {
		case it.streak.goesOnAt(it.due):
			s.fail(it.streak.String())
		case it.state == reconciler.Reconciling || it.failures > 0:
			s.fail(fmt.Sprintf("the object never settles: the controller is still at work on it after %v (%s). "+
				"If it waits for a child, call Sim.Play in Config.Others; to look at an unsettled object, use Advance", horizon, it.id))
		}
	}
	s.probeTimestamps()
	return s.Object()
}

// idle reports whether the pass that is due is only a resync or an interval.
func (s *simulation[T]) idle(it *item) bool {
	if it.state != reconciler.Ready || it.failures > 0 || it.struck || it.due.Sub(s.clock.Now()) < time.Second/2 || it.streak.goesOnAt(it.due) {
		return false
	}
	ledger, err := s.records(it.history)
	return err == nil && !slices.ContainsFunc(ledger.Steps, func(r progress.Record) bool { return r.State != progress.Succeeded })
}

// Advance runs the controller for a time on the fake clock, and returns the object,
// or nil if that is gone. Zero runs just the passes that are due now.
func (s *Sim[T]) Advance(d time.Duration) T {
	s.t.Helper()
	end := s.clock.Now().Add(max(d, 0))
	s.runWhile(func(it *item) bool { return it.dueBy(end) })
	if end.After(s.clock.Now()) {
		s.clock.SetTime(end)
	}
	return s.Object()
}

// runWhile moves the clock from one due pass to the next, while any item is busy.
func (s *simulation[T]) runWhile(busy func(*item) bool) {
	s.t.Helper()
	for s.drain(); !s.gaps.open && slices.ContainsFunc(s.process.items, busy); s.drain() {
		due := s.process.nextDue()
		if due.After(s.clock.Now()) {
			s.clock.SetTime(due)
		}
		for _, it := range s.process.items {
			if it.dueBy(due) {
				s.process.add(it.history)
			}
		}
	}
}

// Enqueue asks for a pass over the object, as an event on something else that the
// controller watches would.
func (s *Sim[T]) Enqueue() {
	if s.key.Name != "" {
		s.process.add(s.object(s.key))
	}
}

// Wake is [Sim.Enqueue] after the reconciler's Wake: steps that are backing off try at once.
func (s *Sim[T]) Wake() {
	s.process.passes.Wake(s.key)
	s.Enqueue()
}

// drain makes passes until none is queued.
func (s *simulation[T]) drain() {
	s.t.Helper()
	passes := map[*history]int{}
	for len(s.process.waiting) > 0 && s.awaitChange() {
		it := s.process.take()
		s.run(it)
		if passes[it.history]++; passes[it.history] > maxInstant && len(s.process.waiting) > 0 {
			s.fail(it.streak.String())
		}
	}
}
