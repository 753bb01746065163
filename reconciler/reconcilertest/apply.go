package reconcilertest

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// Server-side apply, by the API server's own field manager. Tracking fields is slow,
// so it starts with an object's first apply. What the object has by then belongs to
// the manager "before-first-apply", which gives the same conflicts. It also starts when the
// author's function writes its object's status, since a pass reads there who wrote what.

// apply is all that the result of a server-side apply depends on.
type apply struct {
	id
	current, patch string
	manager        string
	status, force  bool
}

// applies has the JSON that each apply has resulted in. A controller repeats most of
// them on every pass, and [Explore] in every run.
type applies map[apply][]byte

func (known applies) result(h *history, a apply) (*unstructured.Unstructured, error) {
	if known[a] == nil {
		u, err := h.applied([]byte(a.patch), a.status, a.manager, a.force)
		if err != nil {
			return nil, err
		}
		known[a] = marshal(u)
	}
	return parse(known[a]), nil
}

// applied returns the object, or a new one, with a configuration applied.
func (h *history) applied(patch []byte, status bool, manager string, force bool) (*unstructured.Unstructured, error) {
	data, err := yaml.ToJSON(patch)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	config, live := parse(data), &unstructured.Unstructured{}
	if config.GroupVersionKind() != h.kind {
		return nil, apierrors.NewBadRequest("the configuration to apply to " + h.String() + " needs that object's apiVersion and kind")
	}
	if live.SetGroupVersionKind(h.kind); h.live != nil {
		live = h.draft()
	}
	if uid := config.GetUID(); uid != "" && uid != live.GetUID() {
		return nil, conflict(h.kind.Kind, h.key.Name)
	}
	if status {
		whole := config
		config = withStatusOf(&unstructured.Unstructured{Object: map[string]any{}}, whole)
		config.SetGroupVersionKind(h.kind)
		config.SetResourceVersion(whole.GetResourceVersion())
		config.SetManagedFields(whole.GetManagedFields())
	} else {
		delete(config.Object, "status")
	}
	config.SetName(h.key.Name)
	config.SetNamespace(h.key.Namespace)
	return manage(h.kind, status, func(m *managedfields.FieldManager) (runtime.Object, error) {
		return m.Apply(live, config, manager, force)
	})
}

// writer is who makes a write. The manager is empty for an apply, which tracks fields by itself.
type writer struct {
	manager        string
	startsTracking bool
}

// trackFields gives the fields that next changes to the writer.
func (h *history) trackFields(next *unstructured.Unstructured, status bool, w writer) (*unstructured.Unstructured, error) {
	live := h.draft()
	if _, tracked, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields"); !tracked {
		if !w.startsTracking || bytes.Equal(marshal(next), h.current()) {
			return next, nil
		}
		live.SetManagedFields([]metav1.ManagedFieldsEntry{{ // The field manager skips an object that has no entry.
			Manager: w.manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
		}})
	}
	return manage(h.kind, status, func(m *managedfields.FieldManager) (runtime.Object, error) {
		return m.Update(live, next, w.manager)
	})
}

func manage(kind schema.GroupVersionKind, status bool, do func(*managedfields.FieldManager) (runtime.Object, error)) (*unstructured.Unstructured, error) {
	schemas, subresource := managedfields.TypeConverter(customSchema{managedfields.NewDeducedTypeConverter()}), ""
	if newBuiltIn(kind) != nil {
		schemas = applyconfigurations.NewTypeConverter(clientgoscheme.Scheme)
	}
	if status {
		subresource = "status"
	}
	m, err := managedfields.NewDefaultCRDFieldManager(schemas, oneVersion{}, unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), kind, kind.GroupVersion(), subresource, nil)
	if err != nil {
		return nil, err
	}
	result, err := do(m)
	if err != nil {
		return nil, err
	}
	u := result.(*unstructured.Unstructured)
	entries := u.GetManagedFields()
	for i := range entries {
		entries[i].Time = nil // It is from the real clock, and so is their order.
	}
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Subresource, b.Subresource))
	})
	u.SetManagedFields(entries)
	return u, nil
}

// oneVersion converts nothing, since the server keeps each version of a kind apart.
type oneVersion struct{ runtime.ObjectConvertor }

func (oneVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

// customSchema stands in for a CRD. Conditions merge by type, finalizers and owner
// references merge as everywhere, and any other list is replaced whole.
type customSchema struct{ managedfields.TypeConverter }

func (customSchema) ObjectToTyped(obj runtime.Object, opts ...typed.ValidationOptions) (*typed.TypedValue, error) {
	parser, err := customParser()
	if err != nil {
		return nil, err
	}
	return parser.Type("object").FromUnstructured(obj.(*unstructured.Unstructured).Object, opts...)
}

var customParser = sync.OnceValues(func() (*typed.Parser, error) {
	return typed.NewParser(`types:
- name: object
  map:
    elementType: {namedType: free}
    fields:
    - name: metadata
      type:
        map:
          elementType: {namedType: free}
          fields:
          - name: finalizers
            type: {list: {elementType: {scalar: string}, elementRelationship: associative}}
          - name: ownerReferences
            type: {list: {elementType: {namedType: free}, elementRelationship: associative, keys: [uid]}}
    - name: status
      type:
        map:
          elementType: {namedType: free}
          fields:
          - name: conditions
            type: {list: {elementType: {namedType: free}, elementRelationship: associative, keys: [type]}}
- name: free
  scalar: untyped
  list: {elementType: {namedType: free}, elementRelationship: atomic}
  map: {elementType: {namedType: free}, elementRelationship: separable}
`)
})
