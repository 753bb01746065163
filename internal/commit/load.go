package commit

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// Load reads the records, and returns them with what an earlier pass left unsaved. After a
// failure no save writes any. Unless afresh is set, it takes them from the last pass if it can.
func (s *Session[T]) Load(ctx context.Context, unsaved *Records, afresh bool) (progress.Ledger, Failure) {
	last := &s.known.lastLoad
	if !afresh && s.view < verified && last.version != "" && last.uid == s.object.GetUID() &&
		(s.server.elsewhere || last.version == s.object.GetResourceVersion() && !s.known.unseen) {
		s.store, s.resumed = nil, true
		s.noteEdit(&s.known.records)
		return unsaved.over(s.known.records), Failure{}
	}
	s.known.lastLoad = lastLoad{}
	subject, stored, f := s.readRecords(ctx, s.object)
	s.store = &records{subject: subject, stored: stored, base: stored, loaded: f.OK()}
	if s.known.records.UID != string(s.object.GetUID()) || retry.IsTerminal(f.Err) { // A person is to repair or remove them.
		s.known.records, s.known.unseen = progress.Ledger{}, false
	}
	switch {
	case !f.OK():
		return unsaved.over(s.known.records), f
	case s.lacksKnownRecords():
		return unsaved.over(s.known.records), s.restoreRecords(ctx)
	case s.view < verified && unsaved.attempted != nil:
		return stored, s.startOver(ctx)
	case subject.Resave:
		if f = s.confirmObject(ctx); !f.OK() { // One store must not be filled from a stale copy of another.
			return unsaved.over(stored), f
		}
	}
	s.noteEdit(&stored)
	newest := s.known.newest(stored)
	if len(s.known.records.Steps) == 0 && s.rewrittenByOthers() {
		newest = withoutInputSuccesses(stored)
	}
	s.known.learn(newest, s.server.Clock.Now)
	s.known.unseen = false
	s.noteLoad()
	return unsaved.over(newest), f
}

// noteEdit spares the live read after an edit. Deletion is no edit: cleanup must not run for an
// object that is already gone, and perhaps has a successor.
func (s *Session[T]) noteEdit(stored *progress.Ledger) {
	if k := s.known; s.view == cached && k.generation != 0 && k.generation < s.generation && s.object.GetDeletionTimestamp() == nil &&
		k.records.UID == string(s.object.GetUID()) && stored.Equal(k.records) {
		s.view = edited
	}
}

// noteLoad lets later passes reuse what the session has just read or saved.
func (s *Session[T]) noteLoad() {
	if r := s.records(); !r.subject.Resave && r.stored.Equal(s.known.records) {
		s.known.lastLoad = lastLoad{s.object.GetUID(), s.object.GetResourceVersion(), r.subject.Revision, r.subject.State}
	}
}

// confirmRecords reads the store if the pass has reused the records of an earlier one.
func (s *Session[T]) confirmRecords(ctx context.Context) Failure {
	if !s.records().reused || !s.records().loaded {
		return Failure{}
	}
	s.known.lastLoad = lastLoad{}
	subject, stored, f := s.readRecords(ctx, s.object)
	if !f.OK() {
		return f
	} else if !stored.Equal(s.records().stored) {
		return s.startOver(ctx)
	}
	s.records().subject, s.records().reused = subject, false
	s.noteLoad()
	return Failure{}
}

func (s *Session[T]) readRecords(ctx context.Context, obj T) (progress.Subject, progress.Ledger, Failure) {
	subject := s.server.Subject
	subject.Object = obj
	stored, err := progress.Read(ctx, s.server.Store, &subject)
	return subject, stored, failure(LoadFailed, err)
}

// startOver reads the object live, for a new pass to start from.
func (s *Session[T]) startOver(ctx context.Context) Failure {
	if f := s.read(ctx); !f.OK() {
		return f
	}
	return staleRecords
}

// lacksKnownRecords reports whether the object is without records that it must have. Once
// a pass has found them there, or in a version of another writer's, others may have changed them.
func (s *Session[T]) lacksKnownRecords() bool {
	stored, known := s.records().stored, s.known
	if !s.records().subject.Resave && stored.Equal(known.records) || len(known.records.Steps) == 0 {
		return false
	}
	written := known.unseen && (s.object.GetResourceVersion() == known.written || len(stored.Steps) == 0)
	return (written || s.view == remembered) && !s.server.Holds(s.object, known.records)
}

// Holds reports whether obj has all of the records that the store keeps on it.
func (s *Server[T]) Holds(obj T, ledger progress.Ledger) bool {
	edits, _ := s.stageOnCopy(obj, ledger)
	return edits == progress.Edits{}
}

func (s *Server[T]) stageOnCopy(obj T, ledger progress.Ledger) (progress.Edits, T) {
	subject, staged := s.Subject, status.Snapshot(obj)
	subject.Object = staged
	edits, _ := s.Store.Stage(&subject, ledger) // A store that refuses makes no edits.
	return edits, staged
}

// restoreRecords writes the known records again, and looks whether they stay.
func (s *Session[T]) restoreRecords(ctx context.Context) Failure {
	if s.view < verified { // For a while after a CRD is updated, a watch still prunes by the old schema.
		return s.startOver(ctx)
	}
	known := s.known.records
	f := s.Save(ctx, Change[T]{Records: &known, Unstarted: true}).Failure
	if f.OK() {
		f = s.startOver(ctx)
	}
	if live, _ := s.Live(); f.Kind != StaleRecords || live.GetResourceVersion() != s.object.GetResourceVersion() || s.server.Holds(live, known) {
		return f
	}
	s.object, s.records().loaded = status.Snapshot(s.live.(T)), false
	return Failure{LoadFailed, retry.Terminal(fmt.Errorf(
		"the API server accepts the progress records in %s, but does not keep them: "+
			"add the field to the CRD's storage version and its conversion, or stop the mutating webhook that drops it",
		s.server.Store.Place(&s.records().subject)), retry.Reason("RecordsDropped"))}
}

// rewrittenByOthers reports whether managedFields show that another manager, and not this
// controller, last wrote the annotation that holds this object's records.
func (s *Session[T]) rewrittenByOthers() bool {
	if s.records().stored.UID != string(s.object.GetUID()) || len(s.object.GetManagedFields()) == 0 {
		return false
	}
	_, emptied := s.server.stageOnCopy(s.object, progress.Ledger{})
	var managers []string
	for key := range changesBetween(s.object.GetAnnotations(), emptied.GetAnnotations()) {
		for _, entry := range s.object.GetManagedFields() {
			if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:`+key+`"`)) && entry.Manager != "before-first-apply" {
				managers = append(managers, entry.Manager)
			}
		}
	}
	return managers != nil && !slices.Contains(managers, s.server.Subject.Controller)
}

// withoutInputSuccesses reopens the finished steps that have an input. Their records may be
// older than the work, which has since been done for another input.
func withoutInputSuccesses(l progress.Ledger) progress.Ledger {
	l.Steps = slices.Clone(l.Steps)
	for i := range l.Steps {
		if rec := &l.Steps[i]; rec.State == progress.Succeeded && rec.InputDigest != "" && rec.Name[0] != '(' {
			rec.State, rec.Cause, rec.KeptInput = progress.Pending, progress.InputChanged, ""
		}
	}
	return l
}
