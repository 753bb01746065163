package progress

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headway/headway/retry"
)

const reasonUnsettled = "OperationUnsettled"

// sought is what came of the names that a cleanup or a removal has given to Settle and RemoveAll.
type sought struct {
	missed  []string // Those that match no step.
	settled []string // The steps that Settle has found, and "" for each that it has not.
	lists   []list
	unread  bool // It has looked for records that could not be read.
}

// list is an Each of cleanup's that has no OnRemove, or a RemoveAll that has found no keys.
type list struct {
	name string
	keys sets.Set[string]
}

func (s *sought) add(name string, keys []string) {
	s.lists = append(s.lists, list{name, sets.New(keys...)})
}

// passedOver returns the name of a list that seems meant to undo a removable key's step, as
// "delete-users" or "user" does for "users", and lacks that key.
func (s *sought) passedOver(rec *Record) (name string) {
	if s == nil || !rec.Removable {
		return ""
	}
	key, _ := keyOf(rec)
	for _, l := range s.lists {
		if alike(l.name, lastName(parentName(rec.Name))) {
			if name = l.name; l.keys.Has(key) {
				return ""
			}
		}
	}
	return name
}

// alike reports whether one name is part of the other, or a slip of the finger away from it.
func alike(a, b string) bool {
	if a, b = strings.ToLower(a), strings.ToLower(b); strings.Contains(a, b) || strings.Contains(b, a) {
		return true
	}
	long := min(len(a), len(b)) >= 4
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return long && (max(len(a), len(b)) == 1 || len(a) == 2 && b == a[1:]+a[:1])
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
// and making something that would be left behind, if Settle seems to have missed one, or if a key is left that was
// to be removed. A retry request after that error overrules it.
func (r *Run) unsettled(f *frame, stored *Record) error {
	if f.name != cleanupName && f.undoes == "" || f.open {
		return nil
	}
	scope := f.undone()
	var owed sets.Set[string]
	if scope == bodyName {
		owed = r.owedRemovals()
	}
	missed := func(rec *Record) bool {
		return rec.Operation && f.sought != nil && slices.Contains(f.sought.settled, "") && !slices.Contains(f.sought.settled, rec.Name)
	}
	for _, rec := range below(r.records.sorted, within(scope, "")) {
		forgotten := func(path string) bool {
			name := r.find(scope, path)
			return name != "" && strings.HasPrefix(rec.Name+"/", name+"/")
		}
		switch rec = *r.records.get(rec.Name); {
		case !rec.inFlight() && !missed(&rec) && !owed.Has(rec.Name) && f.sought.passedOver(&rec) == "", inCleanup(rec.Name), strings.Contains(rec.Name, removalSuffix):
		case r.overruled(stored), slices.ContainsFunc(f.forget, forgotten):
			rec.Starting, rec.Token, rec.Operation = "", "", false
			r.records.put(rec.Name, &rec)
		case owed.Has(rec.Name):
			return retry.Terminal(fmt.Errorf("step %q is not removed, although its key has left the list: call RemoveAll with the name %q, "+
				"or Forget that step if its keys go with what cleanup deletes; a retry request gives the key up", rec.Name, parentName(rec.Name)), retry.Reason(reasonUnsettled))
		case rec.Removable:
			return retry.Terminal(fmt.Errorf("step %q is not removed, although %q seems meant for its list: call RemoveAll with the name %q, "+
				"or give it up with Forget; a retry request gives it up too", rec.Name, f.sought.passedOver(&rec), parentName(rec.Name)), retry.Reason(reasonUnsettled))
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
