package reconciler

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// requests is what people ask of the controller beside the spec.
type requests struct {
	retry string // The retry annotation's value, if it is not handled yet.
	pause error  // Why the object is paused, or nil.
}

// requestsOf takes a value that is no boolean for a pause: whoever set it meant
// something, and doing nothing is the safe guess.
func (r *Reconciler[T]) requestsOf(obj T) (asked requests) {
	annotations := obj.GetAnnotations()
	if value := annotations[r.retryKey]; strings.TrimSpace(value) != "" && value != annotations[r.handledKey] {
		asked.retry = value
	}
	if value, ok := annotations[r.pausedKey]; ok {
		message := "paused by the annotation " + r.pausedKey
		paused, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
		if err != nil {
			message += fmt.Sprintf(`, whose value %q is no boolean: set it to "false" or remove it to resume`, text.Cut(value, 64))
		}
		if paused || err != nil {
			asked.pause = retry.Waiting(errors.New(message), retry.Reason(verdict.ReasonPausedByAnnotation))
		}
	}
	if asked.pause == nil && r.opts.Paused != nil && r.opts.Paused(obj) {
		asked.pause = retry.Waiting(errors.New("paused by a rule of the controller "+r.opts.Name), retry.Reason(verdict.ReasonPausedByController))
	}
	return asked
}

// pause shows the cause, and leaves the verdict and observedGeneration as they are.
func (p *pass[T]) pause(ctx context.Context) ending {
	cause := p.requests.pause
	if p.deleting() {
		cause = fmt.Errorf("%w; its deletion waits until it is resumed", cause)
	}
	v := verdict.Verdict{Scope: verdict.Paused, Outcome: cause, Fingerprint: verdict.Fingerprint(cause.Error())}
	records := p.pausedRecords(ctx)
	failure := p.save(ctx, &v, records).Failure
	if records != nil && !failure.OK() && !failure.Fleeting() { // A failing store must not hide the pause.
		failure = p.saved(p.session.Show(ctx, p.change(&v, nil))).Failure
	}
	if !failure.OK() {
		return giveUp(failure)
	}
	p.notify(ctx, v)
	return ending{}
}

// pausedRecords returns the stored records with the start of the pause, or nil if they need no change.
func (p *pass[T]) pausedRecords(ctx context.Context) *progress.Ledger {
	stored, failure := p.session.Load(ctx, &commit.Records{}, false)
	var run progress.Run
	run.Start(p.r.tracker, p.copy.Object(), stored, progress.RunOptions{})
	run.Pause()
	if paused := run.Ledger(); failure.OK() && !paused.Equal(stored) {
		return &paused
	}
	return nil
}

const acknowledgeAgain = 10 * time.Second

// acknowledgeRetry ends the pass. It tells a pipeline that the verdict now answers its request.
func (p *pass[T]) acknowledgeRetry(ctx context.Context, delay time.Duration) ending {
	if p.requests.retry == "" {
		return ending{delay: delay}
	}
	switch failure := p.saveMetadata(ctx, func(draft T) {
		commit.Tags{Annotations: map[string]*string{p.r.handledKey: &p.requests.retry}}.Apply(draft)
	}); {
	case failure.OK():
		return ending{delay: delay}
	case delay > 0 && !failure.Fleeting(): // An error would cancel the steps' delay.
		klog.FromContext(ctx).Error(p.r.rules.OfFailure(failure.Err, retry.Mark{}).Outcome, "Could not acknowledge the retry request")
		return ending{delay: sooner(delay, acknowledgeAgain)}
	default:
		return giveUp(failure)
	}
}
