package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
	"github.com/headway/headway/test/internal/rig"
)

// startApplying starts a controller with the step "plain", which has no input, and the step
// "apply", whose calls count under its input.
func startApplying[T client.Object](s *rig.Scene, opts reconciler.Options[T], input func(T) string) *rig.Process {
	opts.Store = storage.Annotations()
	opts.Reconcile = func(ctx context.Context, p *reconciler.Pass, obj T) error {
		return errors.Join(p.Once(ctx, "plain", s.Steps.Handler("plain")), p.Once(ctx, "apply", s.Steps.Handler(input(obj)), progress.Input(input(obj))))
	}
	p := s.Process(rig.ControllerRuntime)
	rig.Run(p, opts)
	return p
}

func sizeOf(w *testapi.Widget) string { return w.Spec.Size }

// export returns what `kubectl get -o json` shows of a settled Widget, fit to be put back.
func export(s *rig.Scene, p *rig.Process, w *testapi.Widget) []byte {
	s.Await(w, kstatus.Current)
	p.AwaitQuiet()
	u := asUnstructured(s, w.Name)
	s.Get(u)
	u.SetResourceVersion("")
	u.SetUID("")
	u.SetManagedFields(nil)
	data, err := json.Marshal(u)
	require.NoError(s.T, err)
	return data
}

// The lives of a process during a rollback.
const alive, restarted = "alive", "restarted"

// rollBack has the input "old" run a second time after undo, and nothing else.
func rollBack(s *rig.Scene, life string, p *rig.Process, start func() *rig.Process, undo func(), old, newer string) {
	if p.AwaitQuiet(); life == restarted {
		p.Stop()
	}
	if undo(); life == restarted {
		p = start()
	}
	s.AwaitCalls(old, 2)
	p.AwaitQuiet()
	p.Stop()
	start().AwaitQuiet()
	assert.Equal(s.T, []int{1, 2, 1}, []int{s.Steps.Count("plain"), s.Steps.Count(old), s.Steps.Count(newer)})
}

func TestOldExportThatIsPutBackIsAppliedAgain(t *testing.T) {
	t.Parallel()
	forEach(t, []string{alive, restarted}, func(t *testing.T, life string) {
		s := rig.New(t, env)
		start := func() *rig.Process { return startApplying(s, widgetOptions{}, sizeOf) }
		p, w := start(), s.Widget("w", smallRed)
		old := export(s, p, w)
		s.Patch(w, `{"spec":{"size":"large"}}`)
		s.Await(w, kstatus.Current)
		rollBack(s, life, p, start, func() { s.Kubectl(old, "replace", "--filename", "-") }, "small", "large")
		s.Await(w, kstatus.Current)
	})
}

// undoneRolloutIsAppliedAgain needs the Deployment controller.
func undoneRolloutIsAppliedAgain(life string) func(*testing.T, *rig.Scene) {
	return func(_ *testing.T, s *rig.Scene) {
		start := func() *rig.Process {
			return startApplying(s, reconciler.Options[*appsv1.Deployment]{Mode: reconciler.ProgressOnly()},
				func(d *appsv1.Deployment) string { return d.Spec.Template.Spec.Containers[0].Image })
		}
		p, d := start(), createWebDeployment(s)
		awaitRecord(s, d, "apply", progress.Succeeded)
		s.Await(d, kstatus.Current) // Its ReplicaSet now has the records too.
		s.Kubectl(nil, "set", "image", "deployment/web", "web=web:2")
		s.AwaitCalls("web:2", 1)
		s.Await(d, kstatus.Current)
		rollBack(s, life, p, start, func() { s.Kubectl(nil, "rollout", "undo", "deployment/web") }, "web:1", "web:2")
	}
}

func TestRecordsThatNobodyRolledBackRerunNothing(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(s *rig.Scene, w *testapi.Widget, export []byte){
		"managedFields are stripped": func(s *rig.Scene, w *testapi.Widget, _ []byte) {
			s.Patch(w, `{"metadata":{"managedFields":[{}]}}`)
			require.Empty(s.T, w.ManagedFields)
		},
		"stripped and then applied": func(s *rig.Scene, w *testapi.Widget, _ []byte) {
			s.Patch(w, `{"metadata":{"managedFields":[{}]}}`)
			s.Kubectl(widgetManifest("w", "small"), "apply", "--server-side", "--filename", "-")
		},
		"a current export is put back": func(s *rig.Scene, _ *testapi.Widget, export []byte) { s.Kubectl(export, "replace", "--filename", "-") },
		"a restore by name": func(s *rig.Scene, w *testapi.Widget, export []byte) {
			s.Delete(w)
			s.Kubectl(export, "create", "--filename", "-")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.New(t, env)
			p, w := startApplying(s, widgetOptions{ByName: true}, sizeOf), s.Widget("w", smallRed)
			current := export(s, p, w)
			p.Stop()
			meanwhile(s, w, current)
			for range 2 {
				p = startApplying(s, widgetOptions{ByName: true}, sizeOf)
				s.Await(w, kstatus.Current)
				p.AwaitQuiet()
				p.Stop()
			}
			assert.Equal(t, []int{1, 1}, []int{s.Steps.Count("plain"), s.Steps.Count("small")})
		})
	}
}
