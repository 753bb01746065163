package progress

import (
	"cmp"
	"time"

	"github.com/headway/headway/retry"
)

// ending is how a handler's run ended.
type ending struct {
	began, ended time.Time
	// err is the handler's own error, without those of the steps inside it.
	err     error
	mark    retry.Mark
	message string
	stack   string
	result  string
	// children is what the steps inside it left unfinished and its caller must see.
	children *StepError
	// open is set if any step inside it is unfinished, optional ones too.
	open bool
	// nested is set if it has to run again to reach the steps inside it.
	nested bool
	random float64
	// forget is what it asked to forget that is not inside it.
	forget []string
}

// fold makes rec the record that follows it after a run. It depends on its arguments alone.
func (c *call) fold(rec *Record, act action, end *ending) {
	switch {
	case end.err == nil && (!end.open || c.root && !c.once):
		c.succeed(rec, end.ended, end.result)
		return
	case act == early && end.err != nil && (end.mark.Class == retry.ClassTransient || rec.State == Exhausted):
		if until := end.ended.Add(end.mark.After); end.mark.After > 0 && rec.State == Retrying && rec.WaitingSince == "" && until.After(rec.NextAttempt.Time()) {
			rec.NextAttempt, rec.WaitingSince = stampUp(until), stampUp(until) // The try is free, but its delay was asked for.
		}
		if rec.Nested = rec.Nested || end.nested; c.root && rec.State == Retrying { // The function may have got further.
			rec.Reason, rec.Message = end.mark.Reason, end.message
		}
		return
	}

	from := rec.State
	if rec.Started == "" || from == Failed && (end.err == nil || end.mark.Class != retry.ClassTerminal) {
		rec.Started = stamp(end.began) // Time spent stalled is not held against the deadline.
	}
	rec.Reason, rec.Message, rec.Nested = end.mark.Reason, end.message, end.nested
	rec.NextAttempt, rec.Interrupted = "", false
	if from != Waiting {
		rec.WaitingSince = ""
	}

	if end.err == nil || end.mark.Class == retry.ClassWaiting {
		rec.State, rec.WaitingSince = Waiting, cmp.Or(rec.WaitingSince, stamp(end.began))
		if c.limit(rec, end.ended, end.err != nil || c.ownDeadline); rec.State == Waiting {
			rec.Message = "" // Polls write nothing, so a stored text would go stale.
		}
		return
	}
	rec.WaitingSince = ""
	if end.mark.Class == retry.ClassTerminal {
		if rec.State = Failed; from != Failed {
			rec.Attempts++
		}
		if end.mark.Inferred && c.once && !c.root { // Any other step runs on every pass, and must not write on each.
			rec.NextAttempt = stampUp(end.ended.Add(c.longestDelay(end.random)))
		}
		return
	}
	rec.State = Retrying
	rec.Attempts++
	rec.NextAttempt = stampUp(end.ended.Add(max(c.policy.Backoff(rec.Attempts, end.random), end.mark.After)))
	if end.mark.After > 0 {
		rec.WaitingSince = stampUp(end.ended.Add(end.mark.After))
	}
	c.limit(rec, end.ended, true)
}

// running returns the record that shows a slow step running. It is written as
// if the attempt had failed, which is what a crash must leave behind.
func (c *call) running(rec Record, now time.Time, random float64) Record {
	rec.State, rec.Started, rec.WaitingSince = Running, cmp.Or(rec.Started, stamp(now)), ""
	rec.Attempts++
	rec.NextAttempt = stampUp(now.Add(c.policy.Backoff(rec.Attempts, random)))
	return rec
}

// next returns when the step wants another pass, or the zero time for never.
// The ending is nil if the handler did not run.
func (c *call) next(rec *Record, end *ending) time.Time {
	var due time.Time
	switch {
	case rec.State == Succeeded && c.every > 0:
		return rec.LastSuccess.Time().Add(c.every)
	case rec.State == Failed && rec.NextAttempt == "" && end != nil && end.mark.Inferred:
		return end.ended.Add(c.longestDelay(end.random))
	case rec.State == Failed:
		return rec.NextAttempt.Time()
	case rec.State == Retrying:
		due = rec.NextAttempt.Time()
	case rec.State != Waiting, end.err == nil && !c.ownDeadline: // Children ask for their own passes.
		return due
	case end.mark.After > 0:
		due = end.ended.Add(end.mark.After)
	case end.err != nil:
		due = end.ended.Add(c.policy.Poll(end.ended.Sub(rec.WaitingSince.Time()), end.random))
	}
	return earliest(due, deadline(c.policy, rec))
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
