// Package kit runs the same scenarios on reconcilertest and on a real API server with
// the controller manager, and requires the same account of each.
package kit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/headway/headway/conditions"
	bucketv1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/rig"
)

var env *cluster.Cluster

func TestMain(m *testing.M) { cluster.Main(m, &env) }

type widget = *testapi.Widget

// stage is where a scenario runs.
type stage struct {
	client.Client
	t         *testing.T
	namespace string
	// play makes a child progress, succeed or fail.
	play func(to kstatus.Status, child client.Object)
	// note lets the controllers act, and then has describe say how things stand.
	note func(describe func() string)
}

func (s *stage) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

// onKit runs a scenario on the kit, and returns its notes.
func onKit(t *testing.T, controller operator, scenario func(*stage)) (notes []string) {
	sim := reconcilertest.New(t, reconcilertest.Config[widget]{Scheme: env.Scheme, Options: func(s *reconcilertest.Sim[widget]) reconciler.Options[widget] {
		require.NoError(t, s.IndexField(t.Context(), &testapi.Widget{}, byColor, colorOf))
		s.Watch(&corev1.Secret{}, usersOfSecret(s.Client()))
		return controller(s.Client())
	}})
	scenario(&stage{
		Client: sim.Client(), t: t, namespace: "default",
		play: func(to kstatus.Status, child client.Object) { sim.Play(to, child) },
		note: func(describe func() string) {
			sim.Advance(10 * time.Second)
			notes = append(notes, describe())
		},
	})
	return notes
}

// onCluster runs a scenario on the real server, where each of the kit's notes must
// come true and then stay so.
func onCluster(t *testing.T, controller operator, scenario func(*stage), notes []string) {
	s := &stage{Client: env.Client, t: t, namespace: env.Namespace(t)}
	startManager(s, controller)
	s.play = func(to kstatus.Status, child client.Object) {
		eventually(t, func(c *assert.CollectT) { playForReal(c, s, to, child) })
	}
	s.note = func(describe func() string) {
		eventually(t, func(c *assert.CollectT) {
			require.Equal(c, notes[0], describe(), "the kit (expected) and the cluster (actual) differ")
			time.Sleep(300 * time.Millisecond)
			require.Equal(c, notes[0], describe(), "the cluster has moved on")
		})
		notes = notes[1:]
	}
	scenario(s)
	require.Empty(t, notes)
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 100*time.Millisecond)
}

func startManager(s *stage, controller operator) {
	mgr, err := manager.New(env.Config, manager.Options{
		Scheme: env.Scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{s.namespace: {}}},
	})
	require.NoError(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	require.NoError(s.t, mgr.GetFieldIndexer().IndexField(ctx, &testapi.Widget{}, byColor, colorOf))
	r, err := ctrlruntime.New(mgr, controller(mgr.GetClient()))
	require.NoError(s.t, err)
	require.NoError(s.t, builder.ControllerManagedBy(mgr).For(&testapi.Widget{}).
		Owns(&appsv1.Deployment{}).Owns(&appsv1.StatefulSet{}).Owns(&batchv1.Job{}).Owns(&bucketv1.Bucket{}).Owns(&corev1.ConfigMap{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(usersOfSecret(mgr.GetClient()))).Complete(r))
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	s.t.Cleanup(func() { cancel(); assert.NoError(s.t, <-done) })
}

// playForReal stands in for the kubelet only: the real controllers write the status of
// the workloads. A Bucket gets the conditions that the library would give it.
func playForReal(c *assert.CollectT, s *stage, to kstatus.Status, child client.Object) {
	ctx := s.t.Context()
	require.NoError(c, s.Get(ctx, client.ObjectKeyFromObject(child), child))
	if bucket, ok := child.(*bucketv1.Bucket); ok {
		_, err := conditions.Conclude(bucket, map[kstatus.Status]error{
			kstatus.InProgress: retry.Waiting(assert.AnError), kstatus.Failed: retry.Terminal(assert.AnError),
		}[to])
		require.NoError(c, err)
		require.NoError(c, s.Status().Update(ctx, bucket))
		return
	}
	job, isJob := child.(*batchv1.Job)
	status := map[kstatus.Status]string{kstatus.Current: `{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}`}[to]
	if isJob {
		status = map[kstatus.Status]string{kstatus.Current: `{"phase":"Succeeded"}`, kstatus.Failed: `{"phase":"Failed"}`}[to]
	}
	var pods corev1.PodList
	require.NoError(c, s.List(ctx, &pods, client.InNamespace(s.namespace), client.MatchingLabels{"app": child.GetName()}))
	require.NotEmpty(c, pods.Items)
	for _, pod := range pods.Items {
		if status != "" {
			require.NoError(c, s.Status().Patch(ctx, &pod, rig.Merge(`{"status":`+status+`}`)))
		}
	}
	if isJob {
		require.Equal(c, to, jobVerdict(job))
	} else {
		require.Equal(c, to, verdictOf(child))
	}
}

func verdictOf(obj client.Object) kstatus.Status {
	verdict, _ := kstatus.Of(obj) // An error leaves a status that no scenario expects.
	return verdict.Status
}

// jobVerdict does not call a running Job Current, as cli-utils does.
func jobVerdict(job *batchv1.Job) kstatus.Status {
	if slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed }) {
		return verdictOf(job)
	}
	return kstatus.InProgress
}

