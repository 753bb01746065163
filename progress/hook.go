package progress

import (
	"context"
	"time"
)

// Hook is how a run calls back into the code that writes the object. After an error from
// Checkpoint or Confirm, no further step of the pass runs. [CheckpointFunc] is the simplest Hook.
type Hook interface {
	// Checkpoint saves the run's records and the status now, before the named step
	// starts. It makes a Once step's success outlive a crash in the next step, and
	// [Slow] needs it.
	Checkpoint(ctx context.Context, run *Run, next string) error
	// Confirm returns an error if the object is a stale copy, which would repeat a
	// finished step. It is called before the step named next runs, if that is a Once or has a
	// new input, and with no name before other changes to the records. If saveFollows, Checkpoint
	// is called next, and a write there that is locked on the resource version is proof enough.
	Confirm(ctx context.Context, next string, saveFollows bool) error
	// Finished is called after each handler, and for each record that is retired. The report is nil
	// if nothing about the step has changed, as with a recheck or a poll.
	Finished(ctx context.Context, report *Report)
	// Derived names the fields of the status that the caller sets from a pass's outcome, such as
	// "phase". They are left out of an input that holds the whole status.
	Derived() []string
}

// CheckpointFunc is a [Hook] that only saves. Embed it in a Hook that does more.
type CheckpointFunc func(ctx context.Context, run *Run, next string) error

// Checkpoint calls f.
func (f CheckpointFunc) Checkpoint(ctx context.Context, run *Run, next string) error {
	return f(ctx, run, next)
}

// Confirm takes every copy for current.
func (CheckpointFunc) Confirm(context.Context, string, bool) error { return nil }

// Finished does nothing.
func (CheckpointFunc) Finished(context.Context, *Report) {}

// Derived names no field.
func (CheckpointFunc) Derived() []string { return nil }

// Report is what happened to one step.
type Report struct {
	// Step is the name of the step's record.
	Step string
	// Label is Step with "*" in place of each key of an Each, fit for a metric.
	Label string
	// State is the step's state after the attempt: Succeeded also for an Ensure.
	State State
	// Retired is set if there was no attempt: the step is no longer called, and
	// its unfinished record was dropped.
	Retired bool
	// Once is set for a Once step, and Optional for one marked [Optional].
	Once, Optional bool
	// Attempt is the attempt's number.
	Attempt int
	// Reason and Message describe the error, if any. Message is redacted.
	Reason, Message string
	// Stack is the stack of a panic.
	Stack string
	// Duration is how long the handler ran.
	Duration time.Duration
}

func (r *Run) finished(ctx context.Context, report *Report) {
	if r.opts.Hook != nil {
		r.opts.Hook.Finished(ctx, report)
	}
}

// confirm reports whether the pass may go on to something that a stale copy must
// not cause.
func (r *Run) confirm(ctx context.Context, next string, saveFollows bool) bool {
	r.halted = r.halted || r.opts.Hook != nil && r.opts.Hook.Confirm(ctx, next, saveFollows) != nil
	return !r.halted
}

// checkpoint saves the records, with the tentative ones among them, and reports
// whether the pass may go on. If it may not, the tentative ones are taken back.
func (r *Run) checkpoint(ctx context.Context, next string, tentative ...Record) bool {
	r.noteOwed()
	r.storeTrail()
	takeBack := r.records.putAll(tentative)
	ahead := r.voidAhead()
	restore := r.records.putAll(ahead)
	r.halted = r.halted || r.opts.Hook != nil && r.opts.Hook.Checkpoint(ctx, r, next) != nil
	if restore(); ahead != nil {
		r.records.all() // Sorts the true records back in.
	}
	if r.halted {
		takeBack()
		return false
	}
	r.backlog.saved()
	return true
}
