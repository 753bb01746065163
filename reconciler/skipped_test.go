package reconciler_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

func (f *fixture) eachKey(prefix string) func(context.Context, string) error {
	return func(ctx context.Context, key string) error { return f.step(prefix + key)(ctx) }
}

func withKeys(keys ...string) func(widget) { return func(w widget) { w.Spec.Keys = keys } }

// editAndRestart lets the controller see an edit, and starts it anew.
func (f *fixture) editAndRestart(edit func(widget)) {
	f.Edit(edit)
	f.Advance(0)
	f.Restart()
}

func (f *fixture) notes() (names []string) {
	for _, rec := range f.Records().Steps {
		if rec.IsNote() {
			names = append(names, rec.Name)
		}
	}
	return names
}

func TestInputThatComesBackRerunsTheUnreachedStepsBuiltOnIt(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			created := p.Once(ctx, "create", f.step("create"), progress.Input(w.Spec.Size))
			if err := errors.Join(created, p.Once(ctx, "reached", f.step("reached"), progress.Input("small"))); err != nil {
				return err
			}
			return errors.Join(
				p.Once(ctx, "policy", f.step("policy"), progress.Input(w.Spec.Size, w.Spec.Color)),
				p.Once(ctx, "whole", func(ctx context.Context) error { return p.Once(ctx, "child", f.step("child")) }, progress.Input(w.Spec)),
				p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("key "), progress.Input(w.Spec.Size)),
				p.Ensure(ctx, "around", func(ctx context.Context) error {
					return p.Once(ctx, "inner", f.step("inner"), progress.Input(w.Spec.Size))
				}),
				p.Once(ctx, "unrelated", f.step("unrelated"), progress.Input(w.Spec.Color)),
				p.Once(ctx, "mail", f.step("mail")),
			)
		}, withKeys("a")).Settle()
		f.failing("create", errBoom).editAndRestart(resize("large"))
		f.editAndRestart(resize("huge"))
		f.failing("create", nil).Edit(resize("small"))
		clear(f.calls)
		f.Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, map[string]int{"create": 1, "policy": 1, "child": 1, "key a": 1, "inner": 1}, f.calls)
		assert.Empty(t, f.notes())
	})
}

func TestInputThatComesBackRerunsAStepThatLacksOnlyItsSecret(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if err := p.Once(ctx, "create", f.step("create"), progress.Input(w.Name, w.Spec.Size), progress.SecretInput("uid", map[string][]byte{"password": nil})); err != nil {
			return err
		}
		return errors.Join(p.Once(ctx, "policy", f.step("policy"), progress.Input(w.Name, w.Spec.Size)), p.Once(ctx, "mail", f.step("mail"), progress.Input(w.Name)))
	}).Settle()
	f.failing("create", errBoom).editAndRestart(resize("large"))
	f.failing("create", nil).Edit(resize("small"))
	f.Settle()
	assert.Equal(t, 2, f.calls["policy"])
	assert.Equal(t, 1, f.calls["mail"])
}

func TestInputThatComesBackRerunsAStepThatAConditionSkipped(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			if err := p.Once(ctx, "create", f.step("create"), progress.Input(w.Spec.Size)); err != nil || w.Spec.Size != "small" {
				return err
			}
			return p.Once(ctx, "policy", f.step("policy"), progress.Input(w.Spec.Size))
		}).Settle()
		f.editAndRestart(resize("large"))
		note := f.record("(unreached)")
		f.editAndRestart(resize("huge"))
		assert.Equal(t, note, f.record("(unreached)"), "the note does not grow with each edit")
		f.editAndRestart(resize("small"))
		f.Settle()
		assert.Equal(t, map[string]int{"create": 4, "policy": 2}, f.calls)
	})
}

func TestChildThatAFinishedParentWouldHideIsRefused(t *testing.T) {
	type child func(ctx context.Context, p *reconciler.Pass, w widget, h progress.Handler) error
	once := func(opts func(w widget) progress.Option) child {
		return func(ctx context.Context, p *reconciler.Pass, w widget, h progress.Handler) error {
			return p.Once(ctx, "child", h, opts(w))
		}
	}
	keys := func(of func(w widget) []string) child {
		return func(ctx context.Context, p *reconciler.Pass, w widget, h progress.Handler) error {
			return p.Each(ctx, "child", of(w), func(ctx context.Context, _ string) error { return h(ctx) })
		}
	}
	color := once(func(w widget) progress.Option { return progress.Input(w.Spec.Color) })
	hourly := once(func(widget) progress.Option { return progress.Every(time.Hour) })
	size := func(w widget) progress.Option { return progress.Input(w.Spec.Size) }
	spec := func(w widget) progress.Option { return progress.Input(w.Spec) }
	for name, c := range map[string]struct {
		parent  func(w widget) progress.Option
		child   child
		refusal string
	}{
		"another value":               {size, color, "input has a value"},
		"an interval":                 {size, hourly, "never repeat"},
		"keys from the spec":          {size, keys(func(w widget) []string { return w.Spec.Keys }), "keys come from the spec"},
		"the same value":              {size, once(size), ""},
		"an omitted field of a whole": {spec, color, ""},
		"keys in the parent's input":  {spec, keys(func(w widget) []string { return w.Spec.Keys }), ""},
		"fixed keys":                  {size, keys(func(widget) []string { return []string{"x"} }), ""},
		"a parent that repeats":       {func(widget) progress.Option { return progress.Every(time.Hour) }, hourly, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				return p.Once(ctx, "parent", func(ctx context.Context) error { return c.child(ctx, p, w, f.step("child")) }, c.parent(w))
			}, withKeys("a")).Advance(time.Minute)
			if c.refusal == "" {
				f.expect(kstatus.Current)
				assert.Equal(t, 1, f.calls["child"])
			} else {
				f.expect(kstatus.Failed, c.refusal, "call it beside that step, or inside an Ensure")
				assert.Empty(t, f.calls)
			}
		})
	}
}

