package kit

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bucketv1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/rig"
)

func TestKitAgreesWithACluster(t *testing.T) {
	cluster.StartProcess(t, cluster.Program(t, "kube-controller-manager"),
		"--kubeconfig", env.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200",
		"--controllers=garbagecollector,deployment,replicaset,statefulset,job")
	for name, tc := range map[string]struct {
		controller operator
		scenario   func(*stage)
	}{
		"a Deployment rolls out, fails and recovers": {webServer, rollouts},
		"a Job runs before a StatefulSet":            {database, migrations},
		"a wrapped function waits for a Bucket":      {storefront, buckets},
		"several objects share a Secret":             {copier, sharedSecret},
		"owners take their dependents along":         {idle, deletions},
		"writes get the same answers":                {idle, writes},
		"appliers share a built-in object":           {idle, appliesToBuiltIn},
		"appliers share a custom resource":           {idle, appliesToCustom},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			notes := onKit(t, tc.controller, tc.scenario)
			require.NotEmpty(t, notes)
			onCluster(t, tc.controller, tc.scenario, notes)
		})
	}
}

func (s *stage) must(err error) {
	s.t.Helper()
	require.NoError(s.t, err)
}

func (s *stage) widget(name string, spec testapi.Spec) widget {
	w := &testapi.Widget{ObjectMeta: s.meta(name), Spec: spec}
	s.must(s.Create(s.t.Context(), w))
	return w
}

func (s *stage) resize(w widget, size string) {
	s.must(s.Patch(s.t.Context(), w, rig.Merge(`{"spec":{"size":`+strconv.Quote(size)+`}}`)))
}

func rollouts(s *stage) {
	w, d := s.widget("web", testapi.Spec{Size: "v1"}), &appsv1.Deployment{ObjectMeta: s.meta("web")}
	s.expect("Widget web InProgress", "Deployment web InProgress v1")
	s.play(kstatus.Current, d)
	s.expect("Widget web Current")

	s.resize(w, "v2")
	s.expect("Widget web InProgress", "Deployment web InProgress v2")
	s.play(kstatus.InProgress, d)
	s.expect("Widget web InProgress")
	s.play(kstatus.Current, d)
	s.expect("Widget web Current")

	s.must(s.Delete(s.t.Context(), d))
	s.expect("Widget web InProgress", "Deployment web InProgress v2 generation=1")

	// With a deadline of a second, the verdicts before the next play depend on timing.
	awaitImage := func() {
		s.note(func() string {
			return fmt.Sprint(s.Get(s.t.Context(), client.ObjectKeyFromObject(d), d), d.Spec.Template.Spec.Containers[0].Image)
		})
	}
	s.resize(w, "broken")
	awaitImage()
	s.play(kstatus.Failed, d)
	s.expect("Widget web Failed", "Deployment web Failed")

	s.resize(w, "v3")
	awaitImage()
	s.play(kstatus.Current, d)
	s.expect("Widget web Current", "Deployment web Current v3")

	s.must(s.Delete(s.t.Context(), w))
	s.expect("no Widget", "no Deployment")
}

func migrations(s *stage) {
	w, set := s.widget("db", testapi.Spec{Size: "v1"}), &appsv1.StatefulSet{ObjectMeta: s.meta("db")}
	for _, image := range []string{"v1", "v2"} {
		s.resize(w, image)
		job := &batchv1.Job{ObjectMeta: s.meta("migrate-" + image)}
		s.expect("Widget db InProgress", "Job "+job.Name+" InProgress")
		s.play(kstatus.InProgress, job)
		s.expect("Widget db InProgress", "no StatefulSet db InProgress")
		s.play(kstatus.Current, job)
		s.expect("Widget db InProgress", "StatefulSet db InProgress "+image)
		s.play(kstatus.Current, set)
		s.expect("Widget db Current")
	}
	s.resize(w, "v3")
	s.expect("Job migrate-v3 InProgress")
	s.play(kstatus.Failed, &batchv1.Job{ObjectMeta: s.meta("migrate-v3")})
	s.expect("Widget db Failed", "StatefulSet db Current v2")

	s.must(s.Delete(s.t.Context(), w, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	s.expect("no Widget", "no Job", "no StatefulSet")
}

func buckets(s *stage) {
	w, bucket := s.widget("shop", testapi.Spec{Size: "eu"}), &bucketv1.Bucket{ObjectMeta: s.meta("shop")}
	s.expect("Widget shop InProgress id=eu")
	s.play(kstatus.InProgress, bucket)
	s.expect("Widget shop InProgress", "Bucket shop InProgress")
	s.play(kstatus.Current, bucket)
	s.expect("Widget shop Current")

	s.resize(w, "us")
	s.expect("Widget shop InProgress id=us", "Bucket shop InProgress generation=2")
	s.play(kstatus.Failed, bucket)
	s.expect("Widget shop Failed")

	s.must(s.Delete(s.t.Context(), w, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	s.expect("no Widget", "Bucket shop Failed generation=2 owners=[]")
}

func sharedSecret(s *stage) {
	ctx := s.t.Context()
	a := s.widget("a", testapi.Spec{Color: "red"})
	s.widget("b", testapi.Spec{Color: "red"})
	s.widget("c", testapi.Spec{Color: "blue"})
	secret := &corev1.Secret{ObjectMeta: s.meta("red"), StringData: map[string]string{"hint": "one"}}
	s.must(s.Create(ctx, secret))
	s.expect("Widget a Current", "Widget b Current", "Widget c InProgress", "ConfigMap b Current map[hint:one]")

	s.must(s.Patch(ctx, secret, rig.Merge(`{"stringData":{"hint":"two"}}`)))
	s.expect("ConfigMap a Current map[hint:two]", "ConfigMap b Current map[hint:two]")
	s.must(s.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("b")}, rig.Merge(`{"data":{"hint":"meddled"}}`)))
	s.expect("ConfigMap b Current map[hint:two]")

	s.must(s.Delete(ctx, a))
	s.expect("no Widget a", "no ConfigMap a", "ConfigMap b")
}

func deletions(s *stage) {
	ctx := s.t.Context()
	create := func(name string, finalizers []string, owners ...*corev1.ConfigMap) *corev1.ConfigMap {
		cm := &corev1.ConfigMap{ObjectMeta: s.meta(name)}
		cm.Finalizers = finalizers
		for _, owner := range owners {
			cm.OwnerReferences = append(cm.OwnerReferences, metav1.OwnerReference{
				APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, BlockOwnerDeletion: new(true),
			})
		}
		s.must(s.Create(ctx, cm))
		return cm
	}
	left, right := create("left", nil), create("right", nil)
	create("grandchild", nil, create("child", nil, left))
	create("shared", nil, left, right)
	slow := create("slow", []string{"example.com/slow"}, create("middle", nil, right))
	s.expect("ConfigMap grandchild")

	s.must(s.Delete(ctx, left))
	create("late", nil, left)
	s.expect("no ConfigMap child", "no ConfigMap grandchild", "no ConfigMap late", "ConfigMap shared Current map[] [] owners=[right]")

	s.must(s.Delete(ctx, right, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	s.expect("ConfigMap right Terminating", "ConfigMap middle Terminating", "ConfigMap slow Terminating", "no ConfigMap shared")
	s.must(s.Patch(ctx, slow, rig.Merge(`{"metadata":{"finalizers":null}}`)))
	s.expect("no ConfigMap")
}
