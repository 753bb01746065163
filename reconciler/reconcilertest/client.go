package reconcilertest

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// Client stands for the manager's client. It is for the reconciler's own requests,
// and for the test to play users and other controllers with.
//
// Faults strike the reconciler's calls, and its reads come from the cache, so they
// can be stale. The test's calls are spared, and its Create keeps the status.
func (s *Sim[T]) Client() client.Client {
	if s.client == nil {
		s.client = s.newClient()
	}
	return s.client
}

func (s *simulation[T]) newClient() client.Client {
	type (
		ctx    = context.Context
		c      = client.WithWatch
		object = client.Object
	)
	cached := reader[T]{s, true}
	return interceptor.NewClient(newFake(s.scheme()).WithRESTMapper(builtInMapper()).Build(), interceptor.Funcs{
		Get: func(ctx ctx, _ c, key client.ObjectKey, obj object, opts ...client.GetOption) error {
			return cached.Get(ctx, key, obj, opts...)
		},
		List: func(ctx ctx, _ c, list client.ObjectList, opts ...client.ListOption) error {
			return cached.List(ctx, list, opts...)
		},
		Create: func(_ ctx, _ c, obj object, opts ...client.CreateOption) error {
			return s.create(obj, new(client.CreateOptions).ApplyOptions(opts))
		},
		Update: func(_ ctx, _ c, obj object, opts ...client.UpdateOption) error {
			return s.update(obj, false, new(client.UpdateOptions).ApplyOptions(opts))
		},
		Patch: func(_ ctx, _ c, obj object, patch client.Patch, opts ...client.PatchOption) error {
			return s.patch(obj, false, patch, new(client.PatchOptions).ApplyOptions(opts))
		},
		Apply: func(_ ctx, _ c, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			return s.apply(config, false, new(client.ApplyOptions).ApplyOptions(opts))
		},
		Delete: func(_ ctx, _ c, obj object, opts ...client.DeleteOption) error {
			return s.delete(obj, new(client.DeleteOptions).ApplyOptions(opts))
		},
		DeleteAllOf: func(ctx ctx, _ c, obj object, opts ...client.DeleteAllOfOption) error {
			return s.deleteAll(ctx, obj, new(client.DeleteAllOfOptions).ApplyOptions(opts))
		},
		SubResource: func(_ c, name string) client.SubResourceClient { return subresource[T]{s, name} },
	})
}

func (s *simulation[T]) create(obj client.Object, opts *client.CreateOptions) error {
	u, err := encode(obj)
	if err != nil {
		return err
	}
	if u.GetName() == "" && u.GetGenerateName() != "" {
		u.SetName(s.server.generateName(u.GetGenerateName()))
	}
	kind, err := s.kindOf(obj)
	if err != nil {
		return err
	}
	return s.send(obj, request{
		id: id{kind, client.ObjectKeyFromObject(u)}, verb: "create", dryRun: len(opts.DryRun) > 0, manager: defaultManager,
		object: func(*history) (*unstructured.Unstructured, error) {
			if u.GetResourceVersion() != "" {
				return nil, apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
			}
			return u, nil
		},
	})
}

func (s *simulation[T]) update(obj client.Object, status bool, opts *client.UpdateOptions) error {
	at, err := s.idOf(obj)
	if err != nil {
		return err
	}
	return s.send(obj, request{
		id: at, verb: "update", status: status, dryRun: len(opts.DryRun) > 0, manager: cmp.Or(opts.FieldManager, defaultManager),
		object: func(h *history) (*unstructured.Unstructured, error) {
			switch uid := obj.GetUID(); {
			case uid != "" && uid != h.live.GetUID():
				return nil, conflict(h.kind.Kind, h.key.Name)
			case obj.GetResourceVersion() == "" && s.calling() && newBuiltIn(h.kind) == nil:
				return nil, invalid(h.kind, h.key.Name, field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update"))
			}
			return encode(obj)
		},
	})
}

func (s *simulation[T]) patch(obj client.Object, status bool, patch client.Patch, opts *client.PatchOptions) error {
	at, err := s.idOf(obj)
	if err != nil {
		return err
	}
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	return s.send(obj, s.patchRequest(at, status, patch.Type(), data, opts.AsPatchOptions()))
}

func (s *simulation[T]) apply(config runtime.ApplyConfiguration, status bool, opts *client.ApplyOptions) error {
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	u := parse(data)
	if err := s.send(u, s.patchRequest(id{u.GroupVersionKind(), client.ObjectKeyFromObject(u)}, status, types.ApplyPatchType, data, opts.AsPatchOptions())); err != nil {
		return err
	}
	if _, wrapsUnstructured := config.(runtime.Unstructured); !wrapsUnstructured {
		reflect.ValueOf(config).Elem().SetZero()
	}
	return json.Unmarshal(marshal(u), config)
}

// send makes a request through the client, and puts the answer into obj.
func (s *simulation[T]) send(obj client.Object, r request) error {
	answer, err := s.write(r)
	if r.status && s.calling() && r.kind == s.kind() {
		s.excused.add(s.server.at(r.id), obj)
	}
	if err != nil {
		return err
	}
	return s.answer(obj, r.verb, marshal(answer))
}

func (s *simulation[T]) delete(obj client.Object, opts *client.DeleteOptions) error {
	at, err := s.idOf(obj)
	if err != nil {
		return err
	}
	return s.through(Call{"delete", s.target(at.kind, "")}, effectFaults, func(Fault) error {
		return s.remove(s.server.at(at), opts.AsDeleteOptions())
	})
}

func (s *simulation[T]) deleteAll(ctx context.Context, obj client.Object, opts *client.DeleteAllOfOptions) error {
	kind, err := s.kindOf(obj)
	if err != nil {
		return err
	}
	return s.through(Call{"delete", s.target(kind, "")}, effectFaults, func(Fault) error {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		restore := s.asUser()
		err := reader[T]{s, false}.List(ctx, list, &opts.ListOptions)
		restore()
		for _, item := range list.Items {
			if err == nil {
				err = client.IgnoreNotFound(s.remove(s.server.at(id{kind, client.ObjectKeyFromObject(&item)}), opts.AsDeleteOptions()))
			}
		}
		return err
	})
}

func encode(obj runtime.Object) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(obj)
	return parse(data), err
}
