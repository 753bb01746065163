package commit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/retry"
)

// mergePatch is locked on the resource version, the only lock that works: on a
// status the server ignores the UID.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Finalizers      *[]string          `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Status map[string]any `json:"status,omitempty"`
}

var errNoSubresource = retry.Terminal(errors.New(
	"the status cannot be written, because the CRD has no status subresource: add the marker +kubebuilder:subresource:status and apply the CRD again"),
	retry.Reason("NoStatusSubresource"))

// patchStatus writes the draft's status. If it is strict, a field that the CRD lacks is
// refused, rather than dropped from a write that says Ready.
func (s *Session[T]) patchStatus(ctx context.Context, draft T, opts status.PatchOptions, strict bool) (sent bool, _ Failure) {
	patch, err := status.PatchBetween(s.object, draft, opts)
	if len(patch.Merge) == 0 {
		return false, refused(err)
	}
	next, validation := shape.WithStatusOf(s.object, draft), metav1.FieldValidationIgnore
	if strict {
		validation = metav1.FieldValidationStrict
	}
	if patch.Operations != nil {
		lock := status.Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: s.object.GetResourceVersion()}
		err = s.send(ctx, next, types.JSONPatchType, append(patch.Operations, lock), validation, "status")
	}
	if patch.Operations == nil || misfit(err) {
		err = s.sendMerge(ctx, next, mergePatch{Status: patch.Merge}, validation, "status")
	}
	if refusal := refusalOf(err); refusal != nil {
		return true, Failure{Refused, refusal}
	}
	if apierrors.IsNotFound(err) { // The server says the same of a missing object and of a missing subresource.
		if f := s.read(ctx); !f.OK() {
			return true, muted(f)
		}
		return true, Failure{StatusFailed, errNoSubresource}
	}
	if err != nil {
		err = s.server.explain("writing the status", "patch", "/status", err)
	}
	return true, failure(StatusFailed, err)
}

// misfit reports whether a JSON patch did not fit the object, mostly because that
// has changed. The server does not say why, but it does for a merge patch.
func misfit(err error) bool {
	var answer *apierrors.StatusError
	return errors.As(err, &answer) && apierrors.IsInvalid(err) && (answer.ErrStatus.Details == nil || len(answer.ErrStatus.Details.Causes) == 0)
}

// patchMetadata writes what the draft has changed in the annotations and finalizers, and
// returns the changes to the annotations.
func (s *Session[T]) patchMetadata(ctx context.Context, draft T) (_ map[string]*string, sent bool, _ Failure) {
	var patch mergePatch
	annotations, finalizers := draft.GetAnnotations(), draft.GetFinalizers()
	patch.Metadata.Annotations = changesBetween(s.object.GetAnnotations(), annotations)
	if !slices.Equal(finalizers, s.object.GetFinalizers()) {
		patch.Metadata.Finalizers = &finalizers
	} else if len(patch.Metadata.Annotations) == 0 {
		return nil, false, Failure{}
	}
	next := shape.WithStatusOf(s.object, s.object)
	next.SetAnnotations(annotations)
	next.SetFinalizers(finalizers)
	if err := s.sendMerge(ctx, next, patch, ""); apierrors.IsNotFound(err) {
		s.view = deleted
		return nil, true, gone
	} else if err != nil {
		return nil, true, failure(WriteFailed, s.server.explain("writing the metadata", "patch", "", err))
	}
	return patch.Metadata.Annotations, true, Failure{}
}

func changesBetween(before, after map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range before {
		if _, kept := after[key]; !kept {
			changes[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			changes[key] = &value
		}
	}
	return changes
}

func (s *Session[T]) sendMerge(ctx context.Context, next T, patch mergePatch, validation string, subresources ...string) error {
	patch.Metadata.ResourceVersion = s.object.GetResourceVersion()
	return s.send(ctx, next, types.MergePatchType, patch, validation, subresources...)
}

// send makes one request. If that succeeds, next is what the server holds.
func (s *Session[T]) send(ctx context.Context, next T, patchType types.PatchType, patch any, validation string, subresources ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	opts := metav1.PatchOptions{FieldManager: s.server.Subject.Controller, FieldValidation: validation}
	saved, err := s.server.Client.Patch(ctx, keyOf(next), patchType, body, opts, subresources...)
	if err != nil {
		return err
	}
	if saved.GetGeneration() > next.GetGeneration() {
		s.server.movesGeneration.Store(true)
	}
	next.SetResourceVersion(saved.GetResourceVersion())
	s.object, s.view, s.known.version = next, verified, saved.GetResourceVersion()
	s.noteWrite()
	return nil
}
