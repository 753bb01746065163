package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/rig"
)

func TestPhaseAgreesWithTheVerdictInEveryVersion(t *testing.T) {
	t.Parallel()
	phases := map[reconciler.State]kstatus.Status{reconciler.Ready: kstatus.Current, reconciler.Reconciling: kstatus.InProgress, reconciler.Stalled: kstatus.Failed}
	forEach(t, []rig.Store{rig.Status, rig.ConfigMap}, func(t *testing.T, store rig.Store) {
		s := rig.New(t, env)
		s.Steps.Set("paint", errors.New("wet"))
		p := s.Process(rig.ControllerRuntime)
		rig.Run(p, widgetOptions{
			Store: p.Store(store),
			Phase: func(w *testapi.Widget, state reconciler.State) { w.Status.ID = string(phases[state]) },
			Reconcile: func(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
				w.Status.Size = w.Spec.Size
				return errors.Join(
					p.Once(ctx, "build", s.Steps.Handler("build"), progress.Input(w.Spec.Size), progress.Slow()),
					p.Once(ctx, "paint", s.Steps.Handler("paint"), progress.Input(w.Spec.Size)))
			},
		})
		w := s.Widget("w", smallRed)
		s.Await(w, kstatus.InProgress, "wet")
		s.Steps.Set("paint", retry.Terminal(errors.New("no such color")))
		s.Await(w, kstatus.Failed, "no such color")
		s.Steps.Set("paint", nil)
		s.Annotate(w, "retry", "1")
		s.Await(w, kstatus.Current)
		s.Patch(w, `{"spec":{"size":"colossal"}}`)
		s.Await(w, kstatus.Failed, "status.size")
		s.Patch(w, `{"spec":{"size":"large"}}`)
		s.Await(w, kstatus.Current)

		for _, v := range s.History.Of(w) {
			if version := asWidget(t, v.Object); version.Status.ObservedGeneration == version.Generation {
				assert.Equal(t, string(v.Status), version.Status.ID, v.Message)
			}
		}
	})
}

func TestUnstructuredConditionsThatCannotBeStampedSettle(t *testing.T) {
	t.Parallel()
	for name, ready := range map[string][]conditions.Requirement{"by the outcome": nil, "with requirements": {{Type: "Painted"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewVariant(t, env, rig.Variant{Unwatched: true, Status: func(status *schemaProps) {
				delete(status.Properties["conditions"].Items.Schema.Properties, "observedGeneration")
			}})
			p := s.Process(rig.ControllerRuntime)
			rig.Run(p, reconciler.Options[*unstructured.Unstructured]{
				Kind: s.Kind, Ready: ready,
				Reconcile: func(ctx context.Context, p *reconciler.Pass, u *unstructured.Unstructured) error {
					err := p.Once(ctx, "paint", s.Steps.Handler("paint"), progress.Input(u.Object["spec"]))
					if err == nil && ready != nil {
						_, err = conditions.Set(u, metav1.Condition{Type: "Painted", Status: metav1.ConditionTrue, Reason: "Dry"})
					}
					return err
				},
			})
			u := createUnstructured(s, "w")
			for _, next := range []struct {
				color   string
				outcome error
				want    kstatus.Status
			}{{"red", nil, kstatus.Current}, {"plaid", retry.Terminal(errors.New("no such color")), kstatus.Failed}, {"blue", nil, kstatus.Current}} {
				s.Steps.Set("paint", next.outcome)
				s.Patch(u, `{"spec":{"color":"`+next.color+`"}}`)
				s.Await(u, next.want)
				p.AwaitQuiet()
				p.Reset()
				p.Poke(u)
				p.Poke(u)
				assert.Empty(t, p.Requests(), "when %s", next.want)
			}
			assert.Equal(t, 3, s.Steps.Count("paint"))
		})
	}
}
