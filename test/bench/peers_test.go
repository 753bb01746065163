package bench

import (
	"context"
	"errors"
	"testing"

	fluxconditions "github.com/fluxcd/pkg/runtime/conditions"
	fluxpatch "github.com/fluxcd/pkg/runtime/patch"
	fluxreconcile "github.com/fluxcd/pkg/runtime/reconcile"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	capiconditions "sigs.k8s.io/cluster-api/util/conditions"
	capipatch "sigs.k8s.io/cluster-api/util/patch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/storage"
)

const controllerName = "widgets.test.example.com"

// Every peer does the same job. It calls a service for each of three independent
// parts, sets a condition for each, and then sets Ready and observedGeneration.
// None summarizes conditions or announces that it has started, as the job does not
// ask for that.
var (
	parts = []struct{ step, condition string }{{"network", "NetworkReady"}, {"disk", "DiskReady"}, {"dns", "DNSReady"}}
	owned = []string{"NetworkReady", "DiskReady", "DNSReady", conditions.Ready}
)

type service func(ctx context.Context, w *Widget, step string) error

type peer struct {
	name  string
	start func(*testing.B, ctrlcluster.Cluster, service) reconcile.Reconciler
}

var peers = []peer{
	{"handwritten", handwritten(func(w *Widget) *testapi.Status { return w.Status.DeepCopy() })},
	{"capi", capi},
	{"flux", flux},
	{"headway", headway},
}

// wholeCopy is the common variant that copies the object to keep its old status.
var wholeCopy = peer{"handwritten-whole-copy", handwritten(func(w *Widget) *testapi.Status { return &w.DeepCopy().Status })}

// wrapped is the hand-written job under Adopt, which makes the write.
var wrapped = peer{"headway-wrapped", func(b *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	r, err := ctrlruntime.Adopt(mgr, controllerName, func(ctx context.Context, w *Widget) (reconcile.Result, error) {
		return reconcile.Result{}, doJob(ctx, w, call, func(c metav1.Condition) { meta.SetStatusCondition(&w.Status.Conditions, c) })
	})
	require.NoError(b, err)
	return r
}}

func conditionFor(w *Widget, conditionType string, err error) metav1.Condition {
	c := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: "Succeeded", ObservedGeneration: w.Generation}
	if err != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "Failed", err.Error()
	}
	return c
}

// doJob is the job for a peer that has no steps, less observedGeneration.
func doJob(ctx context.Context, w *Widget, call service, set func(metav1.Condition)) (failed error) {
	for _, part := range parts {
		err := call(ctx, w, part.step)
		set(conditionFor(w, part.condition, err))
		failed = errors.Join(failed, err)
	}
	set(conditionFor(w, conditions.Ready, failed))
	return failed
}

func fetching(c client.Client, f func(context.Context, *Widget) error) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		w := &Widget{}
		if err := c.Get(ctx, req.NamespacedName, w); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		return reconcile.Result{}, f(ctx, w)
	})
}

func handwritten(snapshot func(*Widget) *testapi.Status) func(*testing.B, ctrlcluster.Cluster, service) reconcile.Reconciler {
	return func(_ *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
		c := mgr.GetClient()
		return fetching(c, func(ctx context.Context, w *Widget) error {
			before := snapshot(w)
			err := doJob(ctx, w, call, func(c metav1.Condition) { meta.SetStatusCondition(&w.Status.Conditions, c) })
			w.Status.ObservedGeneration = w.Generation
			if equality.Semantic.DeepEqual(before, &w.Status) {
				return err
			}
			return errors.Join(err, c.Status().Update(ctx, w))
		})
	}
}

func capi(_ *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	c := mgr.GetClient()
	return fetching(c, func(ctx context.Context, w *Widget) error {
		helper, err := capipatch.NewHelper(w, c)
		if err != nil {
			return err
		}
		err = doJob(ctx, w, call, func(c metav1.Condition) { capiconditions.Set(w, c) })
		opts := []capipatch.Option{capipatch.WithOwnedConditions{Conditions: owned}}
		if err == nil {
			opts = append(opts, capipatch.WithStatusObservedGeneration{})
		}
		return errors.Join(err, helper.Patch(ctx, w, opts...))
	})
}

func flux(_ *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	c := mgr.GetClient()
	finalizer := fluxreconcile.NewResultFinalizer(func(r reconcile.Result, err error) bool { return err == nil && r.IsZero() }, "")
	return fetching(c, func(ctx context.Context, w *Widget) error {
		patcher := fluxpatch.NewSerialPatcher(w, c)
		err := doJob(ctx, w, call, func(c metav1.Condition) { fluxconditions.Set(w, &c) })
		err = finalizer.Finalize(w, reconcile.Result{}, err)
		return errors.Join(err, patcher.Patch(ctx, w, fluxreconcile.AddPatchOptions(w, nil, owned, controllerName)...))
	})
}

func headway(b *testing.B, mgr ctrlcluster.Cluster, call service) reconcile.Reconciler {
	r, err := ctrlruntime.New(mgr, reconciler.Options[*Widget]{
		Name:  controllerName,
		Store: storage.Status(),
		Reconcile: func(ctx context.Context, p *reconciler.Pass, w *Widget) (failed error) {
			for _, part := range parts {
				err := p.Ensure(ctx, part.step, func(ctx context.Context) error { return call(ctx, w, part.step) })
				_, unset := conditions.Set(w, conditions.FromError(part.condition, err))
				failed = errors.Join(failed, err, unset)
			}
			return failed
		},
	})
	require.NoError(b, err)
	return r
}

// jobDone reports whether w shows all that a peer owes it.
func jobDone(w *Widget) bool {
	for _, conditionType := range owned {
		if !conditions.IsTrue(w, conditionType) {
			return false
		}
	}
	return w.Status.ObservedGeneration == w.Generation && len(w.Status.Conditions) == len(owned)
}
