package verdict

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/retry"
)

// Habits is what a wrapped function has done with one object so far. It tells what the
// function put into the status from what the library did.
type Habits struct {
	// generation is the one that the last call began with, and fetched the one that it ended with.
	generation, fetched int64
	// observed is status.observedGeneration as it would be without the library, and advanced is
	// set once the server's has reached the generation.
	observed int64
	advanced bool
	// claimed is set if the function has set it itself since its last success.
	claimed bool
	// stamped is the last generation that it has put into that field of its copy, or zero.
	stamped int64
	// stampsFailures is set if it may return early on a value that it has set in a call that failed.
	stampsFailures bool
	// before is the server's from before this generation, and onServer the one that the last call began
	// with. That one is ahead if only the library has advanced it. shown is the one in the function's copy.
	before, onServer, shown int64
	ahead                   bool
	// last is the function's last call in this generation, if it has answered.
	last     Call
	answered bool
	trust    trust
	// givenCause is Reconciling or Stalled, if the last call began with one.
	givenCause string
	// erased is set if that call removed all of a verdict, and preparing if it may only have prepared the object.
	erased, preparing bool
	// withdrawing is set while a verdict is written for a generation that the function has yet to see.
	withdrawing bool
	// copiesReady is set once the function has written a Ready that it was shown as old to the server.
	copiesReady bool
	// prepared counts such calls in this generation.
	prepared int
	// ready is the Ready that the function was last seen to set, and given the one in its copy.
	ready, given words
	// written is the last Ready that the library wrote. A function may word a Ready and its cause
	// as the library does, so replaced is the last such Ready of unknown origin that it wrote over.
	written, replaced words
	// overruled is the function's Ready, while the library's on the server says otherwise.
	overruled *metav1.Condition
	// leftover is positive evidence without a stamp that dates from an older generation, and
	// looks is how often the function has run since.
	leftover health.Evidence
	looks    int
	// resync is the requeue of the function's last success, and goesFurther is set if that had a better word than a milestone.
	resync      resync
	goesFurther bool
	requeues    int
}

// words is a condition without its time. The zero words are no condition.
type words struct {
	status          metav1.ConditionStatus
	reason, message string
	generation      int64
}

func wordsOf(c *metav1.Condition) words {
	if c == nil {
		return words{}
	}
	return words{c.Status, c.Reason, c.Message, c.ObservedGeneration}
}

func (w words) sameText(other words) bool {
	w.generation = other.generation
	return w == other
}

// Known reports whether a wrapped function has had the object.
func (h *Habits) Known() bool { return h != nil && h.looks > 0 }

// Prepare makes the function's copy show the observedGeneration that the function itself last
// set or earned. The library advances that field on failure too, and a function that
// returns early on it would never try again. In a process's first call, stamped reports whether the
// server's value is the function's.
func (h *Habits) Prepare(obj shape.Object, ignore health.Ignore, stamped func() bool) {
	view, _ := shape.StatusOf(obj)
	generation, first := obj.GetGeneration(), !h.Known()
	observed, _ := view.ObservedGeneration()
	ready, cause := readyAndCause(obj)
	succeeded := cause == nil && ready != nil && ready.Status == metav1.ConditionTrue && view.Judged(ready) == observed
	if first || h.generation != generation {
		next := Habits{generation: generation, observed: observed, ready: h.ready, written: h.written, overruled: h.overruled, stamped: h.stamped, goesFurther: h.goesFurther, resync: h.resync}
		if first {
			next.resync = resyncIn(ready, cause)
		}
		if next.before = observed; observed == generation {
			next.before = cmp.Or(generation-1, -1) // Zero would be left out, and an old verdict would read as current.
		}
		if !first && observed == h.generation && !succeeded {
			next.observed = h.observed
		} else if unready := observed == generation && cause != nil; unready && first && stamped() {
			next.claimed, next.last.Failed = true, true // It may have failed: see Confirm.
		} else if unready {
			next.observed = next.before
		}
		if e := health.Read(obj, ignore); next.observed > 0 && e.Sign == health.Positive {
			next.leftover = e
		}
		*h = next
	}
	if h.looks++; observed == generation {
		if succeeded {
			h.observed, h.claimed, h.trust = generation, false, trusted
		} else if cause == nil && !h.advanced {
			h.observed = generation
		}
		h.advanced = true
	}
	h.onServer, h.ahead = observed, observed == generation && h.observed != generation
	if h.shown = h.observed; h.trust == confirming && h.last.ready { // A function that goes by its copy has done its work.
		h.shown = generation
	}
	if observed != h.shown {
		view.SetObservedGeneration(h.shown)
	}
	if h.given, h.givenCause, h.preparing = wordsOf(ready), "", false; cause != nil {
		h.givenCause = cause.Type
	}
	h.copiesReady = h.copiesReady || h.ahead && h.given.generation == generation-1 && h.given.sameText(h.written)
	if h.showsReadyAsOld() && inLibrarysWords(ready, cause) && !h.given.sameText(h.ready) {
		restamp(obj, mainTypes[:1], generation, generation-1)
	}
}

