package reconciler_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

func withFinalizers(names ...string) func(widget) { return func(w widget) { w.Finalizers = names } }

func TestFinalizerComesBeforeAnyStepAndComesBack(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(func(context.Context, *reconciler.Pass, widget) error {
		assert.Contains(t, f.Object().Finalizers, finalizer)
		return nil
	}, withFinalizers("example.com/other")).Settle()
	assert.Equal(t, []call{patchObject, patchStatus}, f.Requests())
	f.Edit(withFinalizers())
	assert.Equal(t, []string{finalizer}, f.Settle().Finalizers)
}

func TestFinalizerWritesKeepOtherFinalizers(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(f.provisions)
	f.atCall(patchObject, 1, func() error { f.Edit(withFinalizers("example.com/a", "example.com/b")); return nil })
	assert.Equal(t, []string{"example.com/a", "example.com/b", finalizer}, f.Settle().Finalizers)

	f.fail["cleanup"] = errBoom
	f.Delete()
	f.Advance(0)
	f.fail["cleanup"] = nil
	f.atCall(patchObject, 1, func() error { f.Edit(withFinalizers("example.com/b", finalizer)); return nil })
	w := f.Settle()
	assert.Equal(t, []string{"example.com/b"}, w.Finalizers)
	assert.Equal(t, "CleanedUp", f.condition("Ready").Reason)
	assert.Empty(t, w.Status.Progress)
	f.Restart()
	f.Settle()
	assert.Equal(t, 2, f.calls["cleanup"])
}

func TestFailureToAddTheFinalizerIsVisibleAndRunsNoStep(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(f.provisions)
	f.refuse(patchObject, errForbidden)
	f.Advance(3 * time.Second)
	assert.Contains(t, f.condition("Reconciling").Message, "writing the finalizer failed on attempt 3")
	assert.Empty(t, f.calls)
	f.Intercept(nil)
	f.Settle()
	assert.Len(t, f.Records().Steps, 2)
}

func TestFailureToRemoveTheFinalizerIsVisibleAndRepeatsNoCleanup(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.withCleanup().start(f.plain, setCondition("Available", "Up")).Settle()
		available := f.condition("Available")
		f.refuse(patchObject, errDown)
		f.Delete()
		f.Advance(3 * time.Second)
		assert.Contains(t, f.condition("Reconciling").Message, "writing the finalizer failed on attempt 3")
		assert.Contains(t, f.events[0], "Warning FinalizerFailed")
		assert.Equal(t, available, f.condition("Available"))
		f.Intercept(nil)
		assert.Nil(t, f.Settle())
		assert.Equal(t, 1, f.calls["cleanup"])
	})
}

func TestFailedCleanupKeepsTheFinalizerAndShowsWhy(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.withCleanup().failing("cleanup", errBoom).start(f.provisions).Settle()
		f.Delete()
		f.Advance(7 * time.Second)
		assert.Equal(t, "cleanup failed on attempt 4 and will retry: boom", f.condition("Reconciling").Message)

		f.fail["cleanup"] = retry.Terminal(errors.New("not empty"))
		assert.Equal(t, []string{finalizer}, f.Advance(time.Hour).Finalizers)
		assert.Contains(t, f.condition("Stalled").Message, "not empty")

		f.fail["cleanup"] = nil
		f.Edit(annotate(retryKey, "1"))
		assert.Nil(t, f.Settle())
	})
}

func TestDeletionSupersedesABackoffOfTheSameName(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return errors.Join(p.Once(ctx, "dns", f.step("undo dns")), p.Once(ctx, "create", f.step("undo create")))
		}
		f.failing("dns", errBoom).start(f.provisions).Advance(time.Hour)
		f.Delete()
		assert.Nil(t, f.Advance(0))
		assert.Equal(t, []int{1, 1}, []int{f.calls["undo dns"], f.calls["undo create"]})
	})
}

