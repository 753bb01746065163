package progress

import (
	"fmt"
	"slices"
	"strings"
)

// A required Once that is unfinished has a note with the name of the finished step before
// it. That tells a condition around the step, which may well turn false, from an early
// return that the other step's success has caused:
//
//	if status.ID != "" { return nil }
//	Once("create") // Sets the ID.
//	Once("policy") // Fails, and is never called again.

// calling says which step the running handler is about to call.
func (r *Run) calling(c *call) {
	f := r.current()
	if f.owed = ""; c.once && !c.optional && f.done != "" && !inCleanup(c.name) && !slices.ContainsFunc(r.frames, func(f frame) bool { return f.optional }) {
		f.owed = c.name
	}
}

// noteOwed is for a checkpoint, after which the steps being called may never end.
func (r *Run) noteOwed() {
	for i := range r.frames {
		r.owe(&r.frames[i])
	}
}

func (r *Run) owe(f *frame) {
	if f.owed != "" {
		r.records.put(owedPrefix+f.owed, &Record{State: Succeeded, Result: f.done, RetryDigest: r.under.retry})
	}
}

// ended tells the running handler how the step that it called has ended, and returns its error.
func (r *Run) ended(c *call, problem *stepError, open bool) error {
	f := r.current()
	switch {
	case problem == nil || f.owed == "":
		if r.records.mayHave(owedPrefix) {
			r.records.put(owedPrefix+c.name, &noRecord)
		}
	case !problem.cutShort || r.backlog.unsaved: // Otherwise there may be no write to go with.
		r.owe(f)
	}
	if f.owed = ""; problem == nil {
		f.done = c.name
	}
	return f.note(problem, open, c.optional)
}

// checkOwed stalls a handler that has returned nil past both an owed step and the step before it.
func (r *Run) checkOwed(f *frame) {
	notes := below(r.records.sorted, owedPrefix)
	if len(notes) == 0 || f.name == finalizerName || slices.ContainsFunc(f.problems, func(e *stepError) bool { return !e.ignorable }) {
		return
	}
	for _, note := range below(notes, owedPrefix+within(f.name, "")) {
		name, before := strings.TrimPrefix(note.Name, owedPrefix), note.Result
		switch {
		case r.called.Has(name), r.records.get(note.Name).State == "":
		case r.called.Has(before), r.under.retryRequested(&note), !r.stillFinished(before, name):
			r.records.put(note.Name, &noRecord)
		default:
			_ = f.note(r.newStepError(name, stalled, "StepSkipped", fmt.Sprintf("step %q is unfinished, but was skipped along with step %q before it", name, before),
				"call both on every pass, with no early return above them, or drop it with Forget or a retry request"), true, false)
		}
	}
}

// stillFinished takes an Ensure, which has no record to ask, as finished until the spec is edited.
func (r *Run) stillFinished(before, owed string) bool {
	rec := r.records.get(owed)
	return r.recorded(before) || rec.unfinished() && !r.under.edited(rec)
}
