package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

// treating is a body with one Once step, whose error it passes through a function.
func (f *fixture) treating(treat func(error) error) reconciler.Func[widget] {
	return func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if err := p.Once(ctx, "a", f.step("a"), progress.Input(w.Spec.Size)); err != nil {
			return treat(err)
		}
		return nil
	}
}

func (f *fixture) onlyOnce() reconciler.Func[widget] {
	return f.treating(func(err error) error { return err })
}

func TestStepErrorFlattenedToTextSettles(t *testing.T) {
	f := newFixture(t).failing("a", retry.Terminal(errBoom))
	f.start(f.treating(func(err error) error { return fmt.Errorf("creating: %v", err) })).Advance(time.Minute) //nolint:errorlint // That is the test.
	f.Requests()
	f.Advance(24 * time.Hour)
	assert.Empty(t, f.Requests())
	f.expect(kstatus.Failed, "boom")
}

func TestOutermostMarkWinsAroundAStepsError(t *testing.T) {
	for name, c := range map[string]struct {
		step  error
		treat func(error) error
		want  kstatus.Status
	}{
		"Terminal":      {errBoom, func(err error) error { return retry.Terminal(err) }, kstatus.Failed},
		"TerminalError": {errBoom, func(err error) error { return reconcile.TerminalError(errors.Join(err, errDown)) }, kstatus.Failed},
		"Waiting":       {retry.Terminal(errBoom), func(err error) error { return retry.Waiting(retry.Terminal(err)) }, kstatus.InProgress},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).failing("a", c.step)
			f.start(f.treating(c.treat)).Advance(time.Minute)
			f.expect(c.want, "boom")
		})
	}
	w := newWidget()
	_, err := conditions.Conclude(w, reconcile.TerminalError(errBoom))
	require.NoError(t, err)
	assert.True(t, conditions.IsTrue(w, conditions.Stalled))
}

func TestDelayWithoutAUnitHasAFloor(t *testing.T) {
	for _, body := range []reconciler.Func[widget]{
		func(context.Context, *reconciler.Pass, widget) error { return retry.Waiting(errBoom, retry.After(30)) },
		func(_ context.Context, p *reconciler.Pass, _ widget) error { p.RequeueAfter(30); return nil },
	} {
		passes := 0
		newFixture(t).start(func(ctx context.Context, p *reconciler.Pass, w widget) error { passes++; return body(ctx, p, w) }).Advance(10 * time.Second)
		assert.InDelta(t, 11, passes, 1)
	}
}

func TestPortThatIsTakenNeverStalls(t *testing.T) {
	taken := apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "s", field.ErrorList{
		field.Invalid(field.NewPath("spec", "ports").Index(0).Child("nodePort"), 30001, "provided port is already allocated"),
	})
	f := newFixture(t).failing("a", taken)
	f.start(f.onlyOnce()).Advance(time.Minute)
	f.failing("a", nil).Settle()
	f.expect(kstatus.Current)
	assert.NotContains(t, f.verdicts(), kstatus.Failed)
}

func TestInferredStallIsTriedAgainAtTheLongestDelay(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.failing("a", invalid("spec.size", "x")).start(f.onlyOnce()).Advance(4 * time.Minute)
		f.Restart()
		f.Advance(7 * time.Minute)
		f.expect(kstatus.Failed, "attempt 1")
		assert.Equal(t, 3, f.calls["a"])
		f.failing("a", nil).Advance(5 * time.Minute)
		f.expect(kstatus.Current)
	})
	f := newFixture(t).failing("a", invalid("spec.size", "x"))
	f.start(f.ensures).Advance(time.Minute)
	f.Requests()
	f.Advance(time.Hour)
	assert.Zero(t, f.writes())
	f.failing("a", nil).Advance(5 * time.Minute)
	f.expect(kstatus.Current)
}

func TestCleanupPastTheControllersLimitsStallsAndGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		policy retry.Policy
		err    error
	}{
		"deadline": {retry.Policy{Deadline: time.Hour}, errBoom},
		"waiting":  {retry.Policy{Deadline: time.Hour}, retry.Waiting(errBoom)},
		"attempts": {retry.Policy{MaxAttempts: 3}, errBoom},
	} {
		for _, inStep := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t).withCleanup().failing("cleanup", c.err)
				if f.opts.Policy = c.policy; inStep {
					f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
						return p.Once(ctx, "x", f.step("cleanup"))
					}
				}
				f.start(f.plain).Settle()
				f.Delete()
				f.Advance(time.Second)
				assert.False(t, conditions.IsTrue(f.Object(), conditions.Stalled))
				f.Advance(70 * time.Minute)
				assert.Contains(t, f.condition(conditions.Stalled).Message, "is past its limit and goes on")
				assert.Nil(t, f.failing("cleanup", nil).Advance(6*time.Minute))
			})
		}
	}
}

func TestPausedTimeDoesNotCountAgainstADeadline(t *testing.T) {
	for _, mode := range []reconciler.Mode{{}, reconciler.ProgressOnly()} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			f.opts.Policy, f.opts.Mode = retry.Policy{Deadline: time.Hour}, mode
			f.failing("a", retry.Waiting(errBoom)).failing("b", errBoom).start(f.ensures).Advance(40 * time.Minute)
			f.Edit(annotate(pausedKey, "true"))
			f.Advance(time.Hour)
			f.Restart()
			f.Advance(time.Hour)
			f.editAndRestart(annotate(pausedKey, "false"))
			f.Advance(19 * time.Minute)
			states := func() []progress.State { return []progress.State{f.record("a").State, f.record("b").State} }
			assert.Equal(t, []progress.State{progress.Waiting, progress.Retrying}, states())
			assert.Empty(t, f.notes())
			f.Advance(2 * time.Minute)
			assert.Equal(t, []progress.State{progress.Exhausted, progress.Exhausted}, states())
		})
	}
}

