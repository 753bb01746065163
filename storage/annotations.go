package storage

import (
	"context"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/progress"
)

// maxAnnotation leaves half of what an object's annotations may hold to others.
const maxAnnotation = 128 << 10

// Annotations returns a store that keeps records in the annotation
// "<controller>/<kind>-progress". It works on any kind and needs no change to the
// API type. "kubectl replace" wipes it; see [Backed].
func Annotations() progress.Store { return &annotationStore{newDecoder()} }

type annotationStore struct{ decoder }

// key holds the kind because the Deployment controller keeps copying annotations
// to ReplicaSets, and would overwrite their own records for ever.
func (a *annotationStore) key(s *progress.Subject) string {
	return s.Controller + "/" + text.Shorten(strings.ToLower(s.Kind.Kind)+"-progress", validation.LabelValueMaxLength)
}

func (a *annotationStore) Load(_ context.Context, s *progress.Subject) (progress.Ledger, error) {
	return a.load(a, s, s.Object.GetAnnotations()[a.key(s)])
}

func (a *annotationStore) Stage(s *progress.Subject, l progress.Ledger) (progress.Edits, error) {
	key, data, old := a.key(s), encode(l), s.Object.GetAnnotations()
	if old[key] == data {
		return progress.Edits{}, nil
	}
	room := apivalidation.TotalAnnotationSizeLimitB - len(key)
	for k, v := range with(old, key, "", false) {
		room -= len(k) + len(v)
	}
	const fix = "remove other annotations, use fewer steps, or move to the status or ConfigMap store"
	if err := checkSize(a, s, len(data), min(room, maxAnnotation), fix); err != nil {
		return progress.Edits{}, err
	}
	s.Object.SetAnnotations(with(old, key, data, data != ""))
	return progress.Edits{Metadata: true}, nil
}

func (*annotationStore) Save(context.Context, *progress.Subject, progress.Ledger) error { return nil }

func (a *annotationStore) Place(s *progress.Subject) string { return "the annotation " + a.key(s) }
