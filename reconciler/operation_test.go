package reconciler_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

func TestIdempotencyKeyIsNewOnlyForNewWork(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		var keys []string
		forget := false
		f.failing("a", errBoom).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			if forget {
				forget = false
				p.Forget("a")
			}
			return p.Once(ctx, "a", func(ctx context.Context) error {
				keys = append(keys, progress.IdempotencyKey(ctx))
				return f.Do("cloud", func() error { return f.fail["a"] })
			}, progress.Input(w.Spec.Size), progress.Every(time.Hour))
		})
		f.atCall(call{Verb: "call", Target: "cloud"}, 1, func() error { return reconcilertest.CrashAfter })
		f.Advance(5 * time.Second)
		f.editAndRestart(recolor)
		f.editAndRestart(annotate(retryKey, "1"))
		require.Greater(t, len(keys), 4)
		require.Len(t, sets.New(keys...), 1)
		assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, keys[0])

		for i, act := range []func(){
			func() { f.Edit(resize("large")) },
			func() { f.failing("a", nil).Edit(resize("small")) },
			func() { f.Edit(resize("large")) },
			func() { f.Edit(resize("small")) },
			func() { f.Advance(time.Hour) },
			func() { forget = true },
			func() { forget = true },
			func() { f.Delete(); f.Advance(0); f.Create(newWidget()) },
		} {
			act()
			f.Restart()
			f.Advance(time.Second)
			require.Len(t, sets.New(keys...), i+2)
		}
	})
}

func TestLostRecordsDoNotGiveLaterWorkAnOldKey(t *testing.T) {
	type work = func(ctx context.Context) error
	for how, step := range map[string]func(context.Context, *reconciler.Pass, widget, work) error{
		"Once": func(ctx context.Context, p *reconciler.Pass, w widget, apply work) error {
			return p.Once(ctx, "a", apply, progress.Input(w.Spec.Size))
		},
		"Operate": func(ctx context.Context, p *reconciler.Pass, w widget, apply work) error {
			_, err := reconciler.Operate(ctx, p, "a", progress.Operation[string]{
				Start: func(ctx context.Context, _ progress.Tokens[string]) (string, error) { return "token", apply(ctx) },
				Poll:  func(context.Context, string) (bool, error) { return true, nil },
			}, progress.Input(w.Spec.Size))
			return err
		},
		"Each": func(ctx context.Context, p *reconciler.Pass, w widget, apply work) error {
			each, keys := func(ctx context.Context, _ string) error { return apply(ctx) }, map[string][]string{"small": {"key"}}
			return p.Each(ctx, "a", keys[w.Spec.Size], each, progress.OnRemove(each))
		},
	} {
		f, size, used := &fixture{t: t, store: inMemory}, "", sets.New[string]()
		f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return step(ctx, p, w, func(ctx context.Context) error {
				if key := progress.IdempotencyKey(ctx); !used.Has(key) {
					size = w.Spec.Size
					used.Insert(key)
				}
				return nil
			})
		})
		for range 2 {
			for _, want := range []string{"small", "large", "small"} {
				f.Edit(resize(want))
				f.Advance(time.Minute)
				f.expect(kstatus.Current)
				assert.Equal(t, want, size, how)
			}
			f.Restart()
		}
	}
}

func TestKeyThatLeavesAfterACrashLeavesTheIdempotencyKeyOfASibling(t *testing.T) {
	f, seen := newFixture(t), map[string][]string{}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, key string) error {
			seen[key] = append(seen[key], progress.IdempotencyKey(ctx))
			return f.Do(key, func() error { return nil })
		})
	}, withKeys("a", "b")).Advance(time.Minute)
	f.Edit(withKeys("b"))
	f.Advance(time.Minute)
	f.atCall(call{Verb: "call", Target: "c"}, 1, func() error { f.Edit(withKeys("c")); return reconcilertest.CrashAfter })
	f.Edit(withKeys("b", "c"))
	f.Advance(time.Minute)
	require.Len(t, seen["c"], 2)
	assert.Equal(t, seen["c"][0], seen["c"][1])
}

