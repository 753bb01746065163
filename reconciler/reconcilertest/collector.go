package reconcilertest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// The garbage collector. It acts at once, within the write that gives it work.

var policyFinalizers = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
}

// family has an entry for each UID that an object has had.
type family map[types.UID]*owner

type owner struct {
	*history
	// dependents have referred to the UID, and may still.
	dependents []*history
}

func (f family) add(c change) {
	if c.before == nil {
		f[c.after.GetUID()] = &owner{history: c.history}
	}
	for _, ref := range ownersOf(c.after) {
		if o := f[ref.UID]; o != nil && referenceTo(ref.UID, c.before) == nil {
			o.dependents = append(o.dependents, c.history)
		}
	}
}

// releases reports whether an owner is gone, or waits for its dependents to go. An
// owner that the server never had is one that the test left out, and holds on.
func (f family) releases(ref metav1.OwnerReference) bool {
	o := f[ref.UID]
	return o != nil && (o.live == nil || o.live.GetUID() != ref.UID || f.waits(ref))
}

// waits reports whether an owner is being deleted in the foreground.
func (f family) waits(ref metav1.OwnerReference) bool {
	o := f[ref.UID]
	return o != nil && o.awaits(metav1.FinalizerDeleteDependents) && o.live.GetUID() == ref.UID
}

func ownersOf(u *unstructured.Unstructured) []metav1.OwnerReference {
	if u == nil {
		return nil
	}
	return u.GetOwnerReferences()
}

func referenceTo(uid types.UID, u *unstructured.Unstructured) *metav1.OwnerReference {
	for _, ref := range ownersOf(u) {
		if ref.UID == uid {
			return &ref
		}
	}
	return nil
}

// awaits reports whether the object is being deleted, and has the finalizer.
func (h *history) awaits(finalizer string) bool {
	return h.live != nil && h.live.GetDeletionTimestamp() != nil && slices.Contains(h.live.GetFinalizers(), finalizer)
}

func (s *server) collect(c change) {
	s.review(c.history)
	switch {
	case c.before == nil:
	case c.awaits(metav1.FinalizerOrphanDependents):
		uid := c.before.GetUID()
		for _, h := range s.family[uid].dependents {
			s.disown(h, func(ref metav1.OwnerReference) bool { return ref.UID == uid })
		}
		s.finalize(c.history, metav1.FinalizerOrphanDependents)
	case c.after == nil || c.awaits(metav1.FinalizerDeleteDependents):
		for _, h := range s.family[c.before.GetUID()].dependents {
			s.review(h)
		}
		s.unblock(metav1.OwnerReference{UID: c.before.GetUID()})
	}
	for _, ref := range ownersOf(c.before) {
		s.unblock(ref)
	}
}

// review deletes an object that none of its owners holds any more.
func (s *server) review(h *history) {
	refs := ownersOf(h.live)
	switch held := slices.DeleteFunc(slices.Clone(refs), s.family.releases); {
	case len(held) == len(refs):
	case len(held) > 0:
		s.disown(h, s.family.releases)
	case s.family[h.live.GetUID()].dependents != nil && slices.ContainsFunc(refs, s.family.waits):
		s.delete(h, metav1.DeletePropagationForeground, "deleted with its owner")
	default:
		s.delete(h, metav1.DeletePropagationBackground, "deleted with its owner")
	}
}

func (s *server) disown(h *history, drop func(metav1.OwnerReference) bool) {
	refs := ownersOf(h.live)
	if !slices.ContainsFunc(refs, drop) {
		return
	}
	if refs = slices.DeleteFunc(refs, drop); len(refs) == 0 {
		refs = nil
	}
	u := h.draft()
	u.SetOwnerReferences(refs)
	s.commit(h, u, "owner reference removed")
}

// unblock ends a deletion in the foreground once no dependent blocks it.
func (s *server) unblock(to metav1.OwnerReference) {
	blocks := func(h *history) bool {
		ref := referenceTo(to.UID, h.live)
		return ref != nil && ptr.Deref(ref.BlockOwnerDeletion, false)
	}
	if o := s.family[to.UID]; s.family.waits(to) && !slices.ContainsFunc(o.dependents, blocks) {
		s.finalize(o.history, metav1.FinalizerDeleteDependents)
	}
}

func (s *server) finalize(h *history, finalizer string) {
	if h.awaits(finalizer) {
		u := h.draft()
		u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(name string) bool { return name == finalizer }))
		s.commit(h, u, "finalizer "+finalizer+" removed")
	}
}