func TestAskedDelayEndsEarlyOnlyForAnInputARequestOrWake(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.failing("a", apierrors.NewTooManyRequests("slow down", 3600)).start(f.onlyOnce())
		for range 40 {
			f.Advance(time.Minute)
			f.editAndRestart(recolor)
		}
		assert.Equal(t, 1, f.calls["a"])
		f.editAndRestart(resize("large"))
		f.editAndRestart(annotate(retryKey, "1"))
		f.Wake()
		f.Advance(59 * time.Minute)
		assert.Equal(t, 4, f.calls["a"])
	})
}

func TestDueTimeFromAWrongClockIsCut(t *testing.T) {
	eachStore(t, lastingStores, func(_ *testing.T, f *fixture) {
		f.failing("a", retry.Transient(errBoom, retry.After(time.Second))).start(f.onlyOnce())
		f.elapse(24 * time.Hour)
		f.Advance(0)
		f.elapse(-24 * time.Hour)
		f.Restart()
		f.poke()
		f.failing("a", nil).Advance(5*time.Minute + time.Second)
		f.expect(kstatus.Current)
	})
}

func TestNilPointerInsideAnErrorIsAFailure(t *testing.T) {
	var null *url.Error
	for _, err := range []error{errors.Join(errBoom, null), utilerrors.NewAggregate([]error{errBoom, null}), retry.Transient(errors.Join(null))} {
		f := newFixture(t).failing("a", err).failing("body", err)
		f.opts.Classifiers = []retry.Classifier{func(err error) (retry.Mark, bool) { return retry.Mark{}, errors.Is(err, errDown) }}
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return errors.Join(f.ensures(ctx, p, w), f.plain(ctx, p, w))
		}).Advance(time.Second)
		f.expect(kstatus.InProgress, "nil")
	}
}

func TestStepsFromSeveralGoroutinesAreANamedError(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		running, refused, ended := make(chan struct{}), make(chan struct{}), make(chan error)
		go func() {
			ended <- p.Ensure(ctx, "a", func(context.Context) error { close(running); <-refused; return nil })
		}()
		<-running
		p.RequeueAfter(time.Hour)
		_ = p.Once(ctx, "b", f.step("b"))
		close(refused)
		return <-ended
	}).Advance(time.Minute)
	f.expect(kstatus.Failed, "several goroutines at once")
	assert.Empty(t, f.calls)
	assert.Empty(t, f.Records().Steps)
}

func TestRacingStepsKeepTheirRecordsRight(t *testing.T) {
	f := newFixture(t)
	names := []string{"a", "b", "c", "d", "e", "f"}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		ended := make(chan error)
		for _, name := range names {
			go func() {
				ended <- p.Once(ctx, name, func(context.Context) error { w.Status.ID += name; return nil }, progress.Input(w.Spec.Size))
			}()
		}
		var err error
		for range names {
			err = errors.Join(err, <-ended)
		}
		return err
	})
	for range 4 * len(names) {
		f.poke()
	}
	var done []byte
	for _, rec := range f.Records().Steps {
		if !rec.IsNote() {
			require.Equal(t, progress.Succeeded, rec.State)
			done = append(done, rec.Name...)
		}
	}
	assert.Equal(t, done, slices.Sorted(slices.Values([]byte(f.Object().Status.ID))))
}

func TestChildMayBeCalledWithTheOuterContext(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.Once(ctx, "parent", func(context.Context) error { return p.Once(ctx, "child", f.step("child")) })
	}).Settle()
	assert.Equal(t, progress.Succeeded, f.record("parent/child").State)
}

func TestFreeTryThatFailsInAnotherWayShowsTheNewCause(t *testing.T) {
	f := newFixture(t)
	f.failing("body", errBoom).adopt(func(context.Context, widget) (time.Duration, error) { return 0, f.fail["body"] }).Advance(time.Hour)
	before := f.record("(reconcile)")
	f.failing("body", errDown).Edit(relabel)
	f.Advance(6 * time.Second)
	f.expect(kstatus.InProgress, errDown.Error())
	assert.Equal(t, before.NextAttempt, f.record("(reconcile)").NextAttempt)
}

func TestPollingByRequeueInAOnceIsANamedError(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		poll := func(ctx context.Context) error { p.RequeueAfter(time.Minute); return ctx.Err() }
		return errors.Join(p.Ensure(ctx, "ensure", poll), p.Once(ctx, "plain", f.step("plain")), p.Once(ctx, "once", poll),
			p.Once(ctx, "at once", func(context.Context) error { p.RequeueAfter(0); return nil }),
			p.Each(ctx, "each", []string{"a"}, func(ctx context.Context, _ string) error { return poll(ctx) }))
	}).Advance(time.Second)
	f.expect(kstatus.Failed, `"once" failed`, `"each/a" failed`, "return a retry.Waiting error to poll")
	assert.Equal(t, progress.Succeeded, f.record("plain").State)
	assert.Equal(t, progress.Succeeded, f.record("at once").State)
	assert.Empty(t, f.record("ensure").State)
}
