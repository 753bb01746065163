package bench

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	fluxconditions "github.com/fluxcd/pkg/runtime/conditions"
	fluxpatch "github.com/fluxcd/pkg/runtime/patch"
	fluxreconcile "github.com/fluxcd/pkg/runtime/reconcile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	capiconditions "sigs.k8s.io/cluster-api/util/conditions"
	capipatch "sigs.k8s.io/cluster-api/util/patch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/storage"
)

// BenchmarkLife counts the requests and the calls of a service over an object's whole life:
// creation, an edit, an edit that fails for 30 s, one that mends it, and deletion.
//
// The job is to create a thing, give it the policy in spec.color, publish it, and delete it
// behind a finalizer. The peers remember nothing, so they make all three calls in each pass.
func BenchmarkLife(b *testing.B) {
	server := lazyServer(b)
	for _, peer := range []peer{{"handwritten", handwrittenLife}, {"capi", capiLife}, {"flux", fluxLife}} {
		b.Run(peer.name, func(b *testing.B) { live(b, server, peer, nil) })
	}
	for _, c := range []struct {
		store    string
		filtered bool
	}{{"status", false}, {"status", true}, {"annotations", true}, {"configmap", true}, {"memory", true}} {
		var passes *ctrlruntime.Reconciler[*Widget]
		name, filter := "headway/"+c.store, predicate.Funcs{}
		if c.filtered {
			name += "-filtered"
			filter.UpdateFunc = func(e event.UpdateEvent) bool { return passes.Filter().Update(e) }
		}
		b.Run(name, func(b *testing.B) {
			live(b, server, peer{"headway", func(b *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
				passes = headwayLife(b, mgr, c.store, call)
				return passes
			}}, filter)
		})
	}
}

