package reconciler

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// pass is one pass over one object.
type pass[T progress.Object] struct {
	r       *Reconciler[T]
	memory  *memory
	session commit.Session[T] // What the server holds.
	copy    status.Copy[T]    // The author's copy of the object.
	handle  Pass

	found    verdict.Stored // The verdict that the pass began with.
	arrival  arrival
	started  bool               // The records are loaded, and the run has begun.
	requests requests           // What the annotations ask for.
	outputs  *status.Outputs[T] // What each Once step set in the status. Nil until needed: see stepOutputs.
	last     *commit.Result     // Of the last save of the author's changes, if any.
	halt     commit.Failure     // Why the pass runs no more steps.
}

// ending is how a pass ends: with the delay until the next, or an error for the caller.
type ending struct {
	delay time.Duration
	err   error
	// stale asks for another pass at once, on the object that this one read live.
	stale bool
	// unfinished is set if the delay is that of a step that has to run again.
	unfinished bool
}

func (r *Reconciler[T]) newPass(m *memory, obj T, arrival arrival, live bool) *pass[T] {
	p := new(pass[T])
	p.r, p.memory, p.arrival, p.requests, p.handle.pass = r, m, arrival, r.requestsOf(obj), p
	view, _ := shape.StatusOf(obj)
	p.found = r.rules.StoredIn(view, obj.GetGeneration()) // It points into the status that the snapshot takes over.
	p.copy.Follow(obj, view, &r.ignore)
	p.session.Open(r.server, p.copy.Start(), &m.known, live)
	return p
}

// run is the pass: load, run, conclude, save, notify.
func (p *pass[T]) run(ctx context.Context) ending {
	fresh := p.fresh()
	if fresh {
		p.memory.sees(p.generation(), p.r.opts.Clock)
	}
	if p.memory.released || p.deleting() && !p.hasFinalizer() && len(p.r.ownFinalizers(p.copy.Start())) == 0 {
		p.r.transition(ctx, p.memory, p.copy.Start(), Transition{To: Gone})
		return ending{}
	}
	if p.requests.pause != nil {
		return p.pause(ctx)
	}
	if failure := p.load(ctx, fresh); !failure.OK() {
		return p.fail(ctx, failure)
	}

	outcome, wording := p.call(ctx)
	switch {
	case !p.halt.OK():
		p.keepUnsaved(p.halt)
		return p.fail(ctx, p.halt)
	case p.deleting() && outcome.Err == nil:
		return p.release(ctx)
	}

	v := verdict.Of(outcome, wording)
	v.Own = p.own()
	delay := sooner(outcome.RequeueAfter, p.handle.requeue)
	unfinished := outcome.Err != nil && outcome.RequeueAfter > 0
	if !p.settled(v) {
		if !unfinished && !outcome.Inconclusive {
			p.memory.filter.conclude()
		}
		result := p.saveOutcome(ctx, v)
		if p.keepUnsaved(result.Failure); !result.Failure.OK() {
			end := p.fail(ctx, result.Failure.Beside(outcome.Err))
			end.delay = sooner(end.delay, outcome.RequeueAfter)
			return end
		}
		v, delay = *result.Verdict, sooner(delay, sooner(p.delayAfter(v, result), p.afterWrapped(v)))
	}
	if !p.deleting() { // Cleanup waits out a failing store only once.
		p.memory.failures = 0
	}
	if outcome.Inconclusive {
		return ending{delay: delay, unfinished: true}
	}
	p.notify(ctx, v)
	end := p.acknowledgeRetry(ctx, delay)
	end.unfinished = unfinished
	return end
}

// load starts the run from the stored records and from what an earlier pass left unsaved.
func (p *pass[T]) load(ctx context.Context, fresh bool) commit.Failure {
	earlier := &nothingUnsaved
	if p.memory.unsaved != nil {
		earlier = p.withoutDeniedTags(p.memory.unsaved.resumed(p.generation(), p.requests.retry != "", p.deleting()))
	}
	ledger, failure := p.session.Load(ctx, &earlier.records, p.requests.retry != "")
	if !failure.OK() && !p.actionAfter(ctx, failure).carryOn {
		return failure
	}
	opts := p.runOptions(fresh)
	if !failure.OK() && !p.memory.known.HasRecords() {
		opts.Unread = failure.Mark().Wrap(failure.Err)
	}
	if p.r.wrapped {
		p.wakeOnEvent(ledger)
	}
	p.handle.run.Start(p.r.tracker, p.copy.Object(), ledger, opts)
	p.started = true
	return p.resume(ctx, earlier)
}

// call runs the author's function. The wording is any that the function gave Ready.
func (p *pass[T]) call(ctx context.Context) (outcome progress.Outcome, wording *metav1.Condition) {
	switch {
	case p.deleting() && len(p.r.ownFinalizers(p.copy.Object())) > 0:
		return p.handle.run.Cleanup(ctx, p.finalizeOwn), nil
	case p.deleting() && p.r.opts.Cleanup == nil:
		return p.handle.run.Cleanup(ctx, nil), nil
	case p.deleting():
		return p.handle.run.Cleanup(ctx, p.cleanup), nil
	}
	outcome = p.handle.run.Do(ctx, func(ctx context.Context) (err error) {
		wording, err = p.callFunction(ctx)
		return err
	})
	if outcome.Err != nil && !outcome.Inconclusive && p.r.rules.Role == verdict.Main && p.own() == nil {
		wording = verdict.WrittenUnready(p.copy.Object(), p.copy.Start(), p.copy.Fetched() != "", outcome.Err)
	}
	return outcome, wording
}

// settled reports, without encoding anything, whether there is nothing to save.
func (p *pass[T]) settled(v verdict.Verdict) bool {
	if p.session.Wrote() || p.session.Resave() || p.deleting() || p.memory.unsaved != nil || p.diverged() ||
		!p.handle.tags.HeldBy(p.session.Object()) || !p.session.Saved().Equal(p.handle.run.Ledger()) {
		return false
	}
	if v.Scope == verdict.Final { // The author is done with the copy, and a save ignores the verdict in it.
		if !p.copy.Untouched() {
			return false
		}
		if v.Own != nil && p.memory.habits.Doubt(p.copy.Object()) != nil { // The save settles whose Ready that is.
			return false
		}
		if !p.found.Shows(&v, p.generation()) || !p.copy.FromStart() {
			if written, err := p.r.rules.Write(p.copy.Object(), v, time.Time{}); written.Changed || err != nil {
				return false
			}
		}
		if p.r.opts.Phase == nil {
			return true
		}
		p.r.opts.Phase(p.copy.Object(), stateOf(v.Outcome))
	}
	return p.copy.Untouched()
}

// fresh reports whether the generation had no verdict.
func (p *pass[T]) fresh() bool {
	return p.r.rules.Role != verdict.Silent && !p.found.Judges(p.generation())
}

func (p *pass[T]) generation() int64 { return p.copy.Start().GetGeneration() }
func (p *pass[T]) deleting() bool    { return p.copy.Start().GetDeletionTimestamp() != nil }

func (p *pass[T]) hasFinalizer() bool {
	return slices.Contains(p.session.Object().GetFinalizers(), p.r.opts.Finalizer)
}

// diverged reports whether the server holds another version than the author's copy.
func (p *pass[T]) diverged() bool {
	return p.copy.Object().GetResourceVersion() != p.session.Object().GetResourceVersion()
}

func (p *pass[T]) stepOutputs() *status.Outputs[T] {
	if p.outputs == nil {
		p.outputs = new(status.Outputs[T])
	}
	return p.outputs
}
