package clientgo

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// ProcessNext takes one name from the queue, makes a pass, and requeues the name
// as the pass asks. It returns false once the queue has shut down.
func ProcessNext[T progress.Object](ctx context.Context, r *reconciler.Reconciler[T], queue workqueue.TypedRateLimitingInterface[cache.ObjectName]) bool {
	name, shutdown := queue.Get()
	if shutdown {
		return false
	}
	defer queue.Done(name)
	log := klog.FromContext(ctx).WithValues("object", klog.KRef(name.Namespace, name.Name))
	delay, err := r.Reconcile(klog.NewContext(ctx, log), name.AsNamespacedName())
	if err != nil {
		log.Error(err, "Pass failed")
		queue.AddRateLimited(name)
		return true
	}
	queue.Forget(name)
	if delay > 0 {
		queue.AddAfter(name, delay)
	}
	return true
}

// Enqueue returns an informer's event handler that adds objects to the queue. It leaves out
// the updates that need no pass; see [reconciler.Reconciler.NeedsPass].
func Enqueue[T progress.Object](r *reconciler.Reconciler[T], queue workqueue.TypedInterface[cache.ObjectName]) cache.ResourceEventHandler {
	add := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			queue.Add(name)
		}
	}
	update := func(old, updated any) {
		before, _ := old.(metav1.Object)
		if after, ok := updated.(metav1.Object); !ok || before == nil || r.NeedsPass(before, after) {
			add(updated)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) { update(obj, obj) }, UpdateFunc: update, DeleteFunc: add}
}
