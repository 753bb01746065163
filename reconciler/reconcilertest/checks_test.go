package reconcilertest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

func label(ctx context.Context, s *sim, w widget) error {
	before := w.DeepCopy()
	w.Labels = map[string]string{"seen": "yes"}
	return s.Client().Patch(ctx, w, client.MergeFrom(before))
}

// inStep runs f as the handler of a Once, with the context of the function around it.
func inStep(f func(ctx context.Context, s *sim, w widget) error) body {
	return func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
		return p.Once(ctx, "step", func(context.Context) error { return f(ctx, s, w) })
	}
}

func TestClientCallThatDiscardsStatusIsReported(t *testing.T) {
	for name, tc := range map[string]struct {
		body body
		want string
	}{
		"a patch": {inStep(func(ctx context.Context, s *sim, w widget) error { w.Status.ID = "id"; return label(ctx, s, w) }), "(patch Widget) threw away status that was not saved yet: status.id."},
		"a get": {inStep(func(ctx context.Context, s *sim, w widget) error {
			w.Status.Details = map[string]string{"a": "b"}
			return s.Client().Get(ctx, keyOf("w"), w)
		}), "(get Widget) threw away status that was not saved yet: status.details.a."},
		"the function's condition": {func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
			_, _ = conditions.Set(w, metav1.Condition{Type: "Synced", Status: "True", Reason: "Synced"})
			return p.Ensure(ctx, "step", func(ctx context.Context) error { return s.Client().Update(ctx, w) })
		}, "status.conditions.Synced.status"},
	} {
		t.Run(name, func(t *testing.T) {
			output := failuresOf(func(t reconcilertest.TB) { start(t, config(tc.body)).Advance(0) })
			assert.Contains(t, output, tc.want)
			assert.Contains(t, output, "set status after the call, or make the call on a copy")
		})
	}
}

func TestClientCallThatLosesNothingIsNotReported(t *testing.T) {
	for name, body := range map[string]body{
		"set after the call": inStep(func(ctx context.Context, s *sim, w widget) error {
			err := label(ctx, s, w)
			w.Status.ID = "id"
			return err
		}),
		"a call on a copy": inStep(func(ctx context.Context, s *sim, w widget) error {
			w.Status.ID = "id"
			return label(ctx, s, w.DeepCopy())
		}),
		"saved by the call": inStep(func(ctx context.Context, s *sim, w widget) error {
			w.Status.ID = "id"
			return s.Client().Status().Update(ctx, w)
		}),
		"a finished step's output": func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
			return errors.Join(
				p.Once(ctx, "create", func(context.Context) error { w.Status.ID = "id"; return nil }, progress.Batched()),
				p.Once(ctx, "label", func(ctx context.Context) error { return label(ctx, s, w) }, progress.Batched()),
			)
		},
		"outside any step": func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
			if w.Status.ID = "id"; w.Labels != nil {
				return nil
			}
			return label(ctx, s, w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) string {
				id := start(t, config(body)).Settle().Status.ID
				require.Equal(t, "id", id)
				return id
			})
		})
	}
}

func TestProgressAnnotationCopiedToAChildIsReported(t *testing.T) {
	copies := func(store progress.Store, to func(*appsv1.Deployment) *metav1.ObjectMeta) string {
		c := changed(config(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
			d := &appsv1.Deployment{ObjectMeta: ownedBy(w, "web")}
			_, err := controllerutil.CreateOrUpdate(ctx, s.Client(), d, func() error { to(d).Annotations = w.Annotations; return nil })
			return errors.Join(err, p.Once(ctx, "step", func(context.Context) error { return nil }))
		}), func(_ *sim, opts *reconciler.Options[widget]) { opts.Store = store })
		return failuresOf(func(t reconcilertest.TB) {
			s := start(t, c)
			s.Edit(func(w widget) { w.Annotations = map[string]string{"team": "a"} })
			s.Settle()
		})
	}
	itself := func(d *appsv1.Deployment) *metav1.ObjectMeta { return &d.ObjectMeta }
	pods := func(d *appsv1.Deployment) *metav1.ObjectMeta { return &d.Spec.Template.ObjectMeta }
	assert.Contains(t, copies(storage.Annotations(), itself), "to Deployment default/web, at metadata.annotations.widgets.example.com/widget-progress")
	assert.Contains(t, copies(storage.Annotations(), pods), `leave out the keys that start with "widgets.example.com/"`)
	assert.Empty(t, copies(storage.Status(), pods))
}

