package progress

import (
	"context"
	"time"
)

// turn is one step on its way through a pass.
type turn struct {
	stored      *Record // As the turn found it.
	rec         Record
	act         action
	showRunning bool
	attempt     *running
	unchanged   string // The result variable before the handler, as JSON.
	end         ending
}

// step takes one step through this pass. It returns what its caller must see, and
// whether the step or any inside it is unfinished.
func (r *Run) step(ctx context.Context, c *call, h Handler) (problem *StepError, open bool) {
	var t turn
	if r.onlyRechecks(ctx, c) {
		t.stored, t.attempt = &noRecord, r.firstAttempt(r.elapsed())
		r.invoke(ctx, c, &t, h)
		return r.endRecheck(ctx, c, &t)
	}
	if runs, problem, open := r.begin(ctx, c, &t); !runs {
		return problem, open
	}
	t.attempt = r.newAttempt(c, &t.rec, t.end.began)
	r.invoke(ctx, c, &t, h)
	problem, open = r.finish(ctx, c, &t)
	r.forgetOutside(t.end.forget)
	return problem, open
}

// begin does all that comes before a step's handler. If that is not to run, it returns what step does.
func (r *Run) begin(ctx context.Context, c *call, t *turn) (runs bool, problem *StepError, open bool) {
	stored, now, rec := r.records.get(c.name), r.now(), &t.rec
	reopened := stored.unfinished() && stored.State != Pending && r.under.reopens(stored, now)
	t.stored, t.rec, t.end.began = stored, *stored, now
	r.under.rekey(rec)
	t.act = c.decide(rec, now, reopened, r.last.woken)
	if c.result != nil {
		if err := t.prepareResult(c.result, c.keyed != nil); err != nil {
			return false, r.misuse(c.name, err), true
		}
	}
	if t.act == skip || t.act == notDue {
		if *rec != *stored {
			r.records.put(c.name, rec)
		}
		problem, open = r.settle(c, rec, nil)
		return false, problem, open
	}

	t.showRunning = c.slow && t.act != early &&
		(rec.State == Retrying || rec.State == Pending && (c.once || stored.unfinished() || r.opts.Fresh))
	// After the deadline, run one step so that the timeout is recorded, and skip the rest.
	late := ctx.Err() != nil && (r.outOfTime || r.shuttingDown())
	if late || !r.prepare(ctx, c, rec, r.announce(c, rec, r.voided(stored, c.digest)), t.showRunning, now) {
		return false, r.cutShort(c.name, nil), true
	}
	return true, nil, false
}

// finish does all that comes after a step's handler, and returns what step does.
func (r *Run) finish(ctx context.Context, c *call, t *turn) (problem *StepError, open bool) {
	rec, end := &t.rec, &t.end
	learned := r.keepLearned(c, t)
	if r.inconclusive(c, rec, end) {
		if learned || t.showRunning || c.mayBeDone && t.stored.State == "" {
			// This also takes back the Running record, and leaves a record for AlreadyDone to find.
			rec.Interrupted = t.showRunning && r.shuttingDown()
			r.records.put(c.name, rec)
		}
		r.finished(ctx, nil)
		return r.cutShort(c.name, end), true
	}

	before := standingOf(rec)
	c.fold(rec, t.act, end)
	switch {
	case before.state == Pending && rec.unfinished():
		r.under.remember(rec)
	case rec.State == Succeeded && c.once && !c.root:
		r.backlog.succeeded(c.batched, end.ended)
	}
	r.finished(ctx, r.report(c, before, rec, end, !t.stored.unfinished()))
	r.records.put(c.name, rec)
	return r.settle(c, rec, end)
}

