package progress

import (
	"slices"
	"strings"
)

// This file follows a removal that does not succeed at once: through the key's return, a deletion and a new input.

// removalState is what is known of a key that is being removed. It outlasts the removal's own record, which an edit
// or a retry request reopens. It is kept in the key's record, in fields that are idle while the key does not run.
type removalState struct {
	since         Timestamp // When the key left.
	input         string    // The digest of the group's input.
	underWay      bool      // The removal has waited.
	mayHaveWorked bool      // It may have had some effect.
}

func removalStateOf(key *Record) removalState {
	return removalState{since: key.Started, input: key.SpecDigest, underWay: key.Interrupted, mayHaveWorked: key.Attempts > 0}
}

func (s *recordSet) setRemovalState(key string, state removalState) {
	rec := *s.get(key)
	if rec.Started, rec.SpecDigest, rec.Interrupted, rec.Attempts = state.since, state.input, state.underWay, 0; state.mayHaveWorked {
		rec.Attempts = 1
	}
	s.put(key, &rec)
}

// inRemoval reports whether a key that is back has to be removed before it is applied again. That is so if it
// may have made something that may or may not be gone: its old idempotency key could bring back a dead ID, and
// a new one could make a second resource. A refusal says that it is there, unless the removal had some effect before.
func (s *recordSet) inRemoval(name string, once bool) bool {
	own := s.get(name)
	if own.InputDigest != leftInput {
		return false
	}
	state := removalStateOf(own)
	made := state.underWay || own.LastSuccess == "" && once || s.hasID(name)
	return s.anyBelow(name+removalSuffix, (*Record).inFlight) || made && (state.mayHaveWorked || !s.anyBelow(name+removalSuffix, (*Record).refused))
}

// hasID reports whether a key, or a step inside it, has a result or has used an idempotency key.
func (s *recordSet) hasID(key string) bool {
	has := func(rec *Record) bool {
		return rec.hasID() && !strings.HasPrefix(rec.Name, key+removalSuffix)
	}
	return has(s.get(key)) || s.anyBelow(key+"/", has)
}

// redo is open for a key that leaves or comes back, and for the steps inside it. They keep their idempotency
// keys: if they run again before a removal has succeeded, what they made is taken to be still there.
func (r *Record) redo(digest string, cause Cause) {
	round := r.Round
	r.open(digest, cause)
	r.Round, r.KeptInput = round, ""
}

func (r *Record) refused() bool { return r.State == Failed && r.Reason != reasonUnsettled }

// mayHaveWorked reports whether a step of a removal may have had an effect. An operation's end says that by itself.
func (r *Record) mayHaveWorked() bool {
	unclear := r.State == Retrying || r.State == Exhausted || r.State == Waiting && !r.Nested
	return r.State == Succeeded || unclear && !r.inFlight() && r.FailedToken == ""
}

// runnable returns the members that are not waiting for their removal.
func (g *group) runnable(members []member) []member {
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool { return g.run.records.inRemoval(m.name, g.once) })
}

// retriedByHand reports whether a key is back, and a person has asked for its refused removal to be tried again.
func (r *Run) retriedByHand(key string) bool {
	return r.called.has(key) && r.records.anyBelow(key+removalSuffix, func(rec *Record) bool { return rec.refused() && r.under.retryRequested(rec) })
}

const inDoubt = "; the key is back, but may have been removed before that refusal: " +
	"if it is refused again after a retry request, the key is taken to be still there"

// noteUnfinished puts into a key's record what its unfinished removal has shown. It reports whether the key
// is back, and held up by a refusal.
func (r *Run) noteUnfinished(key, removal string, byHand bool) (held bool) {
	state, refused := removalStateOf(r.records.get(key)), r.records.anyBelow(removal, (*Record).refused)
	state.underWay = state.underWay || r.records.get(removal).State == Waiting
	state.mayHaveWorked = (!byHand || !refused) && (state.mayHaveWorked || r.records.anyBelow(removal, (*Record).mayHaveWorked))
	r.records.setRemovalState(key, state)
	return refused && state.mayHaveWorked && r.called.has(key)
}

// takeOver lets cleanup's removal of a key go on from an earlier one, with its finished steps and its operations.
func (r *Run) takeOver(earlier, removal string) {
	if earlier == removal {
		return
	}
	for _, inner := range below(r.records.sorted, earlier+"/") {
		if rec := r.records.get(inner.Name); rec.State == Succeeded || rec.inFlight() {
			r.records.put(removal+strings.TrimPrefix(inner.Name, earlier), rec)
			r.erase(inner.Name)
		}
	}
}

// resumeRemoval prepares a leaver's removal for this pass. If the group's input has changed, what has failed
// gets a fresh budget. A removal has no input of its own, which would repeat its finished steps.
func (s *recordSet) resumeRemoval(l leaver, removal, input string) {
	state := removalStateOf(s.get(l.name))
	sameInput := state.input == input
	crashed := l.earlier && s.get(l.name+removalSuffix).State == "" && s.get(removal).State == ""
	state.input, state.mayHaveWorked = input, state.mayHaveWorked || crashed
	if s.setRemovalState(l.name, state); sameInput {
		return
	}
	for _, stored := range below(s.sorted, removal) {
		if rec := *s.get(stored.Name); rec.State == Retrying || rec.State == Failed || rec.State == Exhausted {
			rec.open(rec.InputDigest, Retry)
			s.put(rec.Name, &rec)
		}
	}
}