func TestRemovalInsideAStepLeavesTheIdempotencyKeyOfItsSibling(t *testing.T) {
	f, seen := newFixture(t), []string{}
	use := func(ctx context.Context, _ string) error { return f.step(progress.IdempotencyKey(ctx))(ctx) }
	f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Ensure(ctx, "all", func(ctx context.Context) error {
			if err := p.Each(ctx, "keys", w.Spec.Keys, use, progress.OnRemove(f.eachKey("remove "))); err != nil || w.Spec.Size != "large" {
				return err
			}
			return p.Once(ctx, "create", func(ctx context.Context) error {
				seen = append(seen, progress.IdempotencyKey(ctx))
				return f.Do("create", func() error { return nil })
			})
		})
	}, withKeys("a", "b")).Advance(time.Minute)
	f.Edit(withKeys("b"))
	f.Advance(time.Minute)
	f.atCall(call{Verb: "call", Target: "create"}, 1, func() error { f.Edit(withKeys()); return reconcilertest.CrashAfter })
	f.Edit(resize("large"))
	f.Advance(time.Minute)
	require.Len(t, seen, 2)
	assert.Equal(t, seen[0], seen[1])
}

func TestSuccessInTheFutureLeavesTheIdempotencyKeyOfANewInput(t *testing.T) {
	f, keys := newFixture(t), []string{}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Once(ctx, "a", func(ctx context.Context) error {
			keys = append(keys, progress.IdempotencyKey(ctx))
			return f.Do(w.Spec.Size, func() error { return nil })
		}, progress.Input(w.Spec.Size), progress.Every(24*time.Hour))
	}).Advance(time.Minute)
	f.elapse(-time.Hour)
	f.atCall(call{Verb: "call", Target: "large"}, 1, func() error { return reconcilertest.CrashAfter })
	f.editAndRestart(resize("large"))
	f.Advance(time.Minute)
	require.Len(t, keys, 3)
	assert.Equal(t, keys[1], keys[2])
}

func TestIdempotencyKeyOfAnOuterContextIsTheRunningSteps(t *testing.T) {
	f := newFixture(t)
	f.start(func(outer context.Context, p *reconciler.Pass, _ widget) error {
		same := func(ctx context.Context, _ string) error {
			if progress.IdempotencyKey(outer) == progress.IdempotencyKey(ctx) {
				f.calls[progress.IdempotencyKey(ctx)]++
			}
			return nil
		}
		return errors.Join(p.Each(outer, "turn", []string{"a", "b"}, same), p.Each(outer, "parallel", []string{"a"}, same, progress.Parallel(2)))
	}).Advance(0)
	assert.Len(t, f.calls, 2)
	f.expect(kstatus.Failed, "another context than its own")
}

func TestIdempotencyKeyCostsNoWrite(t *testing.T) {
	writes := func(h progress.Handler) int {
		f := newFixture(t)
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error { return p.Once(ctx, "a", h) }).Settle()
		return f.writes()
	}
	assert.Equal(t, writes(func(context.Context) error { return nil }), writes(func(ctx context.Context) error { progress.IdempotencyKey(ctx); return nil }))
}

func TestResultSurvivesAnUnfinishedAttempt(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		var started []string
		f.failing("poll", retry.Waiting(errBoom)).start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			var id string
			return p.Once(ctx, "create", func(context.Context) error {
				if id == "" {
					id, started = "id", append(started, w.Spec.Size)
				}
				return f.fail["poll"]
			}, progress.Result(&id), progress.Input(w.Spec.Size))
		}).Advance(time.Minute)
		f.editAndRestart(recolor)
		f.editAndRestart(resize("large"))
		f.failing("poll", nil).Settle()
		f.expect(kstatus.Current)
		f.editAndRestart(resize("huge"))
		assert.Equal(t, []string{"small", "large", "huge"}, started)
	})
}

func TestStepErrorsFieldsHoldWhileItBacksOff(t *testing.T) {
	f := newFixture(t).failing("a", retry.Transient(errBoom, retry.Reason("Quota")))
	var seen []string
	f.start(f.treating(func(err error) error {
		var step *progress.StepError
		require.ErrorAs(t, err, &step)
		seen = append(seen, step.Step+" "+string(step.State)+" "+step.Reason+" "+strconv.Itoa(step.Attempts))
		return err
	})).Advance(0)
	assert.Equal(t, []string{"a Retrying Quota 1", "a Retrying Quota 1"}, seen)
}

// operator runs one operation, whose token is its size and its number.
type operator struct {
	*fixture
	byKey   map[string]string
	starts  []string // Each request, with what it knew of earlier ones.
	ended   map[string]error
	settled progress.Tokens[string]
}

