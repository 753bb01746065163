package reconcilertest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/internal/shape"
)

// validate refuses what a server would, of the mistakes that controllers often make with
// children. A test may leave out the namespace of its objects, and then so do their children.
func (h *history) validate(next *unstructured.Unstructured, usesNamespaces bool) error {
	namespaced := h.key.Namespace != "" || usesNamespaces && builtInScopes()[h.kind] == meta.RESTScopeNamespace
	causes := validation.ValidateObjectMetaAccessor(next, namespaced, nameRule(h.kind), field.NewPath("metadata"))
	if h.live != nil {
		causes = append(causes, immutableChanges(h.kind.GroupKind(), h.live, next)...)
	}
	if len(causes) > 0 {
		return apierrors.NewInvalid(h.kind.GroupKind(), h.key.Name, causes)
	}
	return nil
}

// nameRule accepts any name in the built-in groups that have rules of their own, as RBAC has.
func nameRule(kind schema.GroupVersionKind) validation.ValidateNameFunc {
	if newBuiltIn(kind) == nil && !strings.HasSuffix(kind.Group, ".k8s.io") || slices.Contains([]string{"", "apps", "batch"}, kind.Group) && kind.Kind != "Event" {
		return validation.NameIsDNSSubdomain
	}
	return func(string, bool) []string { return nil }
}

var immutableFields = map[schema.GroupKind][]string{
	deployment:  {"spec.selector"},
	statefulSet: {"spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"},
	job:         {"spec.selector", "spec.completionMode", "spec.template"},

	{Group: "apps", Kind: "DaemonSet"}:  {"spec.selector"},
	{Group: "apps", Kind: "ReplicaSet"}: {"spec.selector"},
	{Kind: "Secret"}:                    {"type"},
	{Kind: "PersistentVolumeClaim"}:     {"spec.accessModes", "spec.storageClassName"},

	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}:        {"roleRef"},
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}: {"roleRef"},
}

// immutableChanges lists the immutable fields that differ. One that may have a default does not
// count while it is unset on either side.
func immutableChanges(kind schema.GroupKind, old, next *unstructured.Unstructured) (causes field.ErrorList) {
	paths, data := immutableFields[kind], []string{"data", "binaryData"}
	switch {
	case kind == job && shape.Scalar(old, "spec", "suspend") == "true":
		return nil // Parts of its template may change.
	case kind.Group == "" && shape.Scalar(old, "immutable") == "true":
		paths = slices.Concat(paths, data)
	}
	for _, path := range paths {
		was, _, _ := unstructured.NestedFieldNoCopy(old.Object, strings.Split(path, ".")...)
		is, _, _ := unstructured.NestedFieldNoCopy(next.Object, strings.Split(path, ".")...)
		if (was != nil && is != nil || slices.Contains(data, path)) && !equality.Semantic.DeepEqual(was, is) {
			causes = append(causes, field.Forbidden(field.NewPath(path), "field is immutable"))
		}
	}
	return causes
}
