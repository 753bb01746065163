// Package ctrlruntime runs passes under controller-runtime.
//
// [New] returns a reconcile.Reconciler. Hand it to the controller's builder, or
// call it from a Reconcile method of your own. It needs no generation predicate; [Reconciler.Filter]
// spares the pass after its own write.
package ctrlruntime

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/wrapped"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/metrics"
	"github.com/headway/headway/retry"
)

// Reconciler is a reconcile.Reconciler that makes passes over objects of type T.
type Reconciler[T client.Object] struct {
	passes  *reconciler.Reconciler[T]
	wrapped bool // Its function may return a priority.
}

// New returns a Reconciler that uses the clients and the event recorder of mgr,
// which is usually the manager, and controller-runtime's metrics registry. It
// treats reconcile.TerminalError as terminal.
//
// For *unstructured.Unstructured, set opts.Kind.
func New[T client.Object](mgr cluster.Cluster, opts reconciler.Options[T]) (*Reconciler[T], error) {
	if mgr == nil {
		return nil, fmt.Errorf("reconciler %q: the manager is nil", opts.Name)
	}
	if opts.Kind.Empty() && reflect.TypeFor[T]().Kind() == reflect.Pointer {
		var err error
		if opts.Kind, err = apiutil.GVKForObject(shape.New[T](), mgr.GetScheme()); err != nil {
			return nil, fmt.Errorf("reconciler %q: add the type to the manager's scheme, or set Kind for an unstructured one: %w", opts.Name, err)
		}
	}
	if opts.Recorder == nil {
		opts.Recorder = mgr.GetEventRecorder(opts.Name)
	}
	observer, err := metrics.NewObserver(ctrlmetrics.Registry, opts.Name, opts.Kind.GroupKind())
	if err != nil {
		return nil, fmt.Errorf("reconciler %q: %w", opts.Name, err)
	}
	opts.Observers = append(slices.Clip(opts.Observers), observer)
	opts.Classifiers = append(slices.Clip(opts.Classifiers), ClassifyTerminal)
	passes, err := reconciler.New(newObjects[T](mgr, opts.Kind), opts)
	if err != nil {
		return nil, err
	}
	return &Reconciler[T]{passes, wrapped.Is(opts.Reconcile)}, nil
}

// ClassifyTerminal is the [retry.Classifier] for reconcile.TerminalError, which
// [New] adds by itself.
func ClassifyTerminal(err error) (retry.Mark, bool) {
	return retry.Mark{Class: retry.ClassTerminal}, errors.Is(err, reconcile.TerminalError(nil))
}

// Reconcile makes one pass. See [reconciler.Reconciler.Reconcile].
func (r *Reconciler[T]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if !r.wrapped {
		delay, err := r.passes.Reconcile(ctx, req.NamespacedName)
		return reconcile.Result{RequeueAfter: delay}, err
	}
	pass := &passContext{Context: ctx}
	delay, err := r.passes.Reconcile(pass, req.NamespacedName)
	return reconcile.Result{RequeueAfter: delay, Priority: pass.priority}, err
}

// Filter returns a predicate that drops the updates which the library's own writes cause, unless
// a pass has something to do after them. See [reconciler.Reconciler.NeedsPass]. It lets
// through all events of other kinds.
func (r *Reconciler[T]) Filter() predicate.Predicate {
	needsPass := func(old, updated client.Object) bool {
		return old == nil || updated == nil || r.passes.NeedsPass(old, updated)
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return needsPass(e.Object, e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool { return needsPass(e.ObjectOld, e.ObjectNew) },
	}
}