func TestCleanupIsNoParentThatHidesAnInput(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return errors.Join(
				p.Once(ctx, "snapshot", f.step("snapshot"), progress.Input(w.Spec.Color)),
				p.Each(ctx, "revoke", w.Spec.Keys, f.eachKey("revoke ")),
				p.Ensure(ctx, "drain", f.step("drain"), progress.Input(w.Spec.Size)),
			)
		}
		f.failing("drain", errBoom).start(f.plain, withKeys("a"), recolor).Settle()
		f.Delete()
		f.Advance(time.Minute)
		assert.Contains(t, f.condition("Reconciling").Message, "boom")
		assert.Equal(t, 1, f.calls["snapshot"])

		f.Edit(recolor)
		f.Advance(time.Minute)
		assert.Equal(t, 2, f.calls["snapshot"], "an edit of the input reaches the step")
		require.Nil(t, f.failing("drain", nil).Settle())
		assert.Equal(t, 2, f.calls["snapshot"])
		assert.Equal(t, 1, f.calls["revoke a"])
	})
}

func TestStepInsideAKeyMayUseTheKeyButNotRepeat(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, key string) error {
			return errors.Join(p.Once(ctx, "add", f.step("add"), progress.Input(key)), p.Once(ctx, "rotate", f.step("rotate"), progress.Every(time.Hour)))
		})
	}, withKeys("a")).Settle()
	f.expect(kstatus.Failed, `"keys/a/rotate" is invalid: it would never repeat`)
	assert.Equal(t, map[string]int{"add": 1}, f.calls)
}

// guarded returns early once its first step has set the ID.
func (f *fixture) guarded(ctx context.Context, p *reconciler.Pass, w widget) error {
	if w.Spec.Color == "forget" {
		p.Forget("paint")
	}
	if w.Status.ID != "" {
		return nil
	}
	return f.provisions(ctx, p, w)
}

func TestSiblingsSuccessDoesNotHideARetry(t *testing.T) {
	for cure, edit := range map[string]func(widget){"retry": annotate(retryKey, "1"), "forget": func(w widget) { w.Spec.Color = "forget" }} {
		t.Run(cure, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				f.failing("paint", errBoom).start(f.guarded).Settle()
				f.editAndRestart(recolor)
				f.Settle()
				f.expect(kstatus.Failed, `step "paint" is unfinished`, `step "create"`, "Forget or a retry request")
				assert.NotContains(t, f.verdicts(), kstatus.Current)
				f.Edit(edit)
				f.Settle()
				f.expect(kstatus.Current)
				assert.Len(t, f.Records().Steps, 1)
			})
		})
	}
}

func TestSiblingsSuccessDoesNotHideAFailingEnsure(t *testing.T) {
	eachStore(t, lastingStores, func(_ *testing.T, f *fixture) {
		f.failing("dns", errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			if w.Status.ID != "" {
				return nil
			}
			return errors.Join(p.Once(ctx, "create", func(context.Context) error { w.Status.ID = "id"; return nil }), p.Ensure(ctx, "dns", f.step("dns")))
		}).Advance(time.Hour)
		f.expect(kstatus.Failed, `"dns" is unfinished`)
	})
}

func TestFeatureWithAFailingEnsureCanBeTurnedOff(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.failing("dns", errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			if w.Spec.Size == "off" {
				return nil
			}
			return errors.Join(p.Once(ctx, "create", f.step("create")), p.Ensure(ctx, "dns", f.step("dns")))
		}).Advance(time.Minute)
		f.Edit(resize("off"))
		f.Settle()
		f.expect(kstatus.Current)
		assert.Empty(t, f.notes())
	})
}

func TestWaitBehindAConditionEndsWithIt(t *testing.T) {
	f, up := newFixture(t), false
	f.failing("wait", retry.Waiting(errBoom)).start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		if up {
			return nil
		}
		return errors.Join(p.Once(ctx, "start", f.step("start")), p.Ensure(ctx, "wait", f.step("wait")))
	}).Advance(time.Minute)
	up = true
	f.Settle()
	f.expect(kstatus.Current)
}

