package reconciler

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
)

const (
	// textPause is the least time between a write and one that changes only text.
	textPause = 5 * time.Second
	// The brake holds once busyPasses in a row have each found a new version, and the last
	// loopPasses of them were each brought by the write of the one before.
	busyPasses, loopPasses = 10, 3
	// echoWindow is how soon after a write the pass that it brings is expected.
	echoWindow = 500 * time.Millisecond
	// brakeDelay is the time between passes while the brake holds.
	brakeDelay = time.Second
)

// pace is how an object's passes follow each other. It recognises the pass that a write
// brings, and a loop of such passes.
type pace struct {
	found      string    // The version that the last pass began with.
	left       string    // The version that it left, if it wrote.
	generation int64     // The generation that it left.
	ended, due time.Time // When it ended, and when it asked for the next.

	// filtered is set if the last write brought no pass, as under a generation predicate.
	filtered bool

	busy, loop int
	idle       bool // The present pass found nothing new, and need not read the clock.
	warned     bool // The present loop has had its event.

	// postponed identifies a minor change that waits until postponedTo. It is zero if an
	// outside event brought the change.
	postponed   uint64
	postponedTo time.Time
}

// arrival is how a pass follows the one before.
type arrival struct {
	afterWrite bool // The last pass wrote.
	echo       bool // That write brought this pass: nothing else has changed, and no delay is over.
	promptEcho bool // It came so soon that no other event is likely to have brought it.
}

// arrive is called before a pass. If it returns a wait, the brake holds and there is no pass.
func (p *pace) arrive(obj metav1.Object, clock clock.PassiveClock) (a arrival, wait time.Duration) {
	if p.left == "" && obj.GetResourceVersion() == p.found {
		p.busy, p.loop, p.warned, p.idle = 0, 0, false, true
		return a, 0
	}
	now := clock.Now()
	p.idle = false
	version, since := obj.GetResourceVersion(), now.Sub(p.ended)
	a.afterWrite = p.left != ""
	a.echo = a.afterWrite && version == p.left && (p.due.IsZero() || now.Before(p.due) || p.braking())
	if a.echo && p.braking() && since < brakeDelay {
		return a, brakeDelay - since
	}
	if a.promptEcho = a.echo && since < echoWindow && !p.filtered; a.afterWrite {
		p.filtered = since >= echoWindow
	}
	if p.busy++; version == p.found || since >= 2*brakeDelay || obj.GetGeneration() != p.generation {
		p.busy, p.warned = 0, false
	}
	if p.loop++; !a.echo {
		p.loop = 0
	}
	p.found = version
	return a, 0
}

func (p *pace) braking() bool { return p.busy >= busyPasses && p.loop >= loopPasses }

// suspicious reports whether so many passes have found a new version that one which seems
// not to write is worth a read: its function may be writing to a copy of the object.
func (p *pace) suspicious() bool { return p.busy >= busyPasses }

// leave is called after a pass, with the object as far as the pass knows it.
func (p *pace) leave(obj metav1.Object, wrote bool, clock clock.PassiveClock, delay time.Duration) {
	if !wrote && p.idle {
		return
	}
	now := clock.Now()
	p.left, p.generation, p.ended, p.due = "", obj.GetGeneration(), now, time.Time{}
	if wrote {
		p.left, p.postponedTo = obj.GetResourceVersion(), time.Time{}
	} else if p.suspicious() {
		p.busy = 0
	}
	if delay > 0 {
		p.due = now.Add(delay)
	}
}

// noEcho notes that the last pass's writes will bring no pass.
func (p *pace) noEcho() { p.left = "" }

// unsteady reports whether a postponed change has come due, and is different again. It then
// changes by itself, as a clock does, and writing it would never end.
func (p *pace) unsteady(change func() uint64, now time.Time) bool {
	return !p.postponedTo.IsZero() && p.postponed != 0 && !now.Before(p.postponedTo) && change() != p.postponed
}

// postpone notes a minor change that was not written, and returns the delay until it is due.
func (p *pace) postpone(change uint64, a arrival, now time.Time) time.Duration {
	switch {
	case p.postponedTo.IsZero():
		p.postponedTo = now.Add(textPause)
	case !now.Before(p.postponedTo):
		p.postponedTo = time.Time{}
		return 0
	}
	if p.postponed = change; !a.afterWrite {
		p.postponed = 0
	}
	return p.postponedTo.Sub(now)
}
