package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
	"github.com/headway/headway/test/internal/cloud"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/rig"
)

// Its controllers act in all namespaces, so this does not run beside other tests.
func TestBesideTheControllerManager(t *testing.T) {
	cluster.StartProcess(t, cluster.Program(t, "kube-controller-manager"),
		"--kubeconfig", env.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200",
		"--controllers=garbagecollector,namespace,deployment,replicaset")
	for name, test := range map[string]func(*testing.T, *rig.Scene){
		"a ConfigMap is collected with its owner":          configMapIsCollected,
		"a ConfigMap by name outlives its object":          configMapByNameStays,
		"cleanup finishes in a terminating namespace":      cleanupInTerminatingNamespace,
		"a ReplicaSet does not trust inherited records":    inheritedRecordsAreNotTrusted,
		"a step waits for a child Deployment":              stepWaitsForChild,
		"the informer example announces each rollout once": informerExampleAnnounces,
		"an undone rollout is applied again":               undoneRolloutIsAppliedAgain(alive),
		"an undone rollout is applied after a restart":     undoneRolloutIsAppliedAgain(restarted),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.New(t, env))
		})
	}
}

func configMapIsCollected(t *testing.T, s *rig.Scene) {
	p := s.Process(rig.ControllerRuntime)
	rig.Run(p, widgetController(s, p.Store(rig.ConfigMap)))
	rig.Run(p, reconciler.Options[*testapi.Planet]{Store: p.Store(rig.ConfigMap), Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *testapi.Planet) error {
		return p.Once(ctx, "form", s.Steps.Handler("form"))
	}})
	w, planet := s.Widget("w", smallRed), &testapi.Planet{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Create(planet)
	awaitConfigMaps(s, 2)
	p.AwaitQuiet()
	p.Stop()

	s.Delete(w)
	assert.Equal(t, planet.UID, awaitConfigMaps(s, 1)[0].OwnerReferences[0].UID)
	s.Delete(planet)
	awaitConfigMaps(s, 0)
}

func configMapByNameStays(t *testing.T, s *rig.Scene) {
	p := s.Process(rig.ControllerRuntime)
	opts := widgetController(s, p.Store(rig.ConfigMap))
	opts.ByName = true
	rig.Run(p, opts)
	w := s.Widget("w", smallRed)
	s.Await(w, kstatus.Current)
	p.AwaitQuiet()

	// With this policy the object goes only after the collector has dealt with it.
	require.NoError(t, s.Client.Delete(t.Context(), w, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	s.AwaitGone(w)
	s.Await(s.Widget("w", smallRed), kstatus.Current)
	assertRuns(s, 1, 1)
}

func cleanupInTerminatingNamespace(t *testing.T, s *rig.Scene) {
	s.Steps.Set("scrap", errors.New("the yard is shut"))
	p := s.Process(rig.ControllerRuntime)
	opts := widgetController(s, p.Store(rig.ConfigMap))
	opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ *testapi.Widget) error {
		return errors.Join(p.Once(ctx, "drain", s.Steps.Handler("drain")), p.Once(ctx, "scrap", s.Steps.Handler("scrap")))
	}
	rig.Run(p, opts)
	w := s.Widget("w", smallRed)
	s.Await(w, kstatus.Current)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Delete(namespace)
	awaitConfigMaps(s, 0)
	s.AwaitCalls("scrap", s.Steps.Count("scrap")+3)
	s.AwaitCondition(w, conditions.Reconciling, metav1.ConditionTrue, "the yard is shut")
	assertOneBackoff(t, rig.Brisk, s.Steps.Calls("scrap"))

	s.Steps.Set("scrap", nil)
	s.AwaitGone(w)
	assert.Equal(t, 1, s.Steps.Count("drain"))
	assertRuns(s, 1, 1)
}

func inheritedRecordsAreNotTrusted(t *testing.T, s *rig.Scene) {
	p := s.Process(rig.ControllerRuntime)
	rig.Run(p, reconciler.Options[*appsv1.Deployment]{
		Mode: reconciler.ProgressOnly(), Store: storage.Annotations(), ByName: true,
		Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *appsv1.Deployment) error {
			return p.Once(ctx, "register", s.Steps.Handler("deployment"))
		},
	})
	d := createWebDeployment(s)
	awaitRecord(s, d, "register", progress.Succeeded)
	var sets appsv1.ReplicaSetList
	s.Eventually(func(c *assert.CollectT) {
		require.NoError(c, s.Client.List(t.Context(), &sets, client.InNamespace(s.Namespace)))
		require.Len(c, sets.Items, 1)
		assert.Contains(c, sets.Items[0].Annotations, s.Controller+"/deployment-progress")
	})

	rig.Run(p, reconciler.Options[*appsv1.ReplicaSet]{
		Mode: reconciler.ProgressOnly(), Store: storage.Annotations(), ByName: true,
		Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *appsv1.ReplicaSet) error {
			return p.Once(ctx, "register", s.Steps.Handler("replicaset"))
		},
	})
	awaitRecord(s, &sets.Items[0], "register", progress.Succeeded)
	p.AwaitQuiet()
	assert.LessOrEqual(t, len(p.Writes())-len(p.Conflicts()), 2, "one record on each")
	assert.Equal(t, 1, s.Steps.Count("deployment"))
	assert.Equal(t, 1, s.Steps.Count("replicaset"))
	assert.Empty(t, p.Errors())
}

