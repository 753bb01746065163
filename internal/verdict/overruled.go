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

// Overrule notes that a verdict has been saved which need not agree with the function's Ready. What a call has
// made of it before failing is not kept: the function may return early on it.
func (h *Habits) Overrule(stored shape.Object, own *Own) {
	if own.Ready == nil {
		return
	}
	agrees := conditions.IsReady(stored) == (own.Ready.Status == metav1.ConditionTrue)
	setBeforeFailing := h.last.Failed && own.Ready.Status != h.given.status
	if h.overruled = own.Ready; agrees || setBeforeFailing {
		h.overruled = nil
	}
}

// ShowOwnReady puts an overruled Ready into the function's copy, after [Habits.Prepare].
// Unless always is set, that needs a success in this generation: until then, only a Ready that the
// function sets again shows that it means the new spec.
func (h *Habits) ShowOwnReady(obj shape.Object, always bool) {
	if h.overruled != nil && h.given.sameText(h.written) && (always || h.observed == h.generation && !h.claimed || h.ready.generation == h.generation) {
		view, _ := shape.StatusOf(obj)
		view.PutCondition(*h.overruled)
		h.given = wordsOf(h.overruled)
	}
}

// HideOwnReady shows the function the server's Ready until it sets its own again.
func (h *Habits) HideOwnReady() { h.overruled = nil }
