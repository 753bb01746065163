package verdict

import (
	"cmp"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

const (
	reasonNotReady = "NotReady"
	// reasonStale is for a requeue from a function whose last success asked for none.
	reasonStale = "Stale"
	// requeued is the message for a function that has said nothing but that it wants to run again.
	requeued  = "the reconciler is waiting, and has asked to run again"
	overruled = "; if the object is ready all the same, say when it is with Options.ReadyWhen"
	mayResync = "; if its requeues always mean done, and never waiting, wrap it with WrapResyncing"
)

// LongestPoll is the longest delay that usually means "not done".
const LongestPoll = time.Minute

// ErrRequeue stands for a request to run again that names no delay.
var ErrRequeue = retry.Waiting(errors.New(requeued))

// Answer is what a wrapped function has returned, beside a nil error.
type Answer struct {
	RequeueAfter time.Duration
	// Resyncs is set if RequeueAfter is known to mean "done, look again later".
	Resyncs bool
}

// Plain returns the outcome for an answer with nothing else to go by.
func (a Answer) Plain() error {
	if a.RequeueAfter <= 0 || a.Resyncs {
		return nil
	}
	return retry.Waiting(errors.New(requeued), retry.After(a.RequeueAfter))
}

// Judge returns the outcome that a wrapped function's answer and obj's status come to. Ignore
// names what the library and the Phase function wrote there, which is no evidence.
func (r *Rules) Judge(obj shape.Object, a Answer, h *Habits, ignore health.Ignore) error {
	own := h.Own(obj)
	waiting := func(reason, message string) error {
		return retry.Waiting(errors.New(message), retry.Reason(cmp.Or(reason, reasonNotReady)), retry.After(a.RequeueAfter))
	}
	switch ready := own.Ready; {
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return OwnFalse(obj, own, a.RequeueAfter)
	case len(r.Ready) > 0:
		return nil
	case ready != nil && h.vouches(obj, ready) && !health.ReportsFailure(ready):
		h.ready, h.ready.generation = wordsOf(ready), h.generation
		return nil
	}
	switch e := readPastOldFailures(obj, ignore); {
	case e.Sign == health.Negative:
		h.leftover = health.Evidence{}
		return waiting(e.Reason, e.Message()+overruled)
	case a.Plain() == nil:
		h.goesFurther = e.Sign == health.Positive && !e.Milestone()
		return nil
	case own.Ready == nil && h.ready.status == metav1.ConditionTrue && h.ready.generation == h.generation:
		return nil // Only the library has taken that Ready back, for an error.
	case e.Milestone() && h.goesFurther:
		return a.Plain()
	case e.Sign == health.Positive && (e.Age == health.Current || e.Age == health.Undated && (e != h.leftover || h.observed == h.generation)):
		return nil
	case e.Sign == health.Positive && e.Age == health.Undated && h.resync.none:
		return waiting(reasonStale, requeued+overruled)
	case e.Sign == health.Positive && e.Age == health.Undated && h.resync.polls(a) && !h.resync.editedTo(a, obj):
		return waiting("", requeued+", much sooner than on success"+overruled)
	case e.Sign == health.Positive && e.Age == health.Undated && h.looks > 1:
		return nil // Setting it again leaves no trace, and the function has had time to take it back.
	case h.looks == 1 && (own.Ready != nil || e.Sign == health.Positive || h.given.generation != h.generation && conditions.IsReady(obj)):
		h.resync.none = h.resync.none || own.Ready != nil // It has a Ready of its own to set.
		return ErrRequeue                                 // Its next run shows whether it still means that, so poll early.
	}
	if e := health.NewPhase(shape.NewLike(obj), obj, ignore); e.Name != "" {
		return waiting("Waiting", requeued+"; "+e.Message()+overruled)
	} else if a.RequeueAfter > LongestPoll {
		return waiting("Waiting", requeued+mayResync)
	}
	return a.Plain()
}

// AtWork returns the outcome for a function that has left a busy phase, and is to run again after the delay.
func AtWork(busy health.Evidence, delay time.Duration) error {
	return retry.Waiting(errors.New(busy.Message()+", and the reconciler is to run again"+overruled), retry.After(delay))
}

// OwnFalse returns the outcome for a Ready of the function's own that is not True, or nil if it has none.
func OwnFalse(obj shape.Object, own *Own, poll time.Duration) error {
	ready := own.Ready
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return nil
	}
	message := text.Explain("the reconciler has set Ready to "+string(ready.Status)+", which stands until it sets True", ready.Message)
	err := retry.Waiting(errors.New(message), retry.Reason(cmp.Or(ready.Reason, reasonNotReady)), retry.After(poll))
	if cause := causeOf(obj); cause != nil && cause.Type == conditions.Stalled && (own.Cause != nil || cause.Reason == ready.Reason) {
		return retry.Terminal(err, retry.Reason(cause.Reason))
	}
	return err
}

