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
	removes bool     // It has called RemoveAll.
	unread  bool     // It has looked for records that could not be read.
}

// undoing returns the notes of the innermost removal that is running, or else of the outermost handler.
func (s *stack) undoing() *sought {
	i := len(s.frames) - 1
	for i > 0 && s.frames[i].undoes == "" {
		i--
	}
	if s.frames[i].sought == nil {
		s.frames[i].gather().sought = &sought{}
	}
	return s.frames[i].sought
}

// unread returns an error for a call that would take missing records to mean that there is nothing to
// undo. The handler fails with it too, whatever it returns.
func (r *Run) unread() error {
	if r.opts.Unread != nil {
		r.undoing().unread = true
	}
	return r.opts.Unread
}

// unsettled returns an error for a cleanup or a removal that has finished while an operation may be running,
// and making something that would be left behind, if Settle seems to have missed one, or if a removable key is left.
// A removal that never calls RemoveAll takes the keys inside it along. A retry request after the error overrules it.
func (r *Run) unsettled(f *frame, stored *Record) error {
	if f.name != cleanupName && f.undoes == "" || f.open {
		return nil
	}
	scope := f.undone()
	owesKeys := scope == bodyName || f.sought != nil && f.sought.removes
	missed := func(rec *Record) bool {
		return rec.Operation && f.sought != nil && slices.Contains(f.sought.settled, "") && !slices.Contains(f.sought.settled, rec.Name)
	}
	for _, rec := range below(r.records.sorted, within(scope, "")) {
		forgotten := func(path string) bool {
			name := r.find(scope, path)
			return name != "" && strings.HasPrefix(rec.Name+"/", name+"/")
		}
		switch rec = *r.records.get(rec.Name); {
		case !rec.inFlight() && !missed(&rec) && (!owesKeys || !rec.Removable), inUndoing(rec.Name):
		case r.overruled(stored), slices.ContainsFunc(f.forget, forgotten):
			rec.Starting, rec.Token, rec.Operation = "", "", false
			r.records.put(rec.Name, &rec)
		case rec.Removable:
			return retry.Terminal(fmt.Errorf("step %q is not removed: call RemoveAll with the name %q, or Forget that step "+
				"if its keys go with what is deleted; a retry request gives the keys up", rec.Name, parentName(rec.Name)), retry.Reason(reasonUnsettled))
		case !rec.inFlight():
			return retry.Terminal(fmt.Errorf("a name given to Settle matches no operation, and that of step %q is not settled: "+
				"give Settle that name, or give the step up with Forget; a retry request gives it up too", rec.Name), retry.Reason(reasonUnsettled))
		default:
			return retry.Terminal(fmt.Errorf("the operation of step %q may still be running, and leave something behind: "+
				"wait for it with Settle or give it up with Forget; a retry request gives it up too", rec.Name), retry.Reason(reasonUnsettled))
		}
	}
	return nil
}

// overruled reports whether a person has asked for a retry since the step stalled on something unsettled.
func (r *Run) overruled(stored *Record) bool {
	return stored.Reason == reasonUnsettled && r.under.retryRequested(stored)
}
