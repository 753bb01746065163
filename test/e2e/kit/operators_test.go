package kit

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1apply "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bucketv1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
	"github.com/headway/headway/test/internal/rig"
)

// operator is a controller of Widgets. A Widget's size is its image, and its color
// the name of a Secret.
type operator func(c client.Client) reconciler.Options[widget]

const (
	controllerName = "kit.example.com"
	byColor        = "color"
)

func options(f reconciler.Func[widget]) reconciler.Options[widget] {
	return reconciler.Options[widget]{Name: controllerName, Store: storage.Status(), Policy: rig.Brisk, Reconcile: f}
}

func colorOf(obj client.Object) []string { return []string{obj.(widget).Spec.Color} }

func usersOfSecret(c client.Client) handler.MapFunc {
	return func(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
		var users testapi.WidgetList
		// A failure brings no pass, which the scenario sees.
		_ = c.List(ctx, &users, client.InNamespace(secret.GetNamespace()), client.MatchingFields{byColor: secret.GetName()})
		for _, w := range users.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&w)})
		}
		return requests
	}
}

func childOf(w widget, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, testapi.WidgetKind)}}
}

func podsOf(app, image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
	}
}

func idle(client.Client) reconciler.Options[widget] {
	return options(func(context.Context, *reconciler.Pass, widget) error { return nil })
}

// webServer applies a Deployment, and waits for it. The image "broken" has a second to roll out.
func webServer(c client.Client) reconciler.Options[widget] {
	return options(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Ensure(ctx, "rollout", func(ctx context.Context) error {
			app, deadline := map[string]string{"app": w.Name}, map[string]int32{"broken": 1}[w.Spec.Size]
			config := appsv1apply.Deployment(w.Name, w.Namespace).
				WithOwnerReferences(metav1apply.OwnerReference().WithAPIVersion(testapi.GroupVersion.String()).WithKind("Widget").WithName(w.Name).WithUID(w.UID).WithController(true)).
				WithSpec(appsv1apply.DeploymentSpec().WithProgressDeadlineSeconds(cmp.Or(deadline, 600)).WithSelector(metav1apply.LabelSelector().WithMatchLabels(app)).
					WithTemplate(corev1apply.PodTemplateSpec().WithLabels(app).WithSpec(corev1apply.PodSpec().WithContainers(
						corev1apply.Container().WithName("main").WithImage(w.Spec.Size)))))
			if err := c.Apply(ctx, config, client.FieldOwner(controllerName), client.ForceOwnership); err != nil {
				return err
			}
			d := &appsv1.Deployment{}
			if err := c.Get(ctx, client.ObjectKeyFromObject(w), d); err != nil || d.Generation < *config.Generation {
				return retry.Waiting(cmp.Or(err, errBehind))
			}
			return kstatus.AllCurrent(d)
		})
	})
}

var errBehind = retry.Waiting(errors.New("the child is not there yet"))

// database migrates with a Job for each image, and then runs a StatefulSet.
func database(c client.Client) reconciler.Options[widget] {
	return options(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		err := p.Once(ctx, "migrate", func(ctx context.Context) error {
			name := "migrate-" + w.Spec.Size
			job := &batchv1.Job{ObjectMeta: childOf(w, name), Spec: batchv1.JobSpec{BackoffLimit: new(int32), Template: podsOf(name, w.Spec.Size)}}
			job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
			if _, err := controllerutil.CreateOrUpdate(ctx, c, job, func() error { return nil }); err != nil {
				return err
			}
			if jobVerdict(job) == kstatus.InProgress {
				return errBehind
			}
			return kstatus.AllCurrent(job)
		}, progress.Input(w.Spec.Size))
		if err != nil {
			return err
		}
		set := &appsv1.StatefulSet{ObjectMeta: childOf(w, w.Name), Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}, Template: podsOf(w.Name, ""),
		}}
		if _, err := controllerutil.CreateOrPatch(ctx, c, set, func() error { set.Spec.Template.Spec.Containers[0].Image = w.Spec.Size; return nil }); err != nil {
			return err
		}
		return kstatus.AllCurrent(set)
	})
}

// storefront is an existing function, which writes its own status and waits for a Bucket.
func storefront(c client.Client) reconciler.Options[widget] {
	return options(ctrlruntime.Wrap(func(ctx context.Context, w widget) (reconcile.Result, error) {
		bucket := &bucketv1.Bucket{ObjectMeta: childOf(w, w.Name)}
		if _, err := controllerutil.CreateOrUpdate(ctx, c, bucket, func() error { bucket.Spec.Region = w.Spec.Size; return nil }); err != nil {
			return reconcile.Result{}, err
		}
		if err := c.Status().Patch(ctx, w, rig.Merge(`{"status":{"id":`+strconv.Quote(bucket.Spec.Region)+`}}`)); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, kstatus.AllCurrent(bucket)
	}))
}

// copier copies a Secret that it does not own into a ConfigMap, and has a finalizer.
func copier(c client.Client) reconciler.Options[widget] {
	opts := options(func(ctx context.Context, _ *reconciler.Pass, w widget) error {
		secret, cm := &corev1.Secret{}, &corev1.ConfigMap{ObjectMeta: childOf(w, w.Name)}
		if err := c.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.Color}, secret); err != nil {
			return retry.Waiting(err)
		}
		_, err := controllerutil.CreateOrUpdate(ctx, c, cm, func() error { cm.Data = map[string]string{"hint": string(secret.Data["hint"])}; return nil })
		return err
	})
	opts.Cleanup = func(context.Context, *reconciler.Pass, widget) error { return nil }
	return opts
}
