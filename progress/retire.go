package progress

import (
	"context"
	"strings"
)

// drop removes a record on purpose. Losing a success repeats its work, so the object
// must not be a stale copy then. An operation in flight or a removable key would leak
// without its record, which is only voided.
func (r *Run) drop(ctx context.Context, name string) {
	rec := *r.records.get(name)
	if rec.State == Succeeded {
		if !r.confirm(ctx, "", false) {
			return
		}
		r.backlog.urgent = true
	}
	if rec.inFlight() || rec.Removable {
		if rec.open(unknownInput, FirstRun); !rec.inFlight() {
			rec.Result = ""
		}
		r.records.put(name, &rec)
		return
	}
	r.erase(name)
}

// retireUncalled drops the unfinished records of steps that a complete pass never
// called: nothing would ever finish them.
func (r *Run) retireUncalled(ctx context.Context) {
	for i := range r.records.sorted {
		if rec := &r.records.sorted[i]; r.uncalled(rec) {
			r.retire(ctx, rec.Name)
		}
	}
}

// retireRemovals reports the removals that a deletion leaves unfinished. The author or a retry
// request has given them up.
func (r *Run) retireRemovals(ctx context.Context) {
	for _, rec := range r.records.all() {
		if strings.HasSuffix(rec.Name, removalSuffix) && !inCleanup(rec.Name) {
			r.retire(ctx, rec.Name)
		}
	}
}

func (r *Run) retire(ctx context.Context, name string) {
	if rec := r.records.get(name); rec.unfinished() && !rec.tracksWork() {
		r.erase(name)
		r.finished(ctx, &Report{Step: name, State: rec.State, Retired: true, Attempt: rec.Attempts, Reason: rec.Reason, Message: rec.Message})
	}
}

// Rewind is for a body that is about to return nil, perhaps early because status.observedGeneration is
// current. It reports whether that would lose a retry: either of a step that the body has not called, or
// of an error that the body returned after calling a step. If so, it resets the run, and the body has to
// run again without the early return.
func (r *Run) Rewind() bool {
	if len(r.loaded.Steps) == 0 { // There is no retry to end.
		return false
	}
	r.gate.Lock()
	defer r.gate.Unlock()
	if len(r.frames) != 1 || r.current().failing() {
		return false
	}
	own := r.records.get(bodyName)
	if (!own.Nested || own.State == Waiting) && !r.dropsRetry() {
		return false
	}
	f := r.current()
	r.called, f.gather().problems, f.open, f.done = nameSet{}, nil, false, finished{}
	return true
}

// dropsRetry reports whether a step that the pass has not called is still to be tried again. The record
// of an operation or a key that an edit has outlived is kept only for cleanup.
func (r *Run) dropsRetry() bool {
	for i := range r.records.sorted {
		rec := &r.records.sorted[i]
		if r.uncalled(rec) && r.records.get(rec.Name).unfinished() && (!rec.tracksWork() || !r.under.reopens(rec, r.now())) {
			return true
		}
	}
	return false
}

// uncalled reports whether the record is of an unfinished step that the pass has not called.
func (r *Run) uncalled(rec *Record) bool {
	return rec.unfinished() && !r.called.has(rec.Name) && !strings.HasPrefix(rec.Name, "(")
}