// keepLearned puts into the turn's record what has to outlive the attempt, whatever came of it.
// It reports whether there is any.
func (r *Run) keepLearned(c *call, t *turn) bool {
	rec, end := &t.rec, &t.end
	round, result := rec.Round, rec.Result
	if key := t.attempt.key; key != nil && key.used.Load() {
		rec.Round = key.round
	}
	switch unfinished := end.err != nil || end.open; {
	case c.op != nil && c.once && (end.err != nil || !end.open):
		c.op.flight.storeIn(rec)
		end.result = rec.Result
		return true
	case c.result != nil && unfinished:
		if err := t.keepPartial(c.result); err != nil {
			end.err = err
			r.judge(c, end, nil)
		}
		r.backlog.urgent = r.backlog.urgent || rec.Result != result && !c.batched
	}
	return rec.Round != round || rec.Result != result
}

// voided returns the records that say which successes a new input makes void: the
// step's own and those inside it. Unless that is saved before the step runs, an
// input that goes back to what it was would find them all standing.
func (r *Run) voided(stored *Record, digest string) (void []Record) {
	if stored.State == "" || stored.InputDigest == digest {
		return nil
	}
	for _, inner := range r.records.successesIn(stored.Name) {
		r.leave(&inner)
		if inner.open(inner.InputDigest, inner.changeCause()); inner.KeptInput != "" {
			inner.InputDigest = "" // It has tried no other input yet.
		}
		void = append(void, inner)
	}
	if r.leave(stored); stored.State == Succeeded || stored.KeptInput != "" || void != nil {
		void = append(void, *stored)
		void[len(void)-1].open(digest, stored.changeCause())
	}
	return void
}

// prepare saves what has to be saved before a handler starts, and reports whether
// it may start.
func (r *Run) prepare(ctx context.Context, c *call, rec *Record, void []Record, showRunning bool, now time.Time) bool {
	switch {
	case r.halted, (c.once || void != nil) && !r.confirm(ctx, c.name, showRunning || void != nil):
		return false
	case showRunning:
		running := c.running(*rec, now, r.random())
		if rec.State == Pending {
			r.under.remember(&running)
		}
		return r.checkpoint(ctx, c.name, append(void, running)...)
	case void != nil:
		return r.saveVoid(ctx, c.name, void)
	case c.name == cleanupName && r.tracker.opts.ByName && len(r.records.sorted) > 0 && r.records.get(c.name).State == "":
		// A successor must not trust successes that cleanup is about to undo.
		return r.checkpoint(ctx, c.name, *rec)
	case r.backlog.urgent && !c.root:
		return r.checkpoint(ctx, c.name)
	}
	return true
}

// settle asks for the step's next pass, and returns what step does. The ending is nil if the handler did not run.
func (r *Run) settle(c *call, rec *Record, end *ending) (*StepError, bool) {
	r.due = earliest(r.due, earliest(c.next(rec, end), r.overdueAt(c, rec)))
	switch {
	case end != nil && end.err == nil && rec.State != Exhausted:
		return end.children, end.open
	case rec.unfinished():
		return r.failure(c, rec, end), true
	case c.result != nil && rec.Result != "":
		if err := c.result.restore(rec.Result); err != nil {
			return r.misuse(c.name, err), true
		}
	}
	return nil, false
}

// standing is the part of a record whose change is worth a report.
type standing struct {
	state    State
	attempts int
	reason   string
}

func standingOf(rec *Record) standing { return standing{rec.State, rec.Attempts, rec.Reason} }

// report describes a handler's run, or is nil if that changed nothing.
func (r *Run) report(c *call, before standing, after *Record, end *ending, wasDone bool) *Report {
	recheck := wasDone && !c.once && (c.root || !r.opts.Fresh)
	if standingOf(after) == before || end.err == nil && after.State != Exhausted && (end.open || recheck) {
		return nil
	}
	report := &Report{
		Step: c.name, Label: c.label, State: after.State, Once: c.once, Optional: c.optional, Attempt: before.attempts + 1,
		Reason: after.Reason, Message: end.message, Stack: end.stack, Duration: r.now().Sub(end.began),
	}
	if !after.unfinished() {
		report.State = Succeeded
	}
	return report
}
