package verdict

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// Said returns what a function that returned nil has said through the conditions in obj:
// an error if the object is not ready, and any wording of its own for Ready. The pass
// began with start, and the server now holds stored.
func (r *Rules) Said(obj, start, stored shape.Object) (wording *metav1.Condition, err error) {
	if wording, err = r.ownReady(obj, start, stored); err == nil {
		err = conditions.Summary(obj, r.Ready...)
	}
	return wording, err
}

// ownReady reads the Ready that the function itself set, if it set one.
//
// Setting a condition to what it already is leaves no trace. So the message that the
// pass writes starts with "not ready". The function's next Ready then differs from the
// stored one, and one that does not differ was not the function's.
func (r *Rules) ownReady(obj, start, stored shape.Object) (*metav1.Condition, error) {
	ready, judged := r.Stored(obj)
	if ready == nil {
		return nil, nil
	}
	untouched := sameWords(ready, conditionOf(start, ready.Type))
	switch {
	case ready.Status == metav1.ConditionTrue && !untouched:
		return ready.DeepCopy(), nil
	case ready.Status == metav1.ConditionTrue,
		untouched && (r.Role == Second || judged != start.GetGeneration() && ready.ObservedGeneration != 0),
		r.writtenByPass(start, ready), r.writtenByPass(stored, ready):
		return nil, nil
	}
	mark := retry.Mark{Class: retry.ClassWaiting, Reason: cmp.Or(ready.Reason, "NotReady")}
	if stalled := conditionOf(obj, conditions.Stalled); r.Role == Main && stalled != nil &&
		stalled.Status == metav1.ConditionTrue && !sameWords(stalled, conditionOf(start, conditions.Stalled)) {
		mark.Class = retry.ClassTerminal
	}
	return nil, mark.Wrap(errors.New(text.Explain("not ready", ready.Message)))
}

// writtenByPass reports whether ready is obj's, and repeats its cause as a pass would.
func (r *Rules) writtenByPass(obj shape.Object, ready *metav1.Condition) bool {
	if !sameWords(ready, conditionOf(obj, ready.Type)) {
		return false
	}
	cause := cmp.Or(conditionOf(obj, conditions.Reconciling), conditionOf(obj, conditions.Stalled))
	return r.Role == Second || cause != nil && cause.Reason == ready.Reason && cause.Message == ready.Message
}

func sameWords(a, b *metav1.Condition) bool {
	return b != nil && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message && a.ObservedGeneration == b.ObservedGeneration
}
