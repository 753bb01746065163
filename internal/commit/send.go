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
		ResourceVersion string `json:"resourceVersion"`
		Tags
		Finalizers *[]string `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Status map[string]any `json:"status,omitempty"`
}

var errNoSubresource = retry.Terminal(errors.New(
	"the status cannot be written, because the CRD has no status subresource: add the marker +kubebuilder:subresource:status and apply the CRD again"),
	retry.Reason("NoStatusSubresource"))

func (s *Session[T]) patchStatus(ctx context.Context, draft T, patch status.Patch, strict, authors bool) Failure {
	var err error
	next, validation := shape.WithStatusOf(s.object, draft), metav1.FieldValidationIgnore
	if strict {
		validation = metav1.FieldValidationStrict
	}
	if patch.Operations != nil {
		lock := status.Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: s.object.GetResourceVersion()}
		err = s.send(ctx, next, authors, types.JSONPatchType, append(patch.Operations, lock), validation, "status")
	}
	if patch.Operations == nil || misfit(err) {
		err = s.sendMerge(ctx, next, authors, mergePatch{Status: patch.Merge}, validation, "status")
	}
	if refusal := refusalOf(err); refusal != nil {
		return Failure{Refused, refusal}
	}
	if apierrors.IsNotFound(err) { // The server says the same of a missing object and of a missing subresource.
		if f := s.read(ctx); !f.OK() {
			return muted(f)
		}
		return Failure{StatusFailed, errNoSubresource}
	}
	if err != nil {
		err = s.server.explain("writing the status", "patch", "/status", err)
	}
	return failure(StatusFailed, err)
}

// misfit reports whether a JSON patch did not fit the object, mostly because that
// has changed. The server does not say why, but it does for a merge patch.
func misfit(err error) bool {
	var answer *apierrors.StatusError
	return errors.As(err, &answer) && apierrors.IsInvalid(err) && (answer.ErrStatus.Details == nil || len(answer.ErrStatus.Details.Causes) == 0)
}

// patchMetadata writes what the draft has changed in the labels, annotations and finalizers,
// and adds that to the result.
func (s *Session[T]) patchMetadata(ctx context.Context, draft T, result Result, authors bool) (_ Result, sent bool) {
	var patch mergePatch
	tags := TagsBetween(s.object, draft)
	result.To, patch.Metadata.Tags = s.object.GetResourceVersion(), tags
	finalizers := draft.GetFinalizers()
	if !slices.Equal(finalizers, s.object.GetFinalizers()) {
		patch.Metadata.Finalizers = &finalizers
	} else if tags.Empty() {
		return result, false
	}
	next := shape.WithStatusOf(s.object, s.object)
	tags.Apply(next)
	next.SetFinalizers(finalizers)
	switch err := s.sendMerge(ctx, next, authors, patch, ""); {
	case apierrors.IsNotFound(err):
		s.view, result.Failure = deleted, gone
	case err != nil:
		result.Failure = failure(WriteFailed, s.server.explain("writing the metadata", "patch", "", err))
	default:
		result.To = s.object.GetResourceVersion()
		result.Tags.Add(tags)
	}
	return result, true
}

func (s *Session[T]) sendMerge(ctx context.Context, next T, authors bool, patch mergePatch, validation string, subresources ...string) error {
	patch.Metadata.ResourceVersion = s.object.GetResourceVersion()
	return s.send(ctx, next, authors, types.MergePatchType, patch, validation, subresources...)
}

// send makes one request. If that succeeds, next is what the server holds.
func (s *Session[T]) send(ctx context.Context, next T, authors bool, patchType types.PatchType, patch any, validation string, subresources ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	opts := metav1.PatchOptions{FieldManager: s.server.Subject.Controller, FieldValidation: validation}
	s.known.generation = 0
	s.server.Sending(s.object, authors)
	saved, err := s.server.Client.Patch(ctx, keyOf(next), patchType, body, opts, subresources...)
	if err != nil {
		return err
	}
	if saved.GetGeneration() > next.GetGeneration() {
		s.server.movesGeneration.Store(true)
	}
	next.SetResourceVersion(saved.GetResourceVersion())
	next.SetGeneration(max(saved.GetGeneration(), next.GetGeneration()))
	s.writes = append(s.writes, Write{From: s.object.GetResourceVersion(), To: saved.GetResourceVersion(), Authors: authors})
	s.object, s.view, s.known.generation = next, verified, next.GetGeneration()
	s.known.version, s.known.written = saved.GetResourceVersion(), saved.GetResourceVersion()
	s.noteWrite()
	return nil
}
