package progress

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Attempt is what a handler can know about its own run.
type Attempt struct {
	// Number is one more than the failures since the step was last opened.
	Number int
	// Started is when the first of these attempts began.
	Started time.Time
	// Cause is why the handler runs.
	Cause Cause
	// Interrupted is set if a crash or a shutdown cut the last attempt of a [Slow]
	// step short, so that its work may be half done. If that happens in a pass that has
	// rerun more than twenty steps, it is set for all that the pass may not have reached.
	Interrupted bool

	previous string
}

type attemptKey struct{}

// running is a handler's context. It saves the allocation of context.WithValue.
type running struct {
	context.Context //nolint:containedctx // It is one.
	run             *Run
	after           time.Duration // How long after the run it began.
	*history
}

// history is what a step's record tells its handler. It is never edited.
type history struct {
	Attempt            // Its time is zero if it is the first.
	key     *keySource // Nil for an Ensure.
}

var noHistory = history{Attempt: Attempt{Number: 1, Cause: FirstRun}}

func (a *running) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// AttemptFrom returns the attempt that a handler's context belongs to, or the
// zero Attempt for any other context.
func AttemptFrom(ctx context.Context) (attempt Attempt) {
	if a, ok := ctx.Value(attemptKey{}).(*running); ok {
		if attempt = a.Attempt; attempt.Started.IsZero() {
			attempt.Started = a.run.began.Add(a.after)
		}
	}
	return attempt
}

// PreviousInput decodes the input of the step's last success into the pointers,
// one for each value given to [Input]. It reports false if there was no success
// with [KeepInput], or if a third input has been tried since and may be half applied.
func (a Attempt) PreviousInput(pointers ...any) (bool, error) {
	if a.previous == "" {
		return false, nil
	}
	var values []json.RawMessage
	err := json.Unmarshal([]byte(a.previous), &values)
	for i := 0; err == nil && i < min(len(values), len(pointers)); i++ {
		err = json.Unmarshal(values[i], pointers[i])
	}
	if err != nil {
		return false, fmt.Errorf("decoding the previous input: %w", err)
	}
	return true, nil
}

// attempts is room for the contexts of the next handlers.
type attempts struct {
	first [4]running
	room  *[4]running
	used  int
}

// firstAttempt returns the attempt of a handler that has no record, and starts so long after the run.
func (r *Run) firstAttempt(after time.Duration) *running {
	all := &r.attempts
	if all.used == len(all.room) {
		all.room, all.used = new([len(all.room)]running), 0
	}
	a := &all.room[all.used]
	all.used++
	a.run, a.after, a.history = r, after, &noHistory
	return a
}

// newAttempt returns the attempt of a handler that starts from rec.
func (r *Run) newAttempt(c *call, rec *Record, began time.Time) *running {
	a := r.firstAttempt(began.Sub(r.began))
	a.history = &history{Attempt: Attempt{Number: rec.Attempts + 1, Started: rec.Started.Time(), Cause: Retry, Interrupted: rec.Interrupted, previous: rec.KeptInput}}
	if rec.State == Pending {
		a.Started, a.Cause = began, cmp.Or(rec.Cause, FirstRun)
	}
	if c.once {
		a.key = r.keySource(rec)
	}
	return a
}