// showsReadyAsOld reports whether the library's Ready is to name the generation before, since a function may return early on that
// too. It is not once the function has written that Ready or the old field back: the library would undo that without end.
func (h *Habits) showsReadyAsOld() bool {
	if h.onServer != h.generation {
		return !h.advanced || h.trust >= confirming
	}
	return h.ahead && h.shown != h.generation && !h.copiesReady
}

// Note takes in the copy as the function has left it, and gives it back the observedGeneration
// that the server has. What the function set there counts only if kept is set.
func (h *Habits) Note(obj, stored shape.Object, kept bool) {
	view, _ := shape.StatusOf(obj)
	server, _ := shape.StatusOf(stored)
	observed, _ := view.ObservedGeneration()
	onServer, _ := server.ObservedGeneration()
	h.fetched = obj.GetGeneration()
	if h.shown != h.generation && (observed == h.generation && kept || onServer == h.generation && !h.advanced) {
		h.observed, h.claimed = h.generation, true
	}
	if h.shown != h.generation && observed == h.generation && (h.stamped != 0 || kept && onServer != h.generation) {
		h.stamped = h.generation
	}
	if h.trust >= confirming && h.onServer != h.generation && (onServer == h.generation || h.claimed && h.shown != h.generation) {
		h.trust = trusted // It has advanced the field by itself.
	}
	if observed != onServer {
		view.SetObservedGeneration(onServer)
	}
	if h.ahead && h.given.generation == h.generation {
		newest := stored
		if status.Older(stored.GetResourceVersion(), obj.GetResourceVersion()) {
			newest = obj
		}
		written := wordsOf(conditionOf(newest, conditions.Ready))
		h.copiesReady = h.copiesReady || written.generation == h.generation-1 && written.sameText(h.given)
	}
	if h.given.generation == h.generation && h.given.sameText(wordsOf(conditionOf(obj, conditions.Ready))) {
		restamp(obj, mainTypes[:1], h.generation-1, h.generation)
	}
	ready, cause := readyAndCause(obj)
	if h.erased = h.given != (words{}) && cause == nil && ready == nil; ready == nil {
		h.ready, h.overruled = words{}, nil
	}
	now, mirrored := wordsOf(ready), inLibrarysWords(ready, cause)
	restamped := now.sameText(h.given) && !now.sameText(h.ready) && (mirrored || isLibrarysSuccess(ready)) // As by a loop over all conditions.
	set := now != h.given && !restamped && (!mirrored || now != wordsOf(conditionOf(stored, conditions.Ready)))
	if cameBack := mirrored && now.sameText(h.replaced) && !now.sameText(h.written); ready != nil && (set || cameBack) {
		h.ready, h.ready.generation = now, cmp.Or(now.generation, h.generation)
	}
}

