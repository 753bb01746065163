package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/builder"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/test/internal/rig"
)

func withFilter(b *builder.Builder, r *ctrlruntime.Reconciler[*testapi.Widget]) {
	b.WithEventFilter(r.Filter())
}

func TestChangeCostsOnePassBehindTheFilter(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Stores, func(t *testing.T, store rig.Store) {
		s := rig.New(t, env)
		w, p := s.Widget("w", smallRed), s.Process(rig.ControllerRuntime)
		rig.Run(p, withCleanup(s, widgetOptions{Store: p.Store(store), Reconcile: func(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
			if err := p.Once(ctx, "build", s.Steps.Handler("build"), progress.Input(w.Spec.Size)); err != nil {
				return err
			}
			return p.Ensure(ctx, "check", s.Steps.Handler("check"))
		}}), withFilter)
		settlesAfter := func(checks int) {
			t.Helper()
			s.AwaitCalls("check", checks)
			s.Await(w, kstatus.Current)
			p.AwaitQuiet()
			assert.Equal(t, checks, s.Steps.Count("check"))
		}
		settlesAfter(1)
		s.Patch(w, `{"spec":{"size":"large"}}`)
		settlesAfter(2)
		s.PatchStatus(w, `{"id":"theirs"}`)
		settlesAfter(3)
		assert.Equal(t, 2, s.Steps.Count("build"))
	})
}

func TestOnePhasePerPassFinishesBehindTheFilter(t *testing.T) {
	t.Parallel()
	s := rig.New(t, env)
	w := s.Widget("w", smallRed)
	rig.Run(s.Process(rig.ControllerRuntime), widgetOptions{Reconcile: func(_ context.Context, _ *reconciler.Pass, w *testapi.Widget) error {
		w.Status.Count = min(w.Status.Count+1, 4)
		return nil
	}}, withFilter)
	s.AwaitThat(w, func(c *assert.CollectT) { assert.Equal(c, int64(4), w.Status.Count) })
	s.Await(w, kstatus.Current)
}
