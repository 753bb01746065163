package reconciler_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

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

func TestRemovalInCleanupWaitsForRecordsThatCannotBeRead(t *testing.T) {
	for name, remove := range map[string]func(context.Context, *reconciler.Pass, *fixture) error{
		"RemoveAll": func(ctx context.Context, p *reconciler.Pass, f *fixture) error {
			return p.RemoveAll(ctx, "keys", f.eachKey("remove "))
		},
		"Each with no keys": func(ctx context.Context, p *reconciler.Pass, f *fixture) error {
			return p.Each(ctx, "keys", nil, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, store: inConfigMap}
			f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
				_ = remove(ctx, p, f)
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
		})
	}
}

func TestMisspeltNameInSettleIsANamedError(t *testing.T) {
	for names, stalls := range map[string]bool{"typo": true, "op later": false, "": false} {
		o := newOperator(newFixture(t))
		o.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) (failed error) {
			for name := range strings.FieldsSeq(names) {
				_, err := reconciler.Settle(ctx, p, name, o.operation(w))
				failed = errors.Join(failed, err)
			}
			return failed
		}
		o.Restart()
		o.end("small1", nil)
		o.Delete()
		if assert.Equal(t, stalls, o.Settle() != nil, names) && stalls {
			assert.Contains(t, o.condition("Stalled").Message, `matches no operation, and that of step "op"`)
		}
	}
}

func TestCleanupThatLeavesRemovableKeysIsANamedError(t *testing.T) {
	for names, stalls := range map[string]bool{"delete-keys": true, "Key": true, "other": true, "empty": true, "": true, "unreached keys": false} {
		f := newFixture(t)
		f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			for name := range strings.FieldsSeq(names) {
				if err := p.RemoveAll(ctx, name, f.eachKey("remove ")); err != nil {
					return err
				}
			}
			return nil
		}
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return errors.Join(f.removable(ctx, p, "keys", "a"), f.removable(ctx, p, "empty"))
		}).Settle()
		f.Delete()
		if assert.Equal(t, stalls, f.Settle() != nil, names) && stalls {
			assert.Contains(t, f.condition("Stalled").Message, `step "keys/a" is not removed: call RemoveAll with the name "keys"`)
		}
	}
}

func TestDeletionAbandonsARemovalOnlyIfItIsGivenUp(t *testing.T) {
	for _, forgets := range []bool{false, true} {
		f := newFixture(t).failing("remove a", errBoom)
		f.opts.Cleanup = func(_ context.Context, p *reconciler.Pass, _ widget) error {
			if forgets {
				p.Forget("keys")
			}
			return nil
		}
		keyLog(f, false, "a")
		f.Settle()
		f.editAndRestart(withKeys())
		f.Delete()
		if !forgets {
			require.NotNil(t, f.Settle())
			assert.Contains(t, f.condition("Stalled").Message, `step "keys/a" is not removed`)
			f.Edit(annotate(retryKey, "1"))
		}
		assert.Nil(t, f.Settle())
		assert.Regexp(t, `Warning StepRetired .*keys/a/\(remove\)`, strings.Join(f.events, "\n"))
	}
}

func TestFailedLookupOfTheKeysRemovesNone(t *testing.T) {
	for _, found := range [][]string{nil, {"a"}} {
		for _, inSpec := range [][]string{nil, {"a", "b"}} {
			f := newFixture(t)
			f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
				keys := found
				return errors.Join(p.Ensure(ctx, "list", func(context.Context) error {
					if f.fail["list"] == nil {
						keys = []string{"a", "b"}
					}
					return f.fail["list"]
				}), f.removable(ctx, p, "keys", keys...))
			}, withKeys(inSpec...)).Settle()
			f.failing("list", errBoom).poke()
			f.Advance(time.Minute)
			f.failing("list", nil).Settle()
			assert.Equal(t, map[string]int{"add a": 1, "add b": 1}, f.calls)
		}
	}
}

func TestKeyThatLeavesTheSpecIsRemovedBesideAFailingStep(t *testing.T) {
	f := newFixture(t).failing("other", errBoom)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Ensure(ctx, "other", f.step("other")), f.removable(ctx, p, "keys", w.Spec.Keys...))
	}, withKeys("a", "b")).Advance(time.Minute)
	for removed, left := range [][]string{{"a"}, nil} {
		f.Edit(withKeys(left...))
		f.Advance(0)
		assert.Equal(t, removed+1, f.calls["remove a"]+f.calls["remove b"])
	}
}

