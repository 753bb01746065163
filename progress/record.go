package progress

import (
	"strings"
	"time"
)

// State is where a step stands.
type State string

// The states of a step.
const (
	// Pending is for a step that has to run but has no attempt to show yet.
	Pending State = "Pending"
	// Running is for a slow step, from just before it starts to its outcome.
	Running State = "Running"
	// Waiting is for a step that waits for something else, or for its children.
	Waiting State = "Waiting"
	// Retrying is for a step that failed and will run again at NextAttempt.
	Retrying State = "Retrying"
	// Failed is for a step that met a terminal error.
	Failed State = "Failed"
	// Exhausted is for a step that ran out of attempts or time.
	Exhausted State = "Exhausted"
	// Succeeded is for a Once step that is done.
	Succeeded State = "Succeeded"
)

// Cause is why a step runs.
type Cause string

// The causes of an attempt.
const (
	// FirstRun is for a step with no record, so also for an Ensure step that
	// succeeded last time.
	FirstRun Cause = "FirstRun"
	// InputChanged is for the first attempt with a new input.
	InputChanged Cause = "InputChanged"
	// Retry is for any attempt after one that failed or waited.
	Retry Cause = "Retry"
	// Interval is for a repeat that [Every] asked for.
	Interval Cause = "Interval"
	// Recreated is for a step that continues from the object's predecessor of the
	// same name.
	Recreated Cause = "Recreated"
)

// Timestamp is a time in RFC 3339 with milliseconds, or empty.
//
// It is a string because metav1.Time drops fractions, which would bring retries
// early, and because a damaged value must not stop a whole list from decoding.
type Timestamp string

// Time returns the zero time for an empty or unreadable Timestamp.
func (t Timestamp) Time() time.Time {
	if t == "" {
		return time.Time{}
	}
	parsed, err := time.Parse(time.RFC3339, string(t))
	if err != nil { // RFC 3339 also allows lower case, and a space before the time.
		parsed, _ = time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(string(t))), " ", "T", 1))
	}
	return parsed
}

func stamp(t time.Time) Timestamp {
	return Timestamp(t.UTC().Format("2006-01-02T15:04:05.000Z07:00"))
}

// stampUp is for due times, which must not come early.
func stampUp(t time.Time) Timestamp { return stamp(t.Add(time.Millisecond - 1)) }

// Record is what is known about one step.
//
// +k8s:openapi-gen=true
type Record struct {
	// Name is the step's name, after those of its parents and a slash.
	Name string `json:"name"`
	// State is Pending, Running, Waiting, Retrying, Failed, Exhausted or Succeeded.
	State State `json:"state"`
	// Attempts counts the failures since the step was last opened.
	Attempts int `json:"attempts,omitempty"`
	// Reason names the last error.
	Reason string `json:"reason,omitempty"`
	// Message is the start of the last error's text.
	Message string `json:"message,omitempty"`
	// NextAttempt is when the step is due.
	NextAttempt Timestamp `json:"nextAttempt,omitempty"`
	// Started is when the step was last opened. Its deadline counts from here.
	Started Timestamp `json:"started,omitempty"`
	// WaitingSince is when the current wait began. For a Retrying step it is when the
	// delay that its error asked for ends.
	WaitingSince Timestamp `json:"waitingSince,omitempty"`
	// LastSuccess is when a Once step last succeeded.
	LastSuccess Timestamp `json:"lastSuccess,omitempty"`
	// Cause is why the step was last opened, if not for its first run.
	Cause Cause `json:"cause,omitempty"`
	// Interrupted is set if the last attempt was cut short.
	Interrupted bool `json:"interrupted,omitempty"`
	// Nested is set if the step has to run to reach the steps inside it.
	Nested bool `json:"nested,omitempty"`
	// InputDigest identifies the step's input.
	InputDigest string `json:"inputDigest,omitempty"`
	// Generation is the object's generation when the step was opened.
	Generation int64 `json:"generation,omitempty"`
	// SpecDigest identifies the object's desired state when the step was opened.
	SpecDigest string `json:"specDigest,omitempty"`
	// RetryDigest identifies the retry annotation's value when the step was opened.
	RetryDigest string `json:"retryDigest,omitempty"`
	// KeptInput is the input of the last success as a JSON array, if the step asked to keep it.
	KeptInput string `json:"keptInput,omitempty"`
	// Result is the result of the last success as JSON, if the step has one, or
	// "unfinished:" and what a later attempt has left.
	Result string `json:"result,omitempty"`
	// Round numbers the step's idempotency keys, if it uses any.
	Round int `json:"round,omitempty"`
	// BaseRound is the last round before a removable key joined its list.
	BaseRound int `json:"baseRound,omitempty"`
	// Operation is set once an operation of the step has succeeded.
	Operation bool `json:"operation,omitempty"`
	// Starting is the idempotency key of an operation that may have been started.
	Starting string `json:"starting,omitempty"`
	// Token is the token of the running operation, as JSON.
	Token string `json:"token,omitempty"`
	// FailedToken is that of the last operation that failed, unless one has succeeded since.
	FailedToken string `json:"failedToken,omitempty"`
	// Key is a removable key, escaped, if it is too long for the name.
	Key string `json:"key,omitempty"`
	// Removable is set for a key that has to be removed when it leaves.
	Removable bool `json:"removable,omitempty"`
}

// unfinished is false for a success and for the zero Record, which stands for
// no record.
func (r *Record) unfinished() bool { return r.State != "" && r.State != Succeeded }

// heldBack reports whether the step's error asked for a delay that has not ended.
func (r *Record) heldBack(now time.Time) bool {
	return r.State == Retrying && now.Before(r.WaitingSince.Time())
}

// hasID reports whether the step has a result or has used an idempotency key.
func (r *Record) hasID() bool { return r.Round > 0 || r.Result != "" }

// inFlight reports whether an operation may be running.
func (r *Record) inFlight() bool { return flightOf(r).open() }

// tracksWork reports whether cleanup or a removal may need the record, to find something outside.
func (r *Record) tracksWork() bool {
	return r.Removable || r.inFlight() || r.FailedToken != "" || r.Round > 0 && r.Result != ""
}
