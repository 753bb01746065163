package commit

import (
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/progress"
)

// records is a session's view of the store.
type records struct {
	subject progress.Subject
	loaded  bool // Unless it is set, the records play no part in a save.
	reused  bool // They are those of an earlier pass, and the store has not been asked.
	stored  progress.Ledger
	// base is the run's records at the last save. What sets them apart from it is unsaved.
	base progress.Ledger
	// attempted is the run's records at a later save that failed, and yet may have landed.
	attempted *progress.Ledger
}

// records makes the session's view of the store when it is first needed, which in a settled pass is never.
func (s *Session[T]) records() *records {
	switch last := &s.known.lastLoad; {
	case s.store != nil:
	case s.resumed:
		s.store = &records{subject: s.server.Subject, stored: s.known.records, base: s.known.records, loaded: true, reused: true}
		s.store.subject.Object, s.store.subject.Revision, s.store.subject.State = s.object, last.revision, last.state
	default:
		s.store = new(records)
	}
	return s.store
}

// merged returns the run's records with what others have stored since the last save.
// Records that were wiped, as by a replace, all come back.
func (s *Session[T]) merged(ours progress.Ledger) progress.Ledger {
	r := s.records()
	if len(r.stored.Steps) == 0 || r.stored.Equal(r.base) {
		return ours
	}
	return s.known.newest(r.stored).Merge(r.base, ours)
}

// Saved returns the run's records as of the last save.
func (s *Session[T]) Saved() progress.Ledger {
	if s.store == nil && s.resumed {
		return s.known.records
	}
	return s.records().base
}

// Resave reports whether the store wants a save even if no record changes.
func (s *Session[T]) Resave() bool { return s.store != nil && s.store.loaded && s.store.subject.Resave }

// Records is the changes to a ledger that a session leaves unsaved. The zero Records is none.
type Records struct {
	ours, base progress.Ledger
	// attempted is set if a failed write may have landed, with records that have since been taken back.
	attempted *progress.Ledger
}

// Unsaved returns what is still unsaved of the run's records.
func (s *Session[T]) Unsaved(ours progress.Ledger) Records {
	unsaved := Records{ours: ours, base: s.records().base}
	if s.object.GetDeletionTimestamp() != nil { // The garbage collector may take a ConfigMap at any time now.
		unsaved.base = unsaved.base.Merge(ours, progress.Ledger{})
	}
	if attempted := s.records().attempted; attempted != nil && !attempted.Equal(ours) {
		unsaved.attempted = attempted
	}
	return unsaved
}

// Empty reports whether nothing is unsaved.
func (r *Records) Empty() bool { return r.attempted == nil && slices.Equal(r.ours.Steps, r.base.Steps) }

// Without returns r without the new successes of the given steps, so that those run again.
func (r *Records) Without(steps func(name string) bool) Records {
	return Records{withoutNewSuccesses(r.ours, r.base, steps), r.base, r.attempted}
}

func (r *Records) over(stored progress.Ledger) progress.Ledger {
	if r.Empty() {
		return stored
	}
	if r.attempted != nil {
		stored = stored.Merge(*r.attempted, r.ours)
	}
	return stored.Merge(r.base, r.ours)
}

// withoutNewSuccesses returns l with base's record in place of each change of text,
// and of each success of the given steps, that base lacks.
func withoutNewSuccesses(l, base progress.Ledger, steps func(name string) bool) progress.Ledger {
	kept := make([]progress.Record, 0, len(l.Steps))
	for _, rec := range l.Steps {
		if old, stored := base.Step(rec.Name); !sameButText(old, rec) && (rec.State != progress.Succeeded || rec.IsNote() || standsAgain(old, rec) || !steps(rec.Name)) {
			kept = append(kept, rec)
		} else if stored {
			kept = append(kept, old)
		}
	}
	if l.Steps = kept; len(kept) == 0 {
		return progress.Ledger{}
	}
	return l
}

// standsAgain reports whether a success is an old one, which a checkpoint had saved as void ahead of its step.
func standsAgain(old, rec progress.Record) bool {
	return old.State == progress.Pending && old.Interrupted && old.InputDigest == rec.InputDigest && old.LastSuccess == rec.LastSuccess && rec.LastSuccess != ""
}

func sameButText(a, b progress.Record) bool {
	a.Message = b.Message
	return a == b
}

// keptMessages is how many records of each state keep their message when room is short.
const keptMessages = 3

// withoutMessages returns l with only the messages that a condition would show.
func withoutMessages(l progress.Ledger) progress.Ledger {
	l.Steps = slices.Clone(l.Steps)
	seen := map[progress.State]int{}
	for i := range l.Steps {
		if seen[l.Steps[i].State]++; seen[l.Steps[i].State] > keptMessages {
			l.Steps[i].Message = ""
		}
	}
	return l
}

// whenHealthy returns l as it will be once the steps that retry or wait have succeeded.
func whenHealthy(l progress.Ledger) progress.Ledger {
	l.Steps = slices.Clone(l.Steps)
	for i, rec := range l.Steps {
		if rec.State == progress.Retrying || rec.State == progress.Waiting {
			l.Steps[i] = progress.Record{Name: rec.Name, State: progress.Succeeded, LastSuccess: rec.Started, InputDigest: rec.InputDigest}
		}
	}
	return l
}

// briefWait is how long a wait stays in memory on a kind like Deployment.
const briefWait = 30 * time.Second

// OnlyBriefWaits reports whether all that changed in the records is waits that have
// just begun, on a kind where storing them would move the generation. A step that
// waits for the object's own rollout would otherwise wait for that write, succeed,
// and then wait for the write that removes its record, without end.
func (s *Session[T]) OnlyBriefWaits(ours progress.Ledger) bool {
	if !s.server.movesGeneration.Load() || s.Resave() {
		return false
	}
	return slices.Equal(s.records().base.Steps, slices.DeleteFunc(slices.Clone(ours.Steps), func(rec progress.Record) bool {
		_, stored := s.records().base.Step(rec.Name)
		goesWithStep := strings.HasPrefix(rec.Name, "(after)/")
		return !stored && (goesWithStep || rec.State == progress.Waiting && rec.Result == "" && s.server.Clock.Since(rec.WaitingSince.Time()) < briefWait)
	}))
}