func TestCleanupThatGoesByTheSpecIsANamedErrorBeforeItMissesAKey(t *testing.T) {
	for name, c := range map[string]struct {
		step string
		left []string
		seen bool
	}{
		"its removal is failing": {"keys", []string{"a"}, true},
		"no pass saw it leave":   {"delete-keys", []string{"a"}, false},
		"it was the last":        {"keys", nil, true},
		"none has left":          {"keys", []string{"a", "b"}, true},
		"under another name":     {"drop", []string{"a"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).failing("remove b", errBoom)
			f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
				return p.Each(ctx, c.step, w.Spec.Keys, f.eachKey("delete "))
			}
			keyLog(f, false, "a", "b")
			f.Settle()
			if f.Edit(withKeys(c.left...)); c.seen {
				f.Advance(time.Minute)
			}
			f.Delete()
			require.NotNil(t, f.Settle())
			assert.Contains(t, f.condition("Stalled").Message, `is not removed: call RemoveAll with the name "keys"`)
			f.Edit(annotate(retryKey, "1"))
			assert.Nil(t, f.Settle())
		})
	}
}

func TestRemovalThatCallsRemoveAllMustLeaveNoInnerKey(t *testing.T) {
	for inner, want := range map[string]kstatus.Status{"grants": kstatus.Current, "revoke": kstatus.Failed} {
		f := newFixture(t)
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Each(ctx, "users", w.Spec.Keys, func(ctx context.Context, _ string) error {
				return f.removable(ctx, p, "grants", "read")
			}, progress.OnRemove(func(ctx context.Context, _ string) error { return p.RemoveAll(ctx, inner, f.eachKey("remove ")) }))
		}, withKeys("a")).Settle()
		f.editAndRestart(withKeys())
		f.expect(want)
	}
}

func TestStepPastSettlesErrorRunsAgainWithTheToken(t *testing.T) {
	o := newOperator(newFixture(t))
	var deleted []bool
	o.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
		before := p.Once(ctx, "announce", o.step("announce"))
		left, err := reconciler.Settle(ctx, p, "op", o.operation(w))
		return errors.Join(before, err, p.Once(ctx, "delete", func(context.Context) error {
			deleted = append(deleted, left.Succeeded != "")
			return nil
		}))
	}
	o.Restart()
	o.Advance(0)
	o.Delete()
	require.NotNil(t, o.Advance(time.Minute))
	o.end("small1", nil)
	assert.Nil(t, o.Settle())
	assert.Equal(t, []bool{false, true}, deleted)
	assert.Equal(t, 1, o.calls["announce"])
}

func TestRemovalInsideACleanupStepFindsItsKeysOperation(t *testing.T) {
	for _, polls := range []int{0, 5} {
		f := newFixture(t)
		op := progress.Operation[string]{
			Start: func(context.Context, progress.Tokens[string]) (string, error) { return "made", nil },
			Poll:  func(context.Context, string) (bool, error) { f.calls["poll"]++; return f.calls["poll"] > polls, nil },
		}
		var found progress.Tokens[string]
		remove := func(p *reconciler.Pass) func(context.Context, string) error {
			return func(ctx context.Context, _ string) (err error) {
				found, err = reconciler.Settle(ctx, p, "create", op)
				return err
			}
		}
		f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return p.Once(ctx, "teardown", func(ctx context.Context) error { return p.RemoveAll(ctx, "keys", remove(p)) })
		}
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, _ string) error {
				_, err := reconciler.Operate(ctx, p, "create", op)
				return err
			}, progress.OnRemove(remove(p)))
		}, withKeys("a")).Advance(0)
		f.Delete()
		assert.Nil(t, f.Settle())
		assert.Equal(t, "made", found.Succeeded)
	}
}