func live(b *testing.B, server serverSource, peer peer, filter predicate.Predicate) {
	const objects, outage = 200, 30 * time.Second
	var calls atomic.Int64
	call := func(_ context.Context, w *Widget, step string) error {
		if calls.Add(1); step == "policy" && w.Spec.Color == "down" {
			return errors.New("service unavailable")
		}
		return nil
	}
	for b.Loop() {
		var requests traffic
		t := newTrial(b, server(b), objects, &requests)
		var counted int64
		stage := func(name string, reached func(*Widget) bool, act func(*Widget) error) {
			t.forAll(b, act)
			require.Eventually(b, func() bool { return t.all(b, reached) }, 2*time.Minute, 100*time.Millisecond, name)
			if name == "outage" {
				time.Sleep(outage)
			}
			requests.awaitSilence()
			b.ReportMetric(float64(requests.total()-counted)/objects, name+"/object")
			counted = requests.total()
		}
		paint := func(color string) func(*Widget) error {
			return func(w *Widget) error {
				return t.admin.Patch(quiet, w, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"color":"`+color+`"}}`)))
			}
		}
		readyIn := func(color string) func(*Widget) bool {
			return func(w *Widget) bool { return w.Spec.Color == color && conditions.IsReady(w) }
		}
		t.controller(b, peer, call, cmp.Or[predicate.Predicate](filter, predicate.Funcs{}))()
		stage("create", readyIn(""), func(*Widget) error { return nil })
		stage("edit", readyIn("red"), paint("red"))
		stage("outage", func(w *Widget) bool { return w.Spec.Color == "down" && !conditions.IsReady(w) }, paint("down"))
		stage("mend", readyIn("blue"), paint("blue"))
		stage("delete", func(*Widget) bool { return false }, func(w *Widget) error { return t.admin.Delete(quiet, w) })
		t.stop()
		b.ReportMetric(float64(counted)/objects, "requests/object")
	}
	b.ReportMetric(0, "ns/op") // Most of it is the outage.
	reportPer(b, float64(calls.Load()), objects, "calls/object")
}

func (t *trial) cached(b *testing.B) []Widget {
	var list WidgetList
	assert.NoError(b, t.mgr.GetCache().List(quiet, &list))
	return list.Items
}

func (t *trial) all(b *testing.B, met func(*Widget) bool) bool {
	return !slices.ContainsFunc(t.cached(b), func(w Widget) bool { return !met(&w) })
}

func (t *trial) forAll(b *testing.B, act func(*Widget) error) {
	all := t.cached(b)
	workqueue.ParallelizeUntil(quiet, workers, len(all), func(i int) { assert.NoError(b, act(&all[i])) })
}

const lifeFinalizer = controllerName + "/finalizer"

// provide is the job for a peer that has no steps.
func provide(ctx context.Context, w *Widget, call service) error {
	if err := call(ctx, w, "create"); err != nil {
		return err
	}
	return errors.Join(call(ctx, w, "policy"), call(ctx, w, "dns"))
}

// finalized does a peer's work on the finalizer in memory, and reports whether that is all for this pass.
func finalized(ctx context.Context, w *Widget, call service) (bool, error) {
	if w.DeletionTimestamp == nil {
		return controllerutil.AddFinalizer(w, lifeFinalizer), nil
	}
	err := call(ctx, w, "delete")
	if err == nil {
		controllerutil.RemoveFinalizer(w, lifeFinalizer)
	}
	return true, err
}

func handwrittenLife(_ *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	c := mgr.GetClient()
	return fetching(c, func(ctx context.Context, w *Widget) error {
		if done, err := finalized(ctx, w, call); done {
			return errors.Join(err, client.IgnoreNotFound(c.Update(ctx, w)))
		}
		before, err := w.Status.DeepCopy(), provide(ctx, w, call)
		meta.SetStatusCondition(&w.Status.Conditions, conditionFor(w, conditions.Ready, err))
		if w.Status.ObservedGeneration = w.Generation; equality.Semantic.DeepEqual(before, &w.Status) {
			return err
		}
		return errors.Join(err, c.Status().Update(ctx, w))
	})
}

func capiLife(_ *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	c := mgr.GetClient()
	return fetching(c, func(ctx context.Context, w *Widget) error {
		helper, err := capipatch.NewHelper(w, c)
		if err != nil {
			return err
		}
		opts := []capipatch.Option{capipatch.WithOwnedConditions{Conditions: owned}}
		done, err := finalized(ctx, w, call)
		if !done {
			err = provide(ctx, w, call)
			capiconditions.Set(w, conditionFor(w, conditions.Ready, err))
			opts = append(opts, capipatch.WithStatusObservedGeneration{})
		}
		return errors.Join(err, helper.Patch(ctx, w, opts...))
	})
}

func fluxLife(_ *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	c := mgr.GetClient()
	finalizer := fluxreconcile.NewResultFinalizer(func(r reconcile.Result, err error) bool { return err == nil && r.IsZero() }, "")
	return fetching(c, func(ctx context.Context, w *Widget) error {
		patcher := fluxpatch.NewSerialPatcher(w, c)
		done, err := finalized(ctx, w, call)
		if !done {
			err = provide(ctx, w, call)
			fluxconditions.Set(w, new(conditionFor(w, conditions.Ready, err)))
			err = finalizer.Finalize(w, reconcile.Result{}, err)
		}
		return errors.Join(err, client.IgnoreNotFound(patcher.Patch(ctx, w, fluxreconcile.AddPatchOptions(w, nil, owned, controllerName)...)))
	})
}

func headwayLife(b *testing.B, mgr ctrlcluster.Cluster, store string, call service) *ctrlruntime.Reconciler[*Widget] {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	require.NoError(b, err)
	do := func(w *Widget, step string) progress.Handler {
		return func(ctx context.Context) error { return call(ctx, w, step) }
	}
	passes, err := ctrlruntime.New(mgr, reconciler.Options[*Widget]{
		Name: controllerName,
		Store: map[string]progress.Store{
			"status": storage.Status(), "annotations": storage.Annotations(), "memory": storage.Memory(storage.MemoryOptions{}),
			"configmap": storage.ConfigMap(clientset.CoreV1().ConfigMaps, storage.ConfigMapOptions{}),
		}[store],
		Reconcile: func(ctx context.Context, p *reconciler.Pass, w *Widget) error {
			if err := p.Once(ctx, "create", do(w, "create"), progress.Input(w.Spec.Size)); err != nil {
				return err
			}
			return errors.Join(
				p.Once(ctx, "policy", do(w, "policy"), progress.Input(w.Spec.Size, w.Spec.Color)),
				p.Ensure(ctx, "dns", do(w, "dns")),
			)
		},
		Cleanup: func(ctx context.Context, _ *reconciler.Pass, w *Widget) error { return call(ctx, w, "delete") },
	})
	require.NoError(b, err)
	return passes
}
