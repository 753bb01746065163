package reconciler

import (
	"context"
	"slices"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// The pass is its run's progress.Hook. Only the calls in this file set p.halt.

func (p *pass[T]) runOptions(fresh bool) progress.RunOptions {
	opts := progress.RunOptions{Hook: p, Fresh: fresh, NoCleanup: p.r.opts.Cleanup == nil}
	if p.deleting() {
		opts.Finalizer = p.removeFinalizer
	} else if p.r.opts.Cleanup != nil && !p.hasFinalizer() {
		opts.Finalizer = p.addFinalizer
	}
	return opts
}

func (p *pass[T]) Derived() []string {
	if p.r.opts.Phase == nil {
		return nil
	}
	return p.noEvidence().Fields
}

func (p *pass[T]) Confirm(ctx context.Context, next string, saveFollows bool) error {
	if p.halt.OK() && !saveFollows {
		p.halt = p.confirmed(ctx)
	}
	if next != "" {
		p.stepOutputs().Starting(p.copy.Object(), next)
		p.handle.enter(next)
	}
	return p.halt.Err
}

func (p *pass[T]) Checkpoint(ctx context.Context, run *progress.Run, next string) error {
	ledger := run.Ledger()
	v := verdict.Before(next, run.Outcome(), p.session.Saved(), ledger)
	switch failure := p.save(ctx, &v, &ledger).Failure; {
	case failure.OK() && p.interrupted():
		p.halt = commit.Changed
	case !failure.OK() && !p.actionAfter(ctx, failure).carryOn:
		p.halt = failure
	default:
		p.halt = p.confirmed(ctx)
	}
	return p.halt.Err
}

// haltOn ends the pass if there is a failure. It returns why the pass has ended, if it has.
func (p *pass[T]) haltOn(f commit.Failure) error {
	if !f.OK() {
		p.halt = f
	}
	return p.halt.Err
}

// confirmed makes sure that the pass has current records. Cleanup does without, as it would at a load.
func (p *pass[T]) confirmed(ctx context.Context) commit.Failure {
	if f := p.session.Confirm(ctx); !f.OK() && (f.Kind != commit.LoadFailed || !p.actionAfter(ctx, f).carryOn) {
		return f
	}
	return commit.Failure{}
}

// interrupted reports whether a save has found the object deleted or paused.
func (p *pass[T]) interrupted() bool {
	live, read := p.session.Live()
	return read && (p.deleting() != (live.GetDeletionTimestamp() != nil) || p.r.requestsOf(live).pause != nil)
}

func (p *pass[T]) Finished(ctx context.Context, report *progress.Report) {
	if p.copy.KeepOutputs(); report == nil {
		return
	}
	if report.Once {
		p.stepOutputs().Finished(p.copy.Object(), report.Step)
	}
	p.handle.leave(report.Step)
	p.r.notifyStep(ctx, p.session.Object(), *report)
}

func (p *pass[T]) addFinalizer(ctx context.Context) error {
	name := p.r.opts.Finalizer
	failure := p.saveMetadata(ctx, func(draft T) {
		if all := draft.GetFinalizers(); draft.GetDeletionTimestamp() == nil && !slices.Contains(all, name) {
			draft.SetFinalizers(append(all, name))
		}
	})
	if failure.OK() && p.diverged() {
		p.halt = commit.Changed // The write brings the next pass, on a current copy.
	}
	p.copy.Object().SetFinalizers(slices.Clone(p.session.Object().GetFinalizers()))
	return p.finalizerError(failure)
}

func (p *pass[T]) removeFinalizer(ctx context.Context) error {
	failure := p.saveMetadata(ctx, func(draft T) {
		draft.SetFinalizers(slices.DeleteFunc(draft.GetFinalizers(), func(name string) bool { return name == p.r.opts.Finalizer }))
	})
	if failure.Kind == commit.Gone {
		return nil
	}
	return p.finalizerError(failure)
}

// finalizerError is never terminal: an object must neither go without its finalizer nor
// keep it for ever.
func (p *pass[T]) finalizerError(failure commit.Failure) error {
	if failure.Fleeting() {
		p.halt = failure
	}
	return retry.Mark{Reason: "FinalizerFailed", Routine: failure.Fleeting()}.Wrap(failure.Err)
}
