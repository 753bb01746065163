// Package verdict works out the conditions to write from a controller's mode, the
// stored conditions and the outcome of a pass. It does no I/O and reads no clock.
package verdict

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// Verdict is what a save says about the pass's generation.
type Verdict struct {
	Scope Scope
	// Outcome is as for conditions.Conclude.
	Outcome error
	// Fingerprint is the same for verdicts that differ only in the text of their errors.
	Fingerprint uint64
	// Wording is the Ready in which the author's function has worded this outcome.
	Wording *metav1.Condition
	// Own is set for a wrapped function.
	Own *Own

	// vague is set if the pass has not finished, and knows of no failure or wait.
	vague bool
	// mended lists the reasons for which steps were stalled, and no longer are.
	mended []string
}

// Scope is how much of the pass a verdict speaks for.
type Scope uint8

// The scopes.
const (
	Final      Scope = iota // All steps have had their say.
	Partial                 // The pass was cut short.
	Checkpoint              // The pass goes on.
	Paused                  // Nothing ran, so the last verdict stays.
)

const reasonProgressing = "Progressing"

var errAtWork = retry.Waiting(errors.New("the controller is at work"), retry.Reason(reasonProgressing))

// Of returns the verdict for the outcome of a run.
func Of(outcome progress.Outcome, wording *metav1.Condition) Verdict {
	v := Verdict{Outcome: outcome.Err, Fingerprint: outcome.Fingerprint, Wording: wording}
	if outcome.Inconclusive {
		v = unfinished(Partial, outcome, errAtWork)
	}
	return v
}

func unfinished(scope Scope, outcome progress.Outcome, atWork error) Verdict {
	if outcome.Err == nil || retry.Classify(outcome.Err).Reason == errtree.ReasonUnfinished {
		return Verdict{Scope: scope, Outcome: atWork, vague: true}
	}
	return Verdict{Scope: scope, Outcome: outcome.Err, Fingerprint: outcome.Fingerprint}
}

// Before returns the verdict for a checkpoint before the named step, which agrees with the
// records that it saves. It names only a slow step: a message for each would be a write for each.
func Before(next string, soFar progress.Outcome, saved, ledger progress.Ledger) Verdict {
	atWork := errAtWork
	if rec, _ := ledger.Step(next); rec.State == progress.Running {
		atWork = retry.Waiting(fmt.Errorf("step %q is running", next), retry.Reason(reasonProgressing))
	}
	v := unfinished(Checkpoint, soFar, atWork)
	v.mended = stalledReasons(saved).Difference(stalledReasons(ledger)).UnsortedList()
	return v
}

func stalledReasons(l progress.Ledger) sets.Set[string] {
	reasons := sets.Set[string]{}
	for i := range l.Steps {
		if state := l.Steps[i].State; state == progress.Failed || state == progress.Exhausted {
			reasons.Insert(l.Steps[i].Reason)
		}
	}
	return reasons
}

var seed = maphash.MakeSeed()

// Fingerprint returns the fingerprint for a verdict that no step made.
func Fingerprint(cause string) uint64 { return maphash.String(seed, cause) }

// Rules is how one controller turns verdicts into conditions.
type Rules struct {
	Mode
	// Ready lists conditions that must also hold for the object to be ready.
	Ready  []conditions.Requirement
	Redact func(string) string
}

// OfFailure returns the verdict for a failure of the pass's own.
func (r *Rules) OfFailure(err error, mark retry.Mark) Verdict {
	return Verdict{Outcome: mark.Wrap(errors.New(text.Line(r.Redact(err.Error()), 1024))), Fingerprint: Fingerprint(mark.Reason)}
}

// Recheck returns v for a copy of the object in which another writer may have changed
// what Ready depends on.
func (r *Rules) Recheck(obj shape.Object, v Verdict) Verdict {
	if v.Outcome == nil {
		v.Outcome = r.Required(obj, v.Own != nil)
	}
	return v
}

// Written is what came of writing a verdict into a status.
type Written struct {
	Changed bool
	// Concluded is set if the status now shows Outcome, rather than an earlier verdict.
	Concluded bool
	Outcome   error
}

