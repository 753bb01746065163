package ctrlruntime_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/storage"
)

// filtered puts a controller behind its Filter. Its function makes passes for as long
// as the filter lets an event through, and returns their number.
func filtered(t *testing.T, body reconciler.Func[widget]) (*manager, func() int) {
	m := newManager()
	var updates []event.UpdateEvent
	watched := func(write func() error) error {
		old, _ := m.widget(t)
		err := write()
		updated, _ := m.widget(t)
		updates = append(updates, event.UpdateEvent{ObjectOld: old, ObjectNew: updated})
		return err
	}
	m.client = interceptor.NewClient(m.client.(client.WithWatch), interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return watched(func() error { return c.Patch(ctx, obj, patch, opts...) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, name string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			return watched(func() error { return c.SubResource(name).Patch(ctx, obj, patch, opts...) })
		},
	})
	r, err := ctrlruntime.New(m, reconciler.Options[widget]{
		Name: "widgets.example.com", Store: storage.Status(), Reconcile: body,
		Cleanup: func(context.Context, *reconciler.Pass, widget) error { return nil },
	})
	require.NoError(t, err)
	created, _ := m.widget(t)
	filter := r.Filter()
	queued := filter.Create(event.CreateEvent{Object: created})
	return m, func() (passes int) {
		for ; ; passes++ {
			for _, e := range updates {
				queued = filter.Update(e) || queued
			}
			if updates = nil; !queued {
				break
			}
			require.Less(t, passes, 20)
			result, err := r.Reconcile(ctx, request)
			require.NoError(t, err)
			queued = result.RequeueAfter > 0
		}
		_, verdict := m.widget(t)
		assert.Equal(t, kstatus.Current, verdict.Status, verdict.Message)
		return passes
	}
}

func TestFilterMakesAChangeCostOnePass(t *testing.T) {
	done := func(context.Context) error { return nil }
	m, work := filtered(t, func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Once(ctx, "a", done, progress.Input(w.Spec.Size)), p.Once(ctx, "b", done), p.Ensure(ctx, "c", done))
	})
	assert.Equal(t, 1, work(), "a new object")
	for name, edit := range map[string]func(widget){
		"the spec": func(w widget) { w.Spec.Size, w.Generation = "large", 2 },
		"a label":  func(w widget) { w.Labels = map[string]string{"a": "b"} },
	} {
		w, _ := m.widget(t)
		patch := client.MergeFrom(w.DeepCopy())
		edit(w)
		require.NoError(t, m.client.Patch(ctx, w, patch))
		assert.Equal(t, 1, work(), name)
	}
}

func TestFilterLetsOnePhasePerPassFinish(t *testing.T) {
	m, work := filtered(t, func(_ context.Context, _ *reconciler.Pass, w widget) error {
		w.Status.Count = min(w.Status.Count+1, 4)
		return nil
	})
	assert.Equal(t, 5, work())
	w, _ := m.widget(t)
	assert.Equal(t, int64(4), w.Status.Count)
}
