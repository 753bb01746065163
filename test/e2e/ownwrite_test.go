package e2e

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
	"github.com/headway/headway/test/internal/rig"
)

func TestReconcilerMayKeepItsOwnWrites(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Stores, func(t *testing.T, store rig.Store) {
		s := rig.New(t, env)
		tracker, err := progress.NewTracker(progress.Options{Name: s.Controller, Kind: s.Kind, Store: s.Process(rig.ControllerRuntime).Store(store)})
		require.NoError(t, err)
		pass := func(ctx context.Context, w *testapi.Widget) {
			run, err := tracker.Start(ctx, w)
			require.NoError(t, err)
			outcome := run.Do(ctx, func(ctx context.Context) error {
				return errors.Join(run.Once(ctx, "build", s.Steps.Handler("build")), run.Once(ctx, "paint", s.Steps.Handler("paint")))
			})
			changed, err := conditions.Conclude(w, outcome.Err)
			require.NoError(t, err)
			edits, err := run.Stage()
			require.NoError(t, err)
			annotations := maps.Clone(w.Annotations) // A status update puts the server's back.
			if changed || edits.Status {
				require.NoError(t, s.Client.Status().Update(ctx, w))
			}
			if edits.Metadata {
				w.Annotations = annotations
				require.NoError(t, s.Client.Update(ctx, w))
			}
			require.NoError(t, run.Save(ctx))
		}

		s.Steps.Set("paint", retry.Terminal(errors.New("no such color")))
		w := s.Widget("w", smallRed)
		pass(t.Context(), w)
		s.Await(w, kstatus.Failed, "no such color")
		settled := w.ResourceVersion
		pass(t.Context(), w)
		assert.Equal(t, settled, w.ResourceVersion)

		s.Steps.Set("paint", nil)
		s.Patch(w, `{"spec":{"color":"blue"}}`)
		pass(t.Context(), w)
		s.Await(w, kstatus.Current)
		assertRuns(s, 1, 2)
	})
}

func TestDefaultOnTheFieldCoversAFunctionThatReplacesItsStatus(t *testing.T) {
	t.Parallel()
	s := rig.NewVariant(t, env, rig.Variant{Status: func(status *apiextensionsv1.JSONSchemaProps) {
		observed := status.Properties["observedGeneration"]
		observed.Default = &apiextensionsv1.JSON{Raw: []byte("-1")}
		status.Properties["observedGeneration"] = observed
	}})
	s.Steps.Set("build", errors.New("no pod is up"))
	rig.Run(s.Process(rig.ControllerRuntime), reconciler.Options[*testapi.Widget]{
		Name: s.Controller, Store: storage.Memory(storage.MemoryOptions{}),
		Reconcile: reconciler.Wrap(func(ctx context.Context, w *testapi.Widget) (delay time.Duration, err error) {
			if s.Steps.Do(ctx, "build") != nil {
				delay = 100 * time.Millisecond
			} else if w.Status.Count == 1 {
				return 0, nil
			}
			if w.Status = (testapi.Status{ID: "built"}); delay == 0 {
				w.Status.Count = 1
			}
			return delay, s.Client.Status().Update(ctx, w)
		}),
	})
	w := s.Widget("w", smallRed)
	s.AwaitCalls("build", 4)
	s.Steps.Set("build", nil)
	s.Await(w, kstatus.Current)
	assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current}, s.History.Statuses(w))
}
