package ctrlruntime_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

func TestWakingKeepsAPriorityQueue(t *testing.T) {
	calls := 0
	_, r := start(t, func(context.Context, *reconciler.Pass, widget) error {
		calls++
		return retry.Transient(errBoom, retry.After(time.Hour))
	})
	_, err := r.Reconcile(ctx, request)
	require.NoError(t, err)

	urgent := 7
	q := priorityqueue.New[reconcile.Request]("widgets")
	defer q.ShutDown()
	r.Waking(handler.Funcs{GenericFunc: func(_ context.Context, _ event.GenericEvent, q workqueue.TypedRateLimitingInterface[reconcile.Request]) {
		require.Implements(t, (*priorityqueue.PriorityQueue[reconcile.Request])(nil), q)
		q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &urgent}, request)
	}}).Generic(ctx, event.GenericEvent{Object: &corev1.Secret{}}, q)

	queued, priority, _ := q.GetWithPriority()
	assert.Equal(t, urgent, priority)
	_, err = r.Reconcile(ctx, queued)
	require.NoError(t, err)
	assert.Equal(t, 2, calls, "the step was woken")
}
