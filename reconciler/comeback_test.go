package reconciler_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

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
				f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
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
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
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
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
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

func TestForgottenKeyStartsWithoutItsResult(t *testing.T) {
	var found []string
	f := newFixture(t)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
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

func TestEachRemovalOfAKeyHasItsOwnIdempotencyKey(t *testing.T) {
	used := sets.New[string]()
	f := newFixture(t)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(func(ctx context.Context, _ string) error {
			used.Insert(progress.IdempotencyKey(ctx))
			return f.Do("remove", func() error { return nil })
		}))
	}, withKeys("a")).Settle()
	f.atCall(call{Verb: "call", Target: "remove"}, 1, func() error { f.Edit(withKeys("a")); return reconcilertest.CrashAfter })
	for range 2 {
		f.Edit(withKeys())
		f.Settle()
	}
	assert.Len(t, used, 2)
}

func TestWaitingRemovalEndsBeforeItsKeyIsAppliedAgain(t *testing.T) {
	f := newFixture(t).failing("remove a", retry.Waiting(errBoom))
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return f.removable(ctx, p, "keys", w.Spec.Keys...)
	}, withKeys("a")).Settle()
	f.editAndRestart(withKeys())
	f.failing("remove a", errDown).Advance(time.Minute)
	f.editAndRestart(withKeys("a"))
	assert.Equal(t, 1, f.calls["add a"])
	f.failing("remove a", nil).Settle()
	f.expect(kstatus.Current)
	assert.Equal(t, 2, f.calls["add a"])
}

func TestKeysUnfinishedResultOutlivesANewInput(t *testing.T) {
	f := newFixture(t).failing("poll", retry.Waiting(errBoom))
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		ids := map[string]*string{}
		return p.Each(ctx, "keys", w.Spec.Keys, func(_ context.Context, key string) error {
			if *ids[key] == "" {
				*ids[key] = "id"
				f.calls["create"]++
			}
			return f.fail["poll"]
		}, progress.Input(w.Spec.Size), progress.Results(ids), progress.OnRemove(f.eachKey("remove ")))
	}, withKeys("a")).Advance(time.Second)
	f.failing("poll", nil).editAndRestart(resize("large"))
	f.expect(kstatus.Current)
	assert.Equal(t, 1, f.calls["create"])
}

// createKeys gives each key an ID, unless it has one.
func (f *fixture) createKeys(ctx context.Context, p *reconciler.Pass, w widget, remove func(context.Context, string) error) error {
	ids := map[string]*string{}
	return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, key string) error {
		if *ids[key] != "" {
			return nil
		}
		*ids[key] = "id"
		return f.step("create")(ctx)
	}, progress.Results(ids), progress.OnRemove(remove))
}

// destroying is a list whose keys have an ID, and whose removal is an operation and then a Once.
func destroying(f *fixture) {
	remove := func(p *reconciler.Pass) func(context.Context, string) error {
		return func(ctx context.Context, _ string) error {
			_, err := reconciler.Operate(ctx, p, "destroy", progress.Operation[string]{
				Start: func(ctx context.Context, _ progress.Tokens[string]) (string, error) {
					return "op", f.step("start")(ctx)
				},
				Poll: func(context.Context, string) (bool, error) { return f.fail["poll"] == nil, f.fail["poll"] },
			})
			if err != nil {
				return err
			}
			return p.Once(ctx, "purge", f.step("purge"))
		}
	}
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.RemoveAll(ctx, "keys", remove(p))
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return f.createKeys(ctx, p, w, remove(p))
	}, withKeys("a")).Settle()
	f.Edit(withKeys())
	f.Advance(time.Minute)
}

func TestCleanupGoesOnWithARemovalsRunningOperation(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		destroying(f.failing("poll", retry.Waiting(errBoom)))
		f.Delete()
		require.NotNil(t, f.Advance(time.Minute))
		f.Restart()
		assert.Nil(t, f.failing("poll", nil).Settle())
		assert.Equal(t, map[string]int{"create": 1, "start": 1, "purge": 1}, f.calls)
	})
}

func TestKeyThatComesBackToAHalfDoneRemovalDoesNotGetItsOldID(t *testing.T) {
	f := newFixture(t).failing("purge", retry.Terminal(errBoom))
	destroying(f)
	f.editAndRestart(withKeys("a"))
	f.expect(kstatus.Failed, "purge")
	f.failing("purge", nil).editAndRestart(annotate(retryKey, "1"))
	f.Settle()
	f.expect(kstatus.Current)
	assert.Equal(t, 2, f.calls["create"])
}

