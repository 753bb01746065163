package progress

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Before a step reruns for a new input, its old success is saved as void. For an edit that reruns a thousand
// steps, that would be a thousand writes of all records. So after many such writes, a checkpoint also saves as
// void the successes that the pass has yet to reach. They still stand in the run, and so in its last save.
// Only a crash before that repeats a step whose input had not changed.

// voidedAhead is what the checkpoints of a pass have voided.
type voidedAhead struct {
	writes int              // How many checkpoints were made for a new input.
	saved  sets.Set[string] // The successes that the last one has saved as void, ahead of their steps.
}

// saveVoid saves the records that a new input makes void, unless that is done. It reports whether the pass may go on.
func (r *Run) saveVoid(ctx context.Context, next string, void []Record) bool {
	ahead := &r.backlog.lateOnes().ahead
	if !r.backlog.urgent && !slices.ContainsFunc(void, func(rec Record) bool { return !ahead.saved.Has(rec.Name) || rec.inFlight() }) {
		r.records.putAll(void)
		return true
	}
	ahead.writes++
	return r.checkpoint(ctx, next, void...)
}

// voidAhead returns the records that a checkpoint saves in place of the run's. There are none if one of them
// has an ID or a kept input, since a repeat of that step could leave a resource behind.
func (r *Run) voidAhead() (void []Record) {
	if r.backlog.late == nil || r.backlog.late.ahead.writes <= promptSaves {
		return nil
	}
	ahead := &r.backlog.late.ahead
	ahead.saved = sets.New[string]()
	for _, rec := range r.records.all() {
		if rec.State != Succeeded || rec.InputDigest == "" || strings.HasPrefix(rec.Name, "(") || r.called.has(childOf("", rec.Name)) {
			continue
		}
		if rec.hasID() || rec.KeptInput != "" {
			ahead.saved = nil
			return nil
		}
		ahead.saved.Insert(rec.Name)
		rec.open(rec.InputDigest, InputChanged)
		rec.Interrupted = true // Whoever finds this record cannot know whether the step has run.
		void = append(void, rec)
	}
	return void
}
