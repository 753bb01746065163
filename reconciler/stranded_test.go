package reconciler_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

func (f *fixture) removable(ctx context.Context, p *reconciler.Pass, name string, keys ...string) error {
	return p.Each(ctx, name, keys, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
}

func TestSkippingAnEachWhoseLastKeyHasLeftIsANamedError(t *testing.T) {
	for fix, removals := range map[string]int{"call": 1, "forget": 0} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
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

func TestKeyThatIsElsewhereInTheSpecHasLeftItsList(t *testing.T) {
	for _, colorBefore := range []string{"", "red"} {
		f := newFixture(t)
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			if len(w.Spec.Keys) == 0 {
				return nil
			}
			return f.removable(ctx, p, "keys", w.Spec.Keys...)
		}, withKeys("red"), func(w widget) { w.Spec.Color = colorBefore }).Settle()
		f.editAndRestart(func(w widget) { w.Spec.Keys, w.Spec.Color = nil, "red" })
		f.expect(kstatus.Failed, `step "keys" has keys to remove, but was skipped`)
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
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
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

func TestSkippingARunningOperationIsANamedError(t *testing.T) {
	for fix, edit := range map[string]func(widget){"a retry request": annotate(retryKey, "1"), "Forget": recolor} {
		t.Run(fix, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					if w.Spec.Color != "" {
						p.Forget("create")
					}
					if w.Status.ID != "" {
						return nil
					}
					_, err := reconciler.Operate(ctx, p, "create", progress.Operation[string]{
						Start: func(context.Context, progress.Tokens[string]) (string, error) { w.Status.ID = "id"; return "op", nil },
						Poll:  func(context.Context, string) (bool, error) { return false, nil },
					})
					return err
				}).Advance(time.Minute)
				assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Failed}, f.verdicts())
				f.expect(kstatus.Failed, `step "create" has an operation that may be running, but was skipped`)
				f.editAndRestart(edit)
				f.expect(kstatus.Current)
				assert.Equal(t, `"op"`, f.record("create").Token, "it stays for Settle")
			})
		})
	}
}

func TestRemoveAllInARemovalIsNotTakenForAnotherStepOfItsName(t *testing.T) {
	f := newFixture(t)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.EnsureEach(ctx, "users", []string{"admin"}, f.eachKey("check ")),
			p.Each(ctx, "databases", w.Spec.Keys, func(ctx context.Context, _ string) error {
				return p.Each(ctx, "users", nil, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
			}, progress.OnRemove(func(ctx context.Context, _ string) error {
				return p.RemoveAll(ctx, "users", f.eachKey("remove "))
			})))
	}, withKeys("a")).Settle()
	f.Edit(withKeys())
	f.Advance(time.Minute)
	assert.Equal(t, metav1.ConditionTrue, f.condition("Ready").Status, f.condition("Ready").Message)
}

func TestObjectWithoutOnRemoveHoldsUpNoOthersDeletion(t *testing.T) {
	f := newFixture(t)
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Spec.Size == "retain" {
			return nil
		}
		if err := p.RemoveAll(ctx, "users", f.eachKey("remove ")); err != nil {
			return err
		}
		return p.Once(ctx, "delete", f.step("delete"))
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Spec.Size == "retain" {
			return p.EnsureEach(ctx, "users", w.Spec.Keys, f.eachKey("add "))
		}
		return p.EnsureEach(ctx, "users", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
	}, withKeys("a")).Settle()
	other := newWidget(resize("retain"), func(w widget) { w.Name = "other" })
	require.NoError(t, f.Client().Create(t.Context(), other))
	f.Settle()
	f.failing("delete", errBoom).Delete()
	f.Advance(time.Second)
	f.failing("delete", nil)
	if w := f.Advance(time.Hour); w != nil {
		t.Errorf("still there: %s", f.condition("Ready").Message)
	}
}

func TestSettleRepeatsNoStepBeforeIt(t *testing.T) {
	f, done := newFixture(t), false
	op := progress.Operation[string]{
		Start: func(context.Context, progress.Tokens[string]) (string, error) { return "op", nil },
		Poll:  func(context.Context, string) (bool, error) { return done, nil },
	}
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.RemoveAll(ctx, "db/volumes", func(ctx context.Context, _ string) error {
			if err := p.Once(ctx, "notify", f.step("notify")); err != nil {
				return err
			}
			if _, err := reconciler.Settle(ctx, p, "create", op); err != nil {
				return err
			}
			return p.Once(ctx, "delete", f.step("delete"))
		})
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Ensure(ctx, "db", func(ctx context.Context) error {
			return p.Each(ctx, "volumes", w.Spec.Keys, func(ctx context.Context, _ string) error {
				_, err := reconciler.Operate(ctx, p, "create", op)
				return err
			}, progress.OnRemove(f.eachKey("remove ")))
		})
	}, withKeys("a", "b", "c")).Advance(time.Minute)
	f.Delete()
	f.Advance(time.Minute)
	done = true
	assert.Nil(t, f.Advance(time.Hour))
	assert.Equal(t, 3, f.calls["notify"])
	assert.Equal(t, 3, f.calls["delete"])
}

func TestOptionalKeyThatLeavesTheSpecIsRemovedBesideAFailingStep(t *testing.T) {
	f := newFixture(t)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Ensure(ctx, "dns", f.step("dns")),
			p.Each(ctx, "users", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")), progress.Optional()))
	}, withKeys("ann", "bob")).Settle()
	f.failing("dns", errBoom).Edit(withKeys("ann"))
	f.Advance(time.Hour)
	assert.Equal(t, 1, f.calls["remove bob"])
}

func TestOnRemoveWithoutCleanupIsANamedErrorBeforeAnyKeyRuns(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(f.removable(ctx, p, "once", w.Spec.Keys...),
			p.EnsureEach(ctx, "ensure", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(f.eachKey("remove "))))
	}, withKeys("a")).Settle()
	f.expect(kstatus.Failed, `step "once" is invalid`, `step "ensure" is invalid`, "set Options.Cleanup")
	assert.Empty(t, f.calls)

	f.withCleanup().Restart()
	f.Settle()
	f.expect(kstatus.Current)
	assert.NotZero(t, f.calls["add a"])
}
