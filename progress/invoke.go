package progress

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// maxMessage is how much of an error's text a record keeps, in bytes.
const maxMessage = 512

// frame is a handler that is running, as the steps inside it see it.
type frame struct {
	name, label, digest string
	repeatUpTo          time.Time
	batched, optional   bool
	timeout             *time.Timer // The body's, which ends when it calls a step.

	called   bool
	open     bool
	problems []*stepError
	keys     []*stepError // Of the Each that it is in the middle of.
}

func (r *Run) current() *frame { return &r.frames[len(r.frames)-1] }

// note records how a step inside the handler ended, and returns its error.
func (f *frame) note(problem *stepError, open, optional bool) error {
	f.called, f.open = true, f.open || open
	if problem == nil {
		return nil
	}
	problem.ignorable = optional
	f.problems = append(f.problems, problem)
	return problem
}

// invoke runs a handler and fills in the ending.
func (r *Run) invoke(ctx context.Context, c *call, rec *Record, h Handler, end *ending) {
	if len(r.frames) > 0 && r.current().timeout != nil {
		r.current().timeout.Stop()
	}
	r.frames = append(r.frames, frame{name: c.name, label: c.label, digest: c.digest, repeatUpTo: c.repeatUpTo, batched: c.batched, optional: c.optional})
	f, depth := r.current(), len(r.frames)
	if rec.Cause == Interval && rec.LastSuccess.Time().After(f.repeatUpTo) {
		f.repeatUpTo = rec.LastSuccess.Time()
	}
	if c.policy.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, f.timeout, cancel = bound(ctx, c.policy.Timeout, c.root)
		defer cancel()
	}

	err := protect(withAttempt(ctx, rec, end.began), h, &end.stack)
	f, r.frames = &r.frames[depth-1], r.frames[:depth-1] // The steps inside may have moved it.

	if err != nil {
		end.err, _ = r.ownError(err)
	}
	end.children, end.open, f.problems = combine(f.problems), f.open, nil
	if err != nil && end.err == nil && end.children == nil {
		end.err = retry.Waiting(err) // The error of a step outside it, which it needs.
	}
	end.nested = f.open || f.called && c.root
	if end.err == nil && !f.open && c.result != nil {
		end.result, end.err = encodeResult(c.result.pointer())
	}
	if end.err != nil || end.open || c.once {
		end.ended = r.now()
	}
	if end.err != nil {
		r.outOfTime = r.outOfTime || ctx.Err() != nil
		message := errtree.Text(end.err)
		if cause := context.Cause(ctx); errors.Is(cause, errTimeout) {
			message = fmt.Sprintf("timed out after %v: %s", c.policy.Timeout, message)
		}
		end.mark = retry.Classify(end.err, r.tracker.opts.Classifiers...)
		end.message = text.Line(r.tracker.opts.Redact(message), maxMessage)
		end.random = r.random()
	}
}

var errTimeout = fmt.Errorf("the attempt timed out: %w", context.DeadlineExceeded)

// bound applies the timeout of one attempt. A body that runs steps is as long as
// they are, and each has its own timeout, so the body's ends with the first.
func bound(ctx context.Context, timeout time.Duration, root bool) (context.Context, *time.Timer, context.CancelFunc) {
	if !root {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
		return ctx, nil, cancel
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(errTimeout) })
	return ctx, timer, func() { timer.Stop(); cancel(nil) }
}

// protect turns a panic into a transient error.
func protect(ctx context.Context, h Handler, stack *string) (err error) {
	defer func() {
		if value := recover(); value != nil {
			*stack = string(debug.Stack())
			err = retry.Transient(fmt.Errorf("panic: %v", value), retry.Reason("Panic"))
		}
	}()
	return h(ctx)
}

// ownError returns err without the errors of this pass's steps, and whether it
// held any. A step's error that a handler returns counts even if it is optional:
// the handler may have stopped early because of it.
func (r *Run) ownError(err error) (own error, pruned bool) { //nolint:revive // The error is the value here.
	if e, ok := err.(*stepError); ok && e.run == r { //nolint:errorlint // The walk is outermost first.
		e.ignorable = false
		return nil, true
	}
	var rest []error
	for _, child := range errtree.Children(err) {
		own, changed := r.ownError(child)
		rest, pruned = append(rest, own), pruned || changed
	}
	if !pruned {
		return err, false
	}
	own = errors.Join(rest...)
	if mark, ok := err.(errtree.Rewrapper); ok {
		own = mark.Rewrap(own)
	}
	return own, true
}