// readPastOldFailures is health.Read, except that positive evidence for this generation outweighs
// a Degraded or the like that is stamped with an older one. Many functions never clear those.
func readPastOldFailures(obj shape.Object, ignore health.Ignore) health.Evidence {
	first := health.Read(obj, ignore)
	e := first
	for e.Sign == health.Negative && e.Age == health.Stale && e.Value == string(metav1.ConditionTrue) && !slices.Contains(ignore.Conditions, e.Name) {
		ignore.Conditions = append(slices.Clip(ignore.Conditions), e.Name)
		e = health.Read(obj, ignore)
	}
	if e.Age == health.Current {
		return e
	}
	return first
}

// Succeeded notes that the object is ready.
func (h *Habits) Succeeded(a Answer) {
	if h.resync = resyncOf(a); a.Resyncs { // Its requeue is never a wait, so there is nothing to tell apart.
		h.resync = resync{none: true}
	}
}

// SaysReady reports whether the function's own Ready is True for this generation, and nothing else in the status objects.
func (h *Habits) SaysReady(obj shape.Object, ignore health.Ignore) bool {
	ready := h.Own(obj).Ready
	return ready != nil && ready.Status == metav1.ConditionTrue && h.vouches(obj, ready) && readPastOldFailures(obj, ignore).Sign != health.Negative
}

// Requeues takes in the error of a call, and returns how many in a row have been [ErrRequeue].
func (h *Habits) Requeues(err error) int {
	if h.requeues++; !errors.Is(err, ErrRequeue) {
		h.requeues = 0
	}
	return h.requeues
}

// vouches reports whether the function has set its True Ready for this generation.
func (h *Habits) vouches(obj shape.Object, ready *metav1.Condition) bool {
	switch {
	case wordsOf(ready).sameText(h.ready) && h.ready.generation == h.generation:
		return true
	case ready.ObservedGeneration != 0:
		return ready.ObservedGeneration == h.generation
	}
	// A pass that was not ready would have replaced it, and has left its cause.
	return h.observed == h.generation || h.observed <= 0 || causeOf(obj) != nil && h.advanced
}

// Required returns an error if obj lacks a condition that Ready depends on. A wrapped
// function has just run for this generation, so its conditions count without a stamp.
func (r *Rules) Required(obj shape.Object, wrapped bool) error {
	if len(r.Ready) == 0 {
		return nil
	}
	if wrapped {
		obj = status.Snapshot(obj)
		view, _ := shape.StatusOf(obj)
		for _, requirement := range r.Ready {
			if c := conditionOf(obj, requirement.Type); c != nil && c.ObservedGeneration == 0 {
				stamped := *c
				stamped.ObservedGeneration = obj.GetGeneration()
				view.PutCondition(stamped)
			}
		}
	}
	return conditions.Summary(obj, r.Ready...)
}

// WithoutVerdict returns a snapshot of obj without the conditions that the library wrote.
func WithoutVerdict[T shape.Object](obj T, own *Own) T {
	obj = status.Snapshot(obj)
	for _, conditionType := range mainTypes {
		if own == nil || own.of(conditionType) == nil {
			_, _ = conditions.Remove(obj, conditionType) // A kind may have none.
		}
	}
	return obj
}

