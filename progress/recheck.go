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
	attempt := r.firstAttempt(r.elapsed())
	r.open(name, attempt)
	var stack string
	f, err := r.handle(ctx, h, &stack)
	if err != nil || !f.idle() {
		return r.afterRecheck(ctx, f, err, stack)
	}
	r.pop()
	r.finished(ctx, nil)
	r.current().succeeded(name)
	return nil
}

//go:noinline
func (r *Run) afterRecheck(ctx context.Context, f *frame, err error, stack string) error {
	c := call{name: f.name, label: f.name}
	c.policy = r.policyFor(c.name)
	t := turn{stored: &noRecord, attempt: f.attempt, end: ending{stack: stack}}
	r.takeEnding(ctx, &c, &t, err)
	problem, open := r.endRecheck(ctx, &c, &t)
	return r.ended(&c, problem, open)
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
