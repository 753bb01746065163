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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	databasev1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

func TestUnmetReadyListHoldsBackAWrappedFunction(t *testing.T) {
	for name, c := range map[string]struct {
		ownReady  bool
		readyWhen func(widget) error
	}{
		"alone":                {},
		"beside its own Ready": {ownReady: true},
		"beside ReadyWhen":     {readyWhen: func(widget) error { return nil }},
		"beside both":          {true, func(widget) error { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.opts.Ready, f.opts.ReadyWhen = []conditions.Requirement{{Type: "Approved"}}, c.readyWhen
			f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
				if c.ownReady {
					say(w, "Ready", "True")
				}
				return 0, nil
			})
			approve := func(status metav1.ConditionStatus) {
				f.Edit(func(w widget) {
					_, err := conditions.Set(w, metav1.Condition{Type: "Approved", Status: status, Reason: "Reviewed"})
					assert.NoError(t, err)
				})
				f.requireQuiet()
			}
			f.requireQuiet()
			f.expect(kstatus.InProgress, "Approved")
			approve("False")
			f.expect(kstatus.InProgress, "Approved")
			assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
			approve("True")
			f.expect(kstatus.Current)
			approve("False")
			f.expect(kstatus.InProgress, "Approved")
		})
	}
}

func TestReadyWhenDecidesBeforeTheFunctionsOwnReady(t *testing.T) {
	for name, c := range map[string]struct {
		own     metav1.ConditionStatus
		answer  error
		want    kstatus.Status
		message string
	}{
		"ready over False":   {"False", nil, kstatus.Current, ""},
		"waiting over True":  {"True", errors.New("still growing"), kstatus.InProgress, "still growing"},
		"terminal over True": {"True", retry.Terminal(errBoom), kstatus.Failed, "boom"},
	} {
		for how, write := range writers {
			t.Run(name+" written "+how, func(t *testing.T) {
				f := newFixture(t)
				f.opts.ReadyWhen = func(widget) error { return c.answer }
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					return 0, write(ctx, f.Client(), w, func(w widget) { say(w, "Ready", c.own) })
				}).Advance(time.Minute)
				if how == "by an update" && c.answer != nil { // It writes back the old observedGeneration.
					f.expect(kstatus.InProgress)
				} else {
					f.expect(c.want, c.message)
				}
				assert.Contains(t, f.condition("Ready").Message, c.message)
				assert.Equal(t, c.want == kstatus.Current, conditions.IsReady(f.Object()))
				if how == "not at all" || how == "on a copy" {
					f.requireQuiet()
				} else { // The function writes its Ready back on every call.
					assert.Contains(t, f.log.String(), "Slowing down")
				}
			})
		}
	}
}

// phased starts a wrapped function on a kind that has a phase.
func phased(t *testing.T, f func(context.Context, client.Client, *databasev1.Database) (time.Duration, error)) *reconcilertest.Sim[*databasev1.Database] {
	return phasedWith(t, func(c client.Client) reconciler.Func[*databasev1.Database] {
		return reconciler.Wrap(func(ctx context.Context, db *databasev1.Database) (time.Duration, error) { return f(ctx, c, db) })
	})
}

func phasedWith(t *testing.T, body func(client.Client) reconciler.Func[*databasev1.Database]) *reconcilertest.Sim[*databasev1.Database] {
	type database = *databasev1.Database
	scheme := runtime.NewScheme()
	require.NoError(t, databasev1.AddToScheme(scheme))
	s := reconcilertest.New(t, reconcilertest.Config[database]{Scheme: scheme, Options: func(s *reconcilertest.Sim[database]) reconciler.Options[database] {
		return reconciler.Options[database]{Name: name, Store: storage.Status(), Reconcile: body(s.Client())}
	}})
	s.Create(&databasev1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}})
	return s
}

func TestPhaseThatNeedNotBeTheLastIsReadyOnlyOnceItStays(t *testing.T) {
	for _, writes := range []bool{false, true} {
		publish := errBoom
		s := phased(t, func(ctx context.Context, c client.Client, db *databasev1.Database) (time.Duration, error) {
			if db.Status.Phase == "Publishing" && publish != nil {
				return 0, publish
			}
			next := map[string]string{"": "Allocating", "Allocating": "Provisioned", "Provisioned": "Publishing"}[db.Status.Phase]
			if db.Status.Phase = cmp.Or(next, "Running"); writes {
				return 0, c.Status().Update(ctx, db)
			}
			return 0, nil
		})
		assert.Equal(t, "Publishing", s.Advance(time.Minute).Status.Phase)
		for _, entry := range s.Timeline() {
			assert.Equal(t, kstatus.InProgress, entry.Verdict().Status)
		}
		publish = nil
		assert.Equal(t, "Running", s.Settle().Status.Phase)
		assert.True(t, conditions.IsReady(s.Object()))
	}
}

