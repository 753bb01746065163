package ctrlruntime

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
)

// Adopt is the shortest way in: [New] with the function under [Wrap]. It takes one set of
// options, without Name and Reconcile.
//
// Unless they name a Store, the function's record is kept in memory, and not in an
// annotation that the function could copy to its children. A record that is found in an
// annotation is taken over, and the annotation is removed.
func Adopt[T client.Object](mgr cluster.Cluster, name string, f func(context.Context, T) (reconcile.Result, error), options ...reconciler.Options[T]) (*Reconciler[T], error) {
	var opts reconciler.Options[T]
	if len(options) > 0 {
		opts = options[0]
	}
	if len(options) > 1 || opts.Name != "" || opts.Reconcile != nil {
		return nil, fmt.Errorf("reconciler %q: give Adopt one set of options, without Name and Reconcile", name)
	}
	if opts.Name, opts.Reconcile = name, Wrap(f); opts.Store == nil {
		opts.Store = storage.Move(storage.Annotations(), storage.Memory(storage.MemoryOptions{}))
	}
	return New(mgr, opts)
}

// Wrap adapts an existing reconcile function, which gets the object in place of the request.
// It may keep its own status writes and its finalizer. See [reconciler.Wrap] for the verdict.
func Wrap[T client.Object](f func(context.Context, T) (reconcile.Result, error)) reconciler.Func[T] {
	return reconciler.Wrap(withoutResult(f))
}

// WrapResyncing is [Wrap] for a function whose RequeueAfter always means "done, look again later".
func WrapResyncing[T client.Object](f func(context.Context, T) (reconcile.Result, error)) reconciler.Func[T] {
	return reconciler.WrapResyncing(withoutResult(f))
}

func withoutResult[T client.Object](f func(context.Context, T) (reconcile.Result, error)) func(context.Context, T) (time.Duration, error) {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, obj T) (time.Duration, error) {
		result, err := f(ctx, obj)
		if result.Priority != nil {
			if pass, ok := ctx.Value(priorityKey{}).(*passContext); ok {
				pass.priority = result.Priority
			}
		}
		if err == nil && result.RequeueAfter <= 0 && result.Requeue { //nolint:staticcheck // Existing functions still set Requeue.
			err = verdict.ErrRequeue
		}
		return result.RequeueAfter, err
	}
}

// passContext carries a wrapped function's priority out of its pass.
type passContext struct {
	context.Context
	priority *int
}

type priorityKey struct{}

func (c *passContext) Value(key any) any {
	if key == (priorityKey{}) {
		return c
	}
	return c.Context.Value(key)
}
