package docs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/headway/headway/conditions"
	v1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/clientgo"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

// The code of adopting.md.

var provision func(context.Context, *v1.Bucket) error

type AppReconciler struct {
	applyDeployment func(context.Context, *v1.Bucket) (*appsv1.Deployment, error)
}

func (r *AppReconciler) SetupWithManager(mgr ctrl.Manager) error {
	passes, err := ctrlruntime.Adopt(mgr, "buckets.example.com", r.reconcile)
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Bucket{}).Owns(&appsv1.Deployment{}).WithEventFilter(passes.Filter()).Complete(passes)
}

func (r *AppReconciler) reconcile(ctx context.Context, b *v1.Bucket) (ctrl.Result, error) {
	deployment, err := r.applyDeployment(ctx, b)
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, kstatus.AllCurrent(deployment)
}

func AdoptWithOptions(mgr ctrl.Manager, reconcile func(context.Context, *testapi.Widget) (ctrl.Result, error)) (*ctrlruntime.Reconciler[*testapi.Widget], error) {
	type Widget = testapi.Widget
	passes, err := ctrlruntime.Adopt(mgr, "widgets.example.com", reconcile, reconciler.Options[*Widget]{
		ReadyWhen: func(w *Widget) error {
			if w.Status.Count < 3 {
				return fmt.Errorf("%d of 3 replicas are up", w.Status.Count)
			}
			return nil
		},
	})
	return passes, err
}

func RunWorker(ctx context.Context, informer cache.SharedInformer, clientset kubernetes.Interface,
	queue workqueue.TypedRateLimitingInterface[cache.ObjectName], opts reconciler.Options[*appsv1.Deployment],
) error {
	passes, err := reconciler.New(clientgo.Typed(informer.GetStore(), clientset.AppsV1().Deployments), opts)
	if err != nil {
		return err
	}
	if _, err := informer.AddEventHandler(clientgo.Enqueue(passes, queue)); err != nil {
		return err
	}
	for clientgo.ProcessNext(ctx, passes, queue) {
	}
	return nil
}

func Sync(ctx context.Context, c client.Client, b *v1.Bucket) error {
	outcome := provision(ctx, b)
	changed, err := conditions.Conclude(b, outcome)
	if changed {
		err = c.Status().Update(ctx, b)
	}
	if !retry.IsTerminal(outcome) {
		return errors.Join(err, outcome) // The workqueue retries it.
	}
	return err
}

func NewTracker() (*progress.Tracker, error) {
	return progress.NewTracker(progress.Options{
		Name: "buckets.example.com", Kind: v1.GroupVersion.WithKind("Bucket"), Store: storage.Status(),
	})
}

func SyncSteps(ctx context.Context, c client.Client, tracker *progress.Tracker, b *v1.Bucket) (time.Duration, error) {
	run, err := tracker.Start(ctx, b)
	if err != nil {
		return 0, err
	}
	outcome := run.Do(ctx, func(ctx context.Context) error {
		return run.Once(ctx, "provision", func(ctx context.Context) error { return provision(ctx, b) }, progress.Input(b.Spec))
	})
	edits, err := run.Stage()
	changed := false
	if err == nil && !outcome.Inconclusive {
		changed, err = conditions.Conclude(b, outcome.Err)
	}
	annotations := b.Annotations // A status update drops their changes.
	if err == nil && (changed || edits.Status) {
		err = c.Status().Update(ctx, b)
	}
	if err == nil && edits.Metadata {
		b.Annotations = annotations
		err = c.Update(ctx, b)
	}
	if err != nil {
		return 0, err
	}
	return outcome.RequeueAfter, run.Save(ctx)
}

func TestCheckpointOfOnesOwnSavesBetweenSteps(t *testing.T) {
	ctx, b := t.Context(), photos()
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(b).WithStatusSubresource(b).Build()
	tracker, err := NewTracker()
	require.NoError(t, err)
	var checkpoint progress.CheckpointFunc = func(ctx context.Context, run *progress.Run, _ string) error {
		edits, err := run.Stage()
		if err == nil && edits.Status {
			err = c.Status().Update(ctx, b)
		}
		if err != nil {
			return err
		}
		return run.Save(ctx)
	}
	run, err := tracker.StartWith(ctx, b, progress.RunOptions{Hook: checkpoint})
	require.NoError(t, err)
	stored := &v1.Bucket{}
	outcome := run.Do(ctx, func(ctx context.Context) error {
		_ = run.Once(ctx, "first", func(context.Context) error { return nil })
		return run.Once(ctx, "second", func(ctx context.Context) error { return c.Get(ctx, client.ObjectKeyFromObject(b), stored) }, progress.Slow())
	})
	require.NoError(t, outcome.Err)
	steps := slices.DeleteFunc(stored.Status.Progress["buckets.example.com"].Steps, progress.Record.IsNote)
	require.Len(t, steps, 2)
	require.Equal(t, []progress.State{progress.Succeeded, progress.Running}, []progress.State{steps[0].State, steps[1].State})
}

func AdoptResyncing(mgr ctrl.Manager, reconcile func(context.Context, *v1.Bucket) (ctrl.Result, error)) (*ctrlruntime.Reconciler[*v1.Bucket], error) {
	return ctrlruntime.New(mgr, reconciler.Options[*v1.Bucket]{
		Name:      "buckets.example.com",
		Store:     storage.Memory(storage.MemoryOptions{}),
		Reconcile: ctrlruntime.WrapResyncing(reconcile),
	})
}

type ShardReconciler struct {
	client.Client
	passes      *ctrlruntime.Reconciler[*v1.Bucket]
	shard       string
	dropMetrics func(client.ObjectKey)
}

func (r *ShardReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var b v1.Bucket
	if err := r.Get(ctx, req.NamespacedName, &b); apierrors.IsNotFound(err) {
		r.dropMetrics(req.NamespacedName)
	} else if err != nil || b.Labels["shard"] != r.shard {
		return ctrl.Result{}, err
	}
	return r.passes.Reconcile(ctx, req)
}
