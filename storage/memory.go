package storage

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"

	"github.com/headway/headway/progress"
)

// MemoryOptions bounds the orphans of a [Memory] store: the records of deleted
// objects, which identity by name keeps for a successor.
type MemoryOptions struct {
	// MaxOrphans defaults to 10,000. Beyond it, the oldest orphan is dropped.
	MaxOrphans int
	// OrphanTTL defaults to a day.
	OrphanTTL time.Duration
	// Clock defaults to the real one.
	Clock clock.PassiveClock
}

// Memory returns a store that keeps records in the process. It costs no request.
// After a restart or a change of leader, every step runs again.
func Memory(opts MemoryOptions) progress.Store {
	m := &memoryStore{ttl: cmp.Or(opts.OrphanTTL, 24*time.Hour)}
	if opts.MaxOrphans < 0 || opts.OrphanTTL < 0 {
		return broken{errors.New("storage.MemoryOptions has a negative limit: use a positive one, or 0 for the default")}
	}
	m.orphans = cache.NewLRUExpireCacheWithClock(cmp.Or(opts.MaxOrphans, 10_000), cmp.Or[clock.PassiveClock](opts.Clock, clock.RealClock{}))
	return m
}

type memoryStore struct {
	living  sync.Map // From an objectKey to its progress.Ledger.
	orphans *cache.LRUExpireCache
	ttl     time.Duration
}

// objectKey has no UID, so a re-created object takes its predecessor's place even
// if no pass saw that one go.
type objectKey struct{ controller, group, kind, namespace, name string }

func keyOf(s *progress.Subject) objectKey {
	return objectKey{s.Controller, s.Kind.Group, s.Kind.Kind, s.Object.GetNamespace(), s.Object.GetName()}
}

func (m *memoryStore) Load(_ context.Context, s *progress.Subject) (progress.Ledger, error) {
	stored, ok := m.living.Load(keyOf(s))
	if !ok && s.ByName {
		stored, s.Resave = m.orphans.Get(keyOf(s))
	}
	l, _ := stored.(progress.Ledger)
	return l, nil
}

func (*memoryStore) Stage(*progress.Subject, progress.Ledger) (progress.Edits, error) {
	return progress.Edits{}, nil
}

func (m *memoryStore) Save(_ context.Context, s *progress.Subject, l progress.Ledger) error {
	if len(l.Steps) == 0 {
		m.living.Delete(keyOf(s))
	} else {
		m.living.Store(keyOf(s), l)
	}
	if s.ByName {
		m.orphans.Remove(keyOf(s))
	}
	s.Resave = false
	return nil
}

func (m *memoryStore) Release(_ context.Context, s *progress.Subject) error {
	if l, ok := m.living.LoadAndDelete(keyOf(s)); ok && s.ByName {
		m.orphans.Add(keyOf(s), l, m.ttl)
	}
	return nil
}

func (*memoryStore) Place(*progress.Subject) string { return "the controller's memory" }
