package progress

import (
	"math"
	"time"
)

// action is what a pass does with a step.
type action uint8

const (
	skip    action = iota // It is done.
	notDue                // It is not due, or needs a person.
	attempt               // It runs.
	early                 // It runs although it is not due, so a failure does not count.
)

// decide returns what to do with a step, and makes rec the record to go on from. It
// depends on its arguments alone.
func (c *call) decide(rec *Record, now time.Time, reopened, woken bool) action {
	rec.Name = c.name
	c.markRemovable(rec)
	rec.Attempts = min(rec.Attempts, math.MaxInt32-1) // So that one more never overflows.
	c.correctTimes(rec, now)
	switch {
	case rec.State == "" && c.alreadyDone:
		c.succeed(rec, now, "")
		return skip
	case rec.State == "":
		rec.State, rec.InputDigest = Pending, c.digest
	case rec.State == Succeeded && !c.once:
		*rec = Record{Name: c.name, State: Pending, InputDigest: c.digest, BaseRound: rec.BaseRound, Key: rec.Key, Removable: rec.Removable}
	case rec.InputDigest != c.digest:
		rec.open(c.digest, rec.changeCause())
	case rec.State == Succeeded && c.repeats(rec, now):
		rec.open(c.digest, Interval)
	case rec.State == Succeeded:
		rec.Cause, rec.KeptInput = "", c.kept
		return skip
	case rec.State == Pending:
	case reopened && rec.Cause == Interval:
		rec.open(c.digest, Interval) // Its children still have to repeat.
	case reopened:
		rec.open(c.digest, Retry)
	default:
		return c.decideUnfinished(rec, now, woken)
	}
	return attempt
}

func (c *call) decideUnfinished(rec *Record, now time.Time, woken bool) action {
	if rec.State == Running { // The process died inside the step.
		rec.State, rec.Interrupted = Retrying, true
		rec.Reason, rec.Message = "Interrupted", "the controller stopped during the attempt"
	}
	if rec.State == Exhausted && inCleanup(c.name) && c.policy.MaxAttempts == 0 && c.policy.Deadline == 0 {
		rec.State = Retrying // Cleanup gives up only at a step's own limits.
	}
	due := !now.Before(rec.NextAttempt.Time())
	if rec.State == Retrying {
		// An attempt that is due is still made after the deadline, which may have
		// passed while the controller was down.
		c.limit(rec, now, !due)
	}
	switch {
	case rec.State == Waiting, rec.State == Retrying && due, rec.State == Failed && (c.root || !c.once):
		return attempt
	case rec.State == Failed && rec.NextAttempt != "" && (due || woken): // That it is terminal was a guess.
		return attempt
	case rec.State == Retrying && (woken || rec.Nested), rec.State == Exhausted && rec.Nested && c.root:
		return early
	}
	return notDue
}

// repeats reports whether a step's interval, or a parent's, has come round.
func (c *call) repeats(rec *Record, now time.Time) bool {
	if c.every == 0 && c.repeatUpTo.IsZero() {
		return false
	}
	last := rec.LastSuccess.Time()
	return c.every > 0 && !now.Before(last.Add(c.every)) || !last.After(c.repeatUpTo) || last.Sub(now) > clockSkew
}

func (r *Record) changeCause() Cause {
	if r.Cause == Recreated && (r.State == Succeeded || r.State == Pending) {
		return Recreated
	}
	return InputChanged
}

// open gives a record a fresh budget. What the last success left is kept, and so is any
// operation. New work gets a new idempotency key, and nothing from earlier attempts.
func (r *Record) open(digest string, cause Cause) {
	if digest != r.InputDigest && r.triedAnotherInput() {
		r.KeptInput = ""
	}
	if digest != r.InputDigest || r.State == Succeeded {
		if r.Round > 0 {
			r.Round = r.lastRound() + 1
		}
		if _, partial := r.result(); partial && !r.Removable { // A removal needs it.
			r.Result = ""
		}
	}
	*r = Record{
		Name: r.Name, State: Pending, InputDigest: digest, Cause: cause,
		Interrupted: r.Interrupted || r.State == Running,
		LastSuccess: r.LastSuccess, KeptInput: r.KeptInput, Result: r.Result,
		Operation: r.Operation, Round: r.Round, BaseRound: r.BaseRound, Starting: r.Starting, Token: r.Token, FailedToken: r.FailedToken, Key: r.Key, Removable: r.Removable,
	}
}

// triedAnotherInput reports whether the step may have run with another input than that of
// its last success.
func (r *Record) triedAnotherInput() bool {
	return r.unfinished() && r.Cause != Interval && r.InputDigest != ""
}

// succeed makes rec the record of a step that is done. An Ensure has none, unless it is a removable key.
func (c *call) succeed(rec *Record, now time.Time, result string) {
	if !c.once && !rec.Removable {
		*rec = Record{}
		return
	}
	*rec = Record{
		Name: c.name, State: Succeeded, InputDigest: c.digest, KeptInput: c.kept, Result: result,
		Operation: c.op != nil, Round: rec.Round, BaseRound: rec.BaseRound, Key: rec.Key, Removable: rec.Removable,
	}
	if c.once && !c.undated {
		rec.LastSuccess = stamp(now)
	}
}
