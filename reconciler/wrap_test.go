package reconciler_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
)

// legacy is an existing reconcile function.
type legacy = func(ctx context.Context, w widget) (time.Duration, error)

// adopt starts a controller with a wrapped function, whose calls it counts as "body".
func (f *fixture) adopt(body legacy, edits ...func(widget)) *fixture {
	f.store = inMemory
	return f.start(reconciler.Wrap(func(ctx context.Context, w widget) (time.Duration, error) {
		f.calls["body"]++
		return body(ctx, w)
	}), edits...)
}

// say sets a condition as existing controllers do: without a generation.
func say(w widget, conditionType string, status metav1.ConditionStatus) {
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: conditionType, Status: status, Reason: "Mine", Message: "it is " + string(status)})
}

// writers are the ways in which a function gets a change of its status to the server.
var writers = map[string]func(ctx context.Context, c client.Client, w widget, edit func(widget)) error{
	"not at all": func(_ context.Context, _ client.Client, w widget, edit func(widget)) error { edit(w); return nil }, //nolint:unparam // It has the type of the others.
	"by an update": func(ctx context.Context, c client.Client, w widget, edit func(widget)) error {
		edit(w)
		return c.Status().Update(ctx, w)
	},
	"on a copy": func(ctx context.Context, c client.Client, w widget, edit func(widget)) error {
		other := w.DeepCopy()
		edit(other)
		return c.Status().Patch(ctx, other, client.MergeFrom(w))
	},
	"on a fresh copy": func(ctx context.Context, c client.Client, w widget, edit func(widget)) error {
		other := newWidget()
		if err := c.Get(ctx, clientKey(w), other); err != nil {
			return err
		}
		edit(other)
		return c.Status().Update(ctx, other)
	},
}

func (f *fixture) requireQuiet() {
	f.t.Helper()
	f.Advance(10 * time.Second)
	version := f.Object().ResourceVersion
	f.poke()
	require.Equal(f.t, version, f.Advance(10*time.Minute).ResourceVersion, "%s", f.Timeline())
	require.NotContains(f.t, f.log.String(), "Slowing down")
}

func TestVerdictFollowsWhatTheFunctionSaid(t *testing.T) {
	type answer struct {
		conditionType string
		status        metav1.ConditionStatus
		delay         time.Duration
		err           error
		want          kstatus.Status
		message       string
	}
	for name, story := range map[string][]answer{
		"its own Ready": {
			{"Ready", "False", 0, nil, kstatus.InProgress, "stands until it sets True: it is False"},
			{"", "", 0, nil, kstatus.InProgress, "stands until it sets True"},
			{"Ready", "True", time.Minute, nil, kstatus.Current, ""},
			{"Ready", "False", 0, retry.Terminal(errBoom), kstatus.Failed, "boom"},
			{"Ready", "True", 0, nil, kstatus.Current, ""},
		},
		"Available": {
			{"Available", "False", time.Minute, nil, kstatus.InProgress, "Available is False"},
			{"Available", "True", time.Minute, nil, kstatus.Current, ""},
		},
		"Degraded": {
			{"Degraded", "False", 0, nil, kstatus.Current, ""},
			{"Degraded", "True", 0, nil, kstatus.InProgress, "Options.ReadyWhen"},
			{"Degraded", "False", time.Minute, nil, kstatus.InProgress, "asked to run again"},
		},
	} {
		for how, write := range writers {
			t.Run(name+" written "+how, func(t *testing.T) {
				var now answer
				f := newFixture(t)
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					if now.conditionType == "" {
						return now.delay, now.err
					}
					return now.delay, errors.Join(now.err, write(ctx, f.Client(), w, func(w widget) { say(w, now.conditionType, now.status) }))
				})
				for _, now = range story {
					f.poke()
					f.Advance(time.Second / 2)
					assert.Contains(t, f.condition(map[kstatus.Status]string{kstatus.Current: "Ready", kstatus.InProgress: "Reconciling", kstatus.Failed: "Stalled"}[now.want]).Message, now.message)
					require.Equal(t, now.want == kstatus.Current, f.verdicts()[len(f.verdicts())-1] == kstatus.Current)
					f.requireQuiet()
					seen := len(f.verdicts())
					f.Restart()
					f.requireQuiet()
					if how == "by an update" && now.want == kstatus.Failed { // It has written back the old observedGeneration.
						require.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts()[seen:])
						require.Contains(t, f.condition("Stalled").Message, now.message)
					} else {
						require.Len(t, f.verdicts(), seen, "%s", f.Timeline())
					}
				}
			})
		}
	}
}

