package reconcilertest

import (
	"net/http"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// patched returns the live object with a patch of any type but an apply.
func (h *history) patched(patchType types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	var next []byte
	var err error
	switch {
	case patchType == types.MergePatchType:
		next, err = jsonpatch.MergePatch(h.current(), patch)
	case patchType == types.JSONPatchType:
		var ops jsonpatch.Patch
		if ops, err = jsonpatch.DecodePatch(patch); err == nil {
			next, err = ops.Apply(h.current())
		}
		if err != nil {
			err = apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "patch", schema.GroupResource{}, "", err.Error(), 0, false)
		}
	case patchType == types.StrategicMergePatchType && newBuiltIn(h.kind) != nil:
		next, err = strategicpatch.StrategicMergePatch(h.current(), patch, newBuiltIn(h.kind))
	default:
		err = &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusUnsupportedMediaType, Reason: metav1.StatusReasonUnsupportedMediaType,
			Message: "a " + h.kind.Kind + " takes only updates, merge patches, JSON patches and server-side apply, not " + string(patchType),
		}}
	}
	if err != nil {
		return nil, err
	}
	u := parse(next)
	if u.GetName() != h.key.Name {
		return nil, apierrors.NewBadRequest("a patch cannot change the name of " + h.String())
	}
	return u, nil
}
