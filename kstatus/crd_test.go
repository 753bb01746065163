package kstatus_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
)

var withRecords = kstatus.CRDOptions{RecordsInStatus: true}

const (
	versionPath   = "/spec/versions/0"
	statusPath    = versionPath + "/schema/openAPIV3Schema/properties/status"
	conditionPath = statusPath + "/properties/conditions/items"
	ledgerPath    = statusPath + "/properties/progress/additionalProperties"
)

func exampleCRD(t testing.TB) string {
	data, err := os.ReadFile("../examples/bucket/config/crd.yaml")
	require.NoError(t, err)
	return string(data)
}

// edit is an operation of a JSON patch.
type edit struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

func remove(path string) edit     { return edit{Op: "remove", Path: path} }
func put(path, value string) edit { return edit{"add", path, json.RawMessage(value)} }

// editedCRD returns the example's CRD as JSON.
func editedCRD(t testing.TB, edits ...edit) string {
	data, err := yaml.YAMLToJSON([]byte(exampleCRD(t)))
	require.NoError(t, err)
	operations, err := json.Marshal(append([]edit{}, edits...))
	require.NoError(t, err)
	patch, err := jsonpatch.DecodePatch(operations)
	require.NoError(t, err)
	data, err = patch.Apply(data)
	require.NoError(t, err)
	return string(data)
}

func TestGeneratedCRDsPass(t *testing.T) {
	assert.Empty(t, kstatus.CheckCRD([]byte(exampleCRD(t)), withRecords))
	assert.Empty(t, kstatus.CheckCRD(testapi.CRDs, withRecords))
}

func TestCheckCRDNamesWhatToAdd(t *testing.T) {
	const open = `"x-kubernetes-preserve-unknown-fields":true`
	for name, tc := range map[string]struct {
		edits []edit
		want  []string
	}{
		"no subresource":           {[]edit{remove(versionPath + "/subresources")}, []string{"buckets.demo.example.com v1: there is no status subresource: add the marker +kubebuilder:subresource:status"}},
		"no default":               {[]edit{remove(statusPath + "/default")}, []string{`+kubebuilder:default={"observedGeneration":-1}`}},
		"default of one":           {[]edit{put(statusPath+"/default", `{"observedGeneration":1}`)}, []string{"reads as Current"}},
		"empty default":            {[]edit{put(statusPath+"/default", `{}`), remove(statusPath + "/properties/observedGeneration/default")}, []string{"reads as Current"}},
		"default on both":          {[]edit{put(statusPath+"/default", `{}`), put(statusPath+"/properties/observedGeneration/default", `-1`)}, nil},
		"on the field alone":       {[]edit{remove(statusPath + "/default"), put(statusPath+"/properties/observedGeneration/default", `-1`)}, []string{"reads as Current"}},
		"no observedGeneration":    {[]edit{remove(statusPath + "/properties/observedGeneration")}, []string{"add ObservedGeneration int64"}},
		"no conditions":            {[]edit{remove(statusPath + "/properties/conditions")}, []string{"add Conditions []metav1.Condition"}},
		"no progress":              {[]edit{remove(statusPath + "/properties/progress")}, []string{"add Progress progress.Status"}},
		"closed progress":          {[]edit{put(statusPath+"/properties/progress", `{"type":"object"}`)}, []string{"status.progress lacks version"}},
		"open progress":            {[]edit{put(statusPath+"/properties/progress", `{"type":"object",`+open+`}`)}, nil},
		"open status":              {[]edit{put(statusPath, `{"default":{"observedGeneration":-1},`+open+`}`)}, nil},
		"no status":                {[]edit{remove(statusPath)}, []string{"as Current", "observedGeneration", "conditions", "progress"}},
		"text generation":          {[]edit{put(statusPath+"/properties/observedGeneration", `{"type":"string"}`)}, []string{"is no integer"}},
		"required field":           {[]edit{put(statusPath+"/required", `["observedGeneration","conditions"]`)}, []string{`refuse the default of the status, which does not fit the schema: add the marker +default={"conditions":[],"observedGeneration":-1}`}},
		"unguessable field":        {[]edit{put(statusPath+"/required", `["id"]`), put(statusPath+"/properties/id", `{"type":"string","format":"uuid"}`)}, []string{"mark status.id +optional"}},
		"own condition type":       {[]edit{put(conditionPath, `{"properties":{"type":{},"status":{}}}`)}, nil},
		"condition with no status": {[]edit{remove(conditionPath + "/properties/status")}, []string{"status.conditions lacks status:"}},
		"required heartbeat":       {[]edit{put(conditionPath+"/required/-", `"lastHeartbeatTime"`)}, []string{"must have lastHeartbeatTime"}},
		"enum of types":            {[]edit{put(conditionPath+"/properties/type/enum", `["Ready"]`)}, []string{"Ready, Reconciling and Stalled"}},
		"enum of reasons":          {[]edit{put(conditionPath+"/properties/reason/enum", `["Fine"]`)}, []string{"reason of a condition is an enum"}},
		"short reason":             {[]edit{put(conditionPath+"/properties/reason/maxLength", `10`)}, []string{"reason of a condition cannot be"}},
		"short message":            {[]edit{put(conditionPath+"/properties/message/maxLength", `256`)}, []string{"raise its +kubebuilder:validation:MaxLength"}},
		"one condition":            {[]edit{put(statusPath+"/properties/conditions/maxItems", `1`)}, []string{"no room for Ready"}},
		"boolean status":           {[]edit{put(conditionPath+"/properties/status", `{"type":"boolean"}`)}, []string{"status of a condition is no string"}},
		"Unix time":                {[]edit{put(conditionPath+"/properties/lastTransitionTime", `{"type":"integer"}`)}, []string{"lastTransitionTime of a condition is no string"}},
		"bad storage version":      {[]edit{put("/spec/versions/-", `{"name":"v0","storage":true}`)}, []string{"v0", "v0", "v0", "v0"}},
		"lossy storage version": {[]edit{put("/spec/versions/-", `{"name":"v0","storage":true,"schema":{"openAPIV3Schema":{"properties":{"status":{"default":{"observedGeneration":-1},`+open+
			`,"properties":{"conditions":{"items":{"properties":{"type":{},"status":{},"reason":{},"message":{},"lastTransitionTime":{}}}}}}}}}}`)}, []string{"v0: this storage version drops observedGeneration"}},
		"bad unserved version": {[]edit{put("/spec/versions/-", `{"name":"v0","served":false}`)}, nil},
		"bad served version":   {[]edit{put("/spec/versions/-", `{"name":"v2","served":true}`)}, []string{"v2", "v2", "v2", "v2", "v2"}},
	} {
		t.Run(name, func(t *testing.T) {
			assertFindings(t, kstatus.CheckCRD([]byte(editedCRD(t, tc.edits...)), withRecords), tc.want...)
		})
	}
}