// Own is the part of a status that a wrapped function may write to the server by itself.
// A verdict leaves it alone where it can, or the two would undo each other's writes without end.
type Own struct {
	Ready, Cause *metav1.Condition
	// KeepsObserved is set if only a success may advance observedGeneration.
	KeepsObserved bool
	// Filtered is set if a write that the pass undoes brings no further pass.
	Filtered bool
	// Backdated is set if the conditions are to name the generation before, since the function may return early on them.
	Backdated bool
	// Rewind, if set, is the observedGeneration to go with any verdict but a success.
	Rewind *int64

	// advanced is set if observedGeneration has been current, so that an old one is the function's doing.
	advanced bool
	resync   resync
	// leftover names the phase or condition that may be from an older generation, if any.
	leftover string
}

// advances reports whether an old observedGeneration is to advance with an outcome that is no success. If the function has put it
// back, advancing it again would make a loop, but for the filter. It also costs two writes a call, which only Stalled is worth.
func (o *Own) advances(outcome error) bool {
	return o.Rewind == nil && !o.KeepsObserved && (!o.advanced || o.Filtered && retry.IsTerminal(outcome))
}

// words reports whether a stored True Ready is worded as a success would be now.
func (o *Own) words(ready *metav1.Condition) bool {
	if o.Ready != nil {
		return wordsOf(o.Ready) == wordsOf(ready)
	}
	return !isLibrarysSuccess(ready) || o.resync.like(resyncIn(ready, nil))
}

func (o *Own) of(conditionType string) *metav1.Condition {
	for _, c := range [...]*metav1.Condition{o.Ready, o.Cause} {
		if c != nil && c.Type == conditionType {
			return c
		}
	}
	return nil
}

// concludeBeside is conditions.Conclude around what the function owns.
func (r *Rules) concludeBeside(obj shape.Object, own *Own, outcome error, now time.Time) (changed bool, err error) {
	view, _ := shape.StatusOf(obj)
	c := conditions.FromError(conditions.Ready, outcome)
	if c.LastTransitionTime = metav1.NewTime(now); outcome == nil {
		c.Message = own.resync.success()
	} else {
		c.Message += own.resync.reminder(own.leftover)
	}
	if outcome != nil && !view.KeepsMessages() && (own.Ready == nil || own.Ready.Status == metav1.ConditionTrue) {
		c.Status = metav1.ConditionUnknown // See inLibrarysWords.
	}
	if changed, err = r.setOrKeep(obj, c, own.Ready); err != nil {
		return false, err
	}
	if c.Status, c.Type = metav1.ConditionTrue, conditions.Reconciling; retry.IsTerminal(outcome) {
		c.Type = conditions.Stalled
	}
	for _, conditionType := range mainTypes[1:] {
		moved := false
		if outcome != nil && conditionType == c.Type {
			moved, _ = r.setOrKeep(obj, c, own.of(conditionType))
		} else if old := conditionOf(obj, conditionType); old != nil && old.Status == metav1.ConditionTrue {
			moved = view.RemoveCondition(conditionType)
		}
		changed = changed || moved
	}
	if own.Backdated {
		restamp(obj, mainTypes, obj.GetGeneration(), obj.GetGeneration()-1)
	}
	observed, _ := view.ObservedGeneration()
	switch current := observed == obj.GetGeneration(); {
	case outcome != nil && own.Rewind != nil && current:
		view.SetObservedGeneration(*own.Rewind)
	case !current && (outcome == nil || own.advances(outcome)):
		view.SetObservedGeneration(obj.GetGeneration())
	default:
		return changed, nil
	}
	return true, nil
}

// setOrKeep sets c, in the function's words if its own condition agrees. One that the status
// already has is left exactly as it is, even without a stamp.
func (r *Rules) setOrKeep(obj shape.Object, c metav1.Condition, own *metav1.Condition) (changed bool, err error) {
	if own != nil && (own.Status == metav1.ConditionTrue) == (c.Status == metav1.ConditionTrue) {
		if stored := wordsOf(conditionOf(obj, c.Type)); stored.sameText(wordsOf(own)) && (stored.generation == 0 || stored.generation == obj.GetGeneration()) {
			return false, nil
		}
		c.Reason, c.Message = own.Reason, r.Redact(own.Message)
	}
	return conditions.Set(obj, c)
}