func TestFailureOnACopyIsNeverReadyForAMoment(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		return 0, writers["on a copy"](ctx, f.Client(), w, func(w widget) { say(w, "Synced", "False") })
	}).Advance(time.Minute)
	assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
}

func TestOwnStalledIsKeptAcrossARestart(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				return 0, write(ctx, f.Client(), w, func(w widget) { _, _ = conditions.Conclude(w, retry.Terminal(errBoom)) })
			}).requireQuiet()
			f.Restart()
			f.requireQuiet()
			assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Failed}, f.verdicts())
		})
	}
}

func TestTrueFromAnOlderGenerationIsNoEvidence(t *testing.T) {
	for _, conditionType := range []string{"Ready", "Available"} {
		for _, stamped := range []bool{false, true} {
			f := newFixture(t)
			f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
				if w.Generation > 1 {
					return time.Minute, nil
				}
				if say(w, conditionType, "True"); stamped {
					setCondition(conditionType, "Mine")(w)
				}
				return 0, nil
			}).Settle()
			f.Edit(recolor)
			f.Advance(time.Hour)
			f.Restart()
			f.Advance(time.Hour)
			assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current, kstatus.InProgress}, f.verdicts(), "%s, stamped: %v", conditionType, stamped)
		}
	}
}

func TestFunctionThatAlwaysResyncsIsReadyAgainSoonAfterAnEdit(t *testing.T) {
	for _, conditionType := range []string{"Ready", "Available"} {
		for how, write := range writers {
			t.Run(conditionType+" written "+how, func(t *testing.T) {
				f := newFixture(t)
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					return time.Hour, write(ctx, f.Client(), w, func(w widget) { say(w, conditionType, "True") })
				}).requireQuiet()
				f.Edit(recolor)
				f.Advance(time.Second)
				f.expect(kstatus.Current)
				f.requireQuiet()
			})
		}
	}
}

func TestReadyWhenAndTheReadyListOverruleTheReading(t *testing.T) {
	degraded := func(_ context.Context, w widget) (time.Duration, error) {
		say(w, "Degraded", "True")
		say(w, "Serving", "True")
		return time.Hour, nil
	}
	f := newFixture(t)
	f.opts.Ready = []conditions.Requirement{{Type: "Serving"}}
	f.adopt(degraded).Advance(0)
	f.expect(kstatus.Current)

	f = newFixture(t)
	f.opts.ReadyWhen = func(w widget) error {
		require.False(t, conditions.IsReady(w), "the library's Ready is no evidence")
		return map[string]error{"medium": errors.New("still growing"), "large": retry.Terminal(errBoom)}[w.Spec.Size]
	}
	f.adopt(degraded).requireQuiet()
	f.expect(kstatus.Current)
	f.Edit(resize("medium"))
	f.requireQuiet()
	f.expect(kstatus.InProgress, "still growing")
	f.Edit(resize("large"))
	f.requireQuiet()
	f.expect(kstatus.Failed, "boom")
}

func TestWhatThePhaseFunctionWroteIsNoEvidence(t *testing.T) {
	delay := time.Minute
	f := newFixture(t)
	f.opts.Phase = func(w widget, state reconciler.State) {
		say(w, "Available", map[bool]metav1.ConditionStatus{true: "True", false: "False"}[state == reconciler.Ready])
	}
	f.adopt(func(context.Context, widget) (time.Duration, error) { return delay, nil }).Advance(0)
	for _, delay = range []time.Duration{0, time.Minute} {
		f.poke()
	}
	assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current, kstatus.InProgress}, f.verdicts())
}

func TestAnyEventButTheOwnWriteEndsTheBackoff(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t).failing("body", errBoom)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				return 0, errors.Join(f.fail["body"], write(ctx, f.Client(), w, func(w widget) { w.Status.Count = int64(f.calls["body"]) }))
			}).Advance(20 * time.Second)
			assert.InDelta(t, 5, f.calls["body"], 1)
			f.failing("body", nil)
			f.Enqueue()
			f.Advance(0)
			f.expect(kstatus.Current)
		})
	}
}

