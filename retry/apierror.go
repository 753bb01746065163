package retry

import (
	"regexp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// classifyAPI is the table for unmarked errors.
func classifyAPI(err error) Mark {
	if meta.IsNoMatchError(err) {
		return Mark{Class: ClassWaiting, Reason: "KindNotFound"}
	}
	apiErr, ok := err.(apierrors.APIStatus)
	if !ok {
		return Mark{}
	}
	status := apiErr.Status()
	m := Mark{Reason: string(status.Reason)}
	switch seconds, delayed := apierrors.SuggestsClientDelay(err); {
	case delayed:
		m.After = time.Duration(seconds) * time.Second
	case apierrors.IsNotFound(err):
		m.Class = ClassWaiting
	case apierrors.IsConflict(err):
		m.Routine = true
	case apierrors.IsInvalid(err) && status.Details != nil && slices.ContainsFunc(status.Details.Causes, lasts):
		m.Class, m.Inferred = ClassTerminal, true
	}
	return m
}

var (
	// passing matches the refusals that end when something else changes.
	passing = regexp.MustCompile(`is already allocated|failed to allocate|no new finalizers can be added`)
	// A claim that is not bound yet refuses a new size in the words that it has for a
	// field that can never change. Only the diff in the message tells them apart.
	claimRefusal = regexp.MustCompile(`immutable after creation except resources\.requests`)
	fixedInClaim = regexp.MustCompile(`(?m)^[-+].*(StorageClassName|AccessModes|"Read(Write|Only)|VolumeMode|VolumeName|Selector|DataSource)`)
)

// lasts reports whether a cause of a 422 needs a person. A failed "test" in a JSON
// patch is Invalid too, but names no field.
func lasts(c metav1.StatusCause) bool {
	if claimRefusal.MatchString(c.Message) {
		return fixedInClaim.MatchString(c.Message)
	}
	return c.Field != "" && !passing.MatchString(c.Message)
}