// Write puts the verdict into obj's status, stamped with obj's generation.
func (r *Rules) Write(obj shape.Object, v Verdict, now time.Time) (w Written, err error) {
	switch {
	case r.Role == Silent:
		return Written{Concluded: v.Scope != Paused && !v.vague, Outcome: v.Outcome}, nil
	case v.Scope == Paused:
		w.Changed, err = r.pause(obj, v.Outcome, now)
		return w, err
	}
	if r.Stored(obj).Shows(&v, obj.GetGeneration()) {
		return Written{Concluded: true}, nil
	}
	w.Changed = r.unpause(obj)
	if w.Outcome, w.Concluded = r.against(obj, v); !w.Concluded {
		return w, nil
	}
	if own := v.Wording; v.Outcome == nil && own != nil {
		ready := metav1.Condition{Type: own.Type, Status: own.Status, Reason: own.Reason, Message: r.Redact(own.Message), LastTransitionTime: metav1.NewTime(now)}
		if _, err := conditions.Set(obj, ready); err != nil {
			return w, err
		}
	}
	changed, err := r.conclude(obj, v.Own, w.Outcome, now)
	if own := v.Wording; err == nil && w.Outcome != nil && own != nil && own.Status != metav1.ConditionTrue {
		r.keepWords(obj, *own)
	}
	w.Changed = w.Changed || changed
	return w, err
}

// against returns the outcome to write over what obj holds, if any. A verdict that is not final
// replaces one for the same generation only if that is outdated, or with a failure no less grave.
func (r *Rules) against(obj shape.Object, v Verdict) (outcome error, replaces bool) { //nolint:revive // The error is the value here.
	if v.Scope == Final {
		return v.Outcome, true
	}
	stored := r.Stored(obj)
	switch ready := stored.Ready; {
	case !stored.Judges(obj.GetGeneration()),
		ready.Status != metav1.ConditionTrue && (ready.Reason == reasonProgressing || slices.Contains(v.mended, ready.Reason)):
		return v.Outcome, true
	case v.vague: // Ready is written again, to add the stamp if an earlier controller left none.
		return nil, ready.Status == metav1.ConditionTrue
	}
	return v.Outcome, r.Role != Main || !conditions.IsTrue(obj, conditions.Stalled) || retry.IsTerminal(v.Outcome)
}

func (r *Rules) conclude(obj shape.Object, own *Own, outcome error, now time.Time) (changed bool, err error) {
	if view, _ := shape.StatusOf(obj); own == nil && r.Role == Main && outcome != nil && !view.KeepsMessages() {
		own = &Own{} // See inLibrarysWords.
	}
	if own != nil {
		return r.concludeBeside(obj, own, outcome, now)
	} else if r.Role == Main {
		return conditions.ConcludeAt(obj, outcome, now)
	}
	if outcome == nil && conditions.IsTrue(obj, r.Condition) && r.Stored(obj).Judges(obj.GetGeneration()) {
		return false, nil
	}
	c := conditions.FromError(r.Condition, outcome)
	c.LastTransitionTime = metav1.NewTime(now)
	return conditions.Set(obj, c)
}

// RedactConditions cleans conditions that the author set, which may quote a raw error.
func (r *Rules) RedactConditions(obj shape.Object, conditionTypes []string) {
	view, _ := shape.StatusOf(obj)
	for _, conditionType := range conditionTypes {
		if c := conditionOf(obj, conditionType); c != nil && view.CheckConditions() == nil {
			clean := *c
			if clean.Message = r.Redact(c.Message); clean.Message != c.Message {
				view.PutCondition(clean)
			}
		}
	}
}

// WithoutUnfinished leaves out of the author's change any condition that was made from the
// error of a step that was cut short. That tells of the pass, not of the object.
func WithoutUnfinished(obj shape.Object, change status.Change) status.Change {
	return change.WithoutConditions(func(conditionType string) bool {
		c := conditionOf(obj, conditionType)
		return c != nil && c.Reason == errtree.ReasonUnfinished
	})
}
