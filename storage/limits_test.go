package storage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/storage"
)

// weighing returns a ledger a little larger than the size.
func weighing(s *progress.Subject, size int) progress.Ledger {
	l := ledgerOf(s, "large")
	l.Steps[0].Result = strings.Repeat("x", size)
	return l
}

func TestStoresHoldUpToTheirStatedLimit(t *testing.T) {
	stores := plainStores(newServer())
	for name, limit := range map[string]int{"status": 1_000_000, "configmap": 1_000_000, "annotations": 128 << 10} {
		t.Run(name, func(t *testing.T) {
			s, store := subjectOf(newWidget("w")), stores[name]
			writeLedger(t, store, s, weighing(s, limit-200))
			before := s.Object.DeepCopyObject()
			edits, err := store.Stage(s, weighing(s, limit))
			requireTerminal(t, err, "RecordsTooLarge", store.Place(s), fmt.Sprint("room for ", limit), "fewer steps")
			assert.Zero(t, edits)
			assert.True(t, assert.ObjectsAreEqual(before, s.Object), "a refusal edited the object")
		})
	}
}

func TestAThousandFailingStepsFitInStatusAndConfigMap(t *testing.T) {
	stores := plainStores(newServer())
	for _, name := range []string{"status", "configmap"} {
		s := subjectOf(newWidget("w"))
		l := ledgerOf(s, "x")
		l.Steps = nil
		digest := strings.Repeat("0", 24)
		for i := range 1000 {
			l.Steps = append(l.Steps, progress.Record{
				Name: fmt.Sprintf("items/key-%04d", i), State: progress.Retrying, Attempts: 100, Reason: "TransientError", Message: strings.Repeat("m", 512),
				NextAttempt: "2030-01-02T03:04:05.000Z", Started: "2030-01-02T03:04:05.000Z", InputDigest: digest, Generation: 1, SpecDigest: digest, RetryDigest: digest,
			})
		}
		writeLedger(t, stores[name], s, l)
		assert.Len(t, read(t, stores[name], s), 1000, name)
	}
}

func TestAnnotationsNeverExceedWhatTheServerAllows(t *testing.T) {
	accepted, refused := 0, 0
	for spare := 100; spare < 250; spare++ {
		w := newWidget("w")
		w.Annotations = map[string]string{"theirs": strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-spare)}
		s := subjectOf(w)
		if _, err := storage.Annotations().Stage(s, ledgerOf(s, "a")); err != nil {
			requireTerminal(t, err, "RecordsTooLarge", "remove other annotations")
			refused++
		} else {
			accepted++
		}
		require.NoError(t, apivalidation.ValidateAnnotationsSize(w.Annotations))
	}
	assert.Positive(t, accepted)
	assert.Positive(t, refused)
}

func TestRecordsCanBeRemovedFromFullAnnotations(t *testing.T) {
	w := newWidget("w")
	write(t, storage.Annotations(), subjectOf(w), "a")
	w.Annotations["theirs"] = strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB)
	write(t, storage.Annotations(), subjectOf(w))
	assert.NotContains(t, w.Annotations, annotationKey)
}

func TestReadReturnsACopy(t *testing.T) {
	for name, store := range plainStores(newServer()) {
		s := subjectOf(newWidget("w"))
		write(t, store, s, "a")
		l, err := progress.Read(t.Context(), store, s)
		require.NoError(t, err)
		l.Steps[0].Name = "edited"
		assert.Equal(t, []string{"a"}, read(t, store, s), name)
	}
}
