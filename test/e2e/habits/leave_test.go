package habits

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/rig"
	"github.com/headway/headway/test/internal/shell"
)

func leave(sh *shell.Shell, args ...string) *shell.Job {
	return sh.Start(cluster.Path("contrib", "leave.sh"), args...)
}

func admin(t *testing.T) *shell.Shell { return shell.New(t, env.Env.KubeConfig) }

func conditionTypes(w widget) (names []string) {
	for _, c := range w.Status.Conditions {
		names = append(names, c.Type)
	}
	return names
}

// bySize finishes a step, and then does as the object's size says.
func bySize(ctx context.Context, p *reconciler.Pass, w widget) error {
	w.Status.ID = "kept"
	return errors.Join(p.Once(ctx, "create", func(context.Context) error { return nil }),
		map[string]error{"waiting": retry.Waiting(errNoInput), "stalled": retry.Terminal(errNoInput)}[w.Spec.Size])
}

func TestLeavingRemovesAllThatTheLibraryWrote(t *testing.T) {
	t.Parallel()
	together(t, map[string]rig.Store{"status": rig.Status, "annotations": rig.Annotations, "configmap": rig.ConfigMap}, func(t *testing.T, store rig.Store) {
		var s *rig.Scene // The conventions that a scene checks hold only until leaving.
		require.True(t, t.Run("run", func(run *testing.T) { s = stalledAndPaused(run, store) }))
		s.T = t
		sh, all := admin(t), &testapi.WidgetList{}
		assert.Contains(t, leave(sh, s.Controller, "widgets.test.example.com", "-n", s.Namespace, "--dry-run").Exits(0), "would clean Widget "+s.Namespace+"/stalled")
		s.Await(&testapi.Widget{ObjectMeta: s.Meta("stalled")}, kstatus.Failed)

		leave(sh, s.Controller, "widgets.test.example.com", "--namespace="+s.Namespace).Exits(0)
		require.NoError(t, s.Client.List(t.Context(), all, client.InNamespace(s.Namespace)))
		require.Len(t, all.Items, 2, "the one that was being deleted is gone")
		for _, w := range all.Items {
			assert.Empty(t, w.Status.Conditions)
			assert.Equal(t, testapi.Status{ID: "kept", Conditions: w.Status.Conditions}, w.Status)
			assert.Equal(t, map[string]string{s.Controller + "/mine": "kept"}, w.Annotations)
			assert.Equal(t, []string{"example.com/other"}, w.Finalizers)
			s.Await(&w, kstatus.Current)
		}
		var configMaps corev1.ConfigMapList
		require.NoError(t, s.Client.List(t.Context(), &configMaps, client.InNamespace(s.Namespace)))
		require.Len(t, configMaps.Items, 1)
		assert.Equal(t, "of-another-kind", configMaps.Items[0].Name)
	})
}

// stalledAndPaused runs a controller, and stops it with an object in each state.
func stalledAndPaused(t *testing.T, store rig.Store) *rig.Scene {
	s := rig.New(t, env)
	p := s.Process(rig.ControllerRuntime)
	rig.Run(p, reconciler.Options[widget]{Store: p.Store(store), Reconcile: bySize, Cleanup: bySize})
	ready, stalled, waiting := s.Widget("ready", testapi.Spec{}), s.Widget("stalled", testapi.Spec{Size: "stalled"}), s.Widget("waiting", testapi.Spec{Size: "waiting"})
	s.Await(ready, kstatus.Current)
	s.Await(stalled, kstatus.Failed)
	s.Await(waiting, kstatus.InProgress, "no input")
	s.Annotate(ready, "paused", "true")
	s.AwaitCondition(ready, "Paused", "True")
	s.Annotate(stalled, "retry", "1")
	s.AwaitThat(stalled, func(c *assert.CollectT) { assert.Contains(c, stalled.Annotations, s.Controller+"/retry-handled") })
	p.Stop()
	s.Delete(waiting)
	for _, w := range []widget{ready, stalled} {
		s.Annotate(w, "mine", "kept")
		s.Patch(w, `{"metadata":{"finalizers":["`+s.Controller+`/finalizer","example.com/other"]}}`)
	}
	other := &corev1.ConfigMap{ObjectMeta: s.Meta("of-another-kind")}
	other.Labels = map[string]string{s.Controller + "/progress": "true"}
	other.Annotations = map[string]string{s.Controller + "/progress-of": "Planet.test.example.com//earth"}
	s.Create(other)
	return s
}

func TestLeavingKeepsWhatIsTheFunctions(t *testing.T) {
	t.Parallel()
	together(t, map[string]kstatus.Status{"True": kstatus.Current, "False": kstatus.InProgress}, func(t *testing.T, verdict kstatus.Status) {
		s := newSite(t, env.Client, habit[widget]{reconcile: reports("Ready", onACopy, reconcile.Result{})}, true)
		if s.Create(s.obj); verdict == kstatus.Current {
			s.Create(s.configMap("input"))
		}
		s.start()
		s.reaches(verdict)
		s.stop()
		s.Patch(s.obj, `{"metadata":{"finalizers":["`+controller+`/finalizer"]}}`)
		s.Delete(s.obj)
		before := *meta.FindStatusCondition(s.obj.Status.Conditions, "Ready")
		leave(admin(t), controller, "widgets.test.example.com", "-n", s.Namespace).Exits(0)
		s.Get(s.obj)
		assert.Equal(t, testapi.Status{Conditions: []metav1.Condition{before}}, s.obj.Status)
		assert.Len(t, s.obj.Finalizers, 1)
	})
}

