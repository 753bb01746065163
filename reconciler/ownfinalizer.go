package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/retry"
)

// ownFinalizers returns the finalizers of obj that may be the reconcile function's to remove. For a wrapped one, the
// library's is among them unless the library is known to have added it, since many functions
// name theirs in the same way.
func (r *Reconciler[T]) ownFinalizers(obj T) []string {
	if r.opts.Cleanup != nil {
		return nil
	} else if !r.wrapped {
		return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
			_, seen := r.addedFinalizers.Load(name)
			return !seen && !r.namedAsOwn(name)
		})
	}
	added := slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == r.opts.Name && e.FieldsV1 != nil && strings.Contains(e.FieldsV1.String(), `"f:finalizers"`)
	})
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == r.opts.Finalizer && added
	})
}

// namedAsOwn reports whether a finalizer is named as main controllers name theirs. After a restart nothing else shows whose it is.
func (r *Reconciler[T]) namedAsOwn(finalizer string) bool {
	domain, _, slashed := strings.Cut(finalizer, "/")
	group := r.opts.Kind.Group
	return r.rules.Role == verdict.Main && finalizer != r.opts.Finalizer &&
		(domain == r.opts.Name || domain == group || !slashed && strings.HasSuffix(domain, "."+group))
}

// noteFinalizers remembers the finalizers that came with a client call of a function with steps.
func (p *pass[T]) noteFinalizers() {
	for _, name := range p.copy.Object().GetFinalizers() {
		if !slices.Contains(p.copy.Start().GetFinalizers(), name) && name != p.r.opts.Finalizer {
			p.r.addedFinalizers.Store(name, true)
		}
	}
}

// finalizeOwn calls a wrapped function for an object that is being deleted. Any other function
// is not called then, so its own branch for deletion would never run.
func (p *pass[T]) finalizeOwn(ctx context.Context) error {
	obj := p.copy.Object()
	if !p.r.wrapped {
		return retry.Waiting(fmt.Errorf("the finalizer %s remains, and the Reconcile function is not called during deletion: "+
			"if it is that function's, move its branch to Options.Cleanup, and name it in Options.Finalizer", p.r.ownFinalizers(obj)[0]), retry.Reason("NoCleanup"))
	}
	if err := p.r.opts.Reconcile(ctx, &p.handle, obj); err != nil {
		return err
	}
	if left := slices.DeleteFunc(p.r.ownFinalizers(obj), func(name string) bool { return name == p.r.opts.Finalizer }); len(left) > 0 {
		return retry.Waiting(errors.New("finalizers remain: "+text.Line(strings.Join(left, ", "), 256)), retry.Reason("FinalizersRemain"))
	}
	return nil
}
