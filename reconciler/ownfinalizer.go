package reconciler

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// ownFinalizers returns the finalizers of obj that may be a wrapped function's to remove. The
// library's is among them unless the library is known to have added it, since many functions
// name theirs in the same way.
func (r *Reconciler[T]) ownFinalizers(obj T) []string {
	if !r.wrapped || r.opts.Cleanup != nil {
		return nil
	}
	added := slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == r.opts.Name && e.FieldsV1 != nil && strings.Contains(e.FieldsV1.String(), `"f:finalizers"`)
	})
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == r.opts.Finalizer && added
	})
}

// finalizeWrapped calls a wrapped function for an object that is being deleted.
func (p *pass[T]) finalizeWrapped(ctx context.Context) error {
	obj := p.copy.Object()
	if err := p.r.opts.Reconcile(ctx, &p.handle, obj); err != nil {
		return err
	}
	if left := slices.DeleteFunc(p.r.ownFinalizers(obj), func(name string) bool { return name == p.r.opts.Finalizer }); len(left) > 0 {
		return retry.Waiting(errors.New("finalizers remain: "+text.Line(strings.Join(left, ", "), 256)), retry.Reason("FinalizersRemain"))
	}
	return nil
}
