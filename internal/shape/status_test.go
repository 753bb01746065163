package shape_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/progress"
)

func TestStatusComesIntoBeingOnTheFirstWrite(t *testing.T) {
	forEachForm(t, func(t *testing.T, parse func(string) shape.Object) {
		obj := parse(bare)
		s := view(t, obj)
		require.NoError(t, s.CheckConditions())
		require.NoError(t, s.CheckObservedGeneration())
		c, err := s.Condition("Ready")
		require.NoError(t, err)
		assert.Nil(t, c)
		assert.False(t, s.RemoveCondition("Ready"))
		observed, _ := s.ObservedGeneration()
		assert.Zero(t, observed)
		assert.Equal(t, parse(bare), obj)

		s.SetObservedGeneration(3)
		for _, want := range []metav1.Condition{ready("True"), ready("False")} {
			s.PutCondition(want)
			c, err = s.Condition("Ready")
			require.NoError(t, err)
			assert.Equal(t, want, *c)
		}
		observed, _ = s.ObservedGeneration()
		assert.EqualValues(t, 3, observed)
		assert.True(t, s.RemoveCondition("Ready"))
		assert.NotContains(t, part(t, obj, "status"), "Ready")
	})
}

func TestProgressIsFoundByNameAndType(t *testing.T) {
	obj := &pointed{}
	assert.Nil(t, shape.FieldOf[progress.Status](view(t, obj), "progress", false))
	field := shape.FieldOf[progress.Status](view(t, obj), "progress", true)
	assert.Same(t, &obj.Status.Progress, field)

	assert.NoError(t, shape.CheckField[progress.Status](view(t, obj), "progress", "Progress"))
	assert.ErrorContains(t, shape.CheckField[string](view(t, obj), "progress", "Progress"), "add Progress string")
	assert.ErrorContains(t, shape.CheckField[string](view(t, &unstructured.Unstructured{}), "progress", "Progress"), "no Go fields")
}

func TestForeignConditionsAreReadOnly(t *testing.T) {
	d := &appsv1.Deployment{Status: appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{{Type: "Ready", Status: "True", Reason: "R"}}}}
	c, err := view(t, d).Condition("Ready")
	require.NoError(t, err)
	assert.Equal(t, ready("True"), *c)
	assert.ErrorContains(t, view(t, d).CheckConditions(), "belong to Kubernetes")
	assert.Equal(t, reflect.TypeFor[appsv1.DeploymentStatus](), shape.StatusType(d))

	none := view(t, &corev1.Secret{})
	_, err = none.Condition("Ready")
	assert.ErrorContains(t, err, "add Conditions")
	assert.ErrorContains(t, none.CheckObservedGeneration(), "add ObservedGeneration")
}

// Loop embeds itself, and has fields that JSON does not show under the name "status".
type Loop struct {
	*Loop
	widget
	Skipped  widget `json:"-"`
	Untagged int
}

func TestOddTypeIsLaidOutAsJSONWould(t *testing.T) {
	obj := &Loop{Untagged: 1, Skipped: *parseAs[widget](t, full)}
	view(t, obj).SetObservedGeneration(2)
	assert.EqualValues(t, 2, obj.Status.ObservedGeneration)
	data, err := shape.DesiredJSON(obj)
	require.NoError(t, err)
	assert.JSONEq(t, `{"Untagged":1}`, string(data))
}

type noStruct map[string]runtime.Unknown

func (*noStruct) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (*noStruct) DeepCopyObject() runtime.Object   { return nil }

func TestWhatIsNoObjectIsAnError(t *testing.T) {
	_, err := shape.StatusOf(&noStruct{})
	assert.ErrorContains(t, err, "is no struct")
	for _, obj := range []shape.Object{nil, (*widget)(nil), parseAs[unstructured.Unstructured](t, withStatus(`"text"`))} {
		_, err := shape.StatusJSON(obj, nil)
		assert.Error(t, err)
		assert.Error(t, shape.SetStatusJSON(obj, nil, []byte(`{}`)))
	}
}
