package controller

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/reconciler/ctrlruntime"
)

// SetupWrapped takes your Reconcile method, with the object in place of the request.
func SetupWrapped(mgr ctrl.Manager, reconcile func(context.Context, *v1.Bucket) (ctrl.Result, error)) error {
	passes, err := ctrlruntime.Adopt(mgr, "buckets.example.com", reconcile)
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Bucket{}).WithEventFilter(passes.Filter()).Complete(passes)
}
