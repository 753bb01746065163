package conditions_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/retry"
)

// kind is an API type with a status of type S.
type kind[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	State S `json:"status,omitempty"`
}

func (*kind[S]) DeepCopyObject() runtime.Object { panic("conditions copies no object") }

type plainStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// Common is exported so that it can be embedded as a pointer.
type Common = testapi.Status

type conditionList []metav1.Condition

// forEachShape runs a test on an empty object of generation 1 in each supported shape.
func forEachShape(t *testing.T, test func(t *testing.T, obj conditions.Object)) {
	for name, obj := range map[string]conditions.Object{
		"plain":            &testapi.Widget{},
		"status pointer":   &kind[*plainStatus]{},
		"embedded":         &kind[struct{ plainStatus }]{},
		"embedded pointer": &kind[*struct{ *Common }]{},
		"embedded object":  &struct{ testapi.Widget }{},
		"other Go names": &kind[struct {
			Seen *int64        `json:"observedGeneration"`
			List conditionList `json:"conditions"`
		}]{},
		"hiding an embedded field": &kind[struct {
			appsv1.DeploymentStatus `json:",inline"`
			Conditions              []metav1.Condition `json:"conditions"`
		}]{},
		"small generation": &kind[struct {
			Seen *int32        `json:"observedGeneration"`
			List conditionList `json:"conditions"`
		}]{},
		"unsigned generation": &kind[struct {
			Seen uint64        `json:"observedGeneration"`
			List conditionList `json:"conditions"`
		}]{},
		"list of pointers": &kind[statusWith[*metav1.Condition]]{},
		"pointer fields":   &kind[*statusWith[pointerCondition]]{},
		"unstructured":     &unstructured.Unstructured{},
		"null status":      &unstructured.Unstructured{Object: map[string]any{"status": nil}},
	} {
		t.Run(name, func(t *testing.T) {
			obj.SetGeneration(1)
			test(t, obj)
		})
	}
}

// sent returns the status as the API server would get it.
func sent(t testing.TB, obj conditions.Object) plainStatus {
	var parsed struct{ Status plainStatus }
	data, err := json.Marshal(obj)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &parsed))
	return parsed.Status
}

func loose(status any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"generation": int64(2)}, "status": status}}
}

func TestOtherShapesGetAClearError(t *testing.T) {
	const addField = "add Conditions []metav1.Condition"
	for name, tc := range map[string]struct {
		obj  conditions.Object
		want string
	}{
		"nil":                {nil, "non-nil pointer"},
		"nil pointer":        {(*testapi.Widget)(nil), "non-nil pointer"},
		"nil unstructured":   {(*unstructured.Unstructured)(nil), "non-nil pointer"},
		"no pointer":         {struct{ *testapi.Widget }{&testapi.Widget{}}, "non-nil pointer"},
		"no status":          {&corev1.Secret{}, addField},
		"status is a map":    {&kind[map[string]any]{}, addField},
		"status is raw":      {&kind[runtime.RawExtension]{}, addField},
		"field has no tag":   {&kind[struct{ Conditions []metav1.Condition }]{}, addField},
		"unreachable embed":  {&kind[struct{ *plainStatus }]{}, addField},
		"status is text":     {loose("fine"), "status is a string: it must be an object"},
		"conditions are map": {loose(map[string]any{"conditions": map[string]any{}}), "it must be a list"},
		"list of strings":    {&kind[statusWith[string]]{}, "it must be a list of structs"},
		"status is a boolean": {&kind[statusWith[struct {
			Type   string `json:"type"`
			Status bool   `json:"status"`
		}]]{}, `with the strings "type" and "status"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, getErr := conditions.Get(tc.obj, "A")
			_, setErr := conditions.Set(tc.obj, condition("A", "True"))
			_, removeErr := conditions.Remove(tc.obj, "A")
			_, concludeErr := conditions.Conclude(tc.obj, nil)
			summary := conditions.Summary(tc.obj, conditions.Requirement{Type: "A"})
			for _, err := range []error{getErr, setErr, removeErr, concludeErr, summary} {
				assert.ErrorContains(t, err, tc.want)
			}
			assert.Equal(t, retry.ClassTerminal, retry.Classify(summary).Class)
			assert.False(t, conditions.IsReady(tc.obj))
			assert.Equal(t, metav1.ConditionUnknown, conditions.Aggregate("All", []conditions.Object{tc.obj}, "A").Status)
		})
	}
}

func TestConcludeNeedsObservedGenerationBeforeItEditsAnything(t *testing.T) {
	obj := &kind[struct {
		ObservedGeneration string             `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	}]{}
	_, err := conditions.Conclude(obj, nil)
	assert.ErrorContains(t, err, "add ObservedGeneration int64")
	assert.Empty(t, obj.State.Conditions)
}

func TestConditionsOfABuiltInKindAreReadButNotWritten(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: appsv1.DeploymentStatus{
		ObservedGeneration: 2,
		Conditions:         []appsv1.DeploymentCondition{{Type: "Available", Status: "True", Reason: "Enough", LastTransitionTime: minute(1)}},
	}}
	got, err := conditions.Get(d, "Available")
	require.NoError(t, err)
	assert.Equal(t, "Enough", got.Reason)
	assert.True(t, got.LastTransitionTime.Equal(&d.Status.Conditions[0].LastTransitionTime))
	assert.True(t, conditions.IsTrue(d, "Available"))
	d.Generation++
	assert.False(t, conditions.IsTrue(d, "Available"))
	_, err = conditions.Set(d, condition("Mine", "True"))
	assert.ErrorContains(t, err, "v1.Deployment")
}

func TestUnstructuredKeepsWhatItDoesNotKnow(t *testing.T) {
	obj := loose(map[string]any{"id": "x", "conditions": []any{"junk", map[string]any{"type": "A", "severity": "Info", "lastTransitionTime": "never"}}})
	set(t, obj, condition("A", "True"))
	assert.Equal(t, map[string]any{"id": "x", "conditions": []any{"junk", map[string]any{
		"type": "A", "status": "True", "severity": "Info", "reason": "R", "message": "", "observedGeneration": int64(2), "lastTransitionTime": "2030-01-01T00:00:00Z",
	}}}, obj.DeepCopy().Object["status"])
}

func TestTypeThatAppearsTwiceIsRemovedWhole(t *testing.T) {
	w := &testapi.Widget{Status: testapi.Status{Conditions: []metav1.Condition{condition("Stalled", "True"), condition("Stalled", "True")}}}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w)
	require.NoError(t, err)
	for _, obj := range []conditions.Object{w, &unstructured.Unstructured{Object: fields}} {
		conclude(t, obj, nil)
		assert.Equal(t, []string{"Ready=True"}, listed(t, obj), "%T", obj)
	}
}
