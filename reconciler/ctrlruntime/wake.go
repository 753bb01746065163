package ctrlruntime

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Wake lets the object's steps that are backing off try at its next pass. See
// [reconciler.Reconciler.Wake].
func (r *Reconciler[T]) Wake(key types.NamespacedName) { r.passes.Wake(key) }

// Waking wraps an event handler so that it wakes the objects that it enqueues. Use
// it on a watch of whatever steps fail for lack of, such as a Secret.
//
// The first listing after a start, and resyncs, wake nothing: they bring no news.
func (r *Reconciler[T]) Waking(h handler.EventHandler) handler.EventHandler {
	return wakingHandler{h, r.Wake}
}

type wakingHandler struct {
	next handler.EventHandler
	wake func(types.NamespacedName)
}

func (h wakingHandler) Create(ctx context.Context, e event.CreateEvent, q queue) {
	if !e.IsInInitialList {
		q = h.waking(q)
	}
	h.next.Create(ctx, e, q)
}

func (h wakingHandler) Update(ctx context.Context, e event.UpdateEvent, q queue) {
	if e.ObjectOld == nil || e.ObjectNew == nil || e.ObjectOld.GetResourceVersion() != e.ObjectNew.GetResourceVersion() {
		q = h.waking(q)
	}
	h.next.Update(ctx, e, q)
}

func (h wakingHandler) Delete(ctx context.Context, e event.DeleteEvent, q queue) {
	h.next.Delete(ctx, e, h.waking(q))
}

func (h wakingHandler) Generic(ctx context.Context, e event.GenericEvent, q queue) {
	h.next.Generic(ctx, e, h.waking(q))
}

// waking keeps a priority queue one, since handlers look for that.
func (h wakingHandler) waking(q queue) queue {
	if ranked, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
		return wakingPriorityQueue{wakingQueue{q, h.wake}, ranked}
	}
	return wakingQueue{q, h.wake}
}

type wakingPriorityQueue struct {
	wakingQueue
	ranked priorityqueue.PriorityQueue[reconcile.Request]
}

func (q wakingPriorityQueue) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, req := range requests {
		q.wake(req.NamespacedName)
	}
	q.ranked.AddWithOpts(opts, requests...)
}

func (q wakingPriorityQueue) GetWithPriority() (req reconcile.Request, priority int, shutdown bool) {
	return q.ranked.GetWithPriority()
}

type wakingQueue struct {
	queue
	wake func(types.NamespacedName)
}

func (q wakingQueue) Add(req reconcile.Request) {
	q.wake(req.NamespacedName)
	q.queue.Add(req)
}

func (q wakingQueue) AddAfter(req reconcile.Request, delay time.Duration) {
	q.wake(req.NamespacedName)
	q.queue.AddAfter(req, delay)
}

func (q wakingQueue) AddRateLimited(req reconcile.Request) {
	q.wake(req.NamespacedName)
	q.queue.AddRateLimited(req)
}
