// Package clientgo runs passes in a controller made of client-go's informers and
// workqueue.
//
// [Typed] or [Dynamic] gives the client for reconciler.New, [Enqueue] is the
// informer's event handler, and [ProcessNext] is the body of a worker's loop.
package clientgo

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// Resource is the part of a generated clientset's interface for one kind that is
// used here.
type Resource[T progress.Object] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, pt types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string) (T, error)
}

// Typed returns a client that reads from an informer's store and writes through a
// generated clientset, as in
//
//	clientgo.Typed(informer.GetStore(), clientset.AppsV1().Deployments)
//
// For a cluster-scoped kind, pass a function that ignores the namespace. A pass
// gets a deep copy, so the informer's objects are never changed.
func Typed[T progress.Object, R Resource[T]](store cache.Store, in func(namespace string) R) reconciler.Client[T] {
	if store == nil || in == nil {
		return nil
	}
	return &objects[T]{store: store, in: func(namespace string) Resource[T] { return in(namespace) }}
}

// Dynamic is [Typed] for a dynamic informer and the dynamic client.
func Dynamic(store cache.Store, resource dynamic.NamespaceableResourceInterface) reconciler.Client[*unstructured.Unstructured] {
	if resource == nil {
		return nil
	}
	return Typed(store, func(namespace string) dynamicResource { return dynamicResource{resource.Namespace(namespace)} })
}

// dynamicResource drops the subresources from Get's signature.
type dynamicResource struct{ dynamic.ResourceInterface }

func (d dynamicResource) Get(ctx context.Context, name string, opts metav1.GetOptions) (*unstructured.Unstructured, error) {
	return d.ResourceInterface.Get(ctx, name, opts)
}
