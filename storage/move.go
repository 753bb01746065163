package storage

import (
	"context"
	"errors"

	"github.com/headway/headway/progress"
)

// Move returns a store that keeps records in to, and carries over those that it
// finds in from. No step runs again, and from is cleared only after to holds the
// records, so the process may die at any point.
//
// Once every object has had a pass, replace it
// by to alone.
func Move(from, to progress.Store) progress.Store {
	if from == nil || to == nil {
		return broken{errors.New("storage.Move was given a nil store: pass the old store and the new one")}
	}
	return moveStore{pair{first: to, second: from}}
}

type moveStore struct{ pair }

func (m moveStore) Load(ctx context.Context, s *progress.Subject) (progress.Ledger, error) {
	return m.load(ctx, s, func(_, old progress.Ledger) bool { return len(old.Steps) > 0 })
}

// Stage clears an old store on the object if the new one already holds the
// records, or if there are none to hold.
func (m moveStore) Stage(s *progress.Subject, l progress.Ledger) (progress.Edits, error) {
	h := split(s)
	if h.firstHolds || len(l.Steps) == 0 {
		return m.stage(s, h, l, &progress.Ledger{})
	}
	return m.stage(s, h, l, nil)
}

// Save clears an old store elsewhere. By now the object has been written.
func (m moveStore) Save(ctx context.Context, s *progress.Subject, l progress.Ledger) error {
	h := split(s)
	if !s.Resave {
		return m.save(ctx, s, h, l, nil, false)
	}
	staged := h.firstHolds || len(l.Steps) == 0
	return m.save(ctx, s, h, l, &progress.Ledger{}, !staged)
}
