package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

func TestTheLibrarysOwnWritesAreNoInput(t *testing.T) {
	for name, input := range map[string]func(w widget) any{
		"annotations": func(w widget) any { return w.Annotations },
		"a copy":      func(w widget) any { all := map[string]string{}; maps.Copy(all, w.Annotations); return all },
		"a field":     func(w widget) any { return struct{ Z, A map[string]string }{w.Labels, w.Annotations} },
		"a template":  func(w widget) any { return metav1.ObjectMeta{Name: "child", Annotations: w.Annotations} },
		"metadata":    func(w widget) any { return w.ObjectMeta },
		"the object":  func(w widget) any { return w },
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					return p.Once(ctx, "a", f.step("a"), progress.Input(input(w)))
				}).Settle()
				f.editAndRestart(annotate(retryKey, "1"))
				f.Settle()
				assert.Equal(t, 1, f.calls["a"])
				f.Edit(annotate("team", "blue"))
				f.Settle()
				assert.Equal(t, 2, f.calls["a"])
			})
		})
	}
}

func TestPhaseIsNoInput(t *testing.T) {
	for _, input := range []func(w widget) any{func(w widget) any { return w }, func(w widget) any { return w.Status }} {
		f := newFixture(t)
		f.opts.Phase = func(w widget, state reconciler.State) { w.Status.ID = fmt.Sprint(state) }
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Once(ctx, "a", f.step("a"), progress.Input(input(w)))
		}).Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, 1, f.calls["a"])
	}
}

func TestOwnConditionsAsAnInputAreANamedError(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Once(ctx, "a", f.step("a"), progress.Input(w.Status.Conditions))
	}).Settle()
	f.expect(kstatus.Failed, "the object's own conditions")
	assert.Equal(t, 1, f.calls["a"])
}

func TestSecretsRecordsHoldNoDigestThatOthersCanCompute(t *testing.T) {
	calls := 0
	start := func() *reconcilertest.Sim[*corev1.Secret] {
		s := reconcilertest.New(t, reconcilertest.Config[*corev1.Secret]{Scheme: scheme, Options: func(s *reconcilertest.Sim[*corev1.Secret]) reconciler.Options[*corev1.Secret] {
			return reconciler.Options[*corev1.Secret]{
				Name: name, Mode: reconciler.ProgressOnly(), Store: storage.ConfigMap(s.ConfigMaps, storage.ConfigMapOptions{}),
				Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *corev1.Secret) error {
					return p.Once(ctx, "a", func(context.Context) error { calls++; return retry.Terminal(errBoom) })
				},
			}
		}})
		s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "s"}, Data: map[string][]byte{"password": []byte("1234")}})
		s.Advance(time.Minute)
		return s
	}
	guess, s := start(), start()
	require.Equal(t, guess.Object().UID, s.Object().UID)
	assert.NotEqual(t, guess.Records().Steps[0].SpecDigest, s.Records().Steps[0].SpecDigest, "a right guess is not confirmed")

	password := func(value string) func(*corev1.Secret) {
		return func(s *corev1.Secret) { s.Data["password"] = []byte(value) }
	}
	for i, step := range []struct {
		act   func()
		calls int
	}{
		{s.Restart, 0},
		{func() { s.Edit(func(s *corev1.Secret) { s.Labels = map[string]string{"a": "b"} }) }, 0},
		{func() { s.Edit(password("5678")) }, 1},
		{func() { s.Edit(password("9012")); s.Restart() }, 1},
	} {
		calls = 0
		step.act()
		s.Advance(time.Minute)
		assert.Equal(t, step.calls, calls, "at %d", i)
	}
}

func TestSecretInputIsKeyedByTheUID(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: "one"}, Data: map[string][]byte{"password": []byte("1234")}}
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.Once(ctx, "a", f.step("a"), progress.SecretInput(secret.UID, secret.Data))
	})
	for i, edit := range []func(){func() {}, func() { secret.UID = "two" }, func() { secret.Data["password"] = []byte("5678") }} {
		edit()
		f.poke()
		f.poke()
		assert.Equal(t, i+1, f.calls["a"])
	}
	secret.UID = ""
	f.poke()
	f.expect(kstatus.Failed, "the UID given to SecretInput is empty")
}

