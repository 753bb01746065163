package reconciler_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/clientgo"
)

// enqueueing puts a shelf behind clientgo.Enqueue. Its function delivers the updates
// so far, works until the queue is empty, and returns the number of passes.
func enqueueing(t *testing.T, body reconciler.Func[widget]) (*shelf, func() int) {
	s, r := newShelf(t, 1, options{Reconcile: body})
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]())
	t.Cleanup(queue.ShutDown)
	handler := clientgo.Enqueue(r, queue)
	handler.OnAdd(s.objects["0"], true)
	var updates [][2]widget
	s.watch = func(old, updated widget) { updates = append(updates, [2]widget{old, updated}) }
	return s, func() (passes int) {
		for ; ; passes++ {
			for _, u := range updates {
				handler.OnUpdate(u[0], u[1])
			}
			if updates = nil; queue.Len() == 0 {
				break
			}
			require.Less(t, passes, 20)
			require.True(t, clientgo.ProcessNext(t.Context(), r, queue))
		}
		verdict, err := kstatus.Of(s.objects["0"])
		require.NoError(t, err)
		assert.Equal(t, kstatus.Current, verdict.Status, verdict.Message)
		return passes
	}
}

func TestEnqueueMakesAChangeCostOnePass(t *testing.T) {
	done := func(context.Context) error { return nil }
	s, work := enqueueing(t, func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Once(ctx, "a", done, progress.Input(w.Spec.Size)), p.Once(ctx, "b", done), p.Ensure(ctx, "c", done))
	})
	assert.Equal(t, 1, work(), "a new object")
	for _, patch := range []string{`{"metadata":{"generation":2},"spec":{"size":"large"}}`, `{"metadata":{"labels":{"a":"b"}}}`, `{"status":{"id":"theirs"}}`} {
		_, err := s.Patch(t.Context(), firstKey, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		require.NoError(t, err)
		assert.Equal(t, 1, work(), patch)
	}
}

func TestEnqueueLetsOnePhasePerPassFinish(t *testing.T) {
	s, work := enqueueing(t, func(_ context.Context, _ *reconciler.Pass, w widget) error {
		w.Status.Count = min(w.Status.Count+1, 4)
		return nil
	})
	assert.Equal(t, 5, work())
	assert.Equal(t, int64(4), s.objects["0"].Status.Count)
}