func TestRequeueInAPhaseThatWasNotTheLastIsAWait(t *testing.T) {
	for last, ready := range map[string]bool{"Ready": false, "Provisioned": true} {
		s := phased(t, func(_ context.Context, _ client.Client, db *databasev1.Database) (time.Duration, error) {
			if db.Status.Phase = last; db.Spec.Size == "" && last == "Ready" {
				return 0, nil
			}
			db.Status.Phase = "Provisioned"
			return 10 * time.Second, nil
		})
		assert.True(t, conditions.IsReady(s.Advance(time.Minute)))
		s.Edit(func(db *databasev1.Database) { db.Spec.Size = "large" })
		assert.Equal(t, ready, conditions.IsReady(s.Advance(time.Minute)), last)
	}
}

func TestFunctionKeepsSeeingItsOwnReadyThatReadyWhenOverrules(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			expired := func(w widget) bool {
				ready := meta.FindStatusCondition(w.Status.Conditions, "Ready")
				return ready != nil && ready.Reason == "Mine"
			}
			f := newFixture(t)
			f.opts.ReadyWhen = func(w widget) error { return map[bool]error{false: errBoom}[expired(w)] }
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if !expired(w) {
					return time.Second, write(ctx, f.Client(), w, func(w widget) { say(w, "Ready", "False") })
				}
				return 0, f.step("shut down")(ctx)
			})
			for range 2 {
				f.requireQuiet()
				f.expect(kstatus.Current)
				assert.True(t, conditions.IsReady(f.Object()))
				assert.NotZero(t, f.calls["shut down"])
				clear(f.calls)
				f.Restart()
			}
		})
	}
}

func TestLeftoverPhaseDoesNotSpeakForAFunctionsOldReady(t *testing.T) {
	paused := false
	s := phased(t, func(_ context.Context, _ client.Client, db *databasev1.Database) (_ time.Duration, err error) {
		if !paused {
			db.Status.Phase = "Ready"
			_, err = conditions.Set(db, metav1.Condition{Type: "Ready", Status: "True", Reason: "Mine"})
		}
		return 30 * time.Second, err
	})
	assert.True(t, conditions.IsReady(s.Advance(time.Minute)))
	paused = true
	s.Edit(func(db *databasev1.Database) { db.Spec.Size = "large" })
	assert.False(t, conditions.IsReady(s.Advance(time.Minute)))
	s.Restart()
	assert.False(t, conditions.IsReady(s.Advance(time.Minute)))
	paused = false
	assert.True(t, conditions.IsReady(s.Advance(time.Minute)))
}

func TestShortRequeueBesideALeftoverPhaseIsAWait(t *testing.T) {
	down := false
	s := phased(t, func(_ context.Context, _ client.Client, db *databasev1.Database) (time.Duration, error) {
		if down {
			return 15 * time.Second, nil
		}
		db.Status.Phase = "Ready"
		return time.Minute, nil
	})
	assert.True(t, conditions.IsReady(s.Advance(time.Minute)))
	down = true
	s.Edit(func(db *databasev1.Database) { db.Spec.Size = "large" })
	assert.False(t, conditions.IsReady(s.Advance(time.Minute)))
	down = false
	assert.True(t, conditions.IsReady(s.Advance(time.Minute)))

	down = true
	s.Edit(func(db *databasev1.Database) { db.Spec.Size = "small" })
	s.Advance(time.Minute)
	for range 2 {
		s.Restart()
		assert.False(t, conditions.IsReady(s.Advance(time.Minute)))
	}
	down = false
	s.Restart()
	assert.True(t, conditions.IsReady(s.Advance(time.Minute)))
}

func TestRequeueBesideAPhaseOfUnknownMeaningNamesTheCure(t *testing.T) {
	s := phased(t, func(_ context.Context, _ client.Client, db *databasev1.Database) (time.Duration, error) {
		db.Status.Phase = "Running"
		return 5 * time.Minute, nil
	})
	verdict := verdictOf(t, s.Advance(time.Hour))
	assert.Equal(t, kstatus.InProgress, verdict.Status)
	assert.Regexp(t, "status.phase is Running.*Options.ReadyWhen", verdict.Message)
}

func TestLongRequeueWithNothingElseNamesTheCure(t *testing.T) {
	for delay, message := range map[time.Duration]string{time.Minute: "run again$", 12 * time.Hour: "run again; .* WrapResyncing$"} {
		f := newFixture(t)
		f.adopt(func(context.Context, widget) (time.Duration, error) { return delay, nil }).Advance(time.Second)
		f.expect(kstatus.InProgress)
		assert.Regexp(t, message, f.condition("Reconciling").Message)
	}
}

