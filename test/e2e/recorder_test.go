package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/test/internal/rig"
)

func eventRequests(p *rig.Process) []rig.Request {
	return slices.DeleteFunc(p.Writes(), func(r rig.Request) bool { return r.Resource != "events" })
}

// Nothing is written to the object, so all events are about one resource version.
func TestLastingFailureShowsAfterAPassingOne(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Adapters, func(t *testing.T, adapter rig.Adapter) {
		s := rig.New(t, env)
		s.Steps.Set("rotate", errors.New("the vault is busy"))
		p := s.Process(adapter)
		rig.Run(p, reconciler.Options[*corev1.Secret]{
			Mode: reconciler.ProgressOnly(), Store: p.Store(rig.ConfigMap),
			Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *corev1.Secret) error {
				return p.Once(ctx, "rotate", s.Steps.Handler("rotate"))
			},
		})
		secret := &corev1.Secret{ObjectMeta: s.Meta("login")}
		s.Create(secret)
		s.AwaitEvent(secret, "the vault is busy")
		s.Steps.Set("rotate", errors.New("the vault is sealed"))
		s.AwaitEvent(secret, "the vault is sealed")
		s.AwaitCalls("rotate", s.Steps.Count("rotate")+3)
		s.Eventually(func(c *assert.CollectT) { assert.NotNil(c, s.AwaitEvent(secret, "the vault is sealed").Series) })
		assert.LessOrEqual(t, len(eventRequests(p)), 4, "for each cause, one makes the event and one begins its series")
	})
}

func TestEachFailingOptionalStepIsOneEventWithASeries(t *testing.T) {
	t.Parallel()
	forEach(t, []rig.Store{rig.Status, rig.ConfigMap}, func(t *testing.T, store rig.Store) {
		s := rig.New(t, env)
		p, steps := s.Process(rig.ControllerRuntime), []string{"mirror-1", "mirror-2"}
		rig.Run(p, widgetOptions{Store: p.Store(store), Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *testapi.Widget) error {
			for _, step := range steps {
				_ = p.Once(ctx, step, func(ctx context.Context) error {
					return errors.Join(s.Steps.Do(ctx, step), fmt.Errorf("request %d failed", s.Steps.Count(step)))
				}, progress.Optional())
			}
			return nil
		}})
		w := s.Widget("w", smallRed)
		s.Await(w, kstatus.Current)
		for _, step := range steps {
			s.AwaitCalls(step, 6)
			s.Eventually(func(c *assert.CollectT) { assert.NotNil(c, s.AwaitEvent(w, step).Series) })
		}
		assert.Len(t, eventRequests(p), 4, "for each step, one makes the event and one begins its series")
	})
}
