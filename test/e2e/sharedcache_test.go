package e2e

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/test/internal/rig"
)

func TestCacheThatDoesNotCopyIsNotEdited(t *testing.T) {
	t.Parallel()
	forEach(t, []rig.Store{rig.Status, rig.Annotations}, func(t *testing.T, store rig.Store) {
		t.Run("typed", leavesTheCacheAlone(store, func(w *testapi.Widget) error {
			w.Status.Details["by"], w.Status.Items[0] = "us", "ours"
			return nil
		}))
		t.Run("unstructured", leavesTheCacheAlone(store, func(u *unstructured.Unstructured) error {
			return unstructured.SetNestedField(u.Object, "us", "status", "details", "by")
		}))
	})
}

func leavesTheCacheAlone[T client.Object](store rig.Store, edit func(T) error) func(*testing.T) {
	return func(t *testing.T) {
		t.Parallel()
		s := rig.New(t, env)
		w, p := s.Widget("w", smallRed), s.Process(rig.UncopiedCache)
		s.Patch(w, `{"metadata":{"labels":{"a":"b"},"annotations":{"a":"b"}}}`)
		s.PatchStatus(w, `{"details":{"by":"them"},"items":["theirs"]}`)
		s.Steps.Set("paint", errors.New("wet"))
		var cached sync.Map // The cache's own objects, as keys.
		rig.Run(p, reconciler.Options[T]{
			Kind: s.Kind, Store: p.Store(store),
			Reconcile: func(ctx context.Context, p *reconciler.Pass, obj T) error {
				return errors.Join(edit(obj), p.SetLabel("a", "ours"), p.SetAnnotation("a", "ours"), p.Once(ctx, "paint", s.Steps.Handler("paint")))
			},
			Cleanup: func(context.Context, *reconciler.Pass, T) error { return nil },
		}, func(b *builder.Builder, _ *ctrlruntime.Reconciler[T]) {
			b.WithEventFilter(predicate.NewPredicateFuncs(func(obj client.Object) bool {
				cached.Store(obj, true)
				return true
			}))
		})
		s.AwaitCalls("paint", 2)
		s.Steps.Set("paint", nil)
		s.Await(w, kstatus.Current)
		p.AwaitQuiet()
		p.Stop()
		s.Get(w)
		assert.Equal(t, []string{"us", "ours"}, []string{w.Status.Details["by"], w.Labels["a"]})

		written, compared := map[string]*testapi.Widget{}, 0
		for _, v := range s.History.Of(w) {
			written[v.Object.GetResourceVersion()] = asWidget(t, v.Object)
		}
		for obj := range cached.Range {
			got := asWidget(t, obj.(client.Object))
			assert.Equal(t, written[got.ResourceVersion], got)
			compared++
		}
		assert.GreaterOrEqual(t, compared, 3)
	}
}

func asWidget(t *testing.T, obj client.Object) *testapi.Widget {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	require.NoError(t, err)
	var w testapi.Widget
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &w))
	w.SetGroupVersionKind(testapi.WidgetKind)
	return &w
}
