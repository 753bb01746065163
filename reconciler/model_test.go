package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

// model is a random reconciler that checks the library's promises as it runs.
type model struct {
	*sim
	t       *rapid.T
	steps   []*modelStep
	cleanup *modelStep // Nil for a controller without a finalizer.
	specs   map[int64]testapi.Spec
	// mayRunEarly is set once a wake, or a stale copy in a new process, excuses that.
	mayRunEarly bool
	// rolledBack is set once old records were put back, which excuses any repeat.
	rolledBack bool
	// refusal is the server's answer to any new output, and refused is set once it gave it.
	refusal error
	refused bool
}

func (m *model) failf(format string, args ...any) {
	// A panic would be caught by the pass, so Fatalf will not do.
	m.t.Errorf(format+"\n\n%s", append(args, m.Timeline())...)
}

func (m *model) reconcile(ctx context.Context, p *reconciler.Pass, w widget) error {
	m.specs[w.Generation] = w.Spec
	var errs []error
	for i, s := range m.steps {
		s.detoured = s.detoured || slices.ContainsFunc(m.steps[:i], func(e *modelStep) bool { return s.buildsOn(e) && e.tried != e.input(w.Spec) })
		if s.excused = false; s.saved != s.input(w.Spec) {
			s.saved = ""
		}
	}
	for i, s := range m.steps {
		if s.shortcut && w.Status.Details[s.name] != "" {
			m.skip(w, m.steps[i:])
			break
		}
		if err := s.call(ctx, p, w.Spec, func(ctx context.Context) error { return m.attempt(ctx, w, s) }); err != nil && !s.optional {
			if errs = append(errs, err); s.gate {
				break
			}
		}
	}
	return errors.Join(errs...)
}

// skip notes an early return. It must not hide a required Once that is stored as unfinished.
func (m *model) skip(w widget, skipped []*modelStep) {
	records := m.Records()
	first, _ := records.Step(skipped[0].name)
	dropped := first.State != progress.Succeeded || w.Annotations[retryKey] != w.Annotations[handledKey] || m.rolledBack
	for i, s := range skipped {
		rec, stored := records.Step(s.name)
		// After an edit, Ensure steps and the steps behind them may as well be in a condition on the spec.
		conditional := rec.Generation != w.Generation && !slices.ContainsFunc(skipped[:i], func(s *modelStep) bool { return s.form != asEnsure && s.form != inEnsure })
		s.excused = dropped || conditional || !stored || rec.State == progress.Succeeded || s.form != asOnce && s.form != inOnce || s.optional || s.applied != ""
		s.hopeless = s.hopeless || i > 0
	}
}

func (m *model) attempt(ctx context.Context, w widget, s *modelStep) error {
	input, now, number := s.input(w.Spec), m.Clock().Now(), progress.AttemptFrom(ctx).Number
	under := fmt.Sprintln(w.UID, w.Generation, w.Annotations[retryKey])
	live := m.Object()
	if s.once() && live != nil && live.UID == w.UID && !m.rolledBack {
		if rec, _ := m.Records().Step(s.recordName()); rec.State == progress.Succeeded {
			m.failf("%s runs while its success is stored", s.name)
		}
		if s.saved == input && !s.detoured {
			m.failf("%s runs again with the input %s of a success that was saved", s.name, input)
		}
	}
	if now.Before(s.due) && under == s.dueUnder && !m.mayRunEarly && !m.rolledBack {
		m.failf("%s runs %v before it is due", s.name, s.due.Sub(now))
	}

	for _, later := range m.steps[slices.Index(m.steps, s)+1:] {
		if s.tried != input && s.blocks() && later.buildsOn(s) { // A new bucket has no policy.
			later.applied = ""
		}
	}
	if !m.rolledBack || s.fields != nil || !s.once() { // Any old success of a Once with no input is as good as a new one.
		s.applied = ""
	}
	s.tried, s.detoured, s.due = input, false, time.Time{}
	s.hopeless = s.hopeless || s.answer == rejects || s.maxAttempts > 0 && number >= s.maxAttempts
	err := m.Do(s.name, func() error {
		if s.answer == works {
			s.applied = input
		}
		return nil
	})
	if err == nil && (s.answer == breaks || s.answer == panics) {
		s.due, s.dueUnder, s.failure = now.Add(retry.Policy{}.Backoff(number, 0.5)), under, fmt.Sprint("request ", requestID+1, ",")
	}
	if err == nil {
		err = s.answer.err(number)
	}
	if err == nil && s.once() {
		if w.Status.Details == nil {
			w.Status.Details = map[string]string{}
		}
		w.Status.Details[s.name] = input
		w.Status.Items = append(slices.DeleteFunc(w.Status.Items, s.ownsItem), s.name+input)
	}
	return err
}

// judge looks at each write of the controller before it lands.
func (m *model) judge(next widget) error {
	before := m.Object()
	if m.refusal != nil && !maps.Equal(before.Status.Details, next.Status.Details) {
		m.refused = true
		return m.refusal
	}
	isNew := func(conditionType string) bool {
		return meta.IsStatusConditionTrue(next.Status.Conditions, conditionType) &&
			(!meta.IsStatusConditionTrue(before.Status.Conditions, conditionType) || before.Status.ObservedGeneration != next.Status.ObservedGeneration)
	}
	if next.Status.ObservedGeneration < before.Status.ObservedGeneration {
		m.failf("observedGeneration goes back")
	}
	if isNew("Ready") {
		m.checkDone(next, m.specs[next.Status.ObservedGeneration], false)
	}
	if isNew("Stalled") && !m.anyHopeless() && !m.refused {
		m.failf("Stalled, though no step was rejected or out of attempts")
	}
	return nil
}

func (m *model) anyHopeless() bool {
	for _, s := range m.steps {
		if s.hopeless && !s.optional {
			return true
		}
	}
	return m.cleanup != nil && m.cleanup.hopeless
}

func (m *model) checkDone(w widget, spec testapi.Spec, optionalToo bool) {
	for _, s := range m.steps {
		if s.optional && !optionalToo || s.excused {
			continue
		}
		items := slices.DeleteFunc(slices.Clone(w.Status.Items), func(item string) bool { return !s.ownsItem(item) })
		if want := s.input(spec); s.applied != want {
			m.failf("Ready, but the world has %q for %s, not %q", s.applied, s.name, want)
		} else if s.once() && (w.Status.Details[s.name] != want || !slices.Equal(items, []string{s.name + want})) {
			m.failf("Ready, but the status has the outputs %q and %q of %s, not %q", w.Status.Details[s.name], items, s.name, want)
		}
	}
}