func TestManyOnceStepsAreSavedInBatches(t *testing.T) {
	recordsSent := func(steps int) (sent int) {
		f := newFixture(t)
		f.admit = func(w widget) error { sent += len(w.Status.Progress[name].Steps); return nil }
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) (err error) {
			for i := range steps {
				err = errors.Join(err, p.Once(ctx, "s"+strconv.Itoa(i), f.step("any")))
			}
			return err
		}).Settle()
		require.Equal(t, steps, f.calls["any"])
		return sent
	}
	assert.Less(t, recordsSent(1000), 10*recordsSent(100))
}

func TestTenTimesTheOnceStepsSendAtMostFifteenTimesTheBytes(t *testing.T) {
	bytesSent := func(steps int) (sent int) {
		runs := 0
		s, r := newShelf(t, 1, options{Clock: clocktesting.NewFakePassiveClock(time.Now()), Reconcile: func(ctx context.Context, p *reconciler.Pass, _ widget) (err error) {
			for _, step := range keys(steps) {
				err = errors.Join(err, p.Once(ctx, step, func(context.Context) error { runs++; return nil }, progress.Input(step)))
			}
			return err
		}})
		s.vet = func(patch string) error { sent += len(patch); return nil }
		_, err := r.Reconcile(t.Context(), firstKey)
		require.NoError(t, err)
		verdict, err := kstatus.Of(s.objects["0"])
		require.NoError(t, err)
		require.Equal(t, kstatus.Current, verdict.Status)
		require.Equal(t, steps, runs)
		t.Logf("%d steps send %d bytes", steps, sent)
		return sent
	}
	assert.LessOrEqual(t, bytesSent(1000), 15*bytesSent(100))
}

func TestEditThatRerunsTenTimesTheStepsSendsAtMostFifteenTimesTheBytes(t *testing.T) {
	bytesSent := func(steps int) (sent int) {
		runs := 0
		s, r := newShelf(t, 1, options{Clock: clocktesting.NewFakePassiveClock(time.Now()), Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) (err error) {
			for _, step := range keys(steps) {
				err = errors.Join(err, p.Once(ctx, step, func(context.Context) error { runs++; return nil }, progress.Input(w.Spec.Size)))
			}
			return errors.Join(err, p.Once(ctx, "other", func(context.Context) error { runs++; return nil }, progress.Input(w.Spec.Color)))
		}})
		writes := 0
		s.vet = func(patch string) error { sent, writes = sent+len(patch), writes+1; return nil }
		for _, size := range []string{"small", "large"} {
			sent, writes = 0, 0
			s.objects["0"].Spec.Size = size
			s.objects["0"].Generation++
			_, err := r.Reconcile(t.Context(), firstKey)
			require.NoError(t, err)
		}
		require.True(t, conditions.IsReady(s.objects["0"]))
		require.Equal(t, 2*steps+1, runs)
		require.Len(t, s.objects["0"].Status.Progress[name].Steps, steps+1)
		assert.Less(t, writes, 26)
		t.Logf("%d steps send %d bytes", steps, sent)
		return sent
	}
	assert.LessOrEqual(t, bytesSent(1000), 15*bytesSent(100))
}

func TestEditOfManyStepsThatIsTakenBackAfterACrashLeavesNoneBehind(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		applied, crash := map[string]string{}, false
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) (err error) {
			for i, step := range keys(60) {
				err = errors.Join(err, p.Once(ctx, step, func(context.Context) error {
					return f.Do(map[bool]string{true: "last", false: "apply"}[i == 50], func() error { applied[step] = w.Spec.Size; return nil })
				}, progress.Input(w.Spec.Size)))
			}
			return errors.Join(err, p.Once(ctx, "mail", f.step("mail")))
		}).Settle()
		f.atCall(call{Verb: "call", Target: "last"}, 1, func() error {
			crash = true
			f.Edit(resize("small"))
			return reconcilertest.CrashAfter
		})
		f.Edit(resize("large"))
		f.Settle()
		require.True(t, crash)
		f.expect(kstatus.Current)
		for step, size := range applied {
			assert.Equal(t, "small", size, step)
		}
		assert.Equal(t, map[string]int{"mail": 1}, f.calls)
	})
}

// manySteps calls thirty steps that an edit of the size reruns.
func (f *fixture) manySteps(ctx context.Context, p *reconciler.Pass, w widget) (err error) {
	for _, step := range keys(30) {
		err = errors.Join(err, p.Once(ctx, step, func(context.Context) error { return f.Do("apply", func() error { return nil }) }, progress.Input(w.Spec.Size)))
	}
	return err
}

