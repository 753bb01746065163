package progress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// maxMessage is how much of an error's text a record keeps, in bytes.
const maxMessage = 512

// invoke runs a handler as the turn's attempt, and fills in the turn's ending.
func (r *Run) invoke(ctx context.Context, c *call, t *turn, h Handler) {
	rec := &t.rec
	repeatUpTo := c.repeatUpTo
	if rec.Cause == Interval && rec.LastSuccess.Time().After(repeatUpTo) {
		repeatUpTo = rec.LastSuccess.Time()
	}
	f := r.push(c, t.attempt, repeatUpTo)
	if c.policy.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, f.gather().timeout, cancel = bound(ctx, c.policy.Timeout, c.root)
		defer cancel()
	}
	_, err := r.handle(ctx, h, &t.end.stack)
	r.takeEnding(ctx, c, t, err)
}

// takeEnding pops the frame of a handler that has returned the error, and fills in the turn's ending.
func (r *Run) takeEnding(ctx context.Context, c *call, t *turn, err error) {
	f, end := r.current(), &t.end
	if err != nil {
		end.err, _ = r.ownError(err, nil)
	} else if f.sought != nil && f.sought.unread {
		end.err = r.opts.Unread
	} else if len(r.records.sorted) > 0 {
		r.checkOwed(f)
		r.checkListed(f)
		r.checkRunning(f)
		r.checkMissed(f)
		end.err = r.unsettled(f, t.stored)
	}
	r.pop()

	if end.open = f.open; f.problems != nil || f.forget != nil {
		end.children, end.forget = combine(f.problems), r.notInside(f)
	}
	if err != nil && end.err == nil && end.children == nil {
		end.err = retry.Waiting(err) // The error of a step outside it, which it needs.
	}
	end.nested = f.open || f.called && c.root
	if end.err != nil || end.open || c.once {
		end.ended = r.now()
	}
	if end.err != nil || c.result != nil {
		r.judge(c, end, context.Cause(ctx))
	}
}

// judge fills in what follows from a handler's own error, or its result. expired is why
// its context had ended, if it had.
func (r *Run) judge(c *call, end *ending, expired error) {
	if end.err == nil && !end.open && c.result != nil {
		end.result, end.err = encodeResult(c.result.pointer())
	}
	if end.err == nil {
		return
	}
	r.outOfTime = r.outOfTime || expired != nil
	end.mark = retry.Classify(end.err, r.tracker.opts.Classifiers...)
	end.message = text.Line(r.tracker.opts.Redact(errtree.Text(end.err)), maxMessage)
	if errors.Is(expired, errTimeout) {
		end.message = text.Cut(fmt.Sprintf("timed out after %v: %s", c.policy.Timeout, end.message), maxMessage)
	}
	end.random = r.random()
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

// panicked turns a panic into a transient error, and notes its stack.
func panicked(value any, stack *string) error {
	*stack = string(debug.Stack())
	return retry.Transient(fmt.Errorf("panic: %v", value), retry.Reason("Panic"))
}

// ownError returns err without the errors of this pass's steps, and whether it held
// any. Those take the outermost mark around them. A step's error that a handler returns
// counts even if it is optional: the handler may have stopped early because of it.
func (r *Run) ownError(err error, outer *retry.Mark) (own error, pruned bool) { //nolint:revive // The error is the value here.
	children := errtree.Children(err)
	mark, marked := errtree.OwnMark(err, r.tracker.opts.Classifiers, retry.Mark{Class: retry.ClassTerminal})
	var steps []*StepError
	if e, ok := err.(*StepError); ok && e != nil && e.run == r { //nolint:errorlint // The walk is outermost first.
		steps = []*StepError{e}
	} else if marked && len(children) > 0 {
		outer = cmp.Or(outer, &mark)
	} else if len(children) == 0 {
		steps = r.quotedIn(err)
	}
	for _, e := range steps {
		if e.ignorable = false; outer != nil {
			e.remark(*outer)
		}
	}
	if steps != nil {
		return nil, true
	}

	var rest []error
	for _, child := range children {
		own, changed := r.ownError(child, outer)
		rest, pruned = append(rest, own), pruned || changed
	}
	switch {
	case !pruned:
		return err, false
	case marked:
		return mark.Wrap(errors.Join(rest...)), true
	}
	return errors.Join(rest...), true
}

// quotedIn returns the errors of steps whose text is in err's, as after %v or %q.
func (r *Run) quotedIn(err error) (quoted []*StepError) {
	var message string
	for i := range r.frames {
		for _, e := range r.frames[i].problems {
			if message == "" {
				message = errtree.Text(err)
			}
			if !strings.Contains(message, "step ") {
				return nil
			}
			if escaped := strconv.Quote(e.text); strings.Contains(message, e.text) || strings.Contains(message, escaped[1:len(escaped)-1]) {
				quoted = append(quoted, e)
			}
		}
	}
	return quoted
}
