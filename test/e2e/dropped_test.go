package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/rig"
)

// assertStallsUntilRecordsStay is for a server that drops the records until mend is called.
func assertStallsUntilRecordsStay(s *rig.Scene, w *testapi.Widget, mend func()) {
	p, opts := s.Process(rig.ControllerRuntime), widgetController(s, nil)
	opts.Policy = retry.Policy{MaxDelay: 3 * time.Second} // Each look is a write, so this leaves a quiet second.
	rig.Run(p, opts)
	s.Await(w, kstatus.Failed, "status.progress", "storage version", "mutating webhook")
	assert.Equal(s.T, "RecordsDropped", s.AwaitCondition(w, conditions.Stalled, metav1.ConditionTrue).Reason)
	p.Poke(w)
	p.AwaitQuiet()
	p.AwaitPasses(p.Passes() + 1)
	p.AwaitQuiet()
	s.Await(w, kstatus.Failed)
	assert.Equal(s.T, 1, s.Steps.Count("build"))

	mend()
	s.Await(w, kstatus.Current)
	p.AwaitQuiet()
	s.Await(w, kstatus.Current)
	assert.Len(s.T, w.Status.Progress[s.Controller].Steps, 2)
	assertRuns(s, 1, 1)
}

func TestStorageVersionThatLacksTheRecordsStalls(t *testing.T) {
	t.Parallel()
	// The change of the CRD would break a watch of all versions.
	s := rig.NewVariant(t, env, rig.Variant{Unwatched: true, Storage: func(status *schemaProps) { delete(status.Properties, "progress") }})
	assertStallsUntilRecordsStay(s, s.Widget("w", smallRed), func() { s.SetCRD(rig.Variant{Storage: func(*schemaProps) {}}) })
}

func TestWebhookThatDropsTheRecordsStalls(t *testing.T) {
	t.Parallel()
	s := rig.New(t, env)
	var mended atomic.Bool
	createUntilTheEnd(s, &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: s.Controller, AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			NamespaceSelector: onlyNamespace(s), Rules: []admissionv1.RuleWithOperations{allOperations(statusRule(s))},
			ClientConfig: serveWebhook(s, reviewing(func(w *testapi.Widget) reviewv1.AdmissionResponse {
				if w.Status.Progress == nil || mended.Load() {
					return reviewv1.AdmissionResponse{Allowed: true}
				}
				return reviewv1.AdmissionResponse{
					Allowed: true, PatchType: new(reviewv1.PatchTypeJSONPatch), Patch: []byte(`[{"op":"remove","path":"/status/progress"}]`),
				}
			})),
		}},
	})
	w := s.Widget("w", smallRed)
	s.Eventually(func(c *assert.CollectT) {
		probe, patch := w.DeepCopy(), rig.Merge(`{"status":{"progress":{"probe":{"version":1,"object":"o","uid":"u"}}}}`)
		require.NoError(c, s.Client.Status().Patch(t.Context(), probe, patch, client.DryRunAll))
		assert.Empty(c, probe.Status.Progress)
	})
	assertStallsUntilRecordsStay(s, w, func() { mended.Store(true) })
}