func TestEnsureInBetweenDoesNotHideARetry(t *testing.T) {
	f := newFixture(t).failing("policy", errBoom)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Status.ID != "" {
			return nil
		}
		return errors.Join(
			p.Once(ctx, "create", func(context.Context) error { w.Status.ID = "id"; return nil }),
			p.Ensure(ctx, "dns", f.step("dns")), p.Once(ctx, "policy", f.step("policy")),
		)
	}).Settle()
	f.Edit(recolor)
	f.Settle()
	f.expect(kstatus.Failed, `step "policy" is unfinished`, `step "create"`)
}

func TestRetryRequestForAnotherStepDoesNotDropAHiddenOne(t *testing.T) {
	f := newFixture(t).failing("paint", errBoom).failing("first", errBoom)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Once(ctx, "first", f.step("first")), f.guarded(ctx, p, w))
	}).Advance(0)
	f.editAndRestart(annotate(retryKey, "1"))
	f.failing("first", nil).Settle()
	f.expect(kstatus.Failed, `step "paint" is unfinished`)
}

func TestSiblingsSuccessDoesNotHideAStepThatCrashed(t *testing.T) {
	f := newFixture(t)
	f.start(f.guarded)
	f.atCall(patchStatus, 1, func() error { return reconcilertest.CrashAfter })
	f.Settle()
	require.Equal(t, map[string]int{"create": 1}, f.calls)
	f.expect(kstatus.Failed, `step "paint" is unfinished`)
}

func TestLoneUncalledStepIsRetired(t *testing.T) {
	f := newFixture(t).failing("create", errBoom)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		if err := p.Once(ctx, "network", f.step("network")); err != nil || f.calls["create"] > 0 {
			return err
		}
		return p.Once(ctx, "create", f.step("create"))
	}).Settle()
	f.expect(kstatus.Current)
	assert.Len(t, f.Records().Steps, 1)
}

func TestAlreadyDoneCoversOnlyTheKeysOfTheFirstPass(t *testing.T) {
	for _, first := range [][]string{nil, {"old"}} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey(""), progress.AlreadyDone(true))
			}, withKeys(first...)).Settle()
			f.editAndRestart(withKeys())
			f.editAndRestart(withKeys("new"))
			assert.Equal(t, map[string]int{"new": 1}, f.calls)
		})
	}
}

func TestThereIsNoPreviousInputAfterAnotherWasTried(t *testing.T) {
	for _, nested := range []bool{false, true} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			var seen []string
			f.failing("bad", errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				apply := func(ctx context.Context) error {
					return p.Once(ctx, "apply", func(ctx context.Context) error {
						previous := "none"
						_, err := progress.AttemptFrom(ctx).PreviousInput(&previous)
						seen = append(seen, previous+" to "+w.Spec.Size)
						return errors.Join(err, f.fail[w.Spec.Size])
					}, progress.Input(w.Spec.Size), progress.KeepInput())
				}
				if nested {
					return p.Once(ctx, "parent", apply, progress.Input(w.Spec.Size))
				}
				return apply(ctx)
			}).Settle()
			f.editAndRestart(resize("bad"))
			f.Advance(time.Second)
			f.editAndRestart(resize("small"))
			f.editAndRestart(resize("large"))
			assert.Equal(t, []string{"none to small", "small to bad", "small to bad", "none to small", "small to large"}, seen)
		})
	}
}

func TestForgetReachesSiblingsAndKeys(t *testing.T) {
	for target, reruns := range map[string]string{"first": "first", "last": "last", "keys/a b/c": "a b/c", "keys/x": "x"} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				return errors.Join(
					p.Once(ctx, "first", f.step("first")),
					p.Once(ctx, "reset", func(context.Context) error {
						if w.Spec.Color != "" {
							p.Forget(target)
						}
						return nil
					}, progress.Input(w.Spec.Color)),
					p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("")),
					p.Once(ctx, "last", f.step("last")),
				)
			}, withKeys("a b/c", "x")).Settle()
			clear(f.calls)
			f.Edit(recolor)
			f.Settle()
			assert.Equal(t, map[string]int{reruns: 1}, f.calls)
		})
	}
}

func TestForgetOfAChildLeavesAStepOfTheSameNameOutside(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return errors.Join(p.Once(ctx, "a", f.step("outer")), p.Once(ctx, "parent", func(ctx context.Context) error {
			p.Forget("a")
			return p.Once(ctx, "a", f.step("inner"))
		}))
	}).Settle()
	assert.Equal(t, map[string]int{"outer": 1, "inner": 1}, f.calls)
}

func TestEmptyListOfTheSpecInsideAOnceIsRefusedToo(t *testing.T) {
	for name, c := range map[string]struct {
		step    string
		inInput bool
		want    kstatus.Status
	}{
		"named after it":        {"add-keys", false, kstatus.Failed},
		"in its parent's input": {"add-keys", true, kstatus.Current},
		"another list":          {"leftovers", false, kstatus.Current},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				input := []any{w.Spec.Size}
				if c.inInput {
					input = append(input, w.Spec.Keys)
				}
				return p.Once(ctx, "create", func(ctx context.Context) error { return p.Each(ctx, c.step, w.Spec.Keys, f.eachKey("add ")) }, progress.Input(input...))
			}).Settle()
			f.expect(c.want)
		})
	}
}
