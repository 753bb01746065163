package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/rig"
)

// gauges returns a gauge's values other than zero for the scene's Widgets, by verdict.
func gauges(t require.TestingT, s *rig.Scene, name string) map[string]float64 {
	families, err := ctrlmetrics.Registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			ours := labels["controller"] == s.Controller && labels["kind"] == s.Kind.GroupKind().String()
			if value := metric.GetGauge().GetValue(); ours && family.GetName() == name && value != 0 {
				values[labels["verdict"]] = value
			}
		}
	}
	return values
}

func awaitGauges(s *rig.Scene, want map[string]float64) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) { assert.Equal(c, want, gauges(c, s, "headway_objects")) })
}

func TestGaugesHoldAfterRestartAndDeletion(t *testing.T) {
	t.Parallel()
	const oldest = "headway_oldest_reconciling_seconds"
	s := rig.New(t, env)
	s.Steps.Set("retrying", errors.New("busy"))
	s.Steps.Set("stalled", retry.Terminal(errors.New("broken")))
	opts := withCleanup(s, widgetOptions{Reconcile: func(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
		return p.Once(ctx, "build", s.Steps.Handler(w.Name))
	}})
	p := s.Process(rig.ControllerRuntime)
	rig.Run(p, opts)
	ready, retrying, stalled, paused := s.Widget("ready", smallRed), s.Widget("retrying", smallRed), s.Widget("stalled", smallRed), s.Widget("paused", smallRed)
	s.Await(paused, kstatus.Current)
	s.Annotate(paused, "paused", "true")
	oneOfEach := map[string]float64{"Ready": 1, "Reconciling": 1, "Stalled": 1, "Paused": 1}
	awaitGauges(s, oneOfEach)
	s.AwaitCalls("retrying", 5)
	age := gauges(t, s, oldest)[""]
	assert.Positive(t, age)

	p.Stop()
	rig.Run(s.Process(rig.ControllerRuntime), opts)
	awaitGauges(s, oneOfEach)
	assert.GreaterOrEqual(t, gauges(t, s, oldest)[""], age-1, "conditions keep the time to the second")

	s.Annotate(paused, "paused", "false")
	awaitGauges(s, map[string]float64{"Ready": 2, "Reconciling": 1, "Stalled": 1})
	for _, w := range []*testapi.Widget{ready, retrying, stalled, paused} {
		s.Delete(w)
	}
	awaitGauges(s, map[string]float64{})
	assert.Empty(t, gauges(t, s, oldest))
}

// Each namespace stands for a cluster with a reconciler of its own.
func TestReconcilersUnderOneNameAddUp(t *testing.T) {
	t.Parallel()
	s, other := rig.New(t, env), rig.New(t, env)
	other.Controller = s.Controller
	other.Steps.Set("build", retry.Terminal(errors.New("broken")))
	startWidgets(s, rig.ControllerRuntime, rig.Status)
	startWidgets(other, rig.ControllerRuntime, rig.Status)
	s.Widget("w", smallRed)
	stalled := other.Widget("w", smallRed)
	awaitGauges(s, map[string]float64{"Ready": 1, "Stalled": 1})
	other.Steps.Set("build", nil)
	other.Patch(stalled, `{"spec":{"size":"large"}}`)
	awaitGauges(s, map[string]float64{"Ready": 2})
	other.Delete(stalled)
	awaitGauges(s, map[string]float64{"Ready": 1})
}
