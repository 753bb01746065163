package reconcilertest_test

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

// The parts that the tests' controllers are made of. A Widget's size is its image.

var background = context.Background()

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func keyOf(name string) client.ObjectKey { return client.ObjectKey{Namespace: "default", Name: name} }

func ownedBy(w widget, name string) metav1.ObjectMeta {
	meta := named(name)
	meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w, testapi.WidgetKind)}
	return meta
}

func podsOf(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}}}
}

func imageOf(pods corev1.PodTemplateSpec) string { return pods.Spec.Containers[0].Image }

func jobOf(w widget) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: ownedBy(w, "job"), Spec: batchv1.JobSpec{Template: podsOf(w.Spec.Size)}}
}

func deploy(ctx context.Context, c client.Client, w widget) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{ObjectMeta: ownedBy(w, w.Name)}
	_, err := controllerutil.CreateOrUpdate(ctx, c, d, func() error { d.Spec.Template = podsOf(w.Spec.Size); return nil })
	return d, err
}

// rollsOut is ready when its Deployment is.
func rollsOut(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
	d, err := deploy(ctx, s.Client(), w)
	if err != nil {
		return err
	}
	return kstatus.AllCurrent(d)
}

func idle(context.Context, *sim, *reconciler.Pass, widget) error { return nil }

func succeed(s *sim) { s.Play(kstatus.Current) }

func resize(size string) func(widget) { return func(w widget) { w.Spec.Size = size } }

const ownFinalizer = "widgets.example.com/own"

// wrapped is the Config of an existing function, which also handles deletion.
func wrapped(f func(ctx context.Context, s *sim, w widget) error) reconcilertest.Config[widget] {
	return reconcilertest.Config[widget]{Scheme: scheme, Options: func(s *sim) reconciler.Options[widget] {
		function := ctrlruntime.Wrap(func(ctx context.Context, w widget) (reconcile.Result, error) { return reconcile.Result{}, f(ctx, s, w) })
		return reconciler.Options[widget]{
			Name: "widgets.example.com", Store: storage.Status(), Finalizer: ownFinalizer, Reconcile: function, Cleanup: function,
		}
	}}
}

// changed returns the Config with an edit of the options.
func changed(c reconcilertest.Config[widget], edit func(s *sim, opts *reconciler.Options[widget])) reconcilertest.Config[widget] {
	options := c.Options
	c.Options = func(s *sim) reconciler.Options[widget] {
		opts := options(s)
		edit(s, &opts)
		return opts
	}
	return c
}

func verdictOf(obj client.Object) kstatus.Status {
	verdict, _ := kstatus.Of(obj) // An error leaves a status that no test expects.
	return verdict.Status
}

func exists(s *sim, obj client.Object) bool {
	return s.Client().Get(background, client.ObjectKeyFromObject(obj), obj) == nil
}
