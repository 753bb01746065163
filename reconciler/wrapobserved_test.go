package reconciler_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/retry"
)

func TestEarlyReturnOnObservedGenerationHidesNoFailure(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w.Status.ObservedGeneration == w.Generation {
					return 0, nil
				}
				err := f.step("work")(ctx)
				return 0, errors.Join(err, write(ctx, f.Client(), w, func(w widget) { w.Status.ID = w.Spec.Color }))
			}).Settle()
			f.failing("work", retry.Waiting(errBoom)).Edit(recolor)
			f.requireQuiet()
			f.Restart()
			f.requireQuiet()
			f.expect(kstatus.InProgress)
			assert.False(t, conditions.IsReady(f.Object()))

			f.failing("work", nil).Settle()
			f.expect(kstatus.Current)
			clear(f.calls)
			f.Restart()
			f.poke()
			assert.Zero(t, f.calls["work"])
		})
	}
}

func TestFunctionSeesTheObservedGenerationThatItSet(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w.Status.ObservedGeneration == w.Generation {
					return time.Minute, nil
				}
				f.calls["start"]++
				return time.Minute, write(ctx, f.Client(), w, func(w widget) { w.Status.ObservedGeneration = w.Generation })
			}).Advance(time.Hour)
			assert.Equal(t, 1, f.calls["start"])
		})
	}
}

func TestEarlyReturnOnAFreshCopyHidesNoFailure(t *testing.T) {
	for name, fetchInto := range map[string]func(widget) widget{
		"a variable of its own": func(widget) widget { return newWidget() },
		"the object":            func(w widget) widget { return w },
	} {
		for _, failure := range []error{errBoom, retry.Waiting(errBoom)} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t).failing("work", failure)
				f.adopt(func(ctx context.Context, given widget) (time.Duration, error) {
					w := fetchInto(given)
					if err := f.Client().Get(ctx, clientKey(given), w); err != nil || w.Status.ObservedGeneration == w.Generation {
						return 0, err
					}
					if err := f.step("work")(ctx); err != nil {
						return 0, err
					}
					w.Status.ObservedGeneration = w.Generation
					return 0, f.Client().Status().Update(ctx, w)
				})
				for range 2 {
					seen := len(f.verdicts())
					f.Advance(time.Minute)
					f.Restart()
					f.Advance(time.Minute)
					require.NotContains(t, f.verdicts()[seen:], kstatus.Current, "%s", f.Timeline())
					require.NotContains(t, f.log.String(), "Slowing down")

					f.failing("work", nil).poke()
					f.Advance(time.Minute)
					f.expect(kstatus.Current)
					f.failing("work", failure).Edit(func(w widget) { w.Spec.Color += "er" })
				}
			})
		}
	}
}

func TestConfirmingRepeatsNoWorkThatObservedGenerationGuards(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w.Status.ObservedGeneration == w.Generation {
					return 0, nil
				}
				if f.calls["work"]++; f.calls["work"] == 1 {
					return 0, errBoom
				}
				return 0, write(ctx, f.Client(), w, func(w widget) { w.Status.ObservedGeneration = w.Generation })
			}).requireQuiet()
			f.expect(kstatus.Current)
			assert.Equal(t, 2, f.calls["work"])
		})
	}
}

func TestErasingTheVerdictNeverMakesTheObjectCurrent(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			available := metav1.ConditionFalse
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				return 0, write(ctx, f.Client(), w, func(w widget) {
					w.Status.Conditions = nil
					say(w, "Available", available)
				})
			}).Advance(20 * time.Second)
			assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
			for _, available = range []metav1.ConditionStatus{"True", "False"} {
				f.poke()
				f.Advance(20 * time.Second)
			}
			assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current, kstatus.InProgress}, f.verdicts())
		})
	}
}

func TestWrappedGuardOnReadysGenerationHidesNoFailure(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.failing("work", errBoom).adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if c := meta.FindStatusCondition(w.Status.Conditions, "Ready"); c != nil && c.ObservedGeneration == w.Generation {
					return 0, nil
				}
				if err := f.step("work")(ctx); err != nil {
					return 0, err
				}
				return 0, write(ctx, f.Client(), w, func(w widget) {
					meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: "True", Reason: "Mine", ObservedGeneration: w.Generation})
				})
			}).Advance(time.Minute)
			f.Restart()
			f.Advance(time.Minute)
			assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
			clear(f.calls)
			f.failing("work", nil).Settle()
			f.expect(kstatus.Current)
			assert.Equal(t, 1, f.calls["work"])
		})
	}
}