func TestCrashAmongManyRerunsRepeatsNoStepThatCouldLeaveAResourceBehind(t *testing.T) {
	id := ""
	for _, option := range []progress.Option{progress.KeepInput(), progress.Result(&id), nil} {
		f := newFixture(t)
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return errors.Join(f.manySteps(ctx, p, w), p.Once(ctx, "tag", f.step("tag"), progress.Input(w.Name)), p.Once(ctx, "volume", func(ctx context.Context) error {
				if id = "id"; option == nil {
					id = progress.IdempotencyKey(ctx)
				}
				return f.step("volume")(ctx)
			}, progress.Input(w.Name), option))
		}).Settle()
		f.atCall(call{Verb: "call", Target: "apply"}, 26, func() error { return reconcilertest.CrashAfter })
		f.Edit(resize("large"))
		f.Settle()
		assert.Contains(t, f.Timeline().String(), "crash")
		assert.Equal(t, map[string]int{"tag": 1, "volume": 1}, f.calls)
	}
}

func TestRefusalAfterManyRerunsRepeatsNoOtherStep(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.admit = func(w widget) error {
			if w.Status.Size == "huge" {
				return invalid("status.size", "huge")
			}
			return nil
		}
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			err := errors.Join(f.manySteps(ctx, p, w), p.Once(ctx, "other", f.step("other"), progress.Input(w.Name)))
			w.Status.Size = w.Spec.Size
			return err
		}).Settle()
		f.Edit(resize("huge"))
		f.Advance(time.Minute)
		f.expect(kstatus.Failed)
		f.Edit(resize("large"))
		f.Settle()
		assert.Equal(t, 1, f.calls["other"])
	})
}

func TestSlowStepKeepsItsWriteAfterManyOthers(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		var before, during progress.State
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) (err error) {
			for i := range 30 {
				err = errors.Join(err, p.Once(ctx, "s"+strconv.Itoa(i), f.step("any")))
			}
			return errors.Join(err,
				p.Once(ctx, "quick", func(context.Context) error { before = f.record("s29").State; return nil }),
				p.Once(ctx, "slow", func(context.Context) error { during = f.record("slow").State; return nil }, progress.Slow()))
		}).Settle()
		f.expect(kstatus.Current)
		require.Empty(t, before, "quick successes are saved in batches by now")
		assert.Equal(t, progress.Running, during)
	})
}

func TestLongStepIsSavedAtOnceAfterManyOthers(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) (err error) {
		for i := range 30 {
			err = errors.Join(err, p.Once(ctx, "s"+strconv.Itoa(i), f.step("any")))
		}
		return errors.Join(err, p.Once(ctx, "long", func(context.Context) error { f.elapse(time.Minute); return nil }),
			p.Once(ctx, "last", func(context.Context) error { f.calls["saved"] = len(f.record("long").State); return nil }))
	}).Settle()
	assert.Positive(t, f.calls["saved"])
}

func TestMostKeysOfNinetyBytesFit(t *testing.T) {
	keys := make([]string, 4999)
	for i := range keys {
		keys[i] = fmt.Sprintf("%090d", i)
	}
	eachStore(t, map[string]storeMaker{"status": inStatus, "configmap": inConfigMap}, func(t *testing.T, f *fixture) {
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return p.Each(ctx, "members", keys, f.eachKey(""), progress.Input(w.Spec.Size))
		}).Settle()
		f.Edit(resize("large"))
		f.Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, 2, f.calls[keys[0]])
	})
}

func TestDataThatJSONWouldDropIsANamedError(t *testing.T) {
	type address struct {
		Host string
		port int
	}
	type tagged struct {
		Host string
		port int `json:"-"`
	}
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		_, err := reconciler.OnceValue(ctx, p, "result", func(context.Context) (address, error) { return address{"h", 1}, nil })
		return errors.Join(err, p.Once(ctx, "input", f.step("input"), progress.Input(address{"h", 1})), p.Once(ctx, "tagged", f.step("tagged"), progress.Input(tagged{"h", 1})))
	}).Settle()
	f.expect(kstatus.Failed, `step "input" is invalid`, `step "result" failed`, "export the fields")
	assert.Equal(t, map[string]int{"tagged": 1}, f.calls)
}
