package reconcilertest

// cache is how far the controller's cache has got with each object. A read shows
// the current version unless a fault strikes, and never one before the last read.
type cache struct {
	positions map[*history]position
	// warm is set from the first pass on. What the test did before that is its setup.
	warm bool
}

type position struct {
	version int
	// lagged is set if the last read was stale.
	lagged bool
}

// read returns the version that the cache shows. A cache that stays stale catches
// up by one version at a time.
func (c *cache) read(h *history, stale bool) int {
	version := h.last()
	if stale {
		version = c.oldest(h)
	}
	c.put(h, position{version, version < h.last()})
	return version
}

// oldest returns the version that a stale read would show.
func (c *cache) oldest(h *history) int {
	p := c.positions[h]
	if p.lagged {
		return p.version + 1
	}
	return p.version
}

func (c *cache) isBehind(h *history) bool { return c.oldest(h) < h.last() }

// reach moves the cache on to a version, unless it is past that.
func (c *cache) reach(h *history, version int) {
	if c.positions[h].version < version {
		c.put(h, position{version: version})
	}
}

// restart lets a new process's cache start at most one version behind.
func (c *cache) restart(all []*history) {
	for _, h := range all {
		c.put(h, position{version: max(c.positions[h].version, h.last()-1)})
	}
}

func (c *cache) put(h *history, p position) {
	if c.positions == nil {
		c.positions = map[*history]position{}
	}
	c.positions[h] = p
}
