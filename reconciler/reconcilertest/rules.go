package reconcilertest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/internal/shape"
)

// The API server's rules for what a write may change.

// issuedText matches what the server puts into UIDs and generated names.
var issuedText = regexp.MustCompile(`[0-9a-f]{8}` + uidMiddle + `\d{12}|zz\d{3,}`)

// uidMiddle is the same in all UIDs. They are UUIDs, since controllers cut names from them.
const uidMiddle = "-0000-4000-8000-"

// generateName completes a name. As on a real server, it stays within 63 characters.
func (s *server) generateName(prefix string) string {
	prefix = prefix[:min(len(prefix), 58)] + "zz"
	s.issued[prefix]++
	return fmt.Sprintf("%s%03d", prefix, s.issued[prefix])
}

// initialize sets the fields that the server gives to a new object. Each series of
// UIDs counts by itself, so that a fault that makes one more child changes no other UID.
func (s *server) initialize(kind schema.GroupVersionKind, u *unstructured.Unstructured, series string) {
	prefix := "uid-" + series
	s.issued[prefix]++
	u.SetGroupVersionKind(kind)
	digest := sha256.Sum256(fmt.Append(nil, prefix, s.issued[prefix]))
	u.SetUID(types.UID(fmt.Sprintf("%x%s%012d", digest[:4], uidMiddle, s.issued[prefix])))
	u.SetCreationTimestamp(metav1.NewTime(s.clock.Now()))
	u.SetDeletionTimestamp(nil)
	if u.SetGeneration(0); hasGeneration(kind) {
		u.SetGeneration(s.offsets.generation + 1)
	}
}

// updated returns what a write of next to the object or to its status would store,
// and whether that is a change.
func (h *history) updated(next *unstructured.Unstructured, status bool, w writer) (_ *unstructured.Unstructured, changed bool, err error) {
	if version := next.GetResourceVersion(); version != "" && version != h.live.GetResourceVersion() {
		return nil, false, conflict(h.kind.Kind, h.key.Name)
	}
	if status {
		applied := next
		if next = withStatusOf(h.draft(), next); w.manager == "" {
			next.SetManagedFields(applied.GetManagedFields())
		}
	} else if err := applyMetadataRules(h.kind, h.live, withStatusOf(next, h.live)); err != nil {
		return nil, false, err
	}
	if w.manager != "" {
		if next, err = h.trackFields(next, status, w); err != nil {
			return nil, false, err
		}
	}
	return next, !bytes.Equal(marshal(next), h.current()), nil
}

// delete asks for an object's deletion, which finalizers hold up.
func (s *server) delete(h *history, policy metav1.DeletionPropagation, what string) {
	if h.live == nil || h.live.GetDeletionTimestamp() != nil {
		return
	}
	u, now := h.draft(), metav1.NewTime(s.clock.Now())
	u.SetDeletionTimestamp(&now)
	advanceGeneration(u)
	if finalizer := policyFinalizers[policy]; finalizer != "" {
		u.SetFinalizers(append(u.GetFinalizers(), finalizer))
	}
	s.commit(h, u, what)
}

// meets checks the preconditions of a request.
func (h *history) meets(p *metav1.Preconditions) error {
	if p != nil && (p.UID != nil && *p.UID != h.live.GetUID() || p.ResourceVersion != nil && *p.ResourceVersion != h.live.GetResourceVersion()) {
		return conflict(h.kind.Kind, h.key.Name)
	}
	return nil
}

func withStatusOf(u, other *unstructured.Unstructured) *unstructured.Unstructured {
	if u.Object["status"] = other.Object["status"]; u.Object["status"] == nil {
		delete(u.Object, "status")
	}
	return u
}

func applyMetadataRules(kind schema.GroupVersionKind, old, next *unstructured.Unstructured) error {
	next.SetGroupVersionKind(kind)
	next.SetUID(old.GetUID())
	next.SetSelfLink("")
	next.SetResourceVersion(old.GetResourceVersion())
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	next.SetDeletionTimestamp(old.GetDeletionTimestamp())
	next.SetGeneration(old.GetGeneration())
	if len(next.GetFinalizers()) == 0 {
		next.SetFinalizers(nil)
	}
	if len(next.GetAnnotations()) == 0 {
		next.SetAnnotations(nil)
	}
	added := func(name string) bool { return !slices.Contains(old.GetFinalizers(), name) }
	if old.GetDeletionTimestamp() != nil && slices.ContainsFunc(next.GetFinalizers(), added) {
		return invalid(kind, old.GetName(), field.Forbidden(field.NewPath("metadata", "finalizers"), "no new finalizers can be added if the object is being deleted"))
	}
	annotationsCount := kind.GroupKind() == deployment
	if !sameSpec(old, next) || annotationsCount && !reflect.DeepEqual(old.GetAnnotations(), next.GetAnnotations()) {
		advanceGeneration(next)
	}
	return nil
}

// advanceGeneration leaves alone a kind that has none.
func advanceGeneration(u *unstructured.Unstructured) {
	if u.GetGeneration() > 0 {
		u.SetGeneration(u.GetGeneration() + 1)
	}
}

func sameSpec(a, b shape.Object) bool {
	first, _ := shape.DesiredJSON(a)
	second, _ := shape.DesiredJSON(b)
	return bytes.Equal(first, second)
}

func conflict(kind, name string) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: kind}, name, errors.New("the object has been modified"))
}

func notFound(kind, name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: kind}, name)
}

func invalid(kind schema.GroupVersionKind, name string, cause *field.Error) error {
	return apierrors.NewInvalid(kind.GroupKind(), name, field.ErrorList{cause})
}
