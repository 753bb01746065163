package progress

import (
	"context"
	"errors"
	"time"
)

const (
	// routineGrace is how many passes in a row may meet a routine error for free.
	routineGrace = 3
	// soon is the delay after a step was cut short.
	soon = 100 * time.Millisecond
)

// inconclusive reports whether a handler's run says nothing about the step.
func (r *Run) inconclusive(c *call, rec *Record, end *ending) bool {
	switch {
	case end.err == nil:
		return end.children != nil && end.children.cutShort && (end.children.rank == undecided || c.root && !c.once)
	case r.halted, r.shuttingDown():
		return true
	case !end.mark.Routine, rec.State == Retrying && rec.Reason == end.mark.Reason:
		return false
	}
	r.metRoutine = true
	return r.last.routine < routineGrace
}

func (r *Run) shuttingDown() bool { return errors.Is(r.caller.Err(), context.Canceled) }
