package reconcilertest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

type (
	widget = *testapi.Widget
	sim    = reconcilertest.Sim[widget]
	// body is a reconcile function that can reach its Sim.
	body = func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error
)

var scheme = func() *k8sruntime.Scheme {
	s := k8sruntime.NewScheme()
	if err := errors.Join(testapi.AddToScheme(s), clientgoscheme.AddToScheme(s)); err != nil {
		panic(err)
	}
	return s
}()

func config(f body) reconcilertest.Config[widget] {
	return reconcilertest.Config[widget]{Scheme: scheme, Options: func(s *sim) reconciler.Options[widget] {
		return reconciler.Options[widget]{
			Name: "widgets.example.com", Store: storage.Status(),
			Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) error { return f(ctx, s, p, w) },
		}
	}}
}

func start(t reconcilertest.TB, config reconcilertest.Config[widget]) *sim {
	s := reconcilertest.New(t, config)
	s.Create(&testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}, Spec: testapi.Spec{Size: "small"}})
	return s
}

// spy is a test that is expected to fail.
type spy struct{ output strings.Builder }

func (*spy) Helper()                             {}
func (*spy) Name() string                        { return "TestMine" }
func (*spy) FailNow()                            { runtime.Goexit() }
func (s *spy) Errorf(format string, args ...any) { fmt.Fprintf(&s.output, format+"\n", args...) }

func failuresOf(test func(t reconcilertest.TB)) string {
	s, done := &spy{}, make(chan struct{})
	go func() { defer close(done); test(s) }()
	<-done
	return s.output.String()
}

func TestFaultyReconcilersAreReported(t *testing.T) {
	edits := func(edit func(s *sim, w widget)) body {
		return func(_ context.Context, s *sim, _ *reconciler.Pass, w widget) error { edit(s, w); return nil }
	}
	stamps := func(now func(*sim) time.Time) body {
		return edits(func(s *sim, w widget) {
			w.Status.Conditions = append(w.Status.Conditions[:0:0], metav1.Condition{Type: "Synced", Status: "True", Reason: "Synced", LastTransitionTime: metav1.NewTime(now(s))})
		})
	}
	for name, tc := range map[string]struct {
		body body
		want string
	}{
		"a counter":            {edits(func(_ *sim, w widget) { w.Status.Count++ }), "each pass writes"},
		"the real time":        {stamps(func(*sim) time.Time { return time.Now() }), "changes the status on every pass"},
		"the fake time":        {stamps(func(s *sim) time.Time { return s.Clock().Now() }), "changes the status on every pass"},
		"a spec edit":          {edits(func(_ *sim, w widget) { w.Spec.Color = "red" }), "changed the object's spec in memory"},
		"a label":              {edits(func(_ *sim, w widget) { w.Labels = map[string]string{"a": "b"} }), "changed the object's labels"},
		"an annotation":        {edits(func(_ *sim, w widget) { w.Annotations = map[string]string{"a": "b"} }), "changed the object's annotations"},
		"a finalizer":          {edits(func(_ *sim, w widget) { w.Finalizers = []string{"a/b"} }), "changed the object's finalizers"},
		"an endless failure":   {func(context.Context, *sim, *reconciler.Pass, widget) error { return errors.New("boom") }, "still at work on it after 1h"},
		"an invalid condition": {edits(func(_ *sim, w widget) { w.Status.Conditions = []metav1.Condition{{Type: "Synced", Status: "Yes"}} }), "breaks the conventions"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Contains(t, failuresOf(func(t reconcilertest.TB) { start(t, config(tc.body)).Settle() }), tc.want)
		})
	}
}

func TestSoundReconcilersAreNotReported(t *testing.T) {
	created := metav1.NewTime(time.Unix(1000, 123))
	c := config(func(_ context.Context, _ *sim, _ *reconciler.Pass, w widget) error {
		w.Spec.Color = "a default"
		w.Status.Conditions = append(w.Status.Conditions[:0:0], metav1.Condition{Type: "Built", Status: "True", Reason: "Built", LastTransitionTime: created})
		return nil
	})
	c.EditsInMemory = true
	assert.True(t, conditions.IsReady(start(t, c).Settle()))
}

