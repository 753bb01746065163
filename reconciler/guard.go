package reconciler

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/verdict"
)

// callFunction runs the author's function. Many start with this guard:
//
//	if obj.Status.ObservedGeneration == obj.Generation { return nil }
//
// The library advances that field with every verdict, so the guard would turn a failure into Ready.
// A function that does nothing about an object that is not Ready therefore runs again on an older value.
func (p *pass[T]) callFunction(ctx context.Context) error {
	obj := p.copy.Object()
	if err := p.r.opts.Reconcile(ctx, &p.handle, obj); err != nil || p.r.wrapped || p.handle.run.Steps() > 0 || p.r.rules.Role != verdict.Main {
		return err
	}
	ready, _ := p.r.rules.Stored(p.copy.Start())
	view, _ := shape.StatusOf(obj)
	observed, _ := view.ObservedGeneration()
	if ready == nil || ready.Status == metav1.ConditionTrue || observed != p.generation() || observed == 0 || !p.copy.Untouched() {
		return nil
	}
	view.SetObservedGeneration(observed - 1)
	defer func() {
		view, _ := shape.StatusOf(obj)
		view.SetObservedGeneration(observed)
	}()
	return p.r.opts.Reconcile(ctx, &p.handle, obj)
}
