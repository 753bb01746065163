package apitypes

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/rig"
)

type schemaProps = apiextensionsv1.JSONSchemaProps

func findings(t *testing.T, status *schemaProps) []error {
	manifest, err := json.Marshal(map[string]any{"kind": "CustomResourceDefinition", "spec": apiextensionsv1.CustomResourceDefinitionSpec{
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Served:       true,
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &schemaProps{Properties: map[string]schemaProps{"status": *status}}},
		}},
	}})
	require.NoError(t, err)
	return kstatus.CheckCRD(manifest, kstatus.CRDOptions{})
}

// followAdvice gives the status the default that CheckCRD asks for, which must be all that it asks for.
func followAdvice(t *testing.T, status *schemaProps) {
	found := findings(t, status)
	require.Len(t, found, 1)
	marker := regexp.MustCompile(`default=(\{.*\})`).FindStringSubmatch(found[0].Error())
	require.NotNil(t, marker, found[0])
	status.Default = &apiextensionsv1.JSON{Raw: []byte(marker[1])}
	require.Empty(t, findings(t, status))
}

func unstructuredWidget(s *rig.Scene) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(s.Kind)
	u.SetNamespace(s.Namespace)
	u.SetName("w")
	return u
}

func TestServerAcceptsTheAdvisedDefault(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]string{
		"nothing required":    `{}`,
		"required conditions": `{required: [conditions, observedGeneration]}`,
		"minimum of one":      `{minProperties: 1, properties: {observedGeneration: {type: integer, minimum: 1}}}`,
		"minimum of zero":     `{required: [conditions, count], properties: {observedGeneration: {type: integer, minimum: 0}}}`,
		"refused default":     `{default: {observedGeneration: -1, size: small}, required: [id, items, details]}`,
		"rules on values": `{required: [a, b, c, d, e, f, g, h, i], properties: {
			a: {type: string, enum: [Ready, Pending]}, b: {type: string, minLength: 1}, c: {type: string, format: date-time},
			d: {type: integer, minimum: 1, exclusiveMinimum: true}, e: {type: boolean, default: true}, f: {x-kubernetes-int-or-string: true},
			g: {type: string, pattern: '^[a-z]+$'}, h: {type: string, enum: [Up, Down]},
			i: {type: object, required: [j], properties: {j: {type: number, maximum: -0.5}}}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewVariant(t, env, rig.Variant{Unwatched: true, Status: func(status *schemaProps) {
				status.Default = nil
				require.NoError(t, yaml.Unmarshal([]byte(regexp.MustCompile(`\s+`).ReplaceAllString(edit, " ")), status))
				followAdvice(t, status)
			}})
			u := unstructuredWidget(s)
			s.Create(u)
			s.Await(u, kstatus.InProgress)
			assert.Empty(t, kstatus.Check(u))
		})
	}
}
