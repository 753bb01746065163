package reconciler_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

func TestSecondControllerOwnsOneCondition(t *testing.T) {
	theirs := progress.Ledger{Version: 1, UID: "u", Steps: []progress.Record{{Name: "x", State: progress.Succeeded}}}
	f := newFixture(t).failing("paint", retry.Terminal(errBoom))
	f.opts.Mode = reconciler.OwnCondition("Painted")
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		w.Status.Progress = nil
		_, _ = conditions.Conclude(w, errBoom)
		return f.provisions(ctx, p, w)
	}, func(w widget) {
		w.Status.Progress = progress.Status{"main.example.com": theirs}
		w.Generation = 1
		_, _ = conditions.Conclude(w, nil)
	})
	ready := f.condition("Ready")
	f.Settle()
	assert.Equal(t, metav1.ConditionFalse, f.condition("Painted").Status)
	assert.Contains(t, f.condition("Painted").Message, "boom")

	f.fail["paint"] = nil
	f.Edit(recolor)
	w := f.Settle()
	assert.True(t, conditions.IsTrue(w, "Painted"))
	assert.Equal(t, int64(1), w.Status.ObservedGeneration)
	assert.Equal(t, ready, f.condition("Ready"))
	assert.Equal(t, theirs, w.Status.Progress["main.example.com"])
	assert.Len(t, w.Status.Conditions, 2)

	f.Edit(annotate(pausedKey, "true"))
	assert.True(t, conditions.IsTrue(f.Settle(), "PaintedPaused"))
}

func progressOnly[T progress.Object](t *testing.T, body reconciler.Func[T]) *reconcilertest.Sim[T] {
	return reconcilertest.New(t, reconcilertest.Config[T]{Scheme: scheme, Options: func(*reconcilertest.Sim[T]) reconciler.Options[T] {
		return reconciler.Options[T]{Name: name, Store: storage.Annotations(), Mode: reconciler.ProgressOnly(), Reconcile: body}
	}})
}

func TestOwnAnnotationsDoNotReopenStepsOnADeployment(t *testing.T) {
	calls := 0
	s := progressOnly(t, func(ctx context.Context, p *reconciler.Pass, _ *appsv1.Deployment) error {
		return p.Once(ctx, "notify", func(context.Context) error { calls++; return errBoom })
	})
	s.Create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "d"}})
	d := s.Advance(10 * time.Second)
	assert.Equal(t, 4, calls)
	assert.Equal(t, int64(5), d.Generation)
	assert.Zero(t, d.Status)

	s.Edit(func(d *appsv1.Deployment) { d.Spec.Paused = true })
	s.Advance(0)
	assert.Equal(t, 5, calls)
	assert.Equal(t, 1, s.Records().Steps[0].Attempts)
}

func TestSecretIsReopenedWithoutAGenerationAndNoneOfItIsStored(t *testing.T) {
	calls := 0
	s := progressOnly(t, func(ctx context.Context, p *reconciler.Pass, secret *corev1.Secret) error {
		return errors.Join(
			p.Once(ctx, "upload", func(context.Context) error { return nil }, progress.Input(secret.Data)),
			p.Once(ctx, "verify", func(context.Context) error { calls++; return retry.Terminal(errBoom) }),
		)
	})
	s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "s"}, Data: map[string][]byte{"key": []byte("hunter2")}})
	stored, err := json.Marshal(s.Advance(time.Hour).ObjectMeta)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "hunter2")
	assert.NotContains(t, string(stored), "aHVudGVyMg")
	assert.Equal(t, 1, calls)
	s.Edit(func(secret *corev1.Secret) { secret.Data["key"] = []byte("other") })
	s.Advance(time.Hour)
	assert.Equal(t, 2, calls)
}

