package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/retry"
)

// A required Once that is unfinished has a note with the name of the finished step before
// it. That tells a condition around the step, which may well turn false, from an early
// return that the other step's success has caused:
//
//	if status.ID != "" { return nil }
//	Once("create") // Sets the ID.
//	Once("policy") // Fails, and is never called again.
//
// An Ensure that fails, rather than waits, after a Once has a note too, which holds only until the spec is edited.

const reasonSkipped = "StepSkipped"

// finished names the last step that finished, and the last that is a Once.
type finished struct{ step, once string }

// calling says which step the running handler is about to call.
func (r *Run) calling(c *call) {
	if f := r.current(); c.once && f.done.step != "" && r.required(c) {
		f.gather().owed = c.name
	}
}

func (r *Run) required(c *call) bool {
	return !c.optional && !inCleanup(c.name) && !slices.ContainsFunc(r.frames, func(f frame) bool { return f.optional })
}

// noteOwed is for a checkpoint, after which the steps being called may never end.
func (r *Run) noteOwed() {
	for i := range r.frames {
		r.owe(&r.frames[i])
	}
}

func (r *Run) owe(f *frame) {
	if f.owed != "" {
		names := slices.Compact([]string{f.done.step, cmp.Or(f.done.once, f.done.step)})
		r.records.put(owedPrefix+f.owed, &Record{State: Succeeded, Result: strings.Join(names, "\n"), RetryDigest: r.under.retry})
	}
}

// ended tells the running handler how the step that it called has ended, and returns its error.
func (r *Run) ended(c *call, problem *StepError, open bool) error {
	f := r.current()
	switch {
	case problem != nil && !c.once && f.done.once != "" && r.required(c) && retry.Classify(problem).Class != retry.ClassWaiting:
		if note := r.records.get(owedPrefix + c.name); !problem.cutShort && (note.State == "" || r.under.edited(note)) {
			note = &Record{State: Succeeded, Result: f.done.once}
			r.under.remember(note)
			r.records.put(owedPrefix+c.name, note)
		}
	case problem == nil || f.owed == "":
		if r.records.mayHave(owedPrefix) {
			r.records.put(owedPrefix+c.name, &noRecord)
		}
	case !problem.cutShort || r.backlog.unsaved: // Otherwise there may be no write to go with.
		r.owe(f)
	}
	if f.owed != "" {
		f.owed = ""
	}
	if problem == nil {
		if f.done.step = c.name; c.once {
			f.done.once = c.name
		}
	}
	return f.note(problem, open, c.optional)
}

// checkOwed stalls a handler that has returned nil past both an owed step and the step before it.
func (r *Run) checkOwed(f *frame) {
	notes := below(r.records.sorted, owedPrefix)
	if len(notes) == 0 || f.name == finalizerName || f.failing() {
		return
	}
	for _, note := range below(notes, owedPrefix+within(f.name, "")) {
		name := strings.TrimPrefix(note.Name, owedPrefix)
		switch before := r.skippedBefore(name, &note); {
		case r.called.has(name), r.records.get(note.Name).State == "":
		case before == "":
			r.records.put(note.Name, &noRecord)
		case r.under.retryRequested(&note):
			r.records.put(note.Name, &noRecord)
			r.retire(r.caller, name)
			for _, inner := range below(r.records.sorted, name+"/") {
				r.retire(r.caller, inner.Name)
			}
		default:
			_ = f.note(r.newStepError(name, stalled, reasonSkipped, fmt.Sprintf("step %q is unfinished, but was skipped along with step %q before it", name, before),
				"call both on every pass, under fixed names and with no early return above them, or drop it with Forget or a retry request"), true, false)
		}
	}
}

// skippedBefore returns the finished step before an owed one that the pass has not called, if any.
// An Ensure has no record to ask, and counts as finished until the spec is edited.
func (r *Run) skippedBefore(owed string, note *Record) string {
	step, once, _ := strings.Cut(note.Result, "\n")
	switch rec := r.records.get(owed); {
	case r.called.has(step), rec.State == Succeeded: // An earlier release may have finished it, and kept the note.
	case note.SpecDigest != "" && r.under.edited(note):
	case once != "" && !r.called.has(once) && r.records.recorded(once):
		return once
	case r.records.recorded(step), rec.unfinished() && !r.under.edited(rec):
		return step
	}
	return ""
}

// spendRetry is for the end of a pass that has answered a retry request without dropping an
// owed step. The request was for something else, and must not drop the step later.
func (r *Run) spendRetry() {
	if r.under.retry == "" {
		return
	}
	for _, note := range below(r.records.sorted, owedPrefix) {
		if note = *r.records.get(note.Name); note.State != "" && r.under.retryRequested(&note) {
			note.RetryDigest = r.under.retry
			r.records.put(note.Name, &note)
		}
	}
}
