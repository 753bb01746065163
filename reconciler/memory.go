package reconciler

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/verdict"
)

// memory is what the process knows about the object of one name. A pass holds its lock.
type memory struct {
	sync.Mutex
	known  commit.Known
	filter filter
	life
}

// life is the part of memory that ends with the object.
type life struct {
	uid      types.UID
	pace     pace
	habits   *verdict.Habits // Nil unless a wrapped function is at work.
	unsaved  *unsaved
	failures int  // The passes in a row in which a load or a save failed.
	released bool // The finalizer is off, so nothing more runs.

	// state and fingerprint are those of the last verdict that observers were told of.
	state       State
	fingerprint uint64
	episode     uint32 // Counts the changes of state, and the new questions that were answered.
	// arrived is when the process first saw generation, until that is ready.
	arrived    time.Time
	generation int64
}

func (m *memory) ensureHabits() *verdict.Habits {
	if m.habits == nil {
		m.habits = new(verdict.Habits)
	}
	return m.habits
}

// sees notes a generation that has no verdict yet.
func (m *memory) sees(generation int64, clock clock.PassiveClock) {
	if m.generation != generation {
		m.generation, m.arrived = generation, clock.Now()
	}
}

// memories holds each object's memory. A sync.Map takes three times as long to hash such a key.
type memories struct {
	mutex  sync.RWMutex
	byName map[types.NamespacedName]*memory
}

// find returns nil for an object that has had no pass.
func (all *memories) find(key types.NamespacedName) *memory {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	return all.byName[key]
}

func (all *memories) ensure(key types.NamespacedName) *memory {
	if m := all.find(key); m != nil {
		return m
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byName[key] == nil {
		all.byName[key] = new(memory)
	}
	return all.byName[key]
}

func (all *memories) remove(key types.NamespacedName) *memory {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	m := all.byName[key]
	delete(all.byName, key)
	return m
}
