package verdict

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
)

// A function may keep its state in its own Ready:
//
//	if !IsTrue(Ready) { create() }
//	if deleting && IsTrue(Ready) { destroy() }
//
// So where a verdict has replaced that Ready on the server, the function's copy still shows its own.

// Overrule notes that a verdict has been saved which need not agree with the function's Ready. The
// function has saved its own changes if wrote is set.
func (h *Habits) Overrule(stored shape.Object, own *Own, wrote bool) {
	if own.Ready == nil {
		return
	}
	agrees := conditions.IsReady(stored) == (own.Ready.Status == metav1.ConditionTrue)
	lostWithError := h.last.Failed && !wrote && own.Ready.Status != h.given.status
	if h.overruled = own.Ready; agrees || lostWithError {
		h.overruled = nil
	}
}

// ShowOwnReady puts an overruled Ready into the function's copy, after [Habits.Prepare].
// Unless always is set, that needs a success in this generation: until then, only a Ready that the
// function sets again shows that it means the new spec.
func (h *Habits) ShowOwnReady(obj shape.Object, always bool) {
	if h.overruled != nil && h.given.sameText(h.written) && (always || h.observed == h.generation || h.ready.generation == h.generation) {
		view, _ := shape.StatusOf(obj)
		view.PutCondition(*h.overruled)
		h.given = wordsOf(h.overruled)
	}
}

// HideOwnReady shows the function the server's Ready until it sets its own again.
func (h *Habits) HideOwnReady() { h.overruled = nil }
