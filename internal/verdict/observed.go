package verdict

import (
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/retry"
)

// This file decides when status.observedGeneration on the server stays old although a pass
// has ended. It normally advances on failure too, which misleads in two cases.
//
// A function that reads the object again may return early on that field. Its answer then
// changes as soon as the field advances, so such an answer is asked for again on the old value.
//
// A function that replaces the list of conditions erases Reconciling. Only the old value then
// keeps kstatus from calling the object Current.

// Call is one run of a wrapped function.
type Call struct {
	Failed       bool
	RequeueAfter time.Duration
	// Quiet is set if it changed nothing in the status but observedGeneration.
	Quiet bool

	// ready is set for a success that is to be confirmed.
	ready bool
}

// like allows for jitter and backoff in the delay.
func (c Call) like(other Call) bool {
	const spread = 4
	return c.Failed == other.Failed && max(c.RequeueAfter, other.RequeueAfter)/spread <= min(c.RequeueAfter, other.RequeueAfter)
}

// trust is whether a function's answers hold when the library has advanced observedGeneration.
type trust uint8

const (
	untried    trust = iota
	trusted          // It did not return early, or has succeeded since.
	confirming       // It may have, and is to run on the old value.
	misled           // It gave another answer on the old value.
)

var errConfirming = retry.Waiting(errors.New("running the reconciler again, in case it returned early on status.observedGeneration"), retry.Reason("Confirming"))

// Confirm returns an error if the call has to be repeated before its answer counts. It
// asks ready, whether that answer is a success, if there is no earlier one to compare.
func (h *Habits) Confirm(c Call, ready func() bool) error {
	last, known := h.last, h.answered
	h.last, h.answered = c, true
	switch {
	case h.stampsFailures && c.Failed:
		h.observed = h.before
	case !h.stampsFailures && last.Failed && h.claimed && h.shown == h.generation && c.Quiet && !c.Failed && ready():
		h.stampsFailures, h.observed = true, h.before
		return errConfirming
	case h.trust == untried && h.ahead:
		if h.trust = trusted; c.Quiet && !c.Failed && (known && !c.like(last) || !known && ready()) {
			h.trust, h.last.ready = confirming, !known || ready()
		}
	case h.trust == confirming && h.onServer != h.generation:
		if h.trust = misled; c.Quiet && c.like(last) {
			h.trust = trusted
		}
	}
	if h.trust == confirming && !c.Failed {
		return errConfirming
	}
	return nil
}

var errUnstamped = retry.Waiting(errors.New("the reconciler has set status.observedGeneration for an earlier spec, but has done nothing about this one"+overruled),
	retry.Reason(reasonNotReady))

// Unstamped returns an error for a call that has changed nothing, if the function says by observedGeneration
// which spec it has dealt with. A success would advance that field, and the function may return early on it.
func (h *Habits) Unstamped() error {
	if h.stamped != 0 && h.stamped != h.generation && h.observed != h.generation {
		return errUnstamped
	}
	return nil
}

// Refused reports whether a call has failed because the schema refuses the -1 that the function was
// shown as observedGeneration. It is shown zero from then on.
func (h *Habits) Refused(err error) bool {
	if h.shown >= 0 || err == nil || !strings.Contains(errtree.Text(err), "observedGeneration: Invalid value: -1") {
		return false
	}
	h.observed, h.before = 0, 0
	return true
}

// Premature reports whether the last call has stamped the status with a generation that came in the middle of
// it. The function gets that from the answer to its own write, after it has done the work for the one before.
func (h *Habits) Premature(obj shape.Object) bool {
	if h.fetched <= h.generation || h.fetched != obj.GetGeneration() {
		return false
	}
	view, _ := shape.StatusOf(obj)
	observed, _ := view.ObservedGeneration()
	return observed == h.fetched || wordsOf(conditionOf(obj, conditions.Ready)).generation == h.fetched
}

// maxPreparing is how many calls may go to preparing an object. Some functions annotate it on every call.
const maxPreparing = 3

var errPreparing = retry.Waiting(errors.New("the reconciler has updated the object, and is to run again"), retry.Reason(reasonProgressing))

func (h *Habits) mayPrepare() bool { return h.prepared < maxPreparing && h.observed != h.generation }

// Prepared returns an error for a call that changed the object's metadata and said nothing else. Many
// functions return after adding a finalizer, and do their work in the pass that this brings.
func (h *Habits) Prepared() error {
	if h.preparing = h.mayPrepare(); !h.preparing {
		return nil
	}
	if h.prepared++; h.ahead && h.trust != misled { // No call so far need have come to an early return.
		h.trust, h.answered = untried, false
	}
	return errPreparing
}

var errEdited = retry.Waiting(errors.New("the spec has changed, and the reconciler is to run"), retry.Reason(reasonProgressing))

// Withdraw returns the outcome that replaces an older generation's Stalled before the function is called, or nil if
// there is no need. Its own write of observedGeneration would make that Stalled read as current.
func (h *Habits) Withdraw(obj shape.Object, hasWritten bool) error {
	cause, generation := causeOf(obj), obj.GetGeneration()
	stale := h.generation != generation && cause != nil && cause.Type == conditions.Stalled && cause.ObservedGeneration != generation
	if !stale || !hasWritten && !h.claimed || h.Own(obj).Cause != nil {
		return nil
	}
	h.withdrawing = true
	return errEdited
}

// Fetched reports whether a call that has updated the object's metadata is taken to have got its
// observedGeneration from the server's answer, where only the library had advanced it.
func (h *Habits) Fetched(failed bool) bool { return h.ahead && (failed || h.mayPrepare()) }

// WroteUnseen notes that the last call has changed the status after all, through a copy.
func (h *Habits) WroteUnseen(stored shape.Object) {
	if h.trust == confirming && h.ahead {
		h.trust = trusted
	}
	view, _ := shape.StatusOf(stored)
	if observed, _ := view.ObservedGeneration(); observed == h.generation && !h.advanced && wordsOf(conditionOf(stored, conditions.Ready)) == h.given {
		h.observed, h.claimed = h.generation, true
	}
}

// Erasing is what a controller has learned of whether its function's own status writes
// erase the library's conditions. It is safe for concurrent use.
type Erasing struct{ kept, erased atomic.Bool }

// Learn takes in what the last call did with the Reconciling or Stalled that it found.
func (e *Erasing) Learn(h *Habits) {
	switch {
	case h.givenCause != "" && h.erased:
		e.erased.Store(true)
	case h.givenCause != "":
		e.kept.Store(true)
	}
}

// Unknown reports whether the function has yet to meet one of those conditions.
func (e *Erasing) Unknown() bool { return !e.kept.Load() && !e.erased.Load() }

// Erased reports whether the last call removed all of a verdict.
func (h *Habits) Erased() bool { return h.erased }

// Withhold makes own keep observedGeneration old wherever advancing it would mislead. The
// erasing is nil for a function that does not write the status itself. A function may erase
// on some paths only, so an object whose Stalled it has just left alone is not held back.
func (h *Habits) Withhold(own *Own, erasing *Erasing) {
	switch {
	case h.withdrawing:
		own.KeepsObserved, own.Backdated = true, true
	case erasing != nil && (erasing.erased.Load() || erasing.Unknown() && h.erased) && !h.claimed && (h.erased || h.givenCause != conditions.Stalled):
		own.Rewind = &h.before
	case h.trust >= confirming:
		own.Rewind = ptr.To(max(h.before, 0)) // Some schemas refuse -1, and Reconciling stays.
	case h.preparing, erasing != nil && erasing.Unknown():
		own.KeepsObserved = true
	}
}
