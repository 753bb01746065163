package progress

import "context"

// Most calls of an Ensure are rechecks: the step has no record, and the generation has a verdict. There is
// nothing to decide or save before the handler runs, and nothing to record or report if it succeeds. So a
// recheck runs its handler first, and becomes a step like any other only if something comes of that.

// onlyRechecks reports whether the call is a recheck.
func (r *Run) onlyRechecks(ctx context.Context, c *call) bool {
	return !c.once && !c.slow && !c.removable() && (c.root || !r.opts.Fresh) && r.unhindered(ctx, c.name)
}

func (r *Run) unhindered(ctx context.Context, name string) bool {
	return !r.halted && !r.backlog.urgent && r.records.get(name).State == "" && ctx.Err() == nil
}

// plainRecheck reports whether an Ensure without options is a recheck in the body that no other step bears on.
func (r *Run) plainRecheck(ctx context.Context, name string) bool {
	return len(r.frames) == 1 && r.frames[0].name == bodyName && len(name) <= maxName && isPlain(name) && !r.opts.Fresh &&
		r.trail == nil && r.tracker.opts.Policy.Timeout == 0 && !r.records.mayHave(owedPrefix) && r.unhindered(ctx, name)
}

// recheck runs such a step. It makes a call of it only if it has to.
func (r *Run) recheck(ctx context.Context, name string, h Handler) error {
	var stack string
	r.open(name, r.firstAttempt(r.elapsed()))
	if f, err := r.handle(ctx, h, &stack); err != nil || !f.idle() {
		c := call{name: name}
		problem, open := r.afterRecheck(ctx, &c, err, stack)
		return r.ended(&c, problem, open)
	}
	r.pop()
	r.finished(ctx, nil)
	r.current().succeeded(name)
	return nil
}

// body runs the reconcile function, in the same way if it can.
func (r *Run) body(ctx context.Context, h Handler) (problem *StepError, open bool) {
	if r.tracker.opts.Policy.Timeout > 0 || !r.unhindered(ctx, bodyName) {
		return r.root(ctx, &call{name: bodyName}, h)
	}
	var stack string
	r.open(bodyName, r.firstAttempt(r.elapsed()))
	if f, err := r.handle(ctx, h, &stack); err != nil || f.open || f.gathered != &nothingGathered || len(r.records.sorted) > 0 {
		return r.afterRecheck(ctx, &call{name: bodyName, root: true}, err, stack)
	}
	r.pop()
	return nil, false
}

// afterRecheck takes a handler that has returned the error back to the usual way, and returns what step does.
func (r *Run) afterRecheck(ctx context.Context, c *call, err error, stack string) (problem *StepError, open bool) {
	c.label, c.policy = c.name, r.policyFor(c.name)
	t := turn{stored: &noRecord, attempt: r.current().attempt, end: ending{stack: stack}}
	r.takeEnding(ctx, c, &t, err)
	return r.endRecheck(ctx, c, &t)
}

// endRecheck does all that comes after the handler of a recheck, and returns what step does.
func (r *Run) endRecheck(ctx context.Context, c *call, t *turn) (problem *StepError, open bool) {
	if t.end.err == nil && !t.end.open && t.end.forget == nil {
		if !c.root {
			r.finished(ctx, nil)
		}
		return nil, false
	}
	t.end.began = r.began.Add(t.attempt.after)
	t.act = c.decide(&t.rec, t.end.began, false, false)
	problem, open = r.finish(ctx, c, t)
	r.forgetOutside(t.end.forget)
	return problem, open
}
