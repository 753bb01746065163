package reconcilertest

import (
	"cmp"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/headway/headway/internal/shape"
)

// What the server knows about kinds, all of it from their Go types.

var (
	deployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	job         = schema.GroupKind{Group: "batch", Kind: "Job"}
)

func (s *simulation[T]) scheme() *runtime.Scheme {
	return cmp.Or(s.config.Scheme, clientgoscheme.Scheme)
}

func (s *simulation[T]) kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if _, ok := obj.(T); ok && isTyped(obj) && !s.kind().Empty() {
		return s.kind(), nil
	}
	return apiutil.GVKForObject(obj, s.scheme())
}

func (s *simulation[T]) idOf(obj client.Object) (id, error) {
	kind, err := s.kindOf(obj)
	return id{kind, client.ObjectKeyFromObject(obj)}, err
}

// target names a kind in a [Call].
func (s *simulation[T]) target(kind schema.GroupVersionKind, subresource string) string {
	name := kind.Kind
	if name == s.kind().Kind && kind.Group != s.kind().Group {
		name += "." + cmp.Or(kind.Group, "core")
	}
	if subresource != "" {
		name += "/" + subresource
	}
	return name
}

func isTyped(obj runtime.Object) bool {
	_, isUnstructured := obj.(runtime.Unstructured)
	return !isUnstructured
}

// newTyped returns an empty object of the kind's Go type, or nil if it has none.
func (s *simulation[T]) newTyped(kind schema.GroupVersionKind) runtime.Object {
	if obj, err := s.scheme().New(kind); err == nil && isTyped(obj) {
		return obj
	}
	return newBuiltIn(kind)
}

// newBuiltIn returns nil for a custom resource, also one that was added to client-go's scheme.
func newBuiltIn(kind schema.GroupVersionKind) runtime.Object {
	if obj, err := clientgoscheme.Scheme.New(kind); err == nil && strings.HasPrefix(reflect.TypeOf(obj).Elem().PkgPath(), "k8s.io/api/") {
		return obj
	}
	return nil
}

// hasStatus reports whether a kind has the status subresource.
func (s *simulation[T]) hasStatus(kind schema.GroupVersionKind) bool {
	if kind == s.kind() {
		return true
	}
	obj := s.newTyped(kind)
	return obj == nil || shape.StatusType(obj) != nil
}

func hasGeneration(kind schema.GroupVersionKind) bool {
	switch kind.Group {
	case "":
		return kind.Kind == "Pod"
	case "rbac.authorization.k8s.io", "coordination.k8s.io":
		return false
	}
	return true
}

// throughType returns u as it is after a trip through an empty typed object, if there
// is one. A real server stores built-in kinds so, which makes equal objects equal as JSON.
func throughType(typed runtime.Object, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if typed == nil {
		return u, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if secret, ok := typed.(*corev1.Secret); ok {
		for key, value := range secret.StringData {
			if secret.Data == nil {
				secret.Data = map[string][]byte{}
			}
			secret.Data[key] = []byte(value)
		}
		secret.StringData = nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &unstructured.Unstructured{Object: fields}, err
}

// fill replaces obj by the server's JSON, as a real client does.
func fill(obj runtime.Object, data []byte) error {
	reflect.ValueOf(obj).Elem().SetZero()
	return utiljson.Unmarshal(data, obj)
}

// emptyLike returns an object of obj's Go type.
func emptyLike(obj client.Object) client.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
}
