package reconciler

import (
	"context"
	"time"

	"github.com/headway/headway/progress"
)

// Observer is told what passes do; the logs, the events and the metrics are all
// observers. A pass that changes nothing calls none.
//
// Any function may be nil. They are called during the pass, for many objects at
// once, and must not edit obj, which has only metadata and status.
type Observer struct {
	// Step is called for each attempt, and for each record that is retired.
	Step func(ctx context.Context, obj progress.Object, r progress.Report)
	// Transition is called when the process first sees an object, when the object's
	// state or its cause changes in more than text, and when it goes.
	Transition func(ctx context.Context, obj progress.Object, v Transition)
	// Save is called for each try at writing.
	Save func(ctx context.Context, obj progress.Object, result SaveResult)
}

// State is where an object stands with its controller.
type State uint8

// The states of an object.
const (
	// Gone is for an object that the controller has not met, or is done with.
	Gone State = iota
	Ready
	Reconciling
	Stalled
	Paused
)

// String returns the name of the state's constant.
func (s State) String() string {
	return [...]string{"Gone", "Ready", "Reconciling", "Stalled", "Paused"}[min(s, Paused)]
}

// Transition is a change in how an object stands.
type Transition struct {
	From, To State
	// Reason and Message give the cause. Message is redacted.
	Reason, Message string
	// Failure is set if the cause is a failure, rather than a wait or a pause.
	Failure bool
	// Known is set if this is no news: the process has started, and finds the
	// object as an earlier one left it.
	Known bool
	// Since is when an object that is not ready stopped being so.
	Since time.Time
	// FirstReady is set when a generation that this process saw arrive becomes
	// ready, and Took is then the time since.
	FirstReady bool
	Took       time.Duration

	episode uint32
}

// SaveResult is how a try at writing ended.
type SaveResult string

// The results of a try at writing.
const (
	SaveOK SaveResult = "ok"
	// SaveConflict is routine: the pass reads the object and tries again.
	SaveConflict SaveResult = "conflict"
	// SaveRefused is for a status whose content the server does not take.
	SaveRefused SaveResult = "refused"
	SaveFailed  SaveResult = "failed"
)