func newOperator(f *fixture, opts ...progress.Option) *operator {
	o := &operator{fixture: f, byKey: map[string]string{}, ended: map[string]error{}}
	f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) (err error) {
		o.settled, err = reconciler.Settle(ctx, p, "op", o.operation(w))
		return err
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) (err error) {
		switch w.Spec.Color {
		case "off":
			return nil
		case "forget":
			p.Forget("op")
			return nil
		}
		w.Status.ID, err = reconciler.Operate(ctx, p, "op", o.operation(w), append(opts, progress.Input(w.Spec.Size))...)
		return err
	})
	return o
}

func (o *operator) operation(w widget) progress.Operation[string] {
	return progress.Operation[string]{
		Start: func(ctx context.Context, earlier progress.Tokens[string]) (string, error) {
			key := progress.IdempotencyKey(ctx)
			require.Equal(o.t, key, o.record("op").Starting, "the start is saved first")
			if err := o.fail["refuse"]; err != nil {
				return "", err
			}
			if o.byKey[key] == "" {
				o.byKey[key] = w.Spec.Size + strconv.Itoa(len(o.byKey)+1)
			}
			o.starts = append(o.starts, o.byKey[key]+"<"+earlier.Succeeded+"!"+earlier.Failed)
			return o.byKey[key], o.fail["answer"]
		},
		Poll: func(ctx context.Context, token string) (bool, error) {
			require.Equal(o.t, strconv.Quote(token), o.record("op").Token, "the token is saved before a poll")
			if err := o.step("poll")(ctx); err != nil {
				return false, err
			}
			err, ended := o.ended[token]
			return ended, err
		},
	}
}

func (o *operator) end(token string, err error) {
	o.ended[token] = err
	o.Advance(10 * time.Minute)
}

func TestOperationIsPolledToItsEndBeforeTheNextStarts(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		o := newOperator(f)
		o.Advance(time.Minute)
		o.editAndRestart(resize("large"))
		o.editAndRestart(resize("huge"))
		o.end("small1", nil)
		o.expect(kstatus.InProgress, "its operation is running")
		assert.Equal(t, "small1", o.Object().Status.ID)
		o.editAndRestart(resize("large"))
		o.editAndRestart(resize("huge"))
		o.end("huge2", nil)
		o.expect(kstatus.Current)
		assert.Equal(t, []string{"small1<!", "huge2<small1!"}, o.starts)
	})
}

func TestLostStartIsRepeatedWithItsKeyAndNotTakenForEitherInput(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		o := newOperator(f.failing("refuse", errDown))
		o.Advance(0)
		o.failing("refuse", nil).failing("answer", errDown).editAndRestart(resize("large"))
		o.failing("answer", nil).editAndRestart(resize("small"))
		o.end("large1", nil)
		o.expect(kstatus.InProgress)
		o.end("small2", nil)
		o.expect(kstatus.Current)
		assert.Equal(t, []string{"large1<!", "large1<!", "small2<large1!"}, o.starts)
	})
}

func TestFailedOperationsAndNotFailedPollsSpendTheBudget(t *testing.T) {
	o := newOperator(newFixture(t).failing("poll", errDown), progress.Policy(retry.Policy{MaxAttempts: 2}))
	o.Advance(time.Hour)
	o.expect(kstatus.InProgress, "polling its operation: the server is down")
	o.failing("poll", nil)
	o.end("small1", errBoom)
	o.end("small2", errBoom)
	o.expect(kstatus.Failed, "gave up after attempt 2: boom")
	assert.Equal(t, []string{"small1<!", "small2<!small1"}, o.starts)
	o.Delete()
	require.Nil(t, o.Settle())
	assert.Equal(t, progress.Tokens[string]{Failed: "small2"}, o.settled)
}

func TestPollsWriteNothingAndKeepToTheirDelay(t *testing.T) {
	o := newOperator(newFixture(t).failing("poll", retry.Waiting(errBoom, retry.After(10*time.Minute))))
	o.Advance(time.Minute)
	o.Requests()
	for range 58 {
		o.Edit(relabel)
		o.Advance(time.Minute)
	}
	assert.Equal(t, 6, o.calls["poll"])
	assert.Zero(t, o.writes())
}