func stepWaitsForChild(_ *testing.T, s *rig.Scene) {
	d := createWebDeployment(s)
	s.Patch(d, `{"spec":{"replicas":1}}`) // No node will run its pod.
	rig.Run(s.Process(rig.ControllerRuntime), widgetOptions{Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *testapi.Widget) error {
		return p.Ensure(ctx, "rollout", func(ctx context.Context) error {
			child, err := s.Clientset.AppsV1().Deployments(s.Namespace).Get(ctx, "web", metav1.GetOptions{})
			if err != nil {
				return err
			}
			return kstatus.AllCurrent(child)
		})
	}})
	w := s.Widget("w", smallRed)
	s.Await(w, kstatus.InProgress, "Deployment web is InProgress")
	s.Patch(d, `{"spec":{"progressDeadlineSeconds":1}}`)
	s.Await(w, kstatus.Failed, "Deployment web is Failed")

	s.Patch(d, `{"spec":{"replicas":0}}`)
	s.Await(d, kstatus.Current)
	s.Annotate(w, "retry", "now")
	s.Await(w, kstatus.Current)
}

func informerExampleAnnounces(t *testing.T, s *rig.Scene) {
	webhook := cloud.Start(t)
	webhook.Answer(func(cloud.Call) cloud.Answer { return cloud.Answer{Code: http.StatusServiceUnavailable} })
	announced := func() (images []string) {
		for _, call := range webhook.All() {
			var news struct{ Images []string }
			if assert.NoError(t, json.Unmarshal([]byte(call.Body), &news)) && call.Code == http.StatusOK {
				images = append(images, news.Images...)
			}
		}
		return images
	}
	kubeconfig := s.Account(rig.Rule("apps", "deployments", "get", "list", "watch", "patch"), sendEvents).Kubeconfig()
	start := func() *cluster.Process {
		return cluster.StartProcess(t, env.Example(t, "informer"), "--kubeconfig", kubeconfig, "--namespace", s.Namespace, "--webhook", webhook.URL)
	}
	record := func(c *assert.CollectT, d *appsv1.Deployment) {
		assert.Contains(c, d.Annotations["announcer.example.com/deployment-progress"], `"state":"Succeeded"`)
	}

	first, d := start(), createWebDeployment(s)
	assert.Equal(t, corev1.EventTypeWarning, s.AwaitEvent(d, `step "announce"`, "503").Type)
	webhook.Answer(nil)
	s.AwaitThat(d, func(c *assert.CollectT) { record(c, d) })
	first.Kill()

	start()
	other := d.DeepCopy()
	other.ObjectMeta = s.Meta("other")
	other.Spec.Template.Spec.Containers[0].Image = "other:1"
	s.Create(other)
	s.AwaitThat(other, func(c *assert.CollectT) { record(c, other) })
	s.Patch(d, `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:2"}]}}}}`)
	s.Eventually(func(c *assert.CollectT) { assert.Equal(c, []string{"web:1", "other:1", "web:2"}, announced()) })
}
