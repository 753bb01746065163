package progress

import (
	"math"
	"time"

	"github.com/headway/headway/retry"
)

const (
	reasonOutOfAttempts = "AttemptsExhausted"
	reasonOutOfTime     = "DeadlineExceeded"
)

// policyFor returns the controller's policy. Cleanup and the finalizer get it without
// its limits, since giving up would leave the object stuck for ever.
func (r *Run) policyFor(name string) retry.Policy {
	p := r.tracker.opts.Policy
	if name == finalizerName || inCleanup(name) {
		p.MaxAttempts, p.Deadline = 0, 0
	}
	return p
}

// limit gives up on rec if it is out of attempts or, with byTime, of time.
func (c *call) limit(rec *Record, now time.Time, byTime bool) {
	if reason := spent(c.policy, rec, now, byTime); reason != "" {
		rec.State, rec.Reason, rec.NextAttempt, rec.WaitingSince = Exhausted, reason, "", ""
	}
}

// spent returns the reason for the limit that rec has reached, if any.
func spent(p retry.Policy, rec *Record, now time.Time, byTime bool) string {
	switch end := deadline(p, rec); {
	case rec.State == Retrying && p.MaxAttempts > 0 && rec.Attempts >= p.MaxAttempts:
		return reasonOutOfAttempts
	case byTime && !end.IsZero() && !now.Before(end):
		return reasonOutOfTime
	}
	return ""
}

// deadline returns the zero time if there is none.
func deadline(p retry.Policy, rec *Record) time.Time {
	if p.Deadline == 0 || rec.Started == "" {
		return time.Time{}
	}
	return rec.Started.Time().Add(p.Deadline)
}

// shownLimits returns the controller's limits, which a cleanup step shows but does not stop at.
func (r *Run) shownLimits(c *call, rec *Record) (p retry.Policy) {
	if !inCleanup(c.name) || rec.State != Retrying && rec.State != Waiting {
		return p
	}
	if c.policy.MaxAttempts == 0 {
		p.MaxAttempts = r.tracker.opts.Policy.MaxAttempts
	}
	if c.policy.Deadline == 0 {
		p.Deadline = r.tracker.opts.Policy.Deadline
	}
	return p
}

// overdue returns the reason for the limit that a cleanup step is past, if any.
func (r *Run) overdue(c *call, rec *Record) string {
	return spent(r.shownLimits(c, rec), rec, r.now(), true)
}

// overdueAt returns when a cleanup step will be overdue, or the zero time.
func (r *Run) overdueAt(c *call, rec *Record) time.Time {
	if at := deadline(r.shownLimits(c, rec), rec); !at.IsZero() && at.After(r.now()) {
		return at
	}
	return time.Time{}
}

func (c *call) longestDelay(random float64) time.Duration {
	return c.policy.Backoff(math.MaxInt, random)
}

// clockSkew is how far apart the clocks of two replicas may be before one counts as wrong.
const clockSkew = time.Minute

// correctTimes brings back the times in rec that only a wrong clock can have written.
func (c *call) correctTimes(rec *Record, now time.Time) {
	if c.every > 0 && rec.InputDigest == c.digest && rec.LastSuccess.Time().Sub(now) > clockSkew {
		rec.LastSuccess = stamp(now)
	}
	if !rec.unfinished() {
		return
	}
	if ahead := rec.Started.Time().Sub(now); ahead > clockSkew {
		rec.Started, rec.WaitingSince = stamp(now), rec.WaitingSince.add(-ahead)
	}
	due := rec.NextAttempt.Time()
	if due.Sub(now.Add(clockSkew)) > c.longestDelay(1) {
		explained := now.Add(c.longestDelay(0.5))
		if asked := rec.WaitingSince.Time(); asked.After(explained) {
			explained = asked
		}
		rec.NextAttempt = stampUp(earliest(due, explained))
	}
}

// add leaves an empty Timestamp empty.
func (t Timestamp) add(d time.Duration) Timestamp {
	if t == "" {
		return t
	}
	return stamp(t.Time().Add(d))
}