func TestPollsKeepToTheirDelayWhateverBringsAPass(t *testing.T) {
	for name, c := range map[string]struct {
		resync time.Duration
		bring  func(o *operator, child *corev1.ConfigMap)
	}{
		"a child's event": {bring: func(o *operator, child *corev1.ConfigMap) {
			child.Data = map[string]string{"after": child.ResourceVersion}
			require.NoError(o.t, o.Client().Update(o.t.Context(), child))
		}},
		"a resync":                  {resync: 30 * time.Second, bring: func(*operator, *corev1.ConfigMap) {}},
		"an edit outside the input": {bring: func(o *operator, _ *corev1.ConfigMap) { o.Edit(recolor) }},
	} {
		for how, err := range map[string]error{
			"waiting": retry.Waiting(errBoom, retry.After(10*time.Minute)),
			"failing": retry.Transient(errBoom, retry.After(10*time.Minute)),
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
					f.opts.Resync = c.resync
					f.opts.Paused = func(widget) bool { f.calls["pass"]++; return false }
					o := newOperator(f.failing("poll", err))
					owner := metav1.NewControllerRef(o.Advance(time.Minute), testapi.WidgetKind)
					child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "child", OwnerReferences: []metav1.OwnerReference{*owner}}}
					require.NoError(t, o.Client().Create(t.Context(), child))
					o.Advance(0)
					for minute := 2; minute <= 25; minute++ {
						passes := o.calls["pass"]
						c.bring(o, child)
						o.Advance(time.Minute)
						require.Greater(t, o.calls["pass"], passes, "no pass in minute %d", minute)
						require.Equal(t, 1+minute/10, o.calls["poll"], "after %d minutes", minute)
					}
					o.expect(kstatus.InProgress, "boom")
					assert.Len(t, o.starts, 1)
				})
			})
		}
	}
}

func TestOperationPastItsDeadlineIsStillPolledBeforeTheNext(t *testing.T) {
	o := newOperator(newFixture(t), progress.Policy(retry.Policy{Deadline: time.Hour}))
	o.Advance(2 * time.Hour)
	o.expect(kstatus.Failed, "ran out of time")
	o.editAndRestart(resize("large"))
	assert.Len(t, o.starts, 1)
	o.end("small1", nil)
	assert.Equal(t, []string{"small1<!", "large2<small1!"}, o.starts)
}

func TestCleanupSettlesWhatMayHaveBeenStarted(t *testing.T) {
	for name, c := range map[string]struct {
		fail  string
		err   error
		color string
		want  string
	}{
		"running":          {want: "small1"},
		"answer lost":      {fail: "answer", err: errDown, want: "small1"},
		"no longer called": {color: "off", want: "small1"},
		"forgotten":        {color: "forget", want: "small1"},
		"refused":          {fail: "refuse", err: retry.Terminal(errBoom)},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOperator(newFixture(t).failing(c.fail, c.err))
			o.Advance(0)
			o.editAndRestart(func(w widget) { w.Spec.Color = c.color })
			clear(o.fail)
			o.Delete()
			require.Equal(t, c.want != "", o.Advance(time.Minute) != nil)
			o.end("small1", nil)
			assert.Nil(t, o.Object())
			assert.Equal(t, c.want, o.settled.Succeeded)
			assert.Len(t, o.byKey, min(len(c.want), 1))
		})
	}
}

func TestTokenIsSavedAtShutdown(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		_, err := reconciler.Operate(ctx, p, "op", progress.Operation[int]{
			Start: func(context.Context, progress.Tokens[int]) (int, error) { cancel(); return 7, nil },
			Poll:  func(context.Context, int) (bool, error) { return true, errors.New("polled after shutdown") },
		})
		return err
	}})
	_, err := r.Reconcile(ctx, firstKey)
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(s.objects["0"].Status.Progress[name].Steps, func(rec progress.Record) bool { return rec.Token == "7" }))
}

func TestStepInsideAnOperationIsANamedError(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		_, err := reconciler.Operate(ctx, p, "op", progress.Operation[int]{
			Start: func(ctx context.Context, _ progress.Tokens[int]) (int, error) { return 1, f.step("start")(ctx) },
			Poll:  func(ctx context.Context, _ int) (bool, error) { _ = p.Once(ctx, "a", f.step("a")); return true, nil },
		})
		return err
	}).Advance(time.Hour)
	f.expect(kstatus.Failed, "a step was called inside it")
	assert.Equal(t, map[string]int{"start": 1}, f.calls)
}