// Wrote notes that a verdict has been saved over the status in the function's copy.
func (h *Habits) Wrote(copied, stored shape.Object, own *Own) {
	view, _ := shape.StatusOf(stored)
	observed, _ := view.ObservedGeneration()
	if observed == h.generation {
		h.advanced = true
	} else if own.Rewind != nil {
		if h.advanced = false; !h.claimed {
			h.observed = observed
		}
	}
	if unknown := h.unknown(copied); unknown != nil {
		h.replaced = wordsOf(unknown)
	}
	if ready := wordsOf(conditionOf(stored, conditions.Ready)); !ready.sameText(h.ready) {
		h.written = ready
	}
}

// unknown returns a Ready that is not True, and may be the library's or the function's, or nil.
func (h *Habits) unknown(obj shape.Object) *metav1.Condition {
	ready, cause := readyAndCause(obj)
	if now := wordsOf(ready); !inLibrarysWords(ready, cause) || now.sameText(h.written) || now.sameText(h.ready) {
		return nil
	}
	return ready
}

// Doubt returns an error if obj is not ready by a Ready of unknown origin, as after a restart. The
// error changes only its text. If that Ready was the function's, its next run sets it again.
func (h *Habits) Doubt(obj shape.Object) error {
	ready := h.unknown(obj)
	if ready == nil || ready.Message == "" { // A type without messages cannot be checked so.
		return nil
	}
	mark := retry.Mark{Class: retry.ClassWaiting, Reason: ready.Reason}
	if causeOf(obj).Type == conditions.Stalled {
		mark.Class = retry.ClassTerminal
	}
	return mark.Wrap(errors.New("checking whether this still holds: " + ready.Message))
}

// Own returns what a verdict has to leave as the function has it in obj.
func (h *Habits) Own(obj shape.Object) *Own {
	own := &Own{advanced: h.advanced && h.generation == obj.GetGeneration(), resync: h.resync}
	if h.leftover.Age == health.Undated && h.observed != h.generation {
		own.leftover = h.leftover.Name
	}
	ready, cause := readyAndCause(obj)
	switch mirrored := inLibrarysWords(ready, cause); {
	case ready == nil:
	case wordsOf(ready).sameText(h.ready):
		if own.Ready = ready.DeepCopy(); mirrored {
			own.Cause = cause.DeepCopy()
		}
	case !mirrored && !isLibrarysSuccess(ready):
		own.Ready = ready.DeepCopy()
	}
	return own
}

// readyAndCause returns Ready, and whichever of Stalled and Reconciling is True. Either may be nil.
func readyAndCause(obj shape.Object) (ready, cause *metav1.Condition) {
	view, _ := shape.StatusOf(obj)
	all := view.Conditions()
	for i := len(all) - 1; i >= 0; i-- { // Of two alike, the first counts.
		switch c := &all[i]; {
		case c.Type == conditions.Ready:
			ready = c
		case c.Type == conditions.Stalled && c.Status == metav1.ConditionTrue,
			c.Type == conditions.Reconciling && c.Status == metav1.ConditionTrue && (cause == nil || cause.Type != conditions.Stalled):
			cause = c
		}
	}
	return ready, cause
}

func causeOf(obj shape.Object) *metav1.Condition {
	_, cause := readyAndCause(obj)
	return cause
}

// mirrors reports whether Ready repeats its cause, as the library's always does.
func mirrors(ready, cause *metav1.Condition) bool {
	return ready != nil && cause != nil && ready.Status != metav1.ConditionTrue && cause.Reason == ready.Reason && cause.Message == ready.Message
}

// inLibrarysWords is mirrors for a wrapped function's object. In a type of condition that has no message, any
// Ready repeats its cause. So there the library writes Unknown, and a False is always the function's.
func inLibrarysWords(ready, cause *metav1.Condition) bool {
	return mirrors(ready, cause) && (ready.Message != "" || ready.Status == metav1.ConditionUnknown)
}
