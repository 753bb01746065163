package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

// passesFor returns how many passes a new object gets at once under the filter. Its events
// come during the pass if early is set, and otherwise after it.
func passesFor(t *testing.T, early bool, body reconciler.Func[widget], tamper func(updated widget)) (passes int) {
	s, r := newShelf(t, 1, options{Reconcile: body, Resync: time.Hour})
	require.True(t, r.NeedsPass(s.objects["0"], s.objects["0"]))
	for again := true; again; passes++ {
		var late [][2]widget
		again, s.watch = false, func(old, updated widget) {
			if updated = updated.DeepCopy(); tamper != nil && passes == 0 {
				tamper(updated)
			}
			if early {
				again = r.NeedsPass(old, updated) || again
			} else {
				late = append(late, [2]widget{old, updated})
			}
		}
		delay, err := r.Reconcile(t.Context(), firstKey)
		require.NoError(t, err)
		for _, e := range late {
			again = r.NeedsPass(e[0], e[1]) || again
		}
		again = again || delay == time.Millisecond
		require.Less(t, passes, 20)
	}
	assert.True(t, r.NeedsPass(s.objects["0"], s.objects["0"]), "an informer's resync is no write")
	return passes
}

func TestFilterDropsOnlyWritesThatNeedNoPass(t *testing.T) {
	done := func(context.Context) error { return nil }
	steps := func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return errors.Join(p.Once(ctx, "a", done), p.Once(ctx, "b", done), p.Ensure(ctx, "c", done))
	}
	for name, tc := range map[string]struct {
		body   reconciler.Func[widget]
		tamper func(widget)
		passes int
	}{
		"only the library's fields": {steps, nil, 1},
		"one phase per pass": {func(_ context.Context, _ *reconciler.Pass, w widget) error {
			w.Status.Count = min(w.Status.Count+1, 4)
			return nil
		}, nil, 5},
		"a label": {func(_ context.Context, p *reconciler.Pass, _ widget) error { return p.SetLabel("k", "v") }, nil, 2},
		"the author's field, and a poll": {func(_ context.Context, _ *reconciler.Pass, w widget) error {
			w.Status.ID = "id"
			return retry.Waiting(errBoom)
		}, nil, 1},
		"another version":     {steps, func(w widget) { w.ResourceVersion += "0" }, 2},
		"another object":      {steps, func(w widget) { w.UID = "other" }, 2},
		"the records dropped": {steps, func(w widget) { w.Status.Progress = nil }, 2},
	} {
		for _, early := range []bool{false, true} {
			assert.Equal(t, tc.passes, passesFor(t, early, tc.body, tc.tamper), "%s, early: %v", name, early)
		}
	}
}

func TestFilterEndsTheLoopOfAFunctionWithStepsThatErasesTheVerdict(t *testing.T) {
	var s *shelf
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) error {
		erase := `{"metadata":{"resourceVersion":"` + w.ResourceVersion + `"},"status":{"conditions":null}}`
		_, err := s.Patch(ctx, firstKey, types.MergePatchType, []byte(erase), metav1.PatchOptions{}, "status")
		require.NoError(t, err)
		s.objects["0"].DeepCopyInto(w)
		return p.Ensure(ctx, "a", func(context.Context) error { return retry.Terminal(errBoom) })
	}})
	again := r.NeedsPass(s.objects["0"], s.objects["0"])
	s.watch = func(old, updated widget) { r.NeedsPass(old, updated.DeepCopy()) }
	for passes := 0; again; passes++ {
		require.Less(t, passes, 3)
		delay, err := r.Reconcile(t.Context(), firstKey)
		require.NoError(t, err)
		again = delay > 0
	}
	assert.True(t, conditions.IsTrue(s.objects["0"], conditions.Stalled))
}

func TestFilterAddsNoPassThatAGenerationPredicateWouldDrop(t *testing.T) {
	for _, writesItself := range []bool{false, true} {
		var s *shelf
		s, r := newShelf(t, 1, options{Reconcile: reconciler.Wrap(func(ctx context.Context, w widget) (time.Duration, error) {
			if w.Status.Count++; writesItself {
				_, err := s.Patch(ctx, firstKey, types.MergePatchType,
					fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"count":%d}}`, w.ResourceVersion, w.Status.Count), metav1.PatchOptions{}, "status")
				s.objects["0"].DeepCopyInto(w)
				return 0, err
			}
			return 0, nil
		})})
		require.True(t, r.NeedsPass(s.objects["0"], s.objects["0"]))
		passedOn := 0
		s.watch = func(old, updated widget) {
			if r.NeedsPass(old, updated.DeepCopy()) {
				passedOn++
			}
		}
		for range 3 {
			delay, err := r.Reconcile(t.Context(), firstKey)
			require.NoError(t, err)
			assert.Zero(t, delay)
		}
		assert.Equal(t, 3, passedOn)
		assert.True(t, conditions.IsReady(s.objects["0"]))
	}
}

func TestFilterHidesNoEditOfAKindWithoutAGeneration(t *testing.T) {
	type service = *corev1.Service
	seen, edit := "", false
	s := reconcilertest.New(t, reconcilertest.Config[service]{Scheme: scheme, Filter: true, Options: func(s *reconcilertest.Sim[service]) reconciler.Options[service] {
		return reconciler.Options[service]{Name: name, Mode: reconciler.OwnCondition("Synced"), Store: inMemory(nil), Reconcile: func(ctx context.Context, _ *reconciler.Pass, svc service) error {
			if seen = svc.Spec.ExternalName; edit {
				svc.Status.Conditions, edit = nil, false
				require.NoError(t, s.Client().Status().Update(ctx, svc))
				s.Edit(func(svc service) { svc.Spec.ExternalName = "edited" })
			}
			return nil
		}}
	}})
	s.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "s"}})
	s.Settle()
	edit = true
	s.Enqueue()
	s.Settle()
	assert.Equal(t, "edited", seen)
}

func TestConfigMapIsReadAgainBeforeAOnceRunsAndForARetryRequest(t *testing.T) {
	getConfigMap := call{Verb: "get", Target: "ConfigMap"}
	input := "first"
	f := &fixture{t: t, store: inConfigMap}
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		if input == "first" {
			return p.Once(ctx, "a", f.step("a"))
		}
		return errors.Join(p.Once(ctx, "a", f.step("a")), p.Once(ctx, "b", f.step("b")))
	}).Settle()
	assert.Equal(t, "0 + 0", f.cost(func() { f.Edit(relabel); f.Settle() }))

	input = "second"
	f.refuse(getConfigMap, errDown)
	f.poke()
	f.Advance(time.Minute)
	assert.Zero(t, f.calls["b"])
	f.Intercept(nil)
	f.Settle()
	assert.Equal(t, map[string]int{"a": 1, "b": 1}, f.calls)

	f.Requests()
	f.Edit(annotate(retryKey, "1"))
	f.Settle()
	assert.Contains(t, f.Requests(), getConfigMap)
}

func TestEditThatMendsAStepNeedsNoReadUnlessTheProcessIsNew(t *testing.T) {
	for restart, cost := range map[bool]string{false: "2 + 0", true: "2 + 1"} {
		f := newFixture(t).failing("paint", errBoom)
		f.start(f.provisions).Advance(time.Minute)
		if restart {
			f.Restart()
			f.Advance(0)
		}
		assert.Equal(t, cost, f.cost(func() { f.failing("paint", nil).Edit(recolor); f.Settle() }))
	}
}
