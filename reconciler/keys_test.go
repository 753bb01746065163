package reconciler_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
	"github.com/headway/headway/storage"
)

func TestRemovalLeavesExactlyTheGivenKeysUnderEveryFault(t *testing.T) {
	long := strings.Repeat("a/b ", 100)
	for _, ensure := range []bool{false, true} {
		reconcilertest.Explore(t, 1, func(t reconcilertest.TB) sets.Set[string] {
			members := sets.New[string]()
			s := reconcilertest.New(t, reconcilertest.Config[widget]{
				Scheme: scheme, Disturb: withKeys("eve", "ann"),
				Options: func(s *sim) options {
					add := func(_ context.Context, key string) error {
						return s.Do("add", func() error { members.Insert(key); return nil })
					}
					remove := func(_ context.Context, key string) error {
						return s.Do("remove", func() error { members.Delete(key); return nil })
					}
					return options{
						Name: name, Store: storage.Status(),
						Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) error {
							if ensure {
								return p.EnsureEach(ctx, "members", w.Spec.Keys, add, progress.OnRemove(remove))
							}
							return p.Each(ctx, "members", w.Spec.Keys, add, progress.OnRemove(remove))
						},
						Cleanup: func(ctx context.Context, p *reconciler.Pass, _ widget) error {
							return p.RemoveAll(ctx, "members", remove)
						},
					}
				},
			})
			s.Create(newWidget(withKeys("ann", long)))
			s.Settle()
			s.Edit(withKeys("bob", ""))
			s.Settle()
			require.Equal(t, sets.New("bob", ""), members)
			s.Delete()
			require.Nil(t, s.Settle())
			require.Empty(t, members)
			return members
		})
	}
}

func TestKeyAppliedJustBeforeACrashIsRemoved(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Each(ctx, "keys", w.Spec.Keys, func(context.Context, string) error {
				return f.Do("add", func() error { return nil })
			}, progress.OnRemove(f.eachKey("remove ")))
		}, withKeys("a", "b"))
		f.atCall(call{Verb: "call", Target: "add"}, 2, func() error { f.Edit(withKeys()); return reconcilertest.CrashAfter })
		f.Settle()
		assert.Equal(t, map[string]int{"remove a": 1, "remove b": 1}, f.calls)
		assert.Equal(t, []progress.Record{{Name: "(round)/keys", State: progress.Succeeded, Round: 1}}, f.Records().Steps)
	})
}

func TestRemovalHasItsOwnBackoffAndTheKeysResult(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		var removed, idempotency []string
		var ids map[string]*string
		f.failing("remove a", errBoom).withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			ids = map[string]*string{}
			return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, key string) error {
				*ids[key], idempotency = "id-"+key, append(idempotency, progress.IdempotencyKey(ctx))
				return f.step("add " + key)(ctx)
			}, progress.Results(ids), progress.OnRemove(func(ctx context.Context, key string) error {
				removed = append(removed, *ids[key])
				return f.step("remove " + key)(ctx)
			}))
		}, withKeys("a", "b", "c")).Settle()
		f.editAndRestart(withKeys("c"))
		f.Advance(3 * time.Second)
		f.expect(kstatus.InProgress, `"keys/a/(remove)" failed on attempt 3`)
		assert.Equal(t, []string{"id-a", "id-b", "id-a", "id-a"}, removed)
		require.Len(t, ids, 1)
		assert.Equal(t, "id-c", *ids["c"])

		f.editAndRestart(withKeys("a", "b", "c"))
		f.expect(kstatus.InProgress, `"keys/a/(remove)" failed on attempt 1`)
		assert.Equal(t, 1, f.calls["add a"])
		f.failing("remove a", nil).Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, map[string]int{"add a": 2, "add b": 2, "add c": 1, "remove a": 5, "remove b": 1}, f.calls)
		assert.Len(t, sets.New(idempotency...), 5)
		assert.Empty(t, f.record("keys/a/(remove)").State)
	})
}

func TestCleanupRemovesKeysThatWereForgottenOrNoLongerCalled(t *testing.T) {
	f := newFixture(t).failing("add b", errBoom)
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.Each(ctx, "keys", nil, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		if w.Spec.Color != "" {
			p.Forget("keys/a")
			return nil
		}
		return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
	}, withKeys("a", "b")).Advance(0)
	f.editAndRestart(recolor)
	clear(f.calls)
	f.Delete()
	require.Nil(t, f.Settle())
	assert.Equal(t, map[string]int{"remove a": 1, "remove b": 1}, f.calls)
}