func TestUnstructuredObjectKeepsWhatThePassDoesNotKnow(t *testing.T) {
	type loose = *unstructured.Unstructured
	for storeName, store := range map[string]progress.Store{"status": storage.Status(), "annotations": storage.Annotations()} {
		t.Run(storeName, func(t *testing.T) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) string {
				s := reconcilertest.New(t, reconcilertest.Config[loose]{Options: func(*reconcilertest.Sim[loose]) reconciler.Options[loose] {
					return reconciler.Options[loose]{
						Name: name, Kind: testapi.PlanetKind, Store: store,
						Cleanup: func(context.Context, *reconciler.Pass, loose) error { return nil },
						Reconcile: func(ctx context.Context, p *reconciler.Pass, u loose) error {
							return errors.Join(
								p.Once(ctx, "count", func(context.Context) error { u.Object["status"].(map[string]any)["count"] = 1<<60 + 1; return nil }),
								p.Once(ctx, "other", func(context.Context) error { return nil }),
							)
						},
					}
				}})
				u := &unstructured.Unstructured{}
				require.NoError(t, u.UnmarshalJSON([]byte(`{"kind":"Planet","metadata":{"name":"p"},"status":{"observedGeneration":-1,"conditions":[
					{"type":"Theirs","status":"True","reason":"Set","message":"","lastTransitionTime":"2020-01-01T00:00:00Z","severity":"low"}]}}`)))
				s.Create(u)
				data, err := s.Settle().MarshalJSON()
				require.NoError(t, err)
				require.True(t, conditions.IsReady(s.Object()))
				require.Contains(t, string(data), `"severity":"low"`)
				require.Contains(t, string(data), `"count":1152921504606846977`)
				return strings.Join(s.Object().GetFinalizers(), ",")
			})
		})
	}
}

func TestWaitingForOnesOwnRolloutFeedsNoLoop(t *testing.T) {
	s := progressOnly(t, func(ctx context.Context, p *reconciler.Pass, d *appsv1.Deployment) error {
		return p.Ensure(ctx, "rollout", func(context.Context) error {
			if d.Status.ObservedGeneration != d.Generation {
				return retry.Waiting(errBoom)
			}
			return nil
		})
	})
	s.Create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "d"}})
	for range 10 {
		s.Advance(time.Second)
		s.Edit(func(d *appsv1.Deployment) { d.Status.ObservedGeneration = d.Generation })
	}
	assert.Equal(t, int64(3), s.Settle().Generation)

	s.Edit(func(d *appsv1.Deployment) { d.Spec.Paused = true })
	s.Advance(time.Minute)
	require.Len(t, s.Records().Steps, 1, "a long wait is stored after all")
	assert.Equal(t, s.Clock().Now().Add(-time.Minute), s.Records().Steps[0].WaitingSince.Time())
}

func TestProgressIsKeptOnAnObjectWhoseStatusIsNoObject(t *testing.T) {
	type loose = *unstructured.Unstructured
	s := reconcilertest.New(t, reconcilertest.Config[loose]{Options: func(*reconcilertest.Sim[loose]) reconciler.Options[loose] {
		return reconciler.Options[loose]{
			Name: name, Kind: testapi.PlanetKind, Store: storage.Annotations(), Mode: reconciler.ProgressOnly(),
			Reconcile: func(ctx context.Context, p *reconciler.Pass, _ loose) error {
				return p.Once(ctx, "visit", func(context.Context) error { return nil })
			},
		}
	}})
	s.Create(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "p"}, "status": "ok"}})
	assert.Equal(t, "ok", s.Settle().Object["status"])
	assert.Len(t, s.Records().Steps, 1)
}

func TestInputThatJSONWouldNotSeeIsRefused(t *testing.T) {
	type serial struct{ Number big.Int }
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return errors.Join(
			p.Once(ctx, "by value", f.step("by value"), progress.Input(serial{})),
			p.Once(ctx, "by pointer", f.step("by pointer"), progress.Input(&serial{}, []serial{{}})),
		)
	}).Settle()
	f.expect(kstatus.Failed, "big.Int has data in an unexported field")
	assert.Equal(t, map[string]int{"by pointer": 1}, f.calls)
}
