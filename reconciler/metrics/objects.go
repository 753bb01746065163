package metrics

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// census holds the objects of all reconcilers that share a controller name and a kind,
// as those of several clusters do. Reconcilers are numbered in the order of their making.
type census struct {
	mutex       sync.Mutex
	reconcilers int
	objects     map[identity]entry
}

type identity struct {
	uid types.UID
	key types.NamespacedName
}

type entry struct {
	reconciler int
	state      reconciler.State
	since      time.Time
}

func (c *census) join() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.reconcilers++
	return c.reconcilers
}

// move notes a transition. If an earlier reconciler had the object, that one has been
// replaced, and move returns its number.
func (c *census) move(by int, obj progress.Object, v reconciler.Transition) (replaced int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	id := identity{obj.GetUID(), types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
	old := c.objects[id]
	switch {
	case old.reconciler > by:
		return 0
	case v.To == reconciler.Gone:
		delete(c.objects, id)
	case old.reconciler != by || old.state != v.To:
		c.objects[id] = entry{by, v.To, v.Since}
	}
	if old.reconciler == by {
		return 0
	}
	return old.reconciler
}

// leave drops the objects of a reconciler that is no more.
func (c *census) leave(reconciler int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for id, e := range c.objects {
		if e.reconciler == reconciler {
			delete(c.objects, id)
		}
	}
}

// count returns the number of objects by state, and the longest that one has been reconciling.
func (c *census) count() (byState [reconciler.Paused + 1]int, oldest time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, e := range c.objects {
		if byState[e.state]++; e.state == reconciler.Reconciling {
			oldest = max(oldest, time.Since(e.since))
		}
	}
	return byState, oldest
}
