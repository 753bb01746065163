package verdict

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
)

// A function that is at work on a new spec often leaves its old phase standing. Only its requeue then
// shows that it is not done, by differing from that of its last success. A wrapped function has no record
// that outlives the process, so the verdict's message says what that was, and a later process reads it
// there. The wording below is therefore part of the stored format.
const (
	resyncing = "the reconciler is done, and has asked to run again"
	after     = " after "
	// A verdict that is no success names the old phase, and then the requeue.
	leftOver = " has not changed since an older generation"
	ranAgain = ", whose success asked to run again"
)

// resync is the requeue that a function's last success asked for. The zero resync is unknown.
type resync struct {
	none bool
	// delay is zero unless it is in whole seconds. Others are worked out from the clock, as for a schedule.
	delay time.Duration
}

func resyncOf(a Answer) resync {
	if a.RequeueAfter%time.Second != 0 {
		return resync{}
	}
	return resync{a.RequeueAfter <= 0, max(a.RequeueAfter, 0)}
}

// resyncIn returns what the library's verdict says of the last success.
func resyncIn(ready, cause *metav1.Condition) resync {
	switch {
	case cause != nil:
		at := strings.LastIndex(cause.Message, leftOver)
		rest := cause.Message[max(at, 0):]
		return resync{rest == leftOver, delayIn(rest, leftOver+ranAgain)}
	case isLibrarysSuccess(ready):
		return resync{ready.Message == "", delayIn(ready.Message, resyncing)}
	}
	return resync{}
}

func delayIn(message, opening string) time.Duration {
	rest, named := strings.CutPrefix(message, opening+after)
	word, _, _ := strings.Cut(rest, " ")
	if delay, err := time.ParseDuration(word); named && err == nil {
		return delay
	}
	return 0
}

// like reports whether a later process would take r for a success, given the stored resync. So a
// delay that varies costs a write only when it is the shortest by far.
func (r resync) like(stored resync) bool {
	return r.none == stored.none && (r.delay == 0 || !stored.polls(Answer{RequeueAfter: r.delay}))
}

// success returns the message of Ready.
func (r resync) success() string {
	switch {
	case r.none:
		return ""
	case r.delay == 0:
		return resyncing
	}
	return resyncing + after + r.delay.String()
}

// reminder returns the end of any other message, while the named phase or condition is left from the last success.
func (r resync) reminder(name string) string {
	switch {
	case name == "", r == resync{}:
		return ""
	case r.none:
		return "; " + name + leftOver
	}
	return "; " + name + leftOver + ranAgain + after + r.delay.String()
}

// polls reports whether the function asks to run much sooner than it does after a success. Half of a long delay is
// more likely a new interval than a wait.
func (r resync) polls(a Answer) bool {
	return a.RequeueAfter <= max(r.delay/4, min(r.delay/2, LongestPoll)) && a.RequeueAfter%time.Second == 0
}

// intervalName matches the name of a field that says how often to run after a success. One that
// has the part in parentheses may say how often to poll instead.
var intervalName = regexp.MustCompile(`(?i)^(?:(?:re)?sync|refresh|reconcile|(poll|check|requeue))?(?:interval|period|frequency|after)(?:seconds|minutes)?$`)

// editedTo reports whether an edit explains a shorter delay: obj's spec has that interval, and no longer the one before.
func (r resync) editedTo(a Answer, obj shape.Object) bool {
	var desired struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	data, _ := shape.DesiredJSON(obj) // It was decoded from JSON.
	_ = json.Unmarshal(data, &desired)
	var intervals []time.Duration
	for name, value := range desired.Spec {
		if match := intervalName.FindStringSubmatch(name); match == nil || match[1] != "" && a.RequeueAfter <= r.delay/4 {
			continue
		}
		for _, unit := range [...]string{"", "s", "m"} {
			if interval, err := time.ParseDuration(strings.Trim(string(value), `"`) + unit); err == nil {
				intervals = append(intervals, interval)
			}
		}
	}
	return slices.Contains(intervals, a.RequeueAfter) && !slices.Contains(intervals, r.delay)
}

// isLibrarysSuccess reports whether a Ready is worded as the library words a success.
func isLibrarysSuccess(ready *metav1.Condition) bool {
	w, plain := wordsOf(ready), conditions.FromError(conditions.Ready, nil)
	return w.status == plain.Status && w.reason == plain.Reason && (w.message == "" || strings.HasPrefix(w.message, resyncing))
}