func TestRestartLeavesNoOldFailureReadingAsCurrent(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		return 0, cmp.Or(f.Client().Status().Update(ctx, w), retry.Terminal(errBoom))
	}).Advance(time.Minute)
	f.Restart()
	assert.NotZero(t, f.Advance(time.Minute).Status.ObservedGeneration)
	f.Edit(recolor)
	f.expect(kstatus.InProgress)
}

func TestEditThatMendsAFunctionWhichStampsItsOwnWritesIsNeverFailed(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				err := write(ctx, f.Client(), w, func(w widget) { w.Status.ObservedGeneration = w.Generation })
				if w.Spec.Color == "" {
					return 0, cmp.Or(err, retry.Terminal(errBoom))
				}
				return 0, err
			}).Advance(time.Minute)
			f.expect(kstatus.Failed)
			seen := len(f.verdicts())
			f.Edit(recolor)
			f.Advance(time.Second)
			assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current}, f.verdicts()[seen:], "%s", f.Timeline())
		})
	}
}

func TestWithdrawingAnOldStalledHidesNoEditFromTheFunction(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); ready != nil && ready.ObservedGeneration == w.Generation {
			return 0, map[bool]error{true: retry.Terminal(errBoom)}[ready.Status != "True"]
		}
		outcome := map[bool]error{true: retry.Terminal(errBoom)}[w.Spec.Color == ""]
		_, err := conditions.Set(w, conditions.FromError("Ready", outcome))
		w.Status.ObservedGeneration = w.Generation
		return 0, cmp.Or(err, f.Client().Status().Update(ctx, w), outcome)
	}).Advance(time.Minute)
	f.expect(kstatus.Failed)
	f.Edit(recolor)
	f.Advance(time.Second)
	f.expect(kstatus.Current)
}

func TestFunctionThatStampsItsFailuresAndReturnsEarlyIsTriedAgain(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w.Status.ObservedGeneration == w.Generation {
					return 0, nil
				}
				return 0, errors.Join(f.step("work")(ctx), write(ctx, f.Client(), w, func(w widget) { w.Status.ObservedGeneration = w.Generation }))
			}).Settle()
			f.failing("work", errBoom).Edit(recolor)
			assert.False(t, conditions.IsReady(f.Advance(time.Minute)), "%s", f.Timeline())
			assert.InDelta(t, 8, f.calls["work"], 3)
			before := f.calls["work"]
			f.failing("work", nil).Settle()
			f.expect(kstatus.Current)
			assert.Greater(t, f.calls["work"], before)
		})
	}
}

func TestRestartIsNoEditForAFunctionThatHasStampedItsRefusal(t *testing.T) {
	for _, refusal := range []error{nil, errBoom} {
		f := newFixture(t)
		f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
			if w.Status.ObservedGeneration == w.Generation {
				return 0, nil
			}
			f.calls["edits"]++
			w.Status.ObservedGeneration = w.Generation
			say(w, "Available", "False")
			return 0, errors.Join(refusal, f.Client().Status().Update(ctx, w))
		}).Advance(time.Minute)
		f.Restart()
		f.Advance(time.Minute)
		f.expect(kstatus.InProgress)
		assert.Equal(t, 1, f.calls["edits"])
	}
}

func TestFunctionSeesTheGenerationOfItsLastSuccess(t *testing.T) {
	for _, filter := range []bool{false, true} {
		f, seen := newFixture(t), map[int64]int64{}
		f.filter = filter
		f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
			seen[w.Generation] = cmp.Or(seen[w.Generation], w.Status.ObservedGeneration)
			return 0, nil
		}).Settle()
		for range 2 {
			f.Edit(recolor)
			f.Settle()
		}
		assert.Equal(t, map[int64]int64{1: -1, 2: 1, 3: 2}, seen)
		assert.Equal(t, map[bool]int{false: 6, true: 3}[filter], f.calls["body"])
	}
}