// expect notes all that is in the namespace, which must have each of the lines' starts.
// A line that starts with "no " must not be there.
func (s *stage) expect(starts ...string) {
	s.t.Helper()
	var last string
	s.note(func() string { last = s.describe(); return last })
	for _, start := range starts {
		if absent, ok := strings.CutPrefix(start, "no "); ok {
			require.NotContains(s.t, last, "\n"+absent)
		} else {
			require.Contains(s.t, last, "\n"+start)
		}
	}
}

func (s *stage) describe() string {
	var (
		widgets     testapi.WidgetList
		buckets     bucketv1.BucketList
		deployments appsv1.DeploymentList
		sets        appsv1.StatefulSetList
		jobs        batchv1.JobList
		configMaps  corev1.ConfigMapList
		lines       []string
	)
	for _, list := range []client.ObjectList{&widgets, &buckets, &deployments, &sets, &jobs, &configMaps} {
		if err := s.List(s.t.Context(), list, client.InNamespace(s.namespace)); err != nil {
			return err.Error()
		}
	}
	add := func(kind string, obj client.Object, verdict kstatus.Status, details string) {
		var owners []string
		for _, ref := range obj.GetOwnerReferences() {
			owners = append(owners, ref.Name)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s %s owners=%v finalizers=%v", kind, obj.GetName(), verdict, details, owners, obj.GetFinalizers()))
	}
	workload := func(obj client.Object, pods corev1.PodTemplateSpec) string {
		return fmt.Sprintf("%s generation=%d", pods.Spec.Containers[0].Image, obj.GetGeneration())
	}
	for _, w := range widgets.Items {
		reasons := map[string]string{}
		for _, c := range w.Status.Conditions {
			reasons[c.Type] = string(c.Status) + "/" + c.Reason
		}
		add("Widget", &w, verdictOf(&w), fmt.Sprintf("id=%s generation=%d/%d %v", w.Status.ID, w.Status.ObservedGeneration, w.Generation, reasons))
	}
	for _, b := range buckets.Items {
		if b.Status.ObservedGeneration > 0 { // Only the real CRD has the default that keeps a new one from being Current.
			add("Bucket", &b, verdictOf(&b), fmt.Sprint("generation=", b.Generation))
		}
	}
	for _, d := range deployments.Items {
		// The Deployment controller's revision annotation moves no generation, as it is written with the status.
		add("Deployment", &d, verdictOf(&d), workload(&d, d.Spec.Template))
	}
	for _, set := range sets.Items {
		add("StatefulSet", &set, verdictOf(&set), workload(&set, set.Spec.Template))
	}
	for _, job := range jobs.Items {
		add("Job", &job, jobVerdict(&job), workload(&job, job.Spec.Template))
	}
	for _, cm := range configMaps.Items {
		add("ConfigMap", &cm, verdictOf(&cm), fmt.Sprint(cm.Data, slices.Sorted(maps.Keys(cm.Labels))))
	}
	slices.Sort(lines)
	return "\n" + strings.Join(lines, "\n")
}
