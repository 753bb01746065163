package commit

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/progress"
)

// Known is what earlier passes learned from the server about one object.
type Known struct {
	version string // The last resource version that was written or read live.
	written string // The last one that was written.
	wroteAt time.Time
	// generation is the one that the last write left, or zero if a later one may have landed unanswered.
	generation int64

	records   progress.Ledger // The newest that the process has stored or read.
	learnedAt time.Time       // When they became so.
	// sent is the last that it tried to store. A write that fails may land all the same.
	sent progress.Ledger
	// unseen is set if they were written to the object, and no pass has found them there yet.
	unseen bool

	lastLoad lastLoad
}

// lastLoad stands in for reading the store again, for as long as that is known to hold just
// the known records. The zero lastLoad is none.
type lastLoad struct {
	uid      types.UID
	version  string // The object's.
	revision string
	state    any // As in progress.Subject.
}

// Lag reports whether the process has seen a later version than obj, and when it last wrote.
func (k *Known) Lag(obj metav1.Object) (behind bool, wroteAt time.Time) {
	return status.Older(obj.GetResourceVersion(), k.version), k.wroteAt
}

// HasRecords reports whether the process has stored or read any.
func (k *Known) HasRecords() bool { return len(k.records.Steps) > 0 }

func (k *Known) learn(records progress.Ledger, now func() time.Time) {
	if !k.records.Equal(records) {
		k.records, k.learnedAt = records, now()
	}
}

// newest returns the stored records, or the known ones where an old copy of the object was
// put back over them. A record that is later than all that the process knows always stays.
func (k *Known) newest(stored progress.Ledger) progress.Ledger {
	if stored.UID != k.records.UID || stored.Equal(k.records) {
		return stored
	}
	later, rolledBack := k.records, false
	later.Steps = nil
	for _, rec := range stored.Steps {
		known, _ := k.records.Step(rec.Name)
		if sent, _ := k.sent.Step(rec.Name); rec == sent && rec != known {
			later.Steps = append(later.Steps, rec)
		} else if k.outdates(known, rec) {
			rolledBack = true
		} else if rec.LastSuccess.Time().After(k.learnedAt) || rec.Started.Time().After(k.learnedAt) {
			later.Steps = append(later.Steps, rec)
		}
	}
	if !rolledBack {
		return stored
	}
	return k.records.Merge(progress.Ledger{}, later)
}

// outdates reports whether the stored record of a step is from before the known one.
func (k *Known) outdates(known, stored progress.Record) bool {
	since := known.LastSuccess.Time()
	switch {
	case stored == known:
		return false
	case stored.State != progress.Succeeded:
		return known.State == progress.Succeeded && stored.Started != "" && stored.Started.Time().Before(since)
	case known.LastSuccess == "":
		since = k.learnedAt
	}
	sameWork := known.State == progress.Succeeded && known.InputDigest == stored.InputDigest
	succeeded := stored.LastSuccess.Time()
	return stored.LastSuccess != "" && (succeeded.Before(since) || succeeded.Equal(since) && !sameWork)
}
