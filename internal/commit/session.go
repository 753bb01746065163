package commit

import (
	"context"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/progress"
)

// Session is what the server holds for one object, as far as one pass knows.
type Session[T progress.Object] struct {
	server     *Server[T]
	known      *Known
	generation int64 // The one that the pass judges.

	object  T               // A snapshot, which is replaced and never edited.
	live    progress.Object // The last live read, whole.
	store   *records        // Nil until needed: see records.
	writes  []Write
	view    view
	wrote   bool // To the object or to the store.
	resumed bool // Load has taken the records of the last pass.
}

// Write is one request that changed the object.
type Write struct {
	From, To string // Resource versions.
	// Authors is set if it held changes that the author's function made.
	Authors bool
	// Records are those that the object must have at that version, if any.
	Records *progress.Ledger
}

// view is how far the session's object can be trusted.
type view uint8

const (
	cached     view = iota // It came from the cache.
	edited                 // The same, and it has a new spec beside the very records that this process last wrote.
	remembered             // The same, and an earlier pass wrote or read this very version.
	verified               // This pass has written it or read it live.
	outdated               // It was verified, and has to be read again before a write.
	deleted                // The object is gone.
)

// Open begins the session with a snapshot of the object, from the cache or else live.
func (s *Session[T]) Open(server *Server[T], snapshot T, known *Known, live bool) {
	s.server, s.known, s.generation, s.object = server, known, snapshot.GetGeneration(), snapshot
	if live {
		s.view = verified
	} else if known.version == snapshot.GetResourceVersion() {
		s.view = remembered
	}
}

// Object returns the metadata and status on the server. The caller must not edit them.
func (s *Session[T]) Object() T { return s.object }

// Live returns the whole object as the session last read it live, if it has.
func (s *Session[T]) Live() (live T, read bool) {
	live, read = s.live.(T)
	return live, read
}

// Writes returns the session's writes to the object.
func (s *Session[T]) Writes() []Write { return s.writes }

// Wrote reports whether the session has written anything.
func (s *Session[T]) Wrote() bool { return s.wrote }

// Confirm makes sure that the pass started neither from a stale copy nor from stale records.
func (s *Session[T]) Confirm(ctx context.Context) Failure {
	if f := s.confirmObject(ctx); !f.OK() {
		return f
	}
	return s.confirmRecords(ctx)
}

// confirmObject reads the object live, unless this process knows that no other version holds
// newer records: it wrote or read this one, or only a person's edit has followed its last write.
func (s *Session[T]) confirmObject(ctx context.Context) Failure {
	if s.view != cached {
		return Failure{}
	}
	if f := s.read(ctx); !f.OK() {
		return f
	}
	if s.live.GetResourceVersion() == s.object.GetResourceVersion() {
		s.view = verified
		return Failure{}
	}
	if f := s.catchUp(ctx); !f.OK() {
		return f
	}
	return stale
}

func (s *Session[T]) read(ctx context.Context) Failure {
	live, f := s.server.Read(ctx, s.object, s.known)
	if f.OK() {
		s.live = live
	} else if f.Kind == Gone {
		s.view = deleted
	}
	return f
}

// catchUp takes the last live read as the server's state.
func (s *Session[T]) catchUp(ctx context.Context) Failure {
	object := status.Snapshot(s.live.(T))
	if s.records().loaded {
		s.known.lastLoad = lastLoad{}
		subject, stored, f := s.readRecords(ctx, object)
		if !f.OK() {
			return f
		}
		if (s.view < remembered || s.records().reused) && !stored.Equal(s.records().stored) {
			return staleRecords
		}
		s.records().subject, s.records().stored, s.records().reused = subject, stored, false
	}
	s.object, s.view = object, verified
	return Failure{}
}

// Refresh reads the object live, to learn of a write that the author's function made on a copy.
func (s *Session[T]) Refresh(ctx context.Context) Failure { return s.refresh(ctx, true) }
