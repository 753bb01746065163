package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/rig"
)

func onlyNamespace(s *rig.Scene) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}}
}

func statusRule(s *rig.Scene) admissionv1.Rule {
	return admissionv1.Rule{APIGroups: []string{s.Kind.Group}, APIVersions: []string{"v1"}, Resources: []string{"widgets/status"}}
}

func allOperations(rule admissionv1.Rule) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{Operations: []admissionv1.OperationType{admissionv1.OperationAll}, Rule: rule}
}

func serveWebhook(s *rig.Scene, handler http.Handler) admissionv1.WebhookClientConfig {
	server := httptest.NewTLSServer(handler)
	s.T.Cleanup(server.Close)
	return admissionv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
}

// createUntilTheEnd is for what outlives the scene's namespace.
func createUntilTheEnd(s *rig.Scene, obj client.Object) {
	s.Create(obj)
	s.T.Cleanup(func() { assert.NoError(s.T, s.Client.Delete(context.Background(), obj)) })
}

// guard puts a validating webhook before the writes in the scene's namespace.
func guard(s *rig.Scene, rule admissionv1.Rule, timeoutSeconds int32, handler http.Handler) {
	createUntilTheEnd(s, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: s.Controller, AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: &timeoutSeconds,
			SideEffects: new(admissionv1.SideEffectClassNone), NamespaceSelector: onlyNamespace(s),
			Rules: []admissionv1.RuleWithOperations{allOperations(rule)}, ClientConfig: serveWebhook(s, handler),
		}},
	})
}

// reviewing is a webhook for Widgets.
func reviewing(answer func(proposed *testapi.Widget) reviewv1.AdmissionResponse) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		var review reviewv1.AdmissionReview
		var proposed testapi.Widget
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &proposed) != nil {
			return // The API server has given up on the request.
		}
		review.Response = new(answer(&proposed))
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(out).Encode(review)
	}
}

// guardStatus has judge decide on each write of a Widget's status. It returns once the
// server refuses the size "small" for w.
func guardStatus(s *rig.Scene, w *testapi.Widget, judge func(*testapi.Widget) (allowed bool)) {
	guard(s, statusRule(s), 30, reviewing(func(proposed *testapi.Widget) reviewv1.AdmissionResponse {
		return reviewv1.AdmissionResponse{Allowed: judge(proposed), Result: &metav1.Status{Message: "too small"}}
	}))
	awaitDenial(s, w, "webhook")
}

// awaitDenial returns once the server refuses the size "small" for w with the word.
func awaitDenial(s *rig.Scene, w *testapi.Widget, word string) {
	s.Eventually(func(c *assert.CollectT) {
		assert.ErrorContains(c, s.Client.Status().Patch(s.T.Context(), w.DeepCopy(), rig.Merge(`{"status":{"size":"small"}}`), client.DryRunAll), word)
	})
}

func TestStatusThatAWebhookDeniesIsNamed(t *testing.T) {
	t.Parallel()
	s := rig.New(t, env)
	w := s.Widget("w", smallRed)
	guardStatus(s, w, func(w *testapi.Widget) bool { return w.Status.Size != "small" })
	p := startWidgets(s, rig.ControllerRuntime, rig.Status)
	s.Await(w, kstatus.Failed, s.Controller, "too small")
	assertNoLoop(s, p, w)

	s.Patch(w, `{"spec":{"size":"large"}}`)
	s.Await(w, kstatus.Current)
	assertRuns(s, 2, 2)
}

func TestOutageOfWritesRerunsNoFinishedStep(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Stores, func(t *testing.T, store rig.Store) {
		s := rig.New(t, env)
		w := s.Widget("w", smallRed)
		var up atomic.Bool
		guardStatus(s, w, func(*testapi.Widget) bool {
			if !up.Load() {
				panic(http.ErrAbortHandler)
			}
			return true
		})
		p := startWidgets(s, rig.ControllerRuntime, store)
		s.AwaitEvent(w, "failed calling webhook")
		p.AwaitPasses(p.Passes() + 2)
		assertRuns(s, 1, 0)

		up.Store(true)
		p.Poke(w) // The queue's own backoff may have grown long.
		s.Await(w, kstatus.Current)
		assert.Equal(t, "small", w.Status.Size)
		assertRuns(s, 1, 1)
	})
}
