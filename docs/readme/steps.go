package controller

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/storage"
)

// SetupSteps takes a function that does one piece of work in your cloud.
func SetupSteps(mgr ctrl.Manager, cloud func(ctx context.Context, action string, b *v1.Bucket) error) error {
	passes, err := ctrlruntime.New(mgr, reconciler.Options[*v1.Bucket]{
		Name:  "buckets.example.com",
		Store: storage.Status(),
		Reconcile: func(ctx context.Context, p *reconciler.Pass, b *v1.Bucket) error {
			do := func(action string) progress.Handler {
				return func(ctx context.Context) error { return cloud(ctx, action, b) }
			}
			if err := p.Once(ctx, "create", do("create"), progress.Input(b.Spec.Region)); err != nil {
				return err
			}
			return errors.Join(
				p.Once(ctx, "policy", do("set policy"), progress.Input(b.Spec.Region, b.Spec.Policy)),
				p.Ensure(ctx, "dns", do("publish")),
			)
		},
		Cleanup: func(ctx context.Context, _ *reconciler.Pass, b *v1.Bucket) error { return cloud(ctx, "delete", b) },
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Bucket{}).WithEventFilter(passes.Filter()).Complete(passes)
}
