package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/test/internal/rig"
)

// custom is a Widget whose status has the Go type S.
type custom[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec `json:"spec"`
	Status S            `json:"status"`
}

type customList[S any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []custom[S] `json:"items"`
}

// Common is the part of a status that the library writes.
type Common struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Progress           progress.Status    `json:"progress,omitempty"`
}

func (c *custom[S]) DeepCopyObject() runtime.Object     { return deepCopy(c) }
func (l *customList[S]) DeepCopyObject() runtime.Object { return deepCopy(l) }

func deepCopy[V any](value *V) *V {
	var copied V
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	if err != nil {
		panic(err)
	}
	return &copied
}

// newCustom returns a scene for custom[S]. The schema, in YAML, is added to that of the status.
func newCustom[S any](t *testing.T, schema string) *rig.Scene {
	return rig.NewVariant(t, env, rig.Variant{Object: &custom[S]{}, List: &customList[S]{}, Status: adding(t, schema)})
}

func adding(t *testing.T, schema string) func(*schemaProps) {
	return func(props *schemaProps) { require.NoError(t, yaml.Unmarshal([]byte(schema), props)) }
}

// createUnstructured creates a small red Widget with no status, as kubectl would.
func createUnstructured(s *rig.Scene, name string) *unstructured.Unstructured {
	u := asUnstructured(s, name)
	u.Object["spec"] = map[string]any{"size": "small", "color": "red"}
	s.Create(u)
	return u
}

// statusField returns a field of the status as JSON, with "null" for none.
func statusField(t require.TestingT, u *unstructured.Unstructured, name string) string {
	status, _ := u.Object["status"].(map[string]any)
	data, err := json.Marshal(status[name])
	require.NoError(t, err)
	return string(data)
}

// refusals returns the writes that the server turned down, conflicts aside.
func refusals(p *rig.Process) []rig.Request {
	return slices.DeleteFunc(p.Writes(), func(r rig.Request) bool { return r.Code < http.StatusBadRequest || r.Code == http.StatusConflict })
}