func TestRefusalAfterAnUnclearAttemptAtRemovalNeedsAPerson(t *testing.T) {
	for name, c := range map[string]struct {
		first, last error
		creates     int
	}{
		"a lost answer, then mended":   {errDown, nil, 2},
		"a wait, then mended":          {retry.Waiting(errDown), nil, 2},
		"a failure, and refused again": {errDown, retry.Terminal(errBoom), 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					return f.createKeys(ctx, p, w, f.eachKey("remove "))
				}, withKeys("a")).Settle()
				f.failing("remove a", c.first).Edit(withKeys())
				f.Advance(0)
				f.failing("remove a", retry.Terminal(errBoom)).Settle()
				f.editAndRestart(withKeys("a"))
				f.expect(kstatus.Failed, "boom", "may have been removed before")
				f.failing("remove a", c.last).editAndRestart(annotate(retryKey, "1"))
				f.Settle()
				f.expect(kstatus.Current)
				assert.Equal(t, c.creates, f.calls["create"])
			})
		})
	}
}

func TestKeyThatComesBackAfterARefusedRemovalMakesNoSecondResource(t *testing.T) {
	type maker func(ctx context.Context, p *reconciler.Pass, made sets.Set[string]) error
	for name, create := range map[string]maker{
		"by its idempotency key": func(ctx context.Context, _ *reconciler.Pass, made sets.Set[string]) error {
			made.Insert(progress.IdempotencyKey(ctx))
			return nil
		},
		"by a child's": func(ctx context.Context, p *reconciler.Pass, made sets.Set[string]) error {
			return p.Once(ctx, "create", func(ctx context.Context) error { made.Insert(progress.IdempotencyKey(ctx)); return nil })
		},
		"by a child's result": func(ctx context.Context, p *reconciler.Pass, made sets.Set[string]) error {
			var id string
			return p.Once(ctx, "create", func(context.Context) error {
				id = cmp.Or(id, strconv.Itoa(len(made)))
				made.Insert(id)
				return nil
			}, progress.Result(&id))
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				made := sets.New[string]()
				f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, _ string) error { return create(ctx, p, made) }, progress.OnRemove(f.eachKey("remove ")))
				}, withKeys("a")).Settle()
				for _, answer := range []error{retry.Terminal(errBoom), retry.Terminal(errBoom), nil} {
					assert.Len(t, made, 1)
					f.failing("remove a", answer).editAndRestart(withKeys())
					f.editAndRestart(withKeys("a"))
					f.expect(kstatus.Current)
				}
				assert.Len(t, made, 2, "after a removal that succeeds, the key makes a new one")
			})
		})
	}
}

func TestRefusalAfterACrashInARemovalNeedsAPerson(t *testing.T) {
	eachStore(t, lastingStores, func(_ *testing.T, f *fixture) {
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return f.createKeys(ctx, p, w, func(context.Context, string) error {
				return f.Do("remove", func() error { return f.fail["remove"] })
			})
		}, withKeys("a")).Settle()
		f.atCall(call{Verb: "call", Target: "remove"}, 1, func() error { f.failing("remove", retry.Terminal(errBoom)); return reconcilertest.CrashAfter })
		f.Edit(withKeys())
		f.Settle()
		f.editAndRestart(withKeys("a"))
		f.expect(kstatus.Failed, "may have been removed before")
	})
}

func TestLateRemovalDoesNotUndoAKeyForTheSameResource(t *testing.T) {
	for _, c := range []struct {
		old, updated string
		runs         int
	}{{"env=dev", "env=prod", 1}, {"Env", "env ", 1}, {"ann:reader", "ann:admin", 2}} {
		old, updated := c.old, c.updated
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			tags := map[string]string{}
			nameOf := func(key string) string { return strings.ToLower(key[:3]) }
			f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				return p.Each(ctx, "tags", w.Spec.Keys, func(ctx context.Context, key string) error {
					tags[nameOf(key)] = key
					return f.step(key)(ctx)
				}, progress.OnRemove(func(_ context.Context, key string) error {
					if f.fail["remove"] == nil {
						delete(tags, nameOf(key))
					}
					return f.fail["remove"]
				}))
			}, withKeys(old)).Settle()
			f.failing("remove", errDown).Edit(withKeys(updated, "new=1"))
			f.Advance(time.Minute)
			assert.Contains(t, tags, "new")
			f.editAndRestart(recolor)
			f.failing("remove", nil).Settle()
			f.expect(kstatus.Current)
			assert.Equal(t, map[string]string{nameOf(old): updated, "new": "new=1"}, tags)
			assert.Equal(t, map[string]int{old: 1, updated: c.runs, "new=1": 1}, f.calls)
		})
	}
}

