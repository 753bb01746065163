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

// Said reads the Ready that a function which calls steps has set in obj, if it set one. It
// returns an error if that is not True, and otherwise its wording. The pass began with start,
// and the server now holds stored.
//
// Setting a condition to what it already is leaves no trace. So the message that the
// pass writes starts with "not ready". The function's next Ready then differs from the
// stored one, and one that does not differ was not the function's.
func (r *Rules) Said(obj, start, stored shape.Object) (wording *metav1.Condition, err error) {
	now := r.Stored(obj)
	ready, judged := now.Ready, now.Generation
	if ready == nil {
		return nil, nil
	}
	untouched := sameWords(ready, conditionOf(start, ready.Type))
	switch {
	case ready.Status == metav1.ConditionTrue && !untouched:
		return ready.DeepCopy(), nil
	case ready.Status == metav1.ConditionTrue,
		untouched && (r.Role == Second || judged != start.GetGeneration() && ready.ObservedGeneration != 0),
		r.Role == Main && mirrors(ready, causeOf(start)), r.writtenByPass(start, ready), r.writtenByPass(stored, ready):
		return nil, nil
	}
	mark := retry.Mark{Class: retry.ClassWaiting, Reason: cmp.Or(ready.Reason, reasonNotReady)}
	if stalled := conditionOf(obj, conditions.Stalled); r.Role == Main && stalled != nil &&
		stalled.Status == metav1.ConditionTrue && !sameWords(stalled, conditionOf(start, conditions.Stalled)) {
		mark.Class = retry.ClassTerminal
	}
	return nil, mark.Wrap(errors.New(text.Explain("not ready", ready.Message)))
}

// A function may also write its False Ready to the server. The verdict then keeps those words, or the two
// would undo each other's writes without end. The function's next copy has the library's words instead, so that
// setting its own again leaves a trace.

// MirrorCause makes a Ready that is not True repeat Reconciling or Stalled.
func MirrorCause(obj shape.Object) {
	if ready, cause := readyAndCause(obj); ready != nil && cause != nil && ready.Status != metav1.ConditionTrue {
		mirrored := *ready
		mirrored.Reason, mirrored.Message = cause.Reason, cause.Message
		view, _ := shape.StatusOf(obj)
		view.PutCondition(mirrored)
	}
}

// WrittenUnready returns the Ready in obj if it is not True, is in the function's words, and is on the server. That is so
// if the function has made a write, or if an earlier verdict has kept it. Such a Ready may also have come with a fetch, so
// it is kept only for as long as the outcome has the same reason.
func WrittenUnready(obj, start shape.Object, wrote bool, outcome error) *metav1.Condition {
	ready, cause := readyAndCause(obj)
	before, earlierCause := readyAndCause(start)
	if ready == nil || ready.Status == metav1.ConditionTrue || mirrors(ready, cause) || mirrors(ready, earlierCause) {
		return nil
	} else if sameWords(ready, before) {
		wrote = earlierCause != nil && earlierCause.Reason == retry.Classify(outcome).Reason
	}
	if !wrote {
		return nil
	}
	return ready.DeepCopy()
}

// SaysTrue reports whether obj has a True Ready for its generation, in the function's words.
func SaysTrue(obj shape.Object) bool {
	return conditions.IsReady(obj) && !isLibrarysSuccess(conditionOf(obj, conditions.Ready))
}

// keepWords puts such a Ready back over the verdict's. One without a stamp gets none.
func (r *Rules) keepWords(obj shape.Object, ready metav1.Condition) {
	if ready.Message = r.Redact(ready.Message); ready.ObservedGeneration != 0 {
		ready.ObservedGeneration = obj.GetGeneration()
	}
	view, _ := shape.StatusOf(obj)
	view.PutCondition(ready)
}

// StandsIn reports whether the stored Ready is True, and the same in a later status. [Rules.Said] then has nothing to say.
func (s Stored) StandsIn(view shape.Status) bool {
	if s.Ready == nil || s.Ready.Status != metav1.ConditionTrue {
		return false
	}
	later, _ := view.Condition(s.Ready.Type)
	return later != nil && *later == *s.Ready
}

// writtenByPass reports whether ready is obj's, and repeats its cause as a pass would.
func (r *Rules) writtenByPass(obj shape.Object, ready *metav1.Condition) bool {
	return wordsOf(ready).sameText(wordsOf(conditionOf(obj, ready.Type))) && (r.Role == Second || mirrors(ready, causeOf(obj)))
}

func sameWords(a, b *metav1.Condition) bool { return wordsOf(a) == wordsOf(b) }