func TestLoopsAreReportedWithWhatChanges(t *testing.T) {
	// everySecond writes once a second until the count is reached.
	everySecond := func(count int64) body {
		var last time.Time
		return func(_ context.Context, s *sim, p *reconciler.Pass, w widget) error {
			if w.Status.Count == count {
				return nil
			}
			p.RequeueAfter(time.Second)
			if s.Clock().Now().Sub(last) < time.Second {
				w.Status.Items = []string{} // No change as JSON, and yet no pass at rest.
				return nil
			}
			last = s.Clock().Now()
			w.Status.Count++
			return nil
		}
	}
	warmUp := func(t reconcilertest.TB, b body) *sim {
		s := start(t, config(b))
		s.Advance(10 * time.Second)
		return s
	}
	assert.Regexp(t, `(?s)each pass writes.*"count":\s+int64\(36\d\d\)`, failuresOf(func(t reconcilertest.TB) { warmUp(t, everySecond(-1)).Settle() }))
	assert.Equal(t, int64(500), warmUp(t, everySecond(500)).Settle().Status.Count, "a cursor finishes")

	assert.Regexp(t, `(?s)each pass writes.*ConfigMap default/c.*"n"`, failuresOf(func(t reconcilertest.TB) {
		start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
			cm := &corev1.ConfigMap{ObjectMeta: ownedBy(w, "c")}
			_, err := controllerutil.CreateOrUpdate(ctx, s.Client(), cm, func() error { cm.Data = map[string]string{"n": cm.ResourceVersion}; return nil })
			return err
		})).Settle()
	}))
}

func TestIntervalThatWritesIsNoLoop(t *testing.T) {
	s := start(t, config(func(ctx context.Context, _ *sim, p *reconciler.Pass, _ widget) error {
		return p.Once(ctx, "renew", func(context.Context) error { return nil }, progress.Every(time.Second))
	}))
	s.Advance(time.Minute)
	assert.True(t, conditions.IsReady(s.Settle()))
}

func TestWrappedFunctionThatWritesItsOwnObjectIsExplored(t *testing.T) {
	// Its condition has a reason that the conventions refuse.
	synced := metav1.Condition{Type: "Synced", Status: "True", Reason: "all is well", LastTransitionTime: metav1.Unix(1000, 0)}
	for name, write := range map[string]func(ctx context.Context, c client.Client, w widget) error{
		"update": func(ctx context.Context, c client.Client, w widget) error {
			meta.SetStatusCondition(&w.Status.Conditions, synced)
			return c.Status().Update(ctx, w)
		},
		"merge patch": func(ctx context.Context, c client.Client, w widget) error {
			before := w.DeepCopy()
			meta.SetStatusCondition(&w.Status.Conditions, synced)
			return c.Status().Patch(ctx, w, client.MergeFrom(before))
		},
		"apply": func(ctx context.Context, c client.Client, w widget) error {
			u := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": []metav1.Condition{synced}}}}
			u.SetGroupVersionKind(testapi.WidgetKind)
			u.SetNamespace(w.Namespace)
			u.SetName(w.Name)
			return c.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("mine"), client.ForceOwnership)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := wrapped(func(ctx context.Context, s *sim, w widget) error {
				if w.DeletionTimestamp != nil {
					controllerutil.RemoveFinalizer(w, ownFinalizer)
					return s.Client().Update(ctx, w)
				}
				if err := write(ctx, s.Client(), w); err != nil {
					return err
				}
				return rollsOut(ctx, s, nil, w)
			})
			c.Others = succeed
			assert.Greater(t, reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
				s := start(t, c)
				w := s.Settle()
				require.Equal(t, kstatus.Current, verdictOf(w))
				require.True(t, meta.IsStatusConditionTrue(w.Status.Conditions, "Synced"))
				s.Delete()
				return s.Settle() == nil && !exists(s, &appsv1.Deployment{ObjectMeta: named("w")})
			}), 50)
		})
	}
}