func TestStampingEveryConditionMakesNoneTheFunctionsOwn(t *testing.T) {
	for how, write := range writers {
		for _, wrapped := range []bool{true, false} {
			t.Run(fmt.Sprint(how, " ", wrapped), func(t *testing.T) {
				f := newFixture(t)
				body := func(ctx context.Context, w widget) error {
					if w.Spec.Size == "broken" {
						return retry.Terminal(errBoom)
					}
					return write(ctx, f.Client(), w, func(w widget) {
						say(w, "Available", map[bool]metav1.ConditionStatus{true: "False", false: "True"}[w.Spec.Size == "growing"])
						for i := range w.Status.Conditions {
							w.Status.Conditions[i].ObservedGeneration = w.Generation
						}
					})
				}
				if wrapped {
					f.adopt(func(ctx context.Context, w widget) (time.Duration, error) { return 0, body(ctx, w) })
				} else {
					f.start(func(ctx context.Context, _ *reconciler.Pass, w widget) error { return body(ctx, w) })
				}
				for _, size := range []string{"small", "growing", "large", "broken", "small"} {
					f.Edit(resize(size))
					got := f.Advance(time.Minute)
					assert.Equal(t, size != "broken" && (size != "growing" || !wrapped), conditions.IsReady(got), "%s\n%s", size, f.Timeline())
				}
				f.expect(kstatus.Current)
			})
		}
	}
}

func TestEditWhileTheControllerIsDownIsJudgedByTheLastSuccess(t *testing.T) {
	for name, resync := range map[string]time.Duration{"no requeue": 0, "a long one": 5 * time.Minute} {
		for how, write := range writers {
			t.Run(name+", written "+how, func(t *testing.T) {
				f := newFixture(t)
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					if f.fail["rollout"] != nil {
						return 10 * time.Second, nil
					}
					return resync, write(ctx, f.Client(), w, func(w widget) { say(w, "Available", "True") })
				}).Advance(time.Minute)
				f.expect(kstatus.Current)
				f.failing("rollout", errBoom).Edit(recolor)
				f.Restart()
				f.Advance(time.Minute)
				f.expect(kstatus.InProgress, "has asked to run again")
				f.failing("rollout", nil).Advance(time.Minute)
				f.expect(kstatus.Current)
			})
		}
	}
}

func TestFunctionThatAlwaysResyncsIsReadyAfterAnEditWhileTheControllerIsDown(t *testing.T) {
	for _, resync := range []time.Duration{10 * time.Second, 10*time.Second + time.Millisecond} {
		f := newFixture(t)
		f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
			say(w, "Available", "True")
			return resync, nil
		}).requireQuiet()
		assert.Contains(t, f.condition("Ready").Message, "is done, and has asked to run again")
		f.Edit(recolor)
		f.Restart()
		f.Advance(5 * time.Second)
		f.expect(kstatus.Current)
	}
}

func TestReadyFollowsTheRequeueOfTheLastSuccessButNotItsJitter(t *testing.T) {
	for _, delay := range []time.Duration{0, 24 * time.Hour} {
		f := newFixture(t)
		f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
			say(w, "Available", "True")
			return delay + delay/300*time.Duration(f.calls["body"]%20), nil
		}).Advance(time.Minute)
		delay = 5 * time.Minute
		f.Restart()
		f.requireQuiet()
		f.Restart()
		f.Edit(recolor)
		f.Advance(time.Minute)
		f.expect(kstatus.Current)
	}
}

// untyped starts a wrapped function on an object of any kind and spec.
func untyped(t *testing.T, kind string, spec map[string]any, f func(*unstructured.Unstructured) time.Duration) *reconcilertest.Sim[*unstructured.Unstructured] {
	type object = *unstructured.Unstructured
	gvk := testapi.GroupVersion.WithKind(kind)
	s := reconcilertest.New(t, reconcilertest.Config[object]{Scheme: runtime.NewScheme(), Filter: true, Options: func(*reconcilertest.Sim[object]) reconciler.Options[object] {
		return reconciler.Options[object]{Name: name, Kind: gvk, Store: storage.Memory(storage.MemoryOptions{}),
			Reconcile: reconciler.Wrap(func(_ context.Context, u object) (time.Duration, error) { return f(u), nil })}
	}})
	u := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": "default", "name": "u"}, "spec": spec}}
	u.SetGroupVersionKind(gvk)
	s.Create(u)
	return s
}

func verdictOf(t *testing.T, obj runtime.Object) kstatus.Verdict {
	verdict, err := kstatus.Of(obj)
	require.NoError(t, err)
	return verdict
}

