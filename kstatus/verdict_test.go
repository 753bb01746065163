package kstatus_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/retry"
)

var (
	errTransient = errors.New("timeout")
	errTerminal  = retry.Terminal(errors.New("refused"))
)

func unseen(name string) *testapi.Widget {
	return &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 2}}
}

func concluded(t *testing.T, name string, outcome error) *testapi.Widget {
	w := unseen(name)
	_, err := conditions.Conclude(w, outcome)
	require.NoError(t, err)
	return w
}

func custom(generation, status any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "test.example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": "w", "generation": generation}, "status": status,
	}}
}

func TestTypedObjectWithNoKindGetsTheVerdictOfItsKind(t *testing.T) {
	for _, obj := range []runtime.Object{
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &appsv1.ReplicaSet{}, &batchv1.Job{}, &batchv1.CronJob{},
		&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &corev1.Service{Spec: corev1.ServiceSpec{Type: "LoadBalancer"}},
		&corev1.Namespace{}, &policyv1.PodDisruptionBudget{}, &networkingv1.Ingress{}, &corev1.ConfigMap{}, &corev1.Secret{},
	} {
		kinds, _, err := scheme.Scheme.ObjectKinds(obj)
		require.NoError(t, err)
		t.Run(kinds[0].Kind, func(t *testing.T) {
			var u unstructured.Unstructured
			u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
			require.NoError(t, err)
			u.SetGroupVersionKind(kinds[0])
			want, err := status.Compute(&u)
			require.NoError(t, err)

			got, err := kstatus.Of(obj)
			require.NoError(t, err)
			assert.Equal(t, want.Status, got.Status)
			if want.Status != kstatus.Current {
				assert.Equal(t, want.Message, got.Message)
			}
			assert.Empty(t, obj.GetObjectKind().GroupVersionKind(), "the object was edited")
		})
	}
}

// Deployment is a custom kind that shares the name of a built-in one.
type Deployment struct {
	testapi.Widget `json:",inline"`
}

func TestKindComesFromThePackageOfTheStatus(t *testing.T) {
	type wrapped struct {
		appsv1.Deployment `json:",inline"`
	}
	for obj, want := range map[runtime.Object]kstatus.Status{&Deployment{}: kstatus.Current, &wrapped{}: kstatus.InProgress} {
		got, err := kstatus.Of(obj)
		require.NoError(t, err)
		assert.Equal(t, want, got.Status, "%T", obj)
	}
}

func TestNumbersOfAnyGoTypeAreRead(t *testing.T) {
	got, err := kstatus.Of(custom(2.0, map[string]any{"observedGeneration": 1}))
	require.NoError(t, err)
	assert.Equal(t, kstatus.InProgress, got.Status)
}

func TestWhatCannotBeJudgedIsAnError(t *testing.T) {
	pod := custom(1, map[string]any{"phase": "Running", "containerStatuses": []any{"text"}})
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	for name, tc := range map[string]struct {
		obj    runtime.Object
		want   string
		parent retry.Class // A mistake in the call is terminal, and an unreadable status is not.
	}{
		"nil":              {nil, "non-nil pointer", retry.ClassTerminal},
		"nil unstructured": {(*unstructured.Unstructured)(nil), "non-nil pointer", retry.ClassTerminal},
		"nil with a rule":  {kstatus.ByExistence((*corev1.Pod)(nil)), "non-nil pointer", retry.ClassTerminal},
		"list":             {&testapi.WidgetList{}, "one by one", retry.ClassTerminal},
		"metadata":         {&metav1.PartialObjectMetadata{}, "pass the whole object", retry.ClassTerminal},
		"no kind":          {&unstructured.Unstructured{}, "set both", retry.ClassTerminal},
		"no JSON":          {custom(math.NaN(), nil), "cannot be judged", retry.ClassWaiting},
		"status is text":   {custom(1, "fine"), "it must be an object", retry.ClassWaiting},
		"malformed":        {custom(1, map[string]any{"conditions": "none"}), "Widget w", retry.ClassWaiting},
		"malformed Pod":    {pod, "Pod w", retry.ClassWaiting},
	} {
		t.Run(name, func(t *testing.T) {
			require.NotPanics(t, func() {
				_, err := kstatus.Of(tc.obj)
				assert.ErrorContains(t, err, tc.want)
				assert.Equal(t, tc.parent, retry.Classify(kstatus.AllCurrent(tc.obj)).Class)
			})
		})
	}
}

func TestAllCurrent(t *testing.T) {
	ready, staleFailure, leaving := concluded(t, "ready", nil), concluded(t, "stale", errTerminal), concluded(t, "leaving", nil)
	staleFailure.Generation++
	leaving.DeletionTimestamp = &metav1.Time{Time: metav1.Now().Time}
	generated := metav1.ObjectMeta{Name: "x", Generation: 1}
	require.NoError(t, kstatus.AllCurrent())
	require.NoError(t, kstatus.AllCurrent(ready, &corev1.ConfigMap{},
		&corev1.Pod{ObjectMeta: generated, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}))

	for want, tc := range map[string]struct {
		children []runtime.Object
		class    retry.Class
	}{
		"^Widget new is InProgress: its controller has not seen it yet$": {[]runtime.Object{unseen("new")}, retry.ClassWaiting},
		"^Widget stale is InProgress":                                    {[]runtime.Object{staleFailure}, retry.ClassWaiting},
		"^Widget leaving is Terminating":                                 {[]runtime.Object{leaving}, retry.ClassWaiting},
		"^1 of 2 current: Deployment x is InProgress":                    {[]runtime.Object{ready, &appsv1.Deployment{ObjectMeta: generated}}, retry.ClassWaiting},
		"^0 of 4 current: Widget z is Failed: refused; Widget a is InProgress: timeout; Widget b .*; and 1 more$": {
			[]runtime.Object{concluded(t, "c", errTransient), concluded(t, "a", errTransient), concluded(t, "z", errTerminal), concluded(t, "b", errTransient)},
			retry.ClassTerminal},
	} {
		err := kstatus.AllCurrent(tc.children...)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
		assert.Equal(t, tc.class, retry.Classify(err).Class, want)
		slices.Reverse(tc.children)
		assert.EqualError(t, kstatus.AllCurrent(tc.children...), err.Error())
	}
}
