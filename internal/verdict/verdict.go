// Package verdict works out the conditions to write from a controller's mode, the
// stored conditions and the outcome of a pass. It does no I/O and reads no clock.
package verdict

import (
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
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
	// Wording is a True condition in which the author's function has worded its success.
	Wording *metav1.Condition
}

// Scope is how much of the pass a verdict speaks for.
type Scope uint8

// The scopes.
const (
	Final      Scope = iota // All steps have had their say.
	Partial                 // The pass was cut short, but knows of a failure or a wait.
	CutShort                // The pass was cut short, and knows of neither.
	Checkpoint              // The pass goes on.
	Paused                  // Nothing ran, so the last verdict stays.
)

// The reasons that a verdict of this package can have.
const (
	reasonProgressing        = "Progressing"
	ReasonPausedByAnnotation = "PausedByAnnotation"
	ReasonPausedByController = "PausedByController"
)

var errAtWork = retry.Waiting(errors.New("the controller is at work"), retry.Reason(reasonProgressing))

// Of returns the verdict for the outcome of a run.
func Of(outcome progress.Outcome, wording *metav1.Condition) Verdict {
	v := Verdict{Outcome: outcome.Err, Fingerprint: outcome.Fingerprint, Wording: wording}
	if outcome.Inconclusive {
		if v.Scope = Partial; retry.Classify(v.Outcome).Reason == progress.ReasonUnfinished {
			v.Scope, v.Outcome = CutShort, errAtWork
		}
	}
	return v
}

// Before returns the verdict for a checkpoint before the named step. It names only a
// slow step, since a message for each step would be a write for each.
func Before(next string, ledger progress.Ledger) Verdict {
	if rec, _ := ledger.Step(next); rec.State == progress.Running {
		return Verdict{Scope: Checkpoint, Outcome: retry.Waiting(fmt.Errorf("step %q is running", next), retry.Reason(reasonProgressing))}
	}
	return Verdict{Scope: Checkpoint, Outcome: errAtWork}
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
		v.Outcome = conditions.Summary(obj, r.Ready...)
	}
	return v
}

// Write puts the verdict into obj's status, stamped with obj's generation, and reports
// whether that changed anything.
func (r *Rules) Write(obj shape.Object, v Verdict, now time.Time) (changed bool, err error) {
	switch {
	case r.Role == Silent:
		return false, nil
	case v.Scope == Paused:
		paused := conditions.FromError(r.pausedType(), v.Outcome)
		paused.Status, paused.LastTransitionTime = metav1.ConditionTrue, metav1.NewTime(now)
		return conditions.Set(obj, paused)
	}
	if c := conditionOf(obj, r.pausedType()); c != nil && (c.Reason == ReasonPausedByAnnotation || c.Reason == ReasonPausedByController) {
		changed, _ = conditions.Remove(obj, c.Type)
	}
	outcome, replaces := r.against(obj, v)
	if !replaces {
		return changed, nil
	}
	if w := v.Wording; v.Outcome == nil && w != nil {
		ready := metav1.Condition{Type: w.Type, Status: w.Status, Reason: w.Reason, Message: r.Redact(w.Message), LastTransitionTime: metav1.NewTime(now)}
		if _, err := conditions.Set(obj, ready); err != nil {
			return false, err
		}
	}
	concluded, err := r.conclude(obj, outcome, now)
	return changed || concluded, err
}

// against returns the outcome to write over what obj holds, if any. A verdict that is not
// final replaces one for the same generation only with a failure that is no less grave.
func (r *Rules) against(obj shape.Object, v Verdict) (outcome error, replaces bool) { //nolint:revive // The error is the value here.
	if v.Scope == Final {
		return v.Outcome, true
	}
	switch stored, judged := r.Stored(obj); {
	case stored == nil, judged != obj.GetGeneration(), stored.Reason == reasonProgressing && stored.Status != metav1.ConditionTrue:
		return v.Outcome, true
	case v.Scope != Partial: // Ready is written again, to add the stamp if an earlier controller left none.
		return nil, stored.Status == metav1.ConditionTrue
	}
	return v.Outcome, r.Role != Main || !conditions.IsTrue(obj, conditions.Stalled) || retry.IsTerminal(v.Outcome)
}

func (r *Rules) conclude(obj shape.Object, outcome error, now time.Time) (changed bool, err error) {
	if r.Role == Main {
		return conditions.ConcludeAt(obj, outcome, now)
	}
	if outcome == nil && conditions.IsTrue(obj, r.Condition) && r.Judges(obj, obj.GetGeneration()) {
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
		return c != nil && c.Reason == progress.ReasonUnfinished
	})
}
