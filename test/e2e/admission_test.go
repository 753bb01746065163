package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/rig"
)

// assertRefusedAsSmall has a small Widget stall with the words, and recover as a large one.
func assertRefusedAsSmall(s *rig.Scene, w *testapi.Widget, words ...string) {
	s.T.Helper()
	p := startWidgets(s, rig.ControllerRuntime, rig.Status)
	s.Await(w, kstatus.Failed, words...)
	stalled := s.AwaitCondition(w, conditions.Stalled, metav1.ConditionTrue)
	assert.Equal(s.T, "StatusRefused", stalled.Reason)
	said := fmt.Sprint(stalled.Message, s.AwaitEvent(w, words...).Note, p.Log())
	assert.NotContains(s.T, said, w.Spec.Color, "the object is quoted")
	assert.NotContains(s.T, said, "small", "the value is quoted")
	assertNoLoop(s, p, w)

	s.Patch(w, `{"spec":{"size":"large"}}`)
	s.Await(w, kstatus.Current)
	assertRuns(s, 2, 2)
}

var smallSecret = testapi.Spec{Size: "small", Color: "s3cr3t"}

func TestStatusRefusedByAPolicyNamesIt(t *testing.T) {
	t.Parallel()
	forEach(t, []metav1.StatusReason{metav1.StatusReasonInvalid, metav1.StatusReasonForbidden}, func(t *testing.T, reason metav1.StatusReason) {
		s := rig.New(t, env)
		named := metav1.ObjectMeta{Name: "sizes-" + s.Namespace}
		for _, obj := range []client.Object{
			&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
				MatchConstraints: &admissionv1.MatchResources{
					NamespaceSelector: onlyNamespace(s),
					ResourceRules:     []admissionv1.NamedRuleWithOperations{{RuleWithOperations: allOperations(statusRule(s))}},
				},
				Validations: []admissionv1.Validation{{Expression: `object.?status.?size.orValue("") != "small"`, Message: "think big", Reason: &reason}},
			}},
			&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			}},
		} {
			createUntilTheEnd(s, obj)
		}
		w := s.Widget("w", smallSecret)
		awaitDenial(s, w, named.Name)
		assertRefusedAsSmall(s, w, "ValidatingAdmissionPolicy '"+named.Name+"'", "think big")
	})
}

func TestStatusRefusedByARootRuleHasItsMessage(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]apiextensionsv1.ValidationRule{
		"plain":            {Message: "think big"},
		"a number first":   {Message: "2 sizes: medium or large"},
		"a quote first":    {Message: `"medium" is the least`},
		"forbidden":        {Message: "think big", Reason: new(apiextensionsv1.FieldValueForbidden)},
		"required":         {Message: "think big", Reason: new(apiextensionsv1.FieldValueRequired)},
		"at a spec path":   {Message: "think big", FieldPath: ".spec.color"},
		"at a status path": {Message: "think big", FieldPath: ".status.size"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rule.Rule = `!has(self.status) || !has(self.status.size) || self.status.size != "small"`
			s := rig.NewVariant(t, env, rig.Variant{Version: func(v *apiextensionsv1.CustomResourceDefinitionVersion) {
				v.Schema.OpenAPIV3Schema.XValidations = apiextensionsv1.ValidationRules{rule}
			}})
			assertRefusedAsSmall(s, s.Widget("w", smallSecret), rule.Message)
		})
	}
}
