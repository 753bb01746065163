package bench

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

// fiveChildren returns what a Widget asks for.
func fiveChildren(w *testapi.Widget) []client.Object {
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, testapi.WidgetKind)}}
	app := map[string]string{"app": w.Name}
	pods := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: app},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: w.Spec.Size}}},
	}
	core := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }
	apps := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind} }
	return []client.Object{
		&corev1.ConfigMap{TypeMeta: core("ConfigMap"), ObjectMeta: meta, Data: map[string]string{"size": w.Spec.Size}},
		&corev1.Secret{TypeMeta: core("Secret"), ObjectMeta: meta, Data: map[string][]byte{"user": []byte("admin")}},
		&corev1.Service{TypeMeta: core("Service"), ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: app, Ports: []corev1.ServicePort{{Port: 80}}}},
		&appsv1.Deployment{TypeMeta: apps("Deployment"), ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: app}, Template: pods}},
		&appsv1.StatefulSet{TypeMeta: apps("StatefulSet"), ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: app}, Template: pods}},
	}
}

// BenchmarkExplore tries every fault on a controller that brings up five children,
// each in a step, and waits for them.
func BenchmarkExplore(b *testing.B) {
	types := runtime.NewScheme()
	require.NoError(b, errors.Join(testapi.AddToScheme(types), clientgoscheme.AddToScheme(types)))
	type sim = reconcilertest.Sim[*testapi.Widget]
	for _, way := range []struct {
		name string
		put  func(context.Context, client.Client, client.Object) error
	}{
		{"CreateOrUpdate", func(ctx context.Context, c client.Client, child client.Object) error {
			_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error { return nil })
			return err
		}},
		{"apply", func(ctx context.Context, c client.Client, child client.Object) error {
			return c.Patch(ctx, child, client.Apply, client.FieldOwner("bench"), client.ForceOwnership) //nolint:staticcheck // Many controllers apply typed objects.
		}},
	} {
		config := reconcilertest.Config[*testapi.Widget]{
			Scheme: types, Others: func(s *sim) { s.Play(kstatus.Current) },
			Options: func(s *sim) reconciler.Options[*testapi.Widget] {
				return reconciler.Options[*testapi.Widget]{
					Name: "bench.example.com", Store: storage.Status(),
					Reconcile: func(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) (err error) {
						for _, child := range fiveChildren(w) {
							err = errors.Join(err, p.Ensure(ctx, child.GetObjectKind().GroupVersionKind().Kind, func(ctx context.Context) error {
								if err := way.put(ctx, s.Client(), child); err != nil {
									return err
								}
								return kstatus.AllCurrent(child)
							}))
						}
						return err
					},
				}
			},
		}
		b.Run(way.name, func(b *testing.B) {
			var runs int
			for b.Loop() {
				runs = reconcilertest.Explore(b, 1, func(t reconcilertest.TB) bool {
					s := reconcilertest.New(t, config)
					s.Create(&testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}, Spec: testapi.Spec{Size: "v1"}})
					require.True(t, conditions.IsReady(s.Settle()))
					return true
				})
			}
			require.Greater(b, runs, 80)
			b.ReportMetric(float64(runs), "runs")
		})
	}
}