func TestRecordsAreCheckedOnlyOnRequest(t *testing.T) {
	assert.Empty(t, kstatus.CheckCRD([]byte(editedCRD(t, remove(statusPath+"/properties/progress"))), kstatus.CRDOptions{}))
}

// Package kstatus cannot import progress, so it has its own lists of the fields.
func TestCheckCRDKnowsEveryStoredField(t *testing.T) {
	for path, stored := range map[string]reflect.Type{
		ledgerPath:                             reflect.TypeFor[progress.Ledger](),
		ledgerPath + "/properties/steps/items": reflect.TypeFor[progress.Record](),
	} {
		for _, field := range reflect.VisibleFields(stored) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			assertFindings(t, kstatus.CheckCRD([]byte(editedCRD(t, remove(path+"/properties/"+name))), withRecords), "lacks "+name+":")
		}
	}
}

// manifests returns ways to write down a CRD that lacks only its default.
func manifests(t testing.TB) map[string]string {
	asJSON := editedCRD(t, remove(statusPath+"/default"))
	data, err := yaml.JSONToYAML([]byte(asJSON))
	require.NoError(t, err)
	asYAML := string(data)
	several := "# A comment.\n---\n---\nkind: Namespace\n--- # Another.\n" + asYAML + "---\n" + string(testapi.CRDs) + "---\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(several)
	require.NoError(t, err)
	return map[string]string{
		"UTF-16":               wide,
		"list from the server": `{"kind":"CustomResourceDefinitionList","items":[` + strings.Replace(asJSON, `"kind":"CustomResourceDefinition",`, "", 1) + `]}`,
		"YAML":                 asYAML,
		"JSON":                 asJSON,
		"JSON with a BOM":      "\uFEFF" + asJSON,
		"stream of JSON":       `{"kind":"Namespace"}` + "\n" + asJSON,
		"several documents":    several,
		"BOM and CRLF":         "\uFEFF" + strings.ReplaceAll(several, "\n", "\r\n"),
		"beside another kind":  "kind: Catalog\nspec:\n  versions: ['1.0', '2.0']\n---\n" + asYAML,
		"list from kubectl":    `{"apiVersion":"v1","kind":"List","items":[` + asJSON + `]}`,
	}
}

func TestCheckCRDReadsAnyFormOfManifest(t *testing.T) {
	for name, manifest := range manifests(t) {
		t.Run(name, func(t *testing.T) {
			assertFindings(t, kstatus.CheckCRD([]byte(manifest), withRecords), "reads as Current")
		})
	}
}

var unusableManifests = map[string]string{
	"":                "holds no CustomResourceDefinition",
	"kind: Namespace": "holds no CustomResourceDefinition",
	"a: [":            "cannot be read",
	"kind: CustomResourceDefinition\nspec: {versions: 1}": "cannot be read",
}

func TestManifestWithNothingToCheckDoesNotPass(t *testing.T) {
	for manifest, want := range unusableManifests {
		assertFindings(t, kstatus.CheckCRD([]byte(manifest), withRecords), want)
	}
}

func FuzzCheckCRD(f *testing.F) {
	for manifest := range unusableManifests {
		f.Add(manifest)
	}
	f.Add(`{"kind":"CustomResourceDefinition","spec":{"versions":[{"served":true,"subresources":{"status":{}},"schema":{"openAPIV3Schema":{"properties":` +
		`{"status":{"default":{"observedGeneration":-1},"x-kubernetes-preserve-unknown-fields":true,"properties":{"progress":{"additionalProperties":true}}}}}}}]}}`)
	f.Fuzz(func(t *testing.T, manifest string) {
		basic, full := kstatus.CheckCRD([]byte(manifest), kstatus.CRDOptions{}), kstatus.CheckCRD([]byte(manifest), withRecords)
		require.NotContains(t, full, nil)
		require.GreaterOrEqual(t, len(full), len(basic), "asking for more found less")
		if !strings.Contains(strings.ToLower(manifest), "status") && !strings.Contains(manifest, "\x00") && !strings.Contains(manifest, `\`) {
			require.NotEmpty(t, basic)
		}
	})
}