func TestReleasedObjectRunsNothingWhateverTheCacheShows(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(f.provisions).Settle()
	f.Delete()
	f.atCall(cacheRead, 2, func() error { return reconcilertest.StaleRead })
	f.Requests()
	assert.Nil(t, f.Settle())
	assert.Equal(t, []call{get, patchObject}, f.Requests())
	assert.Equal(t, 1, f.calls["cleanup"])
}

func TestObjectIsReleasedAfterCleanupWasDropped(t *testing.T) {
	f := newFixture(t)
	f.opts.Finalizer = "example.com/old"
	f.start(f.provisions, withFinalizers("example.com/old")).Settle()
	f.Delete()
	assert.Nil(t, f.Settle())
}

func TestCleanupGoesOnWhenItsRecordsCannotBeSaved(t *testing.T) {
	for cause, err := range map[string]error{"a terminating namespace": errForbidden, "an outage": errDown} {
		t.Run(cause, func(t *testing.T) {
			f := &fixture{t: t, store: inConfigMap}
			f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
				return errors.Join(p.Once(ctx, "first", f.step("first")), p.Once(ctx, "second", f.step("second"), progress.Slow()))
			}
			f.failing("second", errBoom).start(f.plain).Settle()
			f.refuse(call{Verb: "create", Target: "ConfigMap"}, err)
			f.Delete()
			f.Advance(10 * time.Second)
			assert.Equal(t, 4, f.calls["second"])
			f.fail["second"] = nil
			assert.Nil(t, f.Settle())
			assert.Equal(t, 1, f.calls["first"])
		})
	}
}

func TestFinalizerWriteNeverGivesUp(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.opts.Policy = retry.Policy{MaxAttempts: 2, Deadline: time.Minute}
	f.start(f.plain).Settle()
	f.refuse(patchObject, errDown)
	f.Delete()
	f.Advance(time.Hour)
	f.Intercept(nil)
	assert.Nil(t, f.Settle())
}

func TestContendedFinalizerWriteIsAFailureOnlyWhenItGoesOn(t *testing.T) {
	for conflicts, visible := range map[int]bool{20: false, 40: true} {
		f := newFixture(t).withCleanup()
		f.start(f.plain)
		f.Intercept(func(c call) error {
			if c == patchObject && conflicts > 0 {
				conflicts--
				return reconcilertest.Conflict
			}
			return nil
		})
		assert.Equal(t, []string{finalizer}, f.Settle().Finalizers)
		assert.Equal(t, visible, strings.Contains(strings.Join(f.events, ""), "Warning FinalizerFailed"))
	}
}

func TestCleanupThatAsksToRunAgainKeepsTheFinalizer(t *testing.T) {
	f := newFixture(t)
	f.opts.Cleanup = func(_ context.Context, p *reconciler.Pass, _ widget) error {
		if f.calls["cleanup"]++; f.calls["cleanup"] < 5 {
			p.RequeueAfter(time.Minute)
		}
		return nil
	}
	f.start(f.plain).Settle()
	f.Delete()
	require.NotNil(t, f.Advance(time.Second))
	assert.Nil(t, f.Settle())
	assert.Equal(t, 5, f.calls["cleanup"])
}

func TestOwnFinalizerBesideStepsIsANamedError(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if controllerutil.AddFinalizer(w, "example.com/own") {
			return f.Client().Update(ctx, w)
		}
		return f.ensures(ctx, p, w)
	}).Settle()
	f.Delete()
	f.Advance(time.Minute)
	assert.Contains(t, f.condition("Ready").Message, "example.com/own remains, and the Reconcile function is not called during deletion")
}

func TestFinalizerNamedAsTheControllersOwnIsANamedErrorAfterARestart(t *testing.T) {
	for own, reason := range map[string]string{
		"test.example.com/finalizer": "NoCleanup", name + "/cleanup": "NoCleanup", "finalizer.test.example.com": "NoCleanup",
		"backups.test.example.com/finalizer": "Succeeded",
	} {
		f := newFixture(t)
		f.start(f.plain, withFinalizers(own)).Settle()
		f.Restart()
		f.Delete()
		f.Advance(time.Minute)
		assert.Equal(t, reason, f.condition("Ready").Reason, own)
	}
}
