package reconciler

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// Many functions start with early returns, which would count as a success:
//
//	if AddFinalizer(obj, name) { return client.Update(ctx, obj) }
//	if obj.Status.ObservedGeneration == obj.Generation { return nil }
//
// The second is also true after a failure, since every verdict advances that field. So after a failure
// the function sees an older one. Where that is not enough, a function that may have returned
// early is called again in the same pass.

// callFunction runs the author's function, past its early returns, and judges what it leaves.
func (p *pass[T]) callFunction(ctx context.Context) (wording *metav1.Condition, err error) {
	if p.r.wrapped || p.r.rules.Role != verdict.Main {
		if err = p.callBody(ctx); err != nil {
			return nil, err
		}
		return p.judgeStatus()
	}
	if !p.found.Success {
		if !p.memory.habits.Known() {
			verdict.MirrorCause(p.copy.Object())
		}
		if p.followsFailure() && !p.r.ownWrites.whileUnready.Load() {
			return p.callUnobserved(ctx)
		}
	}
	if err = p.callPastFinalizer(ctx); err != nil {
		return nil, err
	}
	if wording, err = p.judgeStatus(); p.mayBeGuarded(err == nil && wording == nil) {
		return p.callUnobserved(ctx)
	}
	return wording, err
}

func (p *pass[T]) callBody(ctx context.Context) error {
	err := p.r.opts.Reconcile(ctx, &p.handle, p.copy.Object())
	if !p.r.wrapped && p.copy.Fetched() != "" {
		p.noteFinalizers()
	}
	return err
}

// callPastFinalizer calls the function again if all that it has done is to update the metadata.
func (p *pass[T]) callPastFinalizer(ctx context.Context) error {
	err := p.callBody(ctx)
	if err == nil && !p.handle.used.Load() && p.copy.Fetched() != "" && p.metadataDiffers(p.copy.Object()) {
		return p.callBody(ctx)
	}
	return err
}

// callUnobserved calls the function on a copy whose verdict is for an older generation.
func (p *pass[T]) callUnobserved(ctx context.Context) (wording *metav1.Condition, err error) {
	undo := sync.OnceFunc(p.r.rules.Backdate(p.copy.Object()))
	defer undo() // After a panic.
	err = p.callPastFinalizer(ctx)
	wroteBack := p.copy.Fetched() != "" && p.r.rules.Backdated(p.copy.Object())
	if undo(); err == nil {
		wording, err = p.judgeStatus()
	}
	if wroteBack && (err != nil || p.handle.run.Outcome().Err != nil) {
		p.r.ownWrites.whileUnready.Store(true)
	}
	return wording, err
}

// judgeStatus returns an error if the status that the function has left is not ready.
func (p *pass[T]) judgeStatus() (wording *metav1.Condition, err error) {
	obj, own := p.copy.Object(), p.own()
	if own == nil && !p.found.StandsIn(p.copy.Status()) {
		wording, err = p.r.rules.Said(obj, p.copy.Start(), p.session.Object())
	}
	if err == nil {
		err = p.readyWhen(own)
	}
	if err == nil && own == nil {
		err = p.atWork()
	}
	return wording, cmp.Or(err, p.r.rules.Required(obj, own != nil))
}

// mayBeGuarded reports whether a guard on observedGeneration may be hiding a retry, or be
// about to make the object Ready with nothing done.
func (p *pass[T]) mayBeGuarded(endsReady bool) bool {
	if !p.found.Judges(p.generation()) || p.generation() == 0 {
		return false
	}
	return p.handle.run.Rewind() || endsReady && p.found.Ready.Status != metav1.ConditionTrue && !p.handle.used.Load() && p.didNothing()
}

// didNothing reports whether the function has made no client call on its copy, and has changed at most the verdict in it.
func (p *pass[T]) didNothing() bool {
	changed, err := p.copy.Unsaved()
	return err == nil && changed.Empty() && p.copy.Fetched() == ""
}

// stillUnready reports whether an earlier pass has judged this generation, and found it not ready.
func (p *pass[T]) stillUnready() bool {
	return p.found.Judges(p.generation()) && p.found.Ready.Status != metav1.ConditionTrue
}

// followsFailure reports whether this generation is not ready, and has a step that has failed. A wait does not count:
// a function may start its work over on an older observedGeneration, and would then never get past the wait.
func (p *pass[T]) followsFailure() bool {
	return p.stillUnready() && p.generation() != 0 && slices.ContainsFunc(p.session.Saved().Steps, func(rec progress.Record) bool {
		return rec.State == progress.Retrying || rec.State == progress.Failed || rec.State == progress.Exhausted
	})
}
