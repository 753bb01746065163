package progress

import (
	"slices"
	"strings"
)

// This file follows a removal that does not succeed at once: through the key's return, a deletion and a new input.
// While a key is being removed, its own record says what is known of that:
//
//	Interrupted  the removal has waited, so it is under way
//	Attempts     1 if the removal may have had some effect
//	SpecDigest   the digest of the group's input

// inRemoval reports whether a key that is back has to be removed before it is applied again. That is so if it
// may have made something that may or may not be gone: its old idempotency key could bring back a dead ID, and
// a new one could make a second resource. A refusal says that it is there, unless the removal had some effect before.
func (s *recordSet) inRemoval(name string, once bool) bool {
	own := s.get(name)
	if own.InputDigest != leftInput {
		return false
	}
	made := own.Interrupted || own.Round > 0 || own.Result != "" || own.LastSuccess == "" && once ||
		s.anyBelow(name+"/", func(rec *Record) bool {
			return !strings.HasPrefix(rec.Name, name+removalSuffix) && (rec.Round > 0 || rec.Result != "")
		})
	return s.anyBelow(name+removalSuffix, (*Record).inFlight) || made && (own.Attempts > 0 || !s.anyBelow(name+removalSuffix, (*Record).refused))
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
	own, refused := *r.records.get(key), r.records.anyBelow(removal, (*Record).refused)
	own.Interrupted = own.Interrupted || r.records.get(removal).State == Waiting
	if byHand && refused {
		own.Attempts = 0
	} else if r.records.anyBelow(removal, (*Record).mayHaveWorked) {
		own.Attempts = 1
	}
	r.records.put(key, &own)
	return refused && own.Attempts > 0 && r.called.has(key)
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

// reopenRemoval gives what has failed in a removal a fresh budget if the group's input has changed. A removal has
// no input of its own, which would repeat its finished steps.
func (s *recordSet) reopenRemoval(key, removal, digest string) {
	own := *s.get(key)
	if own.SpecDigest == digest {
		return
	}
	own.SpecDigest = digest
	s.put(key, &own)
	for _, stored := range below(s.sorted, removal) {
		if rec := *s.get(stored.Name); rec.State == Retrying || rec.State == Failed || rec.State == Exhausted {
			rec.open(rec.InputDigest, Retry)
			s.put(rec.Name, &rec)
		}
	}
}
