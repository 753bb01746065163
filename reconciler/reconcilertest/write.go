package reconcilertest

import (
	"cmp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// defaultManager is the field manager of a write that names none.
const defaultManager = "unknown"

// request is a create, an update or a patch.
type request struct {
	id
	verb   string
	status bool
	dryRun bool
	// manager is empty for an apply, which tracks fields by itself and may create the object.
	manager string
	// object returns the object that the request asks for.
	object func(*history) (*unstructured.Unstructured, error)
	// stored, if set, is called after the request has changed the object.
	stored func(*history, *unstructured.Unstructured)
}

func (s *simulation[T]) patchRequest(at id, status bool, patchType types.PatchType, patch []byte, opts *metav1.PatchOptions) request {
	r := request{id: at, verb: "patch", status: status, dryRun: len(opts.DryRun) > 0}
	if patchType != types.ApplyPatchType {
		r.manager = cmp.Or(opts.FieldManager, defaultManager)
		r.object = func(h *history) (*unstructured.Unstructured, error) { return h.patched(patchType, patch) }
		return r
	}
	r.object = func(h *history) (*unstructured.Unstructured, error) {
		if opts.FieldManager == "" {
			return nil, invalid(schema.GroupVersionKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "", field.Required(field.NewPath("fieldManager"), "is required for apply patch"))
		}
		return s.applies.result(h, apply{at, string(h.current()), string(patch), opts.FieldManager, status, ptr.Deref(opts.Force, false)})
	}
	return r
}

// write makes a request, and returns the server's answer.
func (s *simulation[T]) write(r request) (answer *unstructured.Unstructured, err error) {
	subresource, what := "", "object written"
	if r.status {
		subresource, what = "status", "status written"
	}
	err = s.through(Call{r.verb, s.target(r.kind, subresource)}, writeFaults(r.verb), func(fault Fault) error {
		h := s.server.at(r.id)
		if err := s.precheck(h, r, fault); err != nil {
			return err
		}
		var changed bool
		switch answer, changed, err = s.outcome(h, r); {
		case err != nil || r.dryRun:
			return err
		case !changed:
			if !s.calling() {
				s.deliver(change{history: h, after: h.live}, true)
			}
			return nil
		case h.live == nil:
			what = "created"
		}
		s.server.commit(h, answer, what)
		if r.stored != nil {
			r.stored(h, answer)
		}
		return nil
	})
	return answer, err
}

// precheck refuses a request that does not fit what exists, and brings about a conflict.
func (s *simulation[T]) precheck(h *history, r request, fault Fault) error {
	switch creates := r.verb == "create" || r.manager == "" && !r.status; {
	case h.key.Name == "":
		return invalid(h.kind, "", field.Required(field.NewPath("metadata", "name"), "name or generateName is required"))
	case h.live != nil && r.verb == "create":
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: h.kind.Kind}, h.key.Name)
	case h.live == nil && !creates, r.status && !s.hasStatus(h.kind):
		return notFound(h.kind.Kind, h.key.Name)
	case fault != Conflict || h.live == nil:
		return nil
	case s.reconciles(h):
		defer s.asUser()()
		s.server.commit(h, h.draft(), "")
		return nil
	}
	// A child keeps its version, which a controller may have copied to where Explore compares it.
	s.deliver(change{history: h, after: h.live}, false)
	return conflict(h.kind.Kind, h.key.Name)
}

// outcome returns what a request would store, and whether that is a change.
func (s *simulation[T]) outcome(h *history, r request) (u *unstructured.Unstructured, changed bool, err error) {
	if u, err = r.object(h); err != nil {
		return nil, false, err
	}
	u.SetNamespace(h.key.Namespace)
	if h.live == nil && s.calling() {
		delete(u.Object, "status") // The test may start from any status.
	}
	if !s.reconciles(h) {
		if u, err = throughType(newBuiltIn(h.kind), u); err != nil {
			return nil, false, err
		}
	}
	if changed = h.live == nil; changed {
		s.initialize(h, u)
	} else if u, changed, err = h.updated(u, r.status, writer{r.manager, r.status && s.calling() && s.reconciles(h) && r.manager != s.process.opts.Name}); err != nil {
		return nil, false, err
	}
	switch {
	case !changed || !s.calling():
	case !s.reconciles(h) && !r.status:
		err = h.validate(u, s.first.key.Namespace != "")
	case s.reconciles(h) && s.config.Admit != nil:
		err = s.config.Admit(s.decode(marshal(u)))
	}
	return u, changed, err
}

// initialize makes u a new object.
func (s *simulation[T]) initialize(h *history, u *unstructured.Unstructured) {
	series := strings.ToLower(h.kind.Kind) + "-"
	if s.reconciles(h) {
		series = ""
	}
	s.server.initialize(h.kind, u, series)
	if status, _ := u.Object["status"].(map[string]any); len(status) == 0 && s.reconciles(h) && s.isMain() {
		u.Object["status"] = map[string]any{"observedGeneration": int64(-1)} // The default that the CRD should have.
	}
}

// remove is a request to delete one object.
func (s *simulation[T]) remove(h *history, opts *metav1.DeleteOptions) error {
	if h.live == nil {
		return notFound(h.kind.Kind, h.key.Name)
	}
	err := h.meets(opts.Preconditions)
	if err == nil && len(opts.DryRun) == 0 {
		s.server.delete(h, ptr.Deref(opts.PropagationPolicy, metav1.DeletePropagationBackground), "deletion requested")
	}
	return err
}
