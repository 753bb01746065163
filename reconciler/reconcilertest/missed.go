package reconcilertest

// gaps is the state of the fault [MissedState]. A gap is a time in which the
// controller makes no pass. It opens after the test or Config.Others has changed an
// object, and closes when they change that object again.
type gaps struct {
	open bool
	// unseen has the objects that were changed from outside since the last pass began.
	unseen map[*history]bool
	// seenAt has, for an object's last change from outside, the call of the trial that
	// began the next pass. If the object changes again, a gap could have opened there.
	seenAt map[*history]int
	// turns counts how often the test has tried to run the controller during a gap.
	turns int
}

// maxTurns ends a test that waits for the controller in a loop.
const maxTurns = 1000

// changedOutside notes a change between two passes.
func (g *gaps) changedOutside(h *history, t *trial) {
	if call, ok := g.seenAt[h]; ok {
		t.calls[call-1].missable = true
		delete(g.seenAt, h)
	}
	if g.unseen == nil {
		g.unseen, g.seenAt = map[*history]bool{}, map[*history]int{}
	}
	g.open = g.open && !g.unseen[h]
	g.unseen[h] = true
}

// see notes that a pass has begun.
func (g *gaps) see(t *trial) {
	if t != nil && len(t.calls) > 0 {
		for h := range g.unseen {
			g.seenAt[h] = len(t.calls)
		}
	}
	clear(g.unseen)
}

// awaitChange lets the others act during a gap, and reports whether the controller may run.
func (s *simulation[T]) awaitChange() bool {
	s.t.Helper()
	for s.gaps.open {
		if s.gaps.turns++; s.gaps.turns > maxTurns {
			s.fail("the fault MissedState holds the controller back until the object that it missed changes again, and that does not happen")
		}
		entries := len(s.timeline)
		if s.others(); len(s.timeline) == entries {
			break
		}
	}
	return !s.gaps.open
}

func (s *simulation[T]) inGap() bool { return s.gaps.open }
