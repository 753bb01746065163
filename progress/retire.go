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
		rec.open(unknownInput, FirstRun)
		r.records.put(name, &rec)
		return
	}
	r.erase(name)
}

// retireUncalled drops the unfinished records of steps that a complete pass never
// called: nothing would ever finish them.
func (r *Run) retireUncalled(ctx context.Context) {
	for i := range r.records.sorted {
		name := r.records.sorted[i].Name
		if r.records.sorted[i].unfinished() && !r.called.has(name) && !strings.HasPrefix(name, "(") {
			r.retire(ctx, name)
		}
	}
}

func (r *Run) retire(ctx context.Context, name string) {
	if rec := r.records.get(name); rec.unfinished() && !rec.tracksWork() {
		r.erase(name)
		r.finished(ctx, Report{Step: name, State: rec.State, Retired: true, Attempt: rec.Attempts, Reason: rec.Reason, Message: rec.Message})
	}
}