func TestWaitAfterAnErrorIsNotEndedByAnEarlyReturn(t *testing.T) {
	for _, c := range []struct{ filter, restart bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		for how, write := range writers {
			t.Run(fmt.Sprintf("%+v, written %s", c, how), func(t *testing.T) {
				f := newFixture(t).failing("rollout", errBoom)
				f.filter = c.filter
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					switch {
					case w.Status.ObservedGeneration == w.Generation && meta.IsStatusConditionTrue(w.Status.Conditions, "Available"):
						return 0, nil
					case f.fail["apply"] != nil:
						return 0, f.fail["apply"]
					case f.fail["rollout"] != nil:
						return 10 * time.Second, nil
					}
					return 0, write(ctx, f.Client(), w, func(w widget) { say(w, "Available", "True"); w.Status.ObservedGeneration = w.Generation })
				}).Advance(time.Minute)
				f.failing("rollout", nil).Settle()
				f.failing("apply", errBoom).failing("rollout", errBoom).Edit(recolor)
				if f.Advance(0); c.restart {
					f.Restart()
					f.Advance(0)
				}
				f.failing("apply", nil).Advance(time.Hour)
				assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current, kstatus.InProgress}, f.verdicts(), f.Timeline())
				f.failing("rollout", nil).Settle()
				f.expect(kstatus.Current)
			})
		}
	}
}

func TestFailedEditIsNotTakenForApplied(t *testing.T) {
	for by, applied := range map[string]func(w widget) bool{
		"the field": func(w widget) bool { return w.Status.ObservedGeneration == w.Generation },
		"Ready": func(w widget) bool {
			ready := meta.FindStatusCondition(w.Status.Conditions, "Ready")
			return ready != nil && ready.ObservedGeneration == w.Generation
		},
	} {
		for _, c := range []struct{ filter, restart bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
			t.Run(fmt.Sprintf("by %s, %+v", by, c), func(t *testing.T) {
				f, size := newFixture(t), ""
				f.filter = c.filter
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					if down := f.fail["cloud"]; down != nil {
						return 0, down
					} else if !applied(w) {
						size, w.Status.ObservedGeneration = w.Spec.Size, w.Generation
					}
					meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: "True", Reason: "Up", ObservedGeneration: w.Generation})
					meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Available", Status: "True", Reason: "Up", ObservedGeneration: w.Generation})
					return time.Minute, f.Client().Status().Update(ctx, w)
				}).Advance(time.Minute)
				f.failing("cloud", errDown).Edit(resize("large"))
				if f.Advance(5 * time.Second); c.restart {
					f.Restart()
					f.Advance(5 * time.Second)
				}
				f.failing("cloud", nil).Advance(time.Hour)
				f.expect(kstatus.Current)
				assert.Equal(t, "large", size)
			})
		}
	}
}

func TestFunctionThatWritesBackOnlyTheOldReadyComesToRest(t *testing.T) {
	for _, answer := range []error{nil, retry.Terminal(errBoom)} {
		for _, stamps := range []bool{false, true} {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				fresh := newWidget()
				require.NoError(t, f.Client().Get(ctx, clientKey(w), fresh))
				if fresh.Status.Conditions = w.Status.Conditions; stamps {
					fresh.Status.ObservedGeneration = w.Generation
				}
				return time.Minute, errors.Join(answer, f.Client().Status().Update(ctx, fresh))
			}).Edit(recolor)
			f.requireQuiet()
			assert.False(t, conditions.IsReady(f.Object()))
		}
	}
}

func TestTerminalErrorShowsBehindTheFilterHoweverTheFunctionWrites(t *testing.T) {
	for how, write := range writers {
		for _, habit := range []string{"Available", "Ready", "a guard"} {
			t.Run(how+" with "+habit, func(t *testing.T) {
				f := newFixture(t)
				f.filter = true
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					if habit == "a guard" && w.Status.ObservedGeneration == w.Generation {
						return 0, nil
					}
					err := f.step("rollout")(ctx)
					return 0, cmp.Or(write(ctx, f.Client(), w, func(w widget) {
						say(w, cmp.Or(map[string]string{"a guard": "Available"}[habit], habit), map[bool]metav1.ConditionStatus{true: "True", false: "False"}[err == nil])
					}), err)
				})
				for range 2 {
					f.failing("rollout", retry.Waiting(errBoom)).Edit(recolor)
					f.Advance(time.Minute)
					f.expect(kstatus.InProgress)
					f.failing("rollout", retry.Terminal(errBoom))
					for _, event := range []func(){f.Enqueue, f.Enqueue, f.Restart} {
						event()
						f.Advance(time.Second)
						calls := f.calls["rollout"]
						f.Requests()
						f.Advance(time.Hour)
						f.expect(kstatus.Failed, "boom")
						assert.Equal(t, calls, f.calls["rollout"])
						assert.Zero(t, f.writes())
					}
					seen := len(f.Timeline())
					f.failing("rollout", nil).Edit(recolor)
					f.Advance(time.Second)
					f.expect(kstatus.Current)
					for _, entry := range f.Timeline()[seen:] {
						assert.NotEqual(t, kstatus.Failed, entry.Verdict().Status)
					}
				}
			})
		}
	}
}
