package reconciler_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

func (f *fixture) removable(ctx context.Context, p *reconciler.Pass, name string, keys ...string) error {
	return p.Each(ctx, name, keys, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
}

func TestSkippingAnEachWhoseLastKeyHasLeftIsANamedError(t *testing.T) {
	for fix, removals := range map[string]int{"call": 1, "forget": 0} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				if w.Spec.Color == "forget" {
					p.Forget("keys")
				}
				if len(w.Spec.Keys) == 0 && w.Spec.Color != "call" {
					return nil
				}
				return f.removable(ctx, p, "keys", w.Spec.Keys...)
			}, withKeys("a/b")).Settle()
			f.editAndRestart(withKeys())
			f.expect(kstatus.Failed, `step "keys" has keys to remove, but was skipped`)
			f.editAndRestart(func(w widget) { w.Spec.Color = fix })
			f.expect(kstatus.Current)
			assert.Equal(t, removals, f.calls["remove a/b"])
		})
	}
}

func TestEachMayBeSkippedWhileNoKeyIsKnownToHaveLeft(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Spec.Color != "" {
			return nil
		}
		_ = f.removable(ctx, p, "derived", w.Spec.Keys[0]+"-0")
		return f.removable(ctx, p, "keys", w.Spec.Keys...)
	}, withKeys("a")).Settle()
	f.editAndRestart(recolor)
	f.expect(kstatus.Current)
}

func TestRemovableKeysInsideAKeyThatLeaves(t *testing.T) {
	f := newFixture(t)
	var outer progress.KeyOption
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "users", w.Spec.Keys, func(ctx context.Context, user string) error {
			return f.removable(ctx, p, "grants", user+".read")
		}, outer)
	}, withKeys("a")).Settle()
	f.editAndRestart(withKeys())
	f.expect(kstatus.Failed, "give this step an OnRemove too")

	outer = progress.OnRemove(f.eachKey("drop "))
	f.editAndRestart(relabel)
	f.expect(kstatus.Current)
	assert.Equal(t, map[string]int{"add a.read": 1, "drop a": 1}, f.calls)
	assert.Empty(t, f.Records().Steps)
}

func TestCleanupThatMissesANestedStepIsToldItsWholeName(t *testing.T) {
	f := newFixture(t)
	op := progress.Operation[int]{
		Start: func(context.Context, progress.Tokens[int]) (int, error) { return 7, nil },
		Poll:  func(context.Context, int) (bool, error) { return true, nil },
	}
	keys, operation := "keys", "op"
	var left progress.Tokens[int]
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) (err error) {
		_ = p.RemoveAll(ctx, "unused", f.eachKey("remove "))
		_ = p.RemoveAll(ctx, keys, f.eachKey("remove "))
		left, err = reconciler.Settle(ctx, p, operation, op)
		return err
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Ensure(ctx, "all", func(ctx context.Context) error {
			_, _ = reconciler.Operate(ctx, p, "op", op)
			return f.removable(ctx, p, "keys", w.Spec.Keys...)
		})
	}, withKeys("a")).Settle()
	f.Delete()
	require.NotNil(t, f.Advance(time.Minute))
	assert.Contains(t, meta.FindStatusCondition(f.Object().Status.Conditions, "Stalled").Message, `its whole name, "all/keys"`)
	keys = "all/keys"
	f.Restart()
	require.NotNil(t, f.Advance(time.Minute))
	assert.Contains(t, meta.FindStatusCondition(f.Object().Status.Conditions, "Stalled").Message, `its whole name, "all/op"`)
	operation = "all/op"
	f.Restart()
	require.Nil(t, f.Settle())
	assert.Equal(t, 1, f.calls["remove a"])
	assert.Equal(t, 7, left.Succeeded)
}

func TestCleanupThatLeavesAnOperationRunningIsANamedError(t *testing.T) {
	for name, giveUp := range map[string]func(widget){"Forget": recolor, "a retry request": annotate(retryKey, "2")} {
		t.Run(name, func(t *testing.T) {
			o := newOperator(newFixture(t))
			o.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
				if w.Spec.Color != "" {
					p.Forget("op")
				}
				_, err := reconciler.Settle(ctx, p, "misspelt", o.operation(w))
				return err
			}
			o.Advance(0)
			o.editAndRestart(annotate(retryKey, "1"))
			o.Delete()
			require.NotNil(t, o.Advance(time.Hour))
			assert.Equal(t, "OperationUnsettled", o.condition("Stalled").Reason)
			assert.Contains(t, o.condition("Stalled").Message, `step "op" may still be running`)
			o.Edit(giveUp)
			assert.Nil(t, o.Advance(time.Minute))
		})
	}
}

func TestKeyThatComesBackDuringItsRemovalIsNeitherDoubledNorLost(t *testing.T) {
	for name, c := range map[string]struct {
		answer             error
		takesIt            bool
		requests, attempts int
	}{
		"the removal fails":  {errDown, false, 2, 0},
		"its answer is lost": {errDown, true, 2, 0},
		"it is still at it":  {retry.Waiting(errBoom), true, 2, 0},
		"it is given up":     {errDown, true, 2, 2},
		"it is refused":      {retry.Terminal(errBoom), false, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				volumes := map[string]bool{}
				f.opts.Policy.MaxAttempts = c.attempts
				f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					ids := map[string]*string{}
					return p.Each(ctx, "volumes", w.Spec.Keys, func(ctx context.Context, key string) error {
						if *ids[key] == "" {
							*ids[key] = progress.IdempotencyKey(ctx)
							volumes[*ids[key]] = true
							f.calls["create"]++
						}
						return nil
					}, progress.Results(ids), progress.OnRemove(func(_ context.Context, key string) error {
						if f.fail["remove"] == nil || c.takesIt {
							delete(volumes, *ids[key])
						}
						return f.fail["remove"]
					}))
				}, withKeys("a")).Settle()
				f.failing("remove", c.answer).Edit(withKeys())
				f.Advance(time.Minute)
				f.Edit(withKeys("a"))
				f.Advance(time.Minute)
				f.Restart()
				f.failing("remove", nil).Edit(annotate(retryKey, "1"))
				f.Settle()
				f.expect(kstatus.Current)
				assert.Len(t, volumes, 1)
				assert.Equal(t, c.requests, f.calls["create"])
			})
		})
	}
}

