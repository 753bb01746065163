package reconciler

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

var cleanedUp = verdict.Verdict{Outcome: retry.Waiting(errors.New("cleanup is done, and other finalizers remain"), retry.Reason("CleanedUp"))}

var errCleanupRequeued = errors.New("it has asked to run again")

// cleanup calls the author's function. One that asks for another pass is not done, since none would follow.
func (p *pass[T]) cleanup(ctx context.Context) error {
	err := p.r.opts.Cleanup(ctx, &p.handle, p.copy.Object())
	if err == nil && p.handle.requeue > 0 {
		return retry.Waiting(errCleanupRequeued, retry.After(p.handle.requeue))
	}
	return err
}

// release ends the pass that took the finalizer off.
func (p *pass[T]) release(ctx context.Context) ending {
	p.memory.released, p.memory.unsaved = true, nil
	if failure := p.tidyUp(ctx); !failure.OK() && !failure.Fleeting() {
		klog.FromContext(ctx).Info("Could not tidy up after releasing the object", "cause", p.r.opts.Redact(failure.Err.Error()))
	}
	p.r.transition(ctx, p.memory, p.session.Object(), Transition{To: Gone})
	return ending{}
}

// tidyUp removes the records of what cleanup has undone. If other finalizers keep the
// object, it also takes back any failure that the status still shows.
func (p *pass[T]) tidyUp(ctx context.Context) commit.Failure {
	var none *progress.Ledger
	if p.r.opts.Cleanup != nil {
		none = &progress.Ledger{}
	}
	if len(p.session.Object().GetFinalizers()) > 0 {
		if failure := p.save(ctx, &cleanedUp, none).Failure; failure.Kind != commit.Gone {
			return failure
		}
	}
	if none == nil {
		return commit.Failure{}
	}
	return p.session.Discard(ctx)
}