func TestMisuseOfTheSimIsNamed(t *testing.T) {
	idle := config(func(context.Context, *sim, *reconciler.Pass, widget) error { return nil })
	for want, test := range map[string]func(t reconcilertest.TB){
		"Options is not set":   func(t reconcilertest.TB) { reconcilertest.New(t, reconcilertest.Config[widget]{}) },
		"one object at a time": func(t reconcilertest.TB) { s := start(t, idle); s.Create(s.Object()) },
		"does not exist":       func(t reconcilertest.TB) { reconcilertest.New(t, idle).Delete() },
		"no new finalizers": func(t reconcilertest.TB) {
			s := start(t, idle)
			s.Edit(func(w widget) { w.Finalizers = []string{"a/b"} })
			s.Delete()
			s.Edit(func(w widget) { w.Finalizers = []string{"a/b", "a/c"} })
		},
	} {
		assert.Contains(t, failuresOf(test), want)
	}
}

func TestClientReachesChildrenAndTheObject(t *testing.T) {
	ctx, passes := context.Background(), 0
	s := start(t, config(func(context.Context, *sim, *reconciler.Pass, widget) error { passes++; return nil }))
	w, c := s.Settle(), s.Client()

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}}
	for _, write := range []func() error{
		func() error { return c.Create(ctx, pod) },
		func() error { return c.Update(ctx, pod) },
		func() error { return c.Patch(ctx, pod, client.MergeFrom(pod)) },
		func() error { return c.Status().Update(ctx, pod) },
		func() error { return c.Status().Patch(ctx, pod, client.MergeFrom(pod)) },
		func() error { return c.Apply(ctx, corev1apply.ConfigMap("c", "default"), client.FieldOwner("test")) },
		func() error { return c.Delete(ctx, pod) },
	} {
		before := passes
		require.NoError(t, write())
		s.Advance(0)
		assert.Equal(t, before+1, passes, "a write by the test brings a pass")
	}
	var pods corev1.PodList
	require.NoError(t, c.List(ctx, &pods))
	assert.Empty(t, pods.Items)

	stale := w.DeepCopy()
	w.Spec.Color, w.Status.ID = "red", "dropped"
	require.NoError(t, c.Update(ctx, w))
	assert.Equal(t, int64(2), w.Generation)
	assert.Empty(t, w.Status.ID)
	assert.True(t, apierrors.IsConflict(c.Status().Update(ctx, stale)))
	assert.ErrorContains(t, c.Patch(ctx, w, client.RawPatch(types.StrategicMergePatchType, []byte("{}"))), "takes only updates")
	assert.Empty(t, s.Requests()[1:], "only the controller's requests count")
}

func TestSetLabelBesideAnotherWritersEditIsNoUnsavedEdit(t *testing.T) {
	for name, edit := range map[string]func(widget){
		"spec":       func(w widget) { w.Spec.Color = "blue" },
		"label":      func(w widget) { metav1.SetMetaDataLabel(&w.ObjectMeta, "theirs", "1") },
		"annotation": func(w widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, "theirs", "1") },
		"finalizer":  func(w widget) { w.Finalizers = []string{"example.com/theirs"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, config(func(ctx context.Context, _ *sim, p *reconciler.Pass, _ widget) error {
				return errors.Join(
					p.Once(ctx, "a", func(context.Context) error { return p.SetLabel("ours", "1") }),
					p.Once(ctx, "b", func(context.Context) error { return nil }))
			}))
			edited := false
			s.Intercept(func(c reconcilertest.Call) error {
				if c.Verb == "patch" && !edited {
					edited = true
					s.Edit(edit)
				}
				return nil
			})
			assert.Equal(t, "1", s.Settle().Labels["ours"])
		})
	}
}
