package conditions

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/retry"
)

// The three conditions that make up a verdict.
const (
	// Ready is True when the object is as its spec asks. It is the one that
	// people and kubectl wait look at, so when it is False it repeats the cause.
	Ready = "Ready"
	// Reconciling is True while the controller works, waits or will retry. It is
	// otherwise absent, never False.
	Reconciling = "Reconciling"
	// Stalled is True when the object needs a person, and otherwise absent. Helm
	// and Flux fail a release on seeing it, so a transient error must not set it.
	Stalled = "Stalled"
)

// Conclude sets Ready, Reconciling, Stalled and status.observedGeneration from
// the outcome of reconciling obj's generation, and reports whether that changed
// anything. The outcome is nil or an error that [retry.Classify] judges.
//
// observedGeneration advances on failure too; otherwise kstatus would hide the
// cause. On success, a Ready that is already True for this generation keeps its
// reason and message.
func Conclude(obj Object, outcome error) (changed bool, err error) {
	return ConcludeAt(obj, outcome, time.Time{})
}

// ConcludeAt is [Conclude] with the time for transitions. Zero means now.
func ConcludeAt(obj Object, outcome error, now time.Time) (changed bool, err error) {
	status, err := writable(obj)
	if err == nil {
		err = status.CheckObservedGeneration()
	}
	if err != nil {
		return false, err
	}
	generation := obj.GetGeneration()
	ready := FromError(Ready, outcome)
	if old, current, _ := readIn(status, generation, Ready); outcome == nil && current && old.Status == metav1.ConditionTrue {
		ready.Reason, ready.Message = old.Reason, old.Message
	}
	ready.ObservedGeneration, ready.LastTransitionTime = generation, metav1.NewTime(now)
	cause := ready
	if changed, err = set(status, &ready); err != nil {
		return false, err
	}

	cause.Status, cause.Type = metav1.ConditionTrue, Reconciling
	if outcome != nil && retry.IsTerminal(outcome) {
		cause.Type = Stalled
	}
	for _, conditionType := range [...]string{Reconciling, Stalled} {
		if outcome == nil || conditionType != cause.Type {
			changed = status.RemoveCondition(conditionType) || changed
		} else if moved, _ := set(status, &cause); moved {
			changed = true
		}
	}
	if observed, _ := status.ObservedGeneration(); observed != generation {
		status.SetObservedGeneration(generation)
		changed = true
	}
	return changed, nil
}
