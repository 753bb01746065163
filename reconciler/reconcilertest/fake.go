package reconcilertest

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/headway/headway/progress"
)

// controller-runtime's fake client knows selectors, indexes and the subresources
// scale, eviction and token. It keeps no old versions and no generations, so each such
// call gets a fake of its own, with copies of the server's objects.

func newFake(scheme *runtime.Scheme) *fake.ClientBuilder {
	return fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(clienttesting.NewObjectTracker(scheme, nil)).WithReturnManagedFields()
}

// fakeWith returns a fake that holds the objects in item's Go type. It has its own
// scheme, since a fake adds to the one that it is given.
func fakeWith(kind schema.GroupVersionKind, item client.Object, list client.ObjectList, objects ...[]byte) (*fake.ClientBuilder, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(kind, item)
	scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+"List"), list)
	builder := newFake(scheme)
	for _, data := range objects {
		obj := emptyLike(item)
		if err := fill(obj, data); err != nil {
			return nil, err
		}
		builder = builder.WithObjects(obj)
	}
	return builder, nil
}

// subresource sends writes of the status to the server, and the rest to a fake.
type subresource[T progress.Object] struct {
	s    *simulation[T]
	name string
}

func (r subresource[T]) Get(ctx context.Context, obj, body client.Object, opts ...client.SubResourceGetOption) error {
	return r.onFake(ctx, "get", obj, func(c client.SubResourceClient) error { return c.Get(ctx, obj, body, opts...) })
}

func (r subresource[T]) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	return r.onFake(ctx, "create", obj, func(c client.SubResourceClient) error { return c.Create(ctx, obj, body, opts...) })
}

func (r subresource[T]) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	if r.name == "status" {
		return r.s.update(obj, true, &new(client.SubResourceUpdateOptions).ApplyOptions(opts).UpdateOptions)
	}
	return r.onFake(ctx, "update", obj, func(c client.SubResourceClient) error { return c.Update(ctx, obj, opts...) })
}

func (r subresource[T]) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	if r.name == "status" {
		return r.s.patch(obj, true, patch, &new(client.SubResourcePatchOptions).ApplyOptions(opts).PatchOptions)
	}
	return r.onFake(ctx, "patch", obj, func(c client.SubResourceClient) error { return c.Patch(ctx, obj, patch, opts...) })
}

func (r subresource[T]) Apply(_ context.Context, config runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	if r.name != "status" {
		return errors.New("reconcilertest cannot apply to the subresource " + r.name + ": use Update")
	}
	return r.s.apply(config, true, &new(client.SubResourceApplyOptions).ApplyOpts(opts).ApplyOptions)
}

// onFake makes a call on a fake, and stores what that did to the object.
func (r subresource[T]) onFake(ctx context.Context, verb string, obj client.Object, call func(client.SubResourceClient) error) error {
	s := r.s
	at, err := s.idOf(obj)
	if err != nil {
		return err
	}
	possible := effectFaults
	if verb == "get" {
		possible = readFaults
	}
	return s.through(Call{verb, s.target(at.kind, r.name)}, possible, func(Fault) error {
		h := s.server.at(at)
		if h.live == nil {
			return notFound(h.kind.Kind, h.key.Name)
		}
		builder, err := fakeWith(h.kind, obj, &metav1.List{}, h.current())
		if err != nil {
			return err
		}
		c, after := builder.Build(), emptyLike(obj)
		if err := call(c.SubResource(r.name)); err != nil {
			return err
		}
		after.GetObjectKind().SetGroupVersionKind(h.kind)
		switch err := c.Get(ctx, h.key, after); {
		case apierrors.IsNotFound(err), after.GetDeletionTimestamp() != nil && h.live.GetDeletionTimestamp() == nil:
			return s.remove(h, &metav1.DeleteOptions{})
		case err != nil || after.GetResourceVersion() == h.live.GetResourceVersion():
			return err
		}
		after.SetResourceVersion("")
		if err := s.store(h, s.encode(after), false, r.name+" written"); err != nil {
			return err
		}
		return s.answer(obj, verb, h.current())
	})
}
