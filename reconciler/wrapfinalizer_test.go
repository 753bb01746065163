package reconciler_test

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler/reconcilertest"
)

// failUpdates fails the next n updates of the object.
func (f *fixture) failUpdates(n int) {
	f.Intercept(func(c call) error {
		if c == (call{Verb: "update", Target: "Widget"}) && n > 0 {
			n--
			return reconcilertest.ServerError
		}
		return nil
	})
}

// eachFinalizerFirst runs a test on functions that add their finalizer and return, and
// that skip a generation which they have seen.
func eachFinalizerFirst(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	for where, target := range map[string]func(widget) widget{"on the object": func(w widget) widget { return w }, "on a copy": widget.DeepCopy} {
		for how, write := range writers {
			for _, delay := range []time.Duration{0, time.Second} {
				t.Run(where+"/"+how+"/"+delay.String(), func(t *testing.T) {
					f := newFixture(t)
					test(t, f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
						if updated := target(w); controllerutil.AddFinalizer(updated, "example.com/mine") {
							return delay, f.Client().Update(ctx, updated)
						}
						if w.Status.ObservedGeneration == w.Generation {
							return 0, nil
						}
						if err := f.step("work")(ctx); err != nil {
							return 0, err
						}
						return 0, write(ctx, f.Client(), w, func(w widget) { w.Status.ObservedGeneration = w.Generation })
					}))
				})
			}
		}
	}
}

func TestAddingAFinalizerHidesNoWork(t *testing.T) {
	eachFinalizerFirst(t, func(t *testing.T, f *fixture) {
		f.Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, 1, f.calls["work"], "%s", f.Timeline())
	})
}

func TestFailingToAddAFinalizerHidesNoWork(t *testing.T) {
	for _, failures := range []int{1, 5} {
		eachFinalizerFirst(t, func(t *testing.T, f *fixture) {
			f.failUpdates(failures)
			f.Settle()
			f.expect(kstatus.Current)
			assert.Equal(t, 1, f.calls["work"], "%s", f.Timeline())
		})
	}
}

func TestAddingAFinalizerEarnsNoReady(t *testing.T) {
	for _, failures := range []int{0, 1, 5} {
		eachFinalizerFirst(t, func(t *testing.T, f *fixture) {
			f.failUpdates(failures)
			f.failing("work", errBoom).Advance(time.Hour)
			assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts(), "%s", f.Timeline())
			f.expect(kstatus.InProgress, "boom")
		})
	}
}

func TestAddingAFinalizerInOtherWaysHidesNoFailure(t *testing.T) {
	type habit struct{ skipsFirst, rereads, carriesOn, setsStatus bool }
	for name, h := range map[string]habit{
		"no early return":               {},
		"an early return before it":     {skipsFirst: true},
		"an early return on a new copy": {rereads: true},
		"carrying on":                   {skipsFirst: true, carriesOn: true},
		"with a first status":           {setsStatus: true},
	} {
		for _, failures := range []int{0, 1, 5} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t).failing("work", errBoom)
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					if h.rereads {
						w = w.DeepCopy()
						require.NoError(t, f.Client().Get(ctx, clientKey(w), w))
					}
					if h.skipsFirst && w.Status.ObservedGeneration == w.Generation {
						return 0, nil
					}
					if controllerutil.AddFinalizer(w, "example.com/mine") {
						err := f.Client().Update(ctx, w)
						if h.setsStatus && err == nil {
							w.Status.ID = "new"
						}
						if err != nil || !h.carriesOn {
							return 0, err
						}
					}
					if h.rereads && w.Status.ObservedGeneration == w.Generation {
						return 0, nil
					}
					return 0, f.step("work")(ctx)
				}).failUpdates(failures)
				f.Advance(time.Hour)
				assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts(), "%s", f.Timeline())
				f.failing("work", nil).Settle()
				f.expect(kstatus.Current)
			})
		}
	}
}

func TestAddingAFinalizerTripsNoGuardOnReadysGeneration(t *testing.T) {
	for _, c := range []struct{ requeue, failure error }{{}, {nil, errBoom}, {verdict.ErrRequeue, nil}, {verdict.ErrRequeue, errBoom}} {
		f := newFixture(t).failing("work", c.failure)
		f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
			if controllerutil.AddFinalizer(w, "example.com/own") {
				return 0, cmp.Or(f.Client().Update(ctx, w), c.requeue)
			}
			if ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); ready != nil && ready.ObservedGeneration == w.Generation {
				return 0, nil
			}
			return 0, f.step("work")(ctx)
		}).Advance(time.Minute)
		assert.NotZero(t, f.calls["work"])
		assert.Equal(t, c.failure == nil, slices.Contains(f.verdicts(), kstatus.Current))
	}
}