func TestOperationInARemovalEndsBeforeItsKeyIsAppliedAgain(t *testing.T) {
	f, deleted := newFixture(t), false
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(func(ctx context.Context, _ string) error {
			_, err := reconciler.Operate(ctx, p, "delete", progress.Operation[string]{
				Start: func(context.Context, progress.Tokens[string]) (string, error) { return "op", nil },
				Poll:  func(context.Context, string) (bool, error) { return deleted, nil },
			})
			return err
		}))
	}, withKeys("a")).Settle()
	for _, edit := range []func(widget){withKeys(), withKeys("a")} {
		f.Edit(edit)
		f.Advance(time.Minute)
		f.expect(kstatus.InProgress, "its operation is running")
	}
	assert.Equal(t, 1, f.calls["add a"])
	deleted = true
	f.Settle()
	f.expect(kstatus.Current)
	assert.Equal(t, 2, f.calls["add a"])
}

// keyLog starts a controller whose removable keys log their idempotency keys, by themselves or in a child.
func keyLog(f *fixture, nested bool, keys ...string) map[string][]string {
	used := map[string][]string{}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, key string) error {
			create := func(ctx context.Context) error {
				used[key] = slices.Compact(append(used[key], progress.IdempotencyKey(ctx)))
				return f.Do("create "+key, func() error { return nil })
			}
			if nested {
				return p.Once(ctx, "create", create)
			}
			return create(ctx)
		}, progress.OnRemove(f.eachKey("remove ")))
	}, withKeys(keys...))
	return used
}

func TestRemovingOneKeyLeavesTheIdempotencyKeyOfAnother(t *testing.T) {
	for _, nested := range []bool{false, true} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			used := keyLog(f, nested, "a")
			f.Settle()
			f.atCall(call{Verb: "call", Target: "create b"}, 1, func() error { f.failing("remove a", nil); return reconcilertest.CrashAfter })
			f.failing("remove a", retry.Waiting(errBoom)).Edit(withKeys("b"))
			f.Settle()
			assert.Len(t, used["b"], 1)
		})
	}
}

func TestKeyThatLeavesAfterACrashComesBackWithANewIdempotencyKey(t *testing.T) {
	for _, nested := range []bool{false, true} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			used := keyLog(f, nested, "a")
			for range 2 {
				f.atCall(call{Verb: "call", Target: "create a"}, 1, func() error { f.Edit(withKeys()); return reconcilertest.CrashAfter })
				f.Settle()
				f.Edit(withKeys("a"))
			}
			f.Settle()
			assert.Len(t, used["a"], 3)
		})
	}
}

func TestRemovalThatLeavesAnOperationRunningIsANamedError(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, _ string) error {
			_, err := reconciler.Operate(ctx, p, "create", progress.Operation[string]{
				Start: func(context.Context, progress.Tokens[string]) (string, error) { return "op", nil },
				Poll:  func(context.Context, string) (bool, error) { return false, nil },
			})
			return err
		}, progress.OnRemove(f.eachKey("remove ")))
	}, withKeys("a")).Advance(time.Minute)
	f.editAndRestart(withKeys())
	f.expect(kstatus.Failed, `step "keys/a/create" may still be running`)
	f.editAndRestart(annotate(retryKey, "1"))
	f.expect(kstatus.Current)
	f.Delete()
	assert.Nil(t, f.Settle())
}

func TestForgottenKeyStartsWithoutItsResult(t *testing.T) {
	var found []string
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Spec.Color != "" && len(found) == 2 {
			p.Forget("keys/a")
		}
		ids := map[string]*string{}
		return p.Each(ctx, "keys", w.Spec.Keys, func(_ context.Context, key string) error {
			found, *ids[key] = append(found, *ids[key]), w.Spec.Size
			return nil
		}, progress.Input(w.Spec.Size), progress.Results(ids), progress.OnRemove(f.eachKey("remove ")))
	}, withKeys("a")).Settle()
	f.editAndRestart(resize("large"))
	f.editAndRestart(recolor)
	assert.Equal(t, []string{"", "small", ""}, found)
}

func TestRemoveAllWaitsForRecordsThatCannotBeRead(t *testing.T) {
	f := &fixture{t: t, store: inConfigMap}
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		_ = p.RemoveAll(ctx, "keys", f.eachKey("remove "))
		return nil
	}
	keyLog(f, false, "a")
	f.Settle()
	f.refuse(call{Verb: "get", Target: "ConfigMap"}, errDown)
	f.Restart()
	f.Delete()
	require.NotNil(t, f.Advance(time.Hour))
	assert.Contains(t, f.condition("Ready").Message, errDown.Error())
	f.Intercept(nil)
	assert.Nil(t, f.Settle())
	assert.Equal(t, 1, f.calls["remove a"])
}