func TestLeavingRemovesTheReadyOfAFunctionThatResyncs(t *testing.T) {
	t.Parallel()
	s := newSite(t, env.Client, habit[widget]{reconcile: reports("Available", onTheObject, later)}, true)
	s.Create(s.obj)
	s.Create(s.configMap("input"))
	s.start()
	s.reaches(kstatus.Current)
	s.stop()
	leave(admin(t), controller, "widgets.test.example.com", "-n", s.Namespace).Exits(0)
	s.Get(s.obj)
	assert.Equal(t, []string{"Available"}, conditionTypes(s.obj))
}

const since = `"reason":"R","message":"m","lastTransitionTime":"2020-01-01T00:00:00Z"`

func stalledWidget(s *rig.Scene) widget {
	w := s.Widget("w", testapi.Spec{})
	s.PatchStatus(w, `{"observedGeneration":1,"conditions":[{"type":"Ready","status":"False",`+since+`},
		{"type":"Stalled","status":"True",`+since+`},{"type":"BackupReady","status":"True",`+since+`}],
		"progress":{"`+s.Controller+`":{"version":1,"object":"o","uid":"u"},"other.example.com":{"version":1,"object":"o","uid":"u"}}}`)
	return w
}

func bareScene(t *testing.T) *rig.Scene {
	namespace := env.Namespace(t)
	return &rig.Scene{T: t, Client: env.Client, Namespace: namespace, Controller: namespace + ".example.com"}
}

func TestLeavingAsASecondControllerKeepsTheVerdict(t *testing.T) {
	t.Parallel()
	for option, want := range map[string][]string{"--condition=BackupReady": {"Ready", "Stalled"}, "--progress-only": {"Ready", "Stalled", "BackupReady"}} {
		s := bareScene(t)
		w := stalledWidget(s)
		leave(admin(t), option, s.Controller, "widgets.test.example.com").Exits(0)
		s.Await(w, kstatus.Failed)
		assert.Equal(t, want, conditionTypes(w))
		assert.NotContains(t, w.Status.Progress, s.Controller)
		assert.Contains(t, w.Status.Progress, "other.example.com")
	}
}

func TestLeavingResetsARequiredObservedGeneration(t *testing.T) {
	t.Parallel()
	s := rig.NewVariant(t, env, rig.Variant{Unwatched: true, Status: func(status *apiextensionsv1.JSONSchemaProps) { status.Required = []string{"observedGeneration"} }})
	w, sh := stalledWidget(s), admin(t)
	s.Eventually(func(c *assert.CollectT) { assert.Contains(c, sh.Kubectl("get", "--raw", "/openapi/v3"), s.Controller) })
	leave(sh, s.Controller, "widgets."+s.Controller).Exits(0)
	s.Get(w)
	assert.Equal(t, []string{"BackupReady"}, conditionTypes(w))
	assert.Zero(t, w.Status.ObservedGeneration)
}

// intercepted returns a shell whose patches each call before on their way to the API server.
func intercepted(t *testing.T, before func()) *shell.Shell {
	target, err := url.Parse(env.Config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(env.Config)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			before()
		}
		proxy.ServeHTTP(response, r)
	}))
	t.Cleanup(server.Close)
	return shell.New(t, fmt.Appendf(nil, `{"current-context": "c", "clusters": [{"name": "c", "cluster": {"server": %q}}],
		"contexts": [{"name": "c", "context": {"cluster": "c"}}]}`, server.URL))
}

func TestLeavingLosesNothingOfAConcurrentWriters(t *testing.T) {
	t.Parallel()
	s := bareScene(t)
	w := stalledWidget(s)
	var patches atomic.Int64
	leave(intercepted(t, func() {
		if patches.Add(1) == 1 {
			w.Status.Conditions = append([]metav1.Condition{condition("Synced", nil)}, w.Status.Conditions...)
			assert.NoError(t, s.Client.Status().Update(t.Context(), w))
		}
	}), s.Controller, "widgets.test.example.com", "-n", s.Namespace).Exits(0)
	s.Get(w)
	assert.Equal(t, []string{"Synced", "BackupReady"}, conditionTypes(w))
}

func TestLeavingFailsIfTheControllerStillRuns(t *testing.T) {
	t.Parallel()
	s := bareScene(t)
	w := stalledWidget(s)
	var patches atomic.Int64
	assert.Contains(t, leave(intercepted(t, func() {
		assert.NoError(t, s.Client.Status().Patch(t.Context(), w, rig.Merge(fmt.Sprintf(`{"status":{"count":%d}}`, patches.Add(1)))))
	}), s.Controller, "widgets.test.example.com", "-n", s.Namespace).Exits(1), "the controller is still running")
}

func TestLeavingAClusterScopedKind(t *testing.T) {
	t.Parallel()
	s := bareScene(t)
	planet := &testapi.Planet{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace, Finalizers: []string{s.Controller + "/finalizer"}}}
	s.Create(planet)
	leave(admin(t), s.Controller, "planets").Exits(0)
	s.Get(planet)
	assert.Empty(t, planet.Finalizers)
	assert.Zero(t, planet.Status.ObservedGeneration)
}

func TestLeavingRefusesBadArguments(t *testing.T) {
	t.Parallel()
	sh := admin(t)
	for cause, args := range map[string][]string{
		"name the controller and one type": {"widgets"},
		"is no controller name":            {`a"b`, "widgets"},
		"is no type of condition":          {"--condition", "a b", "a", "widgets"},
		"needs a value":                    {"a", "widgets", "-n"},
		"the namespace is empty":           {"a", "widgets", "-n", ""},
	} {
		assert.Contains(t, leave(sh, args...).Exits(2), cause)
	}
	assert.Contains(t, leave(sh, "a", "nothings").Exits(1), "cannot look up the type nothings")
}