func TestExploreAllowsForChildrenThatRightlyVary(t *testing.T) {
	reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
		suffix := strings.ToLower(rand.Text())
		return conditions.IsReady(start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
			secret := &corev1.Secret{ObjectMeta: ownedBy(w, "password")}
			_, err := controllerutil.CreateOrUpdate(ctx, s.Client(), secret, func() error {
				if secret.Data == nil {
					secret.StringData = map[string]string{"password": rand.Text(), "user": "admin"}
				}
				return nil
			})
			if err != nil {
				return err
			}
			w.Status.ID = string(secret.UID)
			return errors.Join(
				client.IgnoreAlreadyExists(s.Client().Create(ctx, &corev1.Pod{ObjectMeta: ownedBy(w, "pod-"+suffix)})),
				client.IgnoreAlreadyExists(s.Client().Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, "v"+strconv.FormatInt(w.Generation, 10))})),
			)
		})).Settle())
	})
}

func TestScenarioThatNeedsEveryStateSeenIsToldWhatToSkip(t *testing.T) {
	explore := func(skipped ...reconcilertest.Fault) string {
		return failuresOf(func(t reconcilertest.TB) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) counts {
				seen := counts{}
				s := variant{skipped: skipped}.start(t, config(func(_ context.Context, _ *sim, _ *reconciler.Pass, w widget) error {
					seen[w.Spec.Size] = 1
					return nil
				}))
				s.Settle()
				s.Edit(resize("medium"))
				s.Settle()
				s.Edit(resize("large"))
				s.Settle()
				return seen
			})
		})
	}
	assert.Contains(t, explore(), "add MissedState to Config.SkipFaults")
	assert.Empty(t, explore(reconcilertest.MissedState))
}

func TestScenarioThatCannotGoOnWithoutTheControllerIsNotBlamed(t *testing.T) {
	for name, wait := range map[string]func(s *sim){
		"it polls": func(s *sim) {
			for !conditions.IsReady(s.Advance(time.Second)) {
				s.Enqueue()
			}
		},
		"it plays a child": func(s *sim) { s.Settle(); s.Play(kstatus.Current, &appsv1.Deployment{ObjectMeta: named("medium")}) },
		"it panics":        func(s *sim) { _ = s.Settle().Status.Items[1] },
	} {
		t.Run(name, func(t *testing.T) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
				s := start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
					if w.Status.Items = []string{"always"}; w.Spec.Size == "small" {
						return nil
					}
					w.Status.Items = append(w.Status.Items, "later")
					return client.IgnoreAlreadyExists(s.Client().Create(ctx, &appsv1.Deployment{ObjectMeta: named(w.Spec.Size)}))
				}))
				s.Settle()
				s.Edit(resize("medium"))
				wait(s)
				s.Edit(resize("large"))
				return conditions.IsReady(s.Settle())
			})
		})
	}
}

func TestInterceptCanMakeTheControllerMissAState(t *testing.T) {
	var seen []string
	s := start(t, config(func(_ context.Context, _ *sim, _ *reconciler.Pass, w widget) error {
		seen = append(seen, w.Spec.Size)
		return nil
	}))
	s.Settle()
	s.Intercept(func(reconcilertest.Call) error { s.Intercept(nil); return reconcilertest.MissedState })
	for _, size := range []string{"medium", "large"} {
		s.Edit(resize(size))
		s.Settle()
	}
	assert.Equal(t, []string{"small", "large"}, slices.Compact(seen))
}

func TestExploreTriesSeveralObjectsAndTwoFaults(t *testing.T) {
	c := config(rollsOut)
	c.Others, c.Disturb = succeed, resize("medium")
	second := &testapi.Widget{ObjectMeta: named("b"), Spec: testapi.Spec{Size: "small"}}
	reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
		s := start(t, c)
		s.Create(second)
		s.Settle()
		s.For(second).Edit(resize("large"))
		s.Settle()
		s.For(second).Delete()
		return conditions.IsReady(s.Settle())
	})
	assert.Greater(t, reconcilertest.Explore(t, 2, func(t reconcilertest.TB) bool { return conditions.IsReady(start(t, c).Settle()) }), 500)
}