func TestRefusalOfARepeatedStartSaysNothingOfTheUnansweredOne(t *testing.T) {
	for name, c := range map[string]struct {
		first                  string
		seen, keyFirst, stalls bool
	}{
		"the edit was seen":        {"small", true, false, true},
		"no pass saw the edit":     {"small", false, false, true},
		"the cause is no edit":     {"invalid", true, false, true},
		"the key is checked first": {"small", true, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			create := func(w widget) progress.Operation[string] {
				return progress.Operation[string]{
					KeyFirst: c.keyFirst,
					Start: func(context.Context, progress.Tokens[string]) (string, error) {
						if f.calls["start"]++; f.calls["start"] == 1 || w.Spec.Size != "invalid" {
							return "", errDown
						}
						return "", retry.Terminal(errBoom)
					},
					Poll: func(context.Context, string) (bool, error) { return true, nil },
				}
			}
			f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
				_, err := reconciler.Settle(ctx, p, "create", create(w))
				return err
			}
			f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				_, err := reconciler.Operate(ctx, p, "create", create(w), progress.Input(w.Spec.Size))
				return err
			}, resize(c.first)).Advance(0)
			if f.Edit(resize("invalid")); c.seen {
				f.Advance(time.Minute)
			}
			f.Delete()
			if assert.Equal(t, c.stalls, f.Settle() != nil) && c.stalls {
				assert.Contains(t, f.condition("Stalled").Message, "may have gone through")
				f.Edit(annotate(retryKey, "1"))
				assert.Nil(t, f.Settle())
			}
		})
	}
}

func TestRemovalOfAKeyThatMadeNothingFindsNoOtherStepsWork(t *testing.T) {
	f := newFixture(t)
	create := func(token string, err error) progress.Operation[string] {
		return progress.Operation[string]{
			Start: func(context.Context, progress.Tokens[string]) (string, error) { return token, err },
			Poll:  func(context.Context, string) (bool, error) { return true, nil },
		}
	}
	var found []string
	settle := func(p *reconciler.Pass) func(context.Context, string) error {
		return func(ctx context.Context, _ string) error {
			left, err := reconciler.Settle(ctx, p, "create", create("", nil))
			found = append(found, left.Succeeded)
			return errors.Join(err, p.RemoveAll(ctx, "members", f.eachKey("remove ")))
		}
	}
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
		p.Forget("keys")
		return errors.Join(p.Each(ctx, "keys", w.Spec.Keys, settle(p)), settle(p)(ctx, ""))
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		_, err := reconciler.Operate(ctx, p, "create", create("outer", nil))
		return errors.Join(err, f.removable(ctx, p, "members", "admin"), p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, _ string) error {
			_, err := reconciler.Operate(ctx, p, "create", create("", retry.Terminal(errBoom)))
			return err
		}, progress.OnRemove(settle(p))))
	}, withKeys("a", "b")).Settle()
	f.Edit(withKeys("a"))
	f.Settle()
	assert.Equal(t, []string{""}, found)
	assert.Zero(t, f.calls["remove admin"])
	f.Delete()
	assert.Nil(t, f.Settle())
	assert.Equal(t, []string{"", "", "outer"}, found)
	assert.Equal(t, 1, f.calls["remove admin"])
}

func (f *fixture) removesKeys(ctx context.Context, p *reconciler.Pass, _ widget) error {
	return p.RemoveAll(ctx, "keys", f.eachKey("remove "))
}

func TestRemoveAllForAStepWithoutOnRemoveIsANamedError(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.opts.Cleanup = f.removesKeys
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "))
		}, withKeys("a")).Settle()
		f.Delete()
		require.NotNil(t, f.Settle())
		assert.Contains(t, f.condition("Stalled").Message, `step "keys" has no OnRemove`)
		f.failing("remove a", errBoom).editAndRestart(annotate(retryKey, "1"))
		require.NotNil(t, f.Advance(time.Minute))
		assert.Nil(t, f.failing("remove a", nil).Settle())
		assert.NotZero(t, f.calls["remove a"])
	})
}

func TestRemoveAllForAnEnsureEachWithoutOnRemoveIsANamedError(t *testing.T) {
	f := newFixture(t)
	f.opts.Cleanup = f.removesKeys
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.EnsureEach(ctx, "keys", w.Spec.Keys, f.eachKey("add "))
	}, withKeys("a")).Settle()
	f.Delete()
	require.NotNil(t, f.Settle())
	f.Restart()
	require.NotNil(t, f.Settle())
	assert.Contains(t, f.condition("Stalled").Message, `step "keys" has no OnRemove`)
	f.Edit(annotate(retryKey, "1"))
	assert.Nil(t, f.Settle())
}
