package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/rig"
)

type schemaProps = apiextensionsv1.JSONSchemaProps

// assertNoLoop checks that further passes neither change w nor feed one another.
func assertNoLoop(s *rig.Scene, p *rig.Process, w *testapi.Widget) {
	s.T.Helper()
	p.Poke(w)
	p.AwaitPasses(p.Passes() + 2)
	s.Get(w)
	settled := w.ResourceVersion
	p.AwaitPasses(p.Passes() + 3)
	s.Get(w)
	assert.Equal(s.T, settled, w.ResourceVersion, "the object is still being written")
	assert.NotContains(s.T, s.History.Statuses(w), kstatus.Current)
}

func TestRefusedStatusValueIsNamedAndASpecFixRecovers(t *testing.T) {
	t.Parallel()
	forEach(t, durableStores, func(t *testing.T, store rig.Store) {
		forEach(t, rig.Adapters, func(t *testing.T, adapter rig.Adapter) {
			s := rig.New(t, env)
			p, w := startWidgets(s, adapter, store), s.Widget("w", testapi.Spec{Size: "colossal"})
			s.Await(w, kstatus.Failed, "status.size", "fix the value")
			assertNoLoop(s, p, w)
			assertRuns(s, 1, 1)
			assert.NotContains(t, s.AwaitEvent(w, "status.size").Note, "colossal", "the server's message quotes the value")

			s.Patch(w, `{"spec":{"size":"large"}}`)
			s.Await(w, kstatus.Current)
			assert.Equal(t, "large", w.Status.Size)
			assertRuns(s, 2, 2)
		})
	})
}

func TestTooLargeStatusIsNamedAndASpecFixRecovers(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"for etcd": 1700 << 10, "for etcd's client": 2500 << 10, "for a request": 4 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.New(t, env)
			rig.Run(s.Process(rig.ControllerRuntime), widgetOptions{
				Policy: retry.Policy{Delay: time.Minute},
				Reconcile: func(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
					return p.Once(ctx, "build", func(ctx context.Context) error {
						if w.Status.ID = "id"; w.Spec.Size == "large" {
							w.Status.ID = strings.Repeat("x", size)
						}
						return s.Steps.Do(ctx, "build")
					}, progress.Input(w.Spec.Size))
				},
			})
			w := s.Widget("w", testapi.Spec{Size: "large"})
			s.Await(w, kstatus.Failed, "too large", "keep less")

			s.Patch(w, `{"spec":{"size":"small"}}`)
			s.Await(w, kstatus.Current)
			assert.Equal(t, "id", w.Status.ID)
			assert.Equal(t, 2, s.Steps.Count("build"))
		})
	}
}

func TestPrunedFieldIsNamedAndANewCRDRecovers(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		path  string
		prune func(*schemaProps)
	}{
		"the author's":      {"status.size", func(status *schemaProps) { delete(status.Properties, "size") }},
		"the records":       {"status.progress", func(status *schemaProps) { delete(status.Properties, "progress") }},
		"one of a record's": {"inputDigest", func(status *schemaProps) { delete(recordSchema(status).Properties, "inputDigest") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewVariant(t, env, rig.Variant{Status: tc.prune})
			p, w := startWidgets(s, rig.ControllerRuntime, rig.Status), s.Widget("w", smallRed)
			s.Await(w, kstatus.Failed, "prune", tc.path, "regenerate the CRD")
			assertNoLoop(s, p, w)

			s.MendCRD()
			s.Await(w, kstatus.Current)
			p.AwaitQuiet()
			assert.Equal(t, "small", w.Status.Size)
			assert.Len(t, w.Status.Progress[s.Controller].Steps, 2)
			assertRuns(s, 1, 1)
		})
	}
}

func recordSchema(status *schemaProps) *schemaProps {
	return status.Properties["progress"].AdditionalProperties.Schema.Properties["steps"].Items.Schema
}

func TestMissingStatusSubresourceIsNamedAndANewCRDRecovers(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Adapters, func(t *testing.T, adapter rig.Adapter) {
		s := rig.NewVariant(t, env, rig.Variant{Version: func(v *apiextensionsv1.CustomResourceDefinitionVersion) { v.Subresources = nil }})
		p := startWidgets(s, adapter, rig.Status)
		// A typed Widget would come with an empty status, which such a CRD keeps in place of its default.
		w, doomed := asUnstructured(s, "w"), asUnstructured(s, "doomed")
		s.Create(w)
		s.Create(doomed)
		words := []string{"no status subresource", "+kubebuilder:subresource:status"}
		p.AwaitLog(words...)
		s.AwaitEvent(w, words...)
		s.AwaitEvent(doomed, words...)
		p.AwaitPasses(p.Passes() + 3)
		s.Delete(doomed)
		s.AwaitGone(doomed)
		assert.Equal(t, 1, s.Steps.Count("scrap"))

		s.MendCRD()
		s.Eventually(func(c *assert.CollectT) { assert.NoError(c, s.Client.Status().Patch(t.Context(), w, rig.Merge(`{}`))) })
		p.Poke(w) // The queue's own backoff may have grown long.
		s.Await(w, kstatus.Current)
		assertRuns(s, 2, 1)
	})
}

func TestStatusThatBreaksAValidationRuleIsNamed(t *testing.T) {
	t.Parallel()
	s := rig.NewVariant(t, env, rig.Variant{Status: func(status *schemaProps) {
		status.XValidations = apiextensionsv1.ValidationRules{{Rule: `!has(self.size) || self.size != "small"`}}
	}})
	p, w := startWidgets(s, rig.ControllerRuntime, rig.Status), s.Widget("w", smallRed)
	s.Await(w, kstatus.Failed, "the API server refused the status by a rule", `self.size != "small"`)
	assertNoLoop(s, p, w)

	s.Patch(w, `{"spec":{"size":"large"}}`)
	s.Await(w, kstatus.Current)
	assertRuns(s, 2, 2)
}