func TestEnsureEachRunsOnEveryPassAndBacksOffByKey(t *testing.T) {
	for _, opt := range []progress.KeyOption{nil, progress.OnRemove(func(context.Context, string) error { return nil })} {
		f := newFixture(t).failing("b", errBoom)
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.EnsureEach(ctx, "keys", w.Spec.Keys, f.eachKey(""), opt)
		}, withKeys("a", "b")).Advance(0)
		f.Requests()
		clear(f.calls)
		f.poke()
		f.poke()
		assert.Equal(t, map[string]int{"a": 2}, f.calls)
		assert.Empty(t, f.Requests())
		f.expect(kstatus.InProgress, "1 of 2 done")
		f.failing("b", nil).Settle()
		f.expect(kstatus.Current)
	}
}

func TestParallelKeysKeepToTheirLimit(t *testing.T) {
	const limit = 8
	keys := make([]string, 300)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	var running, most, calls atomic.Int64
	var together sync.WaitGroup
	together.Add(limit)
	squares := map[string]*int{}
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", keys, func(_ context.Context, key string) error {
			now := running.Add(1)
			defer running.Add(-1)
			if now > limit {
				most.Store(now)
			}
			if calls.Add(1) <= limit {
				together.Done()
				together.Wait()
			}
			n, _ := strconv.Atoi(key)
			if *squares[key] = n * n; n == 7 || w.ResourceVersion == "" {
				panic("seven")
			}
			return nil
		}, progress.Parallel(limit), progress.Results(squares))
	}})
	_, err := r.Reconcile(t.Context(), firstKey)
	require.NoError(t, err)
	assert.Zero(t, most.Load())
	assert.EqualValues(t, len(keys), calls.Load())
	ledger := s.objects["0"].Status.Progress[name]
	last, _ := ledger.Step("keys/299")
	assert.Equal(t, "89401", last.Result)
	seventh, _ := ledger.Step("keys/7")
	assert.Equal(t, "Panic", seventh.Reason)
}

func TestParallelKeysAreSavedBetweenBatches(t *testing.T) {
	for _, opt := range []progress.Option{nil, progress.Slow()} {
		f := newFixture(t)
		var saved []progress.State
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Each(ctx, "keys", w.Spec.Keys, func(context.Context, string) error {
				f.elapse(3 * time.Second)
				if f.record("keys/a").State == progress.Succeeded {
					saved = append(saved, f.record("keys/b").State)
				}
				return nil
			}, progress.Parallel(2), opt)
		}, withKeys("a", "b", "c", "d", "e")).Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, []progress.State{progress.Succeeded, progress.Succeeded, progress.Succeeded}, saved)
	}
}

func TestStepInsideAParallelKeyIsANamedError(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, _ string) error {
			_ = p.Once(ctx, "inner", f.step("inner"))
			return nil
		}, progress.Parallel(2))
	}, withKeys("a")).Settle()
	f.expect(kstatus.Failed, "a step was called inside it")
	assert.NotEqual(t, progress.Succeeded, f.record("keys/a").State)
}

func TestResultIsKeptIfAHandlerStoresItsOwnPointer(t *testing.T) {
	f := newFixture(t)
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		ids := map[string]*string{}
		return p.Each(ctx, "keys", w.Spec.Keys, func(_ context.Context, key string) error {
			id := "id-" + key
			ids[key] = &id
			return nil
		}, progress.Results(ids), progress.OnRemove(func(ctx context.Context, key string) error { return f.step(*ids[key])(ctx) }))
	}, withKeys("a")).Settle()
	f.editAndRestart(withKeys())
	assert.Equal(t, map[string]int{"id-a": 1}, f.calls)
}

func TestNewInputReopensAFailedRemovalAndRepeatsNoneOfIt(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
			password := "wrong"
			remove := func(p *reconciler.Pass) func(context.Context, string) error {
				return func(ctx context.Context, _ string) error {
					return errors.Join(p.Once(ctx, "drain", f.step("drain")), p.Once(ctx, "drop", f.step("drop with "+password)))
				}
			}
			f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
				return p.RemoveAll(ctx, "keys", remove(p), progress.Input(password))
			}
			f.failing("drop with wrong", retry.Terminal(errBoom)).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
				return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "), progress.OnRemove(remove(p)), progress.Input(password))
			}, withKeys("a")).Settle()
			if deleted {
				f.Delete()
			} else {
				f.Edit(withKeys())
			}
			f.Settle()
			f.editAndRestart(relabel)
			assert.Contains(t, f.condition("Stalled").Message, "boom")
			password = "right"
			f.Restart()
			if assert.Equal(t, deleted, f.Settle() == nil); !deleted {
				f.expect(kstatus.Current)
			}
			assert.Equal(t, map[string]int{"add a": 1, "drain": 1, "drop with wrong": 1, "drop with right": 1}, f.calls)
		})
	}
}

func TestKeyInputsAddUp(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, f.eachKey("add "),
			progress.KeyInput(func(string) string { return w.Spec.Size }), progress.KeyInput(func(string) string { return w.Spec.Color }))
	}, withKeys("a")).Settle()
	f.editAndRestart(resize("large"))
	f.editAndRestart(recolor)
	assert.Equal(t, 3, f.calls["add a"])
}
