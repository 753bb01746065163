package reconciler_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

// guarded puts a guard on observedGeneration above the function. The guard still refreshes a field.
func guarded(body reconciler.Func[widget]) reconciler.Func[widget] {
	return func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Status.ObservedGeneration == w.Generation {
			w.Status.Count = 3
			return nil
		}
		return body(ctx, p, w)
	}
}

func TestGuardHidesNoRetryOfAStep(t *testing.T) {
	for _, opts := range [][]progress.Option{nil, {progress.Optional()}} {
		f := newFixture(t)
		f.failing("mail", errBoom).start(guarded(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			_ = p.Once(ctx, "mail", f.step("mail"), opts...)
			return nil
		})).Advance(time.Minute)
		clear(f.calls)
		f.failing("mail", nil).Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, 1, f.calls["mail"])
	}
}

func TestReturnAfterAddingAFinalizerEarnsNoReady(t *testing.T) {
	f := newFixture(t)
	create := guarded(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.Once(ctx, "create", f.step("create"))
	})
	f.failing("create", errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if controllerutil.AddFinalizer(w, "example.com/own") {
			return f.Client().Update(ctx, w)
		}
		return create(ctx, p, w)
	}).Advance(time.Minute)
	assert.NotContains(t, f.verdicts(), kstatus.Current)
	f.expect(kstatus.InProgress, errBoom.Error())
}

func TestReturnAfterEditingTheLabelsInPlaceEarnsNoReady(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		f := newFixture(t)
		body := func(ctx context.Context, w widget) error {
			if w.Labels["mine"] == "" {
				w.Labels["mine"] = "yes"
				return f.Client().Update(ctx, w)
			}
			return errBoom
		}
		if wrapped {
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) { return 0, body(ctx, w) }, relabel)
		} else {
			f.start(func(ctx context.Context, _ *reconciler.Pass, w widget) error { return body(ctx, w) }, relabel)
		}
		f.Advance(time.Minute)
		assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
	}
}

func TestGuardStandsWhileOnlyAConditionIsMissing(t *testing.T) {
	f := newFixture(t)
	f.opts.Ready = []conditions.Requirement{{Type: "Backup"}}
	f.start(guarded(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Ensure(ctx, "look", f.step("look")), f.Client().Status().Update(ctx, w))
	})).Advance(time.Minute)
	f.expect(kstatus.InProgress, "Backup")
	assert.Equal(t, 1, f.calls["look"])
}

func TestGuardOnObservedGenerationHidesNoFailure(t *testing.T) {
	for _, failing := range []string{"before the steps", "first", "second"} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			f.failing(failing, errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				if w.Status.ObservedGeneration == w.Generation {
					return nil
				}
				if err := f.step("before the steps")(ctx); err != nil {
					return err
				}
				return errors.Join(p.Once(ctx, "first", f.step("first")), p.Ensure(ctx, "second", f.step("second")))
			}).Advance(time.Minute)
			f.expect(kstatus.InProgress, errBoom.Error())
			f.Restart()
			clear(f.calls)
			f.failing(failing, nil).Settle()
			f.expect(kstatus.Current)
			assert.Equal(t, 1, f.calls[failing], failing)
		})
	}
}

func TestGuardBelowAStepOrOnReadyHidesNoFailure(t *testing.T) {
	guards := map[string]func(w widget) bool{
		"the field": func(w widget) bool { return w.Status.ObservedGeneration == w.Generation },
		"the condition": func(w widget) bool {
			ready := meta.FindStatusCondition(w.Status.Conditions, conditions.Ready)
			return ready != nil && ready.ObservedGeneration == w.Generation
		},
	}
	for name, guard := range guards {
		for _, failing := range []string{"no step", "once", "ensure"} {
			t.Run(name+"/"+failing, func(t *testing.T) {
				f := newFixture(t)
				f.failing(failing, errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					if err := p.Ensure(ctx, "above", f.step("above")); err != nil || guard(w) {
						return err
					}
					return errors.Join(f.step("no step")(ctx), p.Once(ctx, "once", f.step("once")), p.Ensure(ctx, "ensure", f.step("ensure")))
				}).Advance(time.Minute)
				f.Restart()
				f.Advance(time.Minute)
				assert.NotContains(t, f.verdicts(), kstatus.Current)
				clear(f.calls)
				f.failing(failing, nil).Settle()
				f.expect(kstatus.Current)
				assert.Equal(t, 1, f.calls[failing])
			})
		}
	}
}

