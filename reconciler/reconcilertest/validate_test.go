package reconcilertest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/reconciler"
)

func TestServerRefusesTheControllerAnInvalidChild(t *testing.T) {
	configMap := func(meta metav1.ObjectMeta) client.Object { return &corev1.ConfigMap{ObjectMeta: meta} }
	job := func(image string, suspend bool) client.Object {
		return &batchv1.Job{ObjectMeta: named("c"), Spec: batchv1.JobSpec{Template: podsOf(image), Suspend: &suspend}}
	}
	selecting := func(app string) client.Object {
		return &appsv1.Deployment{ObjectMeta: named("c"), Spec: appsv1.DeploymentSpec{Selector: metav1.SetAsLabelSelector(map[string]string{"app": app})}}
	}
	frozen := func(value string) client.Object {
		return &corev1.ConfigMap{ObjectMeta: named("c"), Immutable: ptr.To(true), Data: map[string]string{"a": value}}
	}
	for name, tc := range map[string]struct {
		create, update client.Object
		refused        string
	}{
		"no namespace":     {configMap(metav1.ObjectMeta{Name: "c"}), nil, "metadata.namespace"},
		"capitals":         {configMap(named("Web")), nil, "metadata.name"},
		"image as a label": {configMap(metav1.ObjectMeta{Namespace: "default", Name: "c", Labels: map[string]string{"image": "nginx:1"}}), nil, "metadata.labels"},
		"owner of no kind": {configMap(metav1.ObjectMeta{Namespace: "default", Name: "c", OwnerReferences: []metav1.OwnerReference{{Name: "w", UID: "1"}}}), nil, "kind"},
		"Job's template":   {job("v1", false), job("v2", false), "spec.template"},
		"selector":         {selecting("a"), selecting("b"), "spec.selector"},
		"immutable data":   {frozen("a"), frozen("b"), "data"},
		"immutable, empty": {&corev1.ConfigMap{ObjectMeta: named("c"), Immutable: ptr.To(true)}, frozen("b"), "data"},
		"colon in a role":  {&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "widgets:view"}}, nil, ""},
		"Job is suspended": {job("v1", false), job("v1", true), ""},
		"default is set":   {&corev1.Secret{ObjectMeta: named("c")}, &corev1.Secret{ObjectMeta: named("c"), Type: corev1.SecretTypeOpaque}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var answers []error
			start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, _ widget) error {
				err := s.Client().Create(ctx, tc.create)
				if err == nil && tc.update != nil {
					err = s.Client().Update(ctx, tc.update)
				}
				answers = append(answers, err)
				return nil
			})).Advance(0)
			if tc.refused == "" {
				assert.NoError(t, answers[0])
				return
			}
			assert.ErrorContains(t, answers[0], tc.refused)
			assert.True(t, apierrors.IsInvalid(answers[0]))
		})
	}
}

func TestNamespaceOfAClusterScopedKindIsDropped(t *testing.T) {
	s, class := start(t, config(idle)), &schedulingv1.PriorityClass{ObjectMeta: named("c")}
	require.NoError(t, s.Client().Create(background, class))
	assert.Empty(t, class.Namespace)
	for _, namespace := range []string{"", "other"} {
		assert.NoError(t, s.Client().Get(background, client.ObjectKey{Namespace: namespace, Name: "c"}, class))
	}
	for obj, want := range map[client.Object]bool{class: false, &corev1.Secret{}: true} {
		namespaced, err := s.Client().IsObjectNamespaced(obj)
		require.NoError(t, err)
		assert.Equal(t, want, namespaced)
	}
}
