package progress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/retry"
)

const reasonUnsettled = "OperationUnsettled"

// sought is what came of the names that a cleanup or a removal has given to Settle and RemoveAll.
type sought struct {
	missed  []string // Those that match no step.
	settled []string // The steps that Settle has found, and "" for each that it has not.
	unknown string   // One that no Each is known to have.
}

// undoing returns the notes of the innermost removal that is running, or else of the outermost handler.
func (s *stack) undoing() *sought {
	i := len(s.frames) - 1
	for i > 0 && !strings.HasSuffix(s.frames[i].name, removalSuffix) {
		i--
	}
	if s.frames[i].sought == nil {
		s.frames[i].sought = &sought{}
	}
	return s.frames[i].sought
}

// unread returns an error for a call that would take missing records to mean that there is nothing to
// undo. The handler fails with it too, whatever it returns.
func (r *Run) unread() error {
	if r.hook.Unread != nil {
		r.undoing()
	}
	return r.hook.Unread
}

// unsettled returns an error for a cleanup or a removal that has finished while an operation may be running,
// and making something that would be left behind, or if Settle seems to have missed one. A retry request after
// that error overrules it.
func (r *Run) unsettled(f *frame, stored *Record) error {
	scope, removal := strings.CutSuffix(f.name, removalSuffix)
	if f.name != cleanupName && !removal || f.open {
		return nil
	}
	if scope = strings.TrimPrefix(scope, cleanupName+"/"); !removal {
		scope = bodyName
		r.records.all() // Sorts this pass's records in.
	}
	overruled := stored.Reason == reasonUnsettled && r.under.retryRequested(stored)
	missed := func(rec *Record) bool {
		return rec.Operation && f.sought != nil && slices.Contains(f.sought.settled, "") && !slices.Contains(f.sought.settled, rec.Name)
	}
	for _, rec := range below(r.records.sorted, within(scope, "")) {
		forgotten := func(path string) bool {
			name := r.find(scope, path)
			return name != "" && strings.HasPrefix(rec.Name+"/", name+"/")
		}
		switch rec = *r.records.get(rec.Name); {
		case !rec.inFlight() && !missed(&rec), inCleanup(rec.Name), strings.Contains(rec.Name, removalSuffix):
		case overruled, slices.ContainsFunc(f.forget, forgotten):
			rec.Starting, rec.Token, rec.Operation = "", "", false
			r.records.put(rec.Name, &rec)
		case !rec.inFlight():
			return retry.Terminal(fmt.Errorf("a name given to Settle matches no operation, and that of step %q is not settled: "+
				"give Settle that name, or give the step up with Forget; a retry request goes on regardless", rec.Name), retry.Reason(reasonUnsettled))
		default:
			return retry.Terminal(fmt.Errorf("the operation of step %q may still be running, and leave something behind: "+
				"wait for it with Settle or give it up with Forget; a retry request goes on regardless", rec.Name), retry.Reason(reasonUnsettled))
		}
	}
	return nil
}