func TestRemovalThatIsPutOffDoesNotUndoAKeyForTheSameResource(t *testing.T) {
	for _, prefix := range []string{"size=", "size:"} {
		f, tag := newFixture(t), ""
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			set := func(_ context.Context, key string) error { tag = key; return nil }
			unset := func(context.Context, string) error { tag = ""; return nil }
			return errors.Join(p.Ensure(ctx, "dns", f.step("dns")), p.Each(ctx, "tags", []string{prefix + w.Spec.Size}, set, progress.OnRemove(unset)))
		}).Settle()
		f.failing("dns", errBoom).Edit(resize("large"))
		f.Advance(time.Minute)
		f.failing("dns", nil).Settle()
		assert.Equal(t, prefix+"large", tag)
	}
}

func TestKeysThatAreNoPairsNeitherWaitNorRepeat(t *testing.T) {
	for old, updated := range map[string]string{"cn=ann,dc=x": "cn=bob,dc=x", "https://a": "https://b", "arn:aws:a": "arn:aws:b"} {
		f := newFixture(t).failing("remove "+old, errBoom)
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return f.removable(ctx, p, "keys", w.Spec.Keys...)
		}, withKeys(old)).Settle()
		f.editAndRestart(withKeys(updated))
		assert.Equal(t, 1, f.calls["add "+updated])
		f.failing("remove "+old, nil).Settle()
		assert.Equal(t, 1, f.calls["add "+updated])
	}
}

func TestKeysThatHaveLeftAreNotKeptForAStepThatIsNoLongerCalled(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if err := f.removable(ctx, p, "keys", w.Spec.Keys...); err != nil || w.Generation > 1 {
			return err
		}
		return p.Once(ctx, "migrate", f.step("migrate"), progress.Input("v1"))
	}, withKeys("a")).Settle()
	f.editAndRestart(withKeys("b"))
	f.editAndRestart(withKeys("b", "c"))
	f.editAndRestart(withKeys("d"))
	assert.Empty(t, f.record("(unreached)"))
}

func TestLateRemovalRepeatsNoKeyThatWasDoneBeforeIt(t *testing.T) {
	f := newFixture(t)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return f.removable(ctx, p, "keys", w.Spec.Keys...)
	}, withKeys("user:ann", "user:bob")).Advance(time.Minute)
	f.failing("remove user:ann", errDown).Edit(withKeys("user:bob"))
	f.Advance(time.Minute)
	f.failing("remove user:ann", nil).Settle()
	assert.Equal(t, 1, f.calls["add user:bob"])
}

func TestKeyThatIsMadeAgainRepeatsTheUnreachedStepsThatNameIt(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.failing("add bad", retry.Terminal(errBoom)).withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			if err := f.removable(ctx, p, "users", w.Spec.Keys...); err != nil {
				return err
			}
			return errors.Join(
				p.Each(ctx, "passwords", w.Spec.Keys, f.eachKey("password ")),
				p.Once(ctx, "group", f.step("group"), progress.Input(w.Spec.Keys)),
				p.Once(ctx, "roles", f.step("roles"), progress.Input(sets.New(w.Spec.Keys...))),
				p.Once(ctx, "size", f.step("size"), progress.Input(w.Spec.Size)),
				p.Once(ctx, "mail", f.step("mail")))
		}, withKeys("ann", "bob")).Settle()
		clear(f.calls)
		f.editAndRestart(withKeys("bad", "bob"))
		f.editAndRestart(withKeys("ann", "bob"))
		f.expect(kstatus.Current)
		assert.Equal(t, map[string]int{"remove ann": 1, "add bad": 1, "remove bad": 1, "add ann": 1, "password ann": 1, "group": 1, "roles": 1}, f.calls)
		assert.Empty(t, f.record("(unreached)"))
	})
}

func TestRemovalByAnOperationLeavesNoRecordWhenItsKeyIsBack(t *testing.T) {
	f, ended := newFixture(t), false
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(func(ctx context.Context, _ string) error {
			_, err := reconciler.Operate(ctx, p, "delete", progress.Operation[string]{
				Start: func(_ context.Context, earlier progress.Tokens[string]) (string, error) {
					assert.Zero(t, earlier)
					return "token", nil
				},
				Poll: func(context.Context, string) (bool, error) { return ended, nil },
			})
			return err
		}))
	}, withKeys("a")).Settle()
	for range 2 {
		ended = false
		f.Edit(withKeys())
		f.Advance(time.Second)
		f.Edit(withKeys("a"))
		f.Advance(time.Second)
		ended = true
		f.Settle()
		f.expect(kstatus.Current)
		assert.Zero(t, f.record("keys/a/(remove)/delete"))
	}
	assert.Equal(t, 3, f.calls["add a"])
}