func TestNoEventEndsADelayThatWasAskedFor(t *testing.T) {
	f := newFixture(t).failing("body", errBoom)
	f.adopt(func(context.Context, widget) (time.Duration, error) { return 0, f.fail["body"] }).Advance(0)
	f.failing("body", retry.Transient(errBoom, retry.After(time.Hour))).poke()
	f.Advance(time.Minute)
	f.Edit(relabel)
	f.poke()
	assert.Equal(t, 2, f.calls["body"])
}

func TestOwnFinalizerBranchRunsAndIsNeverReady(t *testing.T) {
	const mine = "example.com/mine"
	f := newFixture(t).failing("cleanup", errBoom)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if w.DeletionTimestamp == nil || !slices.Contains(w.Finalizers, mine) {
			return 0, nil
		}
		if err := f.step("cleanup")(ctx); err != nil {
			return 0, err
		}
		w.Finalizers = slices.DeleteFunc(w.Finalizers, func(name string) bool { return name == mine })
		return 0, f.Client().Update(ctx, w)
	}, withFinalizers(mine, "example.com/other", finalizer)).Settle()
	f.Restart()
	f.Delete()
	f.Advance(time.Second)
	assert.Contains(t, f.condition("Reconciling").Message, "boom")

	f.failing("cleanup", nil).poke()
	assert.Contains(t, f.condition("Ready").Message, "finalizers remain: example.com/other")
	f.Edit(withFinalizers(finalizer))
	assert.Nil(t, f.Settle())
}

func TestFunctionIsNotCalledForTheGarbageCollectorsFinalizer(t *testing.T) {
	for held, want := range map[string]bool{metav1.FinalizerOrphanDependents: false, metav1.FinalizerDeleteDependents: false, "example.com/own": true} {
		called := false
		s, r := newShelf(t, 1, options{Reconcile: reconciler.Wrap(func(context.Context, widget) (time.Duration, error) { called = true; return 0, nil })})
		s.objects["0"].Finalizers, s.objects["0"].DeletionTimestamp = []string{held}, &metav1.Time{Time: time.Now()}
		_, err := r.Reconcile(t.Context(), firstKey)
		require.NoError(t, err)
		assert.Equal(t, want, called, held)
	}
}

func TestOwnReadyHoldsAgainAfterAnErrorThatLeftItAlone(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
		if w.Status.ID == "" {
			w.Status.ID = "synced"
			say(w, "Ready", "True")
		}
		return time.Hour, f.fail["body"]
	}).requireQuiet()
	f.failing("body", errBoom).poke()
	f.expect(kstatus.InProgress, "boom")
	f.failing("body", nil).Advance(time.Minute)
	f.expect(kstatus.Current)
	f.requireQuiet()
}

func TestReturningAfterAddingAFinalizerIsNotReady(t *testing.T) {
	for name, target := range map[string]func(widget) widget{"on the object": func(w widget) widget { return w }, "on a copy": widget.DeepCopy} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).failing("work", errBoom)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w = target(w); len(w.Finalizers) == 0 {
					w.Finalizers = []string{"example.com/mine"}
					return 0, f.Client().Update(ctx, w)
				}
				return 0, f.step("work")(ctx)
			}).Advance(time.Minute)
			assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
			f.failing("work", nil).poke()
			f.expect(kstatus.Current)
		})
	}
}

func TestRequeueWithoutADelayIsAResyncWhereTheObjectIsSaidToBeReady(t *testing.T) {
	for name, c := range map[string]struct {
		conditionType string
		readyWhen     func(widget) error
		want          kstatus.Status
	}{
		"by its own Ready":  {"Ready", nil, kstatus.Current},
		"by ReadyWhen":      {"Other", func(widget) error { return nil }, kstatus.Current},
		"not by ReadyWhen":  {"Ready", func(widget) error { return errBoom }, kstatus.InProgress},
		"beside Degraded":   {"Ready Degraded", nil, kstatus.InProgress},
		"only by Available": {"Available", nil, kstatus.InProgress},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, store: inMemory, opts: options{ReadyWhen: c.readyWhen}}
			f.start(ctrlruntime.Wrap(func(_ context.Context, w widget) (reconcile.Result, error) {
				f.calls["body"]++
				for conditionType := range strings.FieldsSeq(c.conditionType) {
					say(w, conditionType, "True")
				}
				return reconcile.Result{Requeue: true}, nil
			})).Advance(10 * time.Minute)
			f.expect(c.want)
			assert.InDelta(t, 14, f.calls["body"], 7, "it runs again, at growing intervals")
		})
	}
}
