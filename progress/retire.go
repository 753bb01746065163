package progress

import (
	"context"
	"strings"
)

// drop removes a record on purpose. Losing a success repeats its work, so the object
// must not be a stale copy then.
func (r *Run) drop(ctx context.Context, name string) {
	if r.records.get(name).State == Succeeded {
		if !r.confirm(ctx, false) {
			return
		}
		r.backlog.urgent = true
	}
	r.records.put(name, &noRecord)
}

// retireUncalled drops the unfinished records of steps that a complete pass never
// called: nothing would ever finish them.
func (r *Run) retireUncalled(ctx context.Context) {
	for i := range r.records.sorted {
		name := r.records.sorted[i].Name
		if !r.records.sorted[i].unfinished() || r.called.Has(name) || strings.HasPrefix(name, "(") {
			continue
		}
		if rec := r.records.get(name); rec.unfinished() {
			r.records.put(name, &noRecord)
			r.finished(ctx, Report{Step: name, State: rec.State, Retired: true, Attempt: rec.Attempts, Reason: rec.Reason, Message: rec.Message})
		}
	}
}