func TestRunningIsUnfinishedOnAKindWhoseWorkEnds(t *testing.T) {
	for kind, want := range map[string]kstatus.Status{"SchemaMigration": kstatus.InProgress, "Backup": kstatus.InProgress, "ScheduledBackup": kstatus.Current, "Broker": kstatus.Current} {
		phase := "Running"
		s := untyped(t, kind, nil, func(u *unstructured.Unstructured) time.Duration {
			require.NoError(t, unstructured.SetNestedField(u.Object, phase, "status", "phase"))
			return 0
		})
		assert.Equal(t, want, verdictOf(t, s.Advance(time.Minute)).Status, kind)
		phase = "Succeeded"
		s.Enqueue()
		assert.Equal(t, kstatus.Current, verdictOf(t, s.Advance(time.Second)).Status, kind)
	}
}

func TestShorterRequeueAfterAnEditIsAWaitUnlessTheSpecAsksForIt(t *testing.T) {
	for _, c := range []struct {
		edit  map[string]any
		delay time.Duration
		want  kstatus.Status
	}{
		{map[string]any{"size": "30s", "retryInterval": "30s", "terminationGracePeriodSeconds": int64(30)}, 30 * time.Second, kstatus.InProgress},
		{map[string]any{"interval": "1m", "syncInterval": "30s"}, 30 * time.Second, kstatus.InProgress},
		{map[string]any{"pollInterval": "10s"}, 10 * time.Second, kstatus.InProgress},
		{map[string]any{"pollInterval": "30s"}, 30 * time.Second, kstatus.Current},
		{map[string]any{"refreshInterval": "10s"}, 10 * time.Second, kstatus.Current},
		{map[string]any{"syncPeriodSeconds": int64(30)}, 30 * time.Second, kstatus.Current},
	} {
		delay := time.Minute
		s := untyped(t, "Dashboard", nil, func(u *unstructured.Unstructured) time.Duration {
			require.NoError(t, unstructured.SetNestedField(u.Object, "Synced", "status", "phase"))
			return delay
		})
		require.Equal(t, kstatus.Current, verdictOf(t, s.Advance(time.Second)).Status)
		delay = c.delay
		s.Edit(func(u *unstructured.Unstructured) { u.Object["spec"] = c.edit })
		assert.Equal(t, c.want, verdictOf(t, s.Advance(10*time.Minute)).Status, c.edit)
		s.Restart()
		assert.Equal(t, c.want, verdictOf(t, s.Advance(10*time.Minute)).Status, c.edit)
	}
}

func TestHalfOfALongRequeueIsNoWait(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
		say(w, "Available", "True")
		return map[string]time.Duration{"small": 10 * time.Minute, "large": 5 * time.Minute}[w.Spec.Size], nil
	}).Advance(time.Minute)
	f.Edit(resize("large"))
	f.Advance(time.Minute)
	f.expect(kstatus.Current)
}

func TestErrorTextInTheStatusIsNotReady(t *testing.T) {
	failure := "400 invalid"
	s := untyped(t, "DNSRecord", nil, func(u *unstructured.Unstructured) time.Duration {
		require.NoError(t, unstructured.SetNestedField(u.Object, failure, "status", "lastError"))
		return 0
	})
	verdict := verdictOf(t, s.Advance(time.Minute))
	assert.Equal(t, kstatus.InProgress, verdict.Status)
	assert.Contains(t, verdict.Message, "status.lastError is 400 invalid")
	failure = ""
	assert.Equal(t, kstatus.Current, verdictOf(t, s.Settle()).Status)
}

func TestTooFewReadyReplicasAreNotReady(t *testing.T) {
	ready := int64(0)
	s := untyped(t, "WebApp", map[string]any{"replicas": int64(2)}, func(u *unstructured.Unstructured) time.Duration {
		require.NoError(t, unstructured.SetNestedField(u.Object, ready, "status", "readyReplicas"))
		require.NoError(t, unstructured.SetNestedField(u.Object, int64(0), "status", "availableReplicas"))
		return 0
	})
	for _, want := range []string{"status.availableReplicas is 0 of 2", "status.readyReplicas is 1 of 2"} {
		verdict := verdictOf(t, s.Advance(time.Minute))
		assert.Equal(t, kstatus.InProgress, verdict.Status)
		assert.Contains(t, verdict.Message, want)
		ready++
	}
	assert.Equal(t, kstatus.Current, verdictOf(t, s.Settle()).Status)
	ready = 0
	s.Edit(func(u *unstructured.Unstructured) { u.Object["spec"] = map[string]any{"replicas": int64(0)} })
	assert.Equal(t, kstatus.Current, verdictOf(t, s.Settle()).Status)
}