func TestGuardInsideAHandlerHidesNoWork(t *testing.T) {
	for _, failing := range []string{"first", "second"} {
		for _, err := range []error{errBoom, retry.Terminal(errBoom)} {
			f := newFixture(t)
			f.failing(failing, err).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				for _, step := range []string{"first", "second"} {
					if err := p.Ensure(ctx, step, func(ctx context.Context) error {
						if w.Status.ObservedGeneration == w.Generation {
							return nil
						}
						return f.step(step)(ctx)
					}); err != nil {
						return err
					}
				}
				return nil
			}).Advance(time.Minute)
			f.Restart()
			for range 12 { // A burst of events is no loop.
				f.Edit(relabel)
				f.Advance(0)
			}
			f.Advance(time.Minute)
			assert.NotContains(t, f.verdicts(), kstatus.Current)
			clear(f.calls)
			f.failing(failing, nil).poke()
			f.Settle()
			f.expect(kstatus.Current)
			assert.Equal(t, 1, f.calls["second"])
		}
	}
}

func TestFunctionThatUpdatesItsStatusWhileItIsUnfinishedComesToRest(t *testing.T) {
	all := maps.Clone(writers)
	all["with a stamp"] = func(ctx context.Context, c client.Client, w widget, edit func(widget)) error {
		w.Status.ObservedGeneration = w.Generation
		return writers["by an update"](ctx, c, w, edit)
	}
	all["by an update of a copy"] = func(ctx context.Context, c client.Client, w widget, edit func(widget)) error {
		return writers["by an update"](ctx, c, w.DeepCopy(), edit)
	}
	for how, write := range all {
		for want, err := range map[kstatus.Status]error{kstatus.Failed: retry.Terminal(errBoom), kstatus.InProgress: retry.Waiting(errBoom)} {
			t.Run(how+", "+string(want), func(t *testing.T) {
				f := newFixture(t)
				f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					if err := write(ctx, f.Client(), w, func(w widget) { w.Status.ID = "bad" }); err != nil {
						return err
					}
					return p.Ensure(ctx, "check", func(context.Context) error { return err })
				}, func(w widget) { w.Status.ID = "bad" }).Edit(recolor)
				f.requireQuiet()
				f.expect(want, "boom")
			})
		}
	}
}

func TestFunctionThatUpdatesItsStatusWhileItIsNotReadyComesToRest(t *testing.T) {
	f := newFixture(t)
	f.opts.ReadyWhen = func(widget) error { return errBoom }
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Ensure(ctx, "report", func(ctx context.Context) error { return f.Client().Status().Update(ctx, w) })
	}).requireQuiet()
}

func TestFunctionThatStartsOverForANewGenerationGetsPastItsWaits(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Status.ObservedGeneration != w.Generation {
			w.Status.Count = 0 // A new spec starts the rollout again.
		}
		return p.Ensure(ctx, "rollout", func(context.Context) error {
			if w.Status.Count < 3 {
				f.calls["batch"]++
				w.Status.Count++
				return retry.Waiting(errors.New("rolling"), retry.After(10*time.Second))
			}
			return nil
		})
	}).Advance(time.Hour)
	f.expect(kstatus.Current)
}

func TestFunctionThatWritesItsOwnFalseReadyComesToRestAndRecovers(t *testing.T) {
	for _, stamp := range []int64{0, 1} {
		for _, c := range []struct {
			err  error
			want kstatus.Status
		}{{retry.Terminal(errBoom), kstatus.Failed}, {retry.Waiting(errBoom), kstatus.InProgress}, {nil, kstatus.InProgress}} {
			f, mended := newFixture(t).failing("create", c.err), false
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				err := p.Ensure(ctx, "create", f.step("create"))
				if mended {
					return err // It leaves True to the pass.
				}
				meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
					Type: "Ready", Status: metav1.ConditionFalse, Reason: "NoVolume", Message: "no volume", ObservedGeneration: stamp * w.Generation,
				})
				return errors.Join(err, f.Client().Status().Update(ctx, w))
			}).Edit(recolor)
			f.requireQuiet()
			f.Restart()
			f.requireQuiet()
			f.expect(c.want)
			assert.Equal(t, "NoVolume", f.condition("Ready").Reason)

			mended = true
			f.failing("create", retry.Terminal(errDown)).poke()
			f.Advance(time.Minute)
			assert.Contains(t, f.condition("Ready").Message, errDown.Error())
			f.failing("create", nil).poke()
			f.Settle()
			f.expect(kstatus.Current)
		}
	}
}

func TestGuardHidesNoFalseReadyThatTheFunctionHasWritten(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, _ *reconciler.Pass, w widget) error {
		if w.Status.ObservedGeneration == w.Generation {
			return nil
		}
		say(w, "Ready", "False")
		return f.Client().Status().Update(ctx, w)
	}).Advance(time.Minute)
	assert.NotContains(t, f.verdicts(), kstatus.Current)
}

func TestFalseReadyThatComesWithAFetchEndsWithTheStepsFailure(t *testing.T) {
	f := newFixture(t).failing("create", errBoom)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		require.NoError(t, f.Client().Get(ctx, clientKey(w), w))
		if err := p.Ensure(ctx, "create", f.step("create")); err != nil {
			say(w, "Ready", "False")
			return errors.Join(err, f.Client().Status().Update(ctx, w))
		}
		return nil
	}).Advance(time.Minute)
	f.failing("create", nil).Settle()
	f.expect(kstatus.Current)
}
