package progress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/headway/headway/internal/text"
)

// Version is the record format that this release writes.
const Version = 1

// maxSteps is the most steps that one pass may call, each key of an Each included. That many
// successes fit into the status and ConfigMap stores if their names are at most 60 bytes long,
// or 100 for the keys of an Each without Every.
const maxSteps = 5000

// Status holds the ledgers of an object by controller name. To keep records in
// status, add this to the status struct:
//
//	Progress progress.Status `json:"progress,omitempty"`
//
// +kubebuilder:object:generate=true
// +k8s:openapi-gen=true
type Status map[string]Ledger

// Ledger is one controller's records for one object.
//
// +kubebuilder:object:generate=true
// +k8s:openapi-gen=true
type Ledger struct {
	// Version is the version of the record format.
	Version int `json:"version"`
	// Object is the group, kind, namespace and name of the object.
	Object string `json:"object"`
	// UID is the UID of the object.
	UID string `json:"uid"`
	// Steps are the records, sorted by name.
	// +listType=atomic
	Steps []Record `json:"steps,omitempty"`
}

// Step returns the record of the given name.
func (l Ledger) Step(name string) (Record, bool) {
	if i, ok := search(l.Steps, name); ok {
		return l.Steps[i], true
	}
	return Record{}, false
}

// Merge returns l with the changes that turned base into ours. After a conflict, that
// puts one pass's records beside what another process has stored.
func (l Ledger) Merge(base, ours Ledger) Ledger {
	merged, before, after := recordSet{sorted: l.Steps}, recordSet{sorted: base.Steps}, recordSet{sorted: ours.Steps}
	for _, records := range [...][]Record{base.Steps, ours.Steps} {
		for i := range records {
			if name := records[i].Name; *before.get(name) != *after.get(name) {
				merged.put(name, after.get(name))
			}
		}
	}
	if len(ours.Steps) > 0 {
		l = ours
	}
	if l.Steps = merged.all(); len(l.Steps) == 0 {
		return Ledger{}
	}
	return l
}

// Equal reports whether two ledgers hold the same records for the same object.
// All ledgers without records are equal.
func (l Ledger) Equal(other Ledger) bool {
	if len(l.Steps) == 0 || len(other.Steps) != len(l.Steps) {
		return len(l.Steps) == len(other.Steps)
	}
	return l.UID == other.UID && l.Object == other.Object && (&l.Steps[0] == &other.Steps[0] || slices.Equal(l.Steps, other.Steps))
}

// checked returns l with its records in order, or what is wrong with it.
func (l Ledger) checked() (Ledger, error) {
	if l.Version != Version {
		return l, errors.New("they name no known format version")
	}
	for i := range l.Steps {
		if err := l.Steps[i].check(); err != nil {
			return l, fmt.Errorf("record %q %w", text.Cut(l.Steps[i].Name, maxName), err)
		}
	}
	if firstOutOfOrder(l.Steps) < 0 {
		return l, nil
	}
	l.Steps = slices.Clone(l.Steps)
	slices.SortFunc(l.Steps, func(a, b Record) int { return cmp.Compare(a.Name, b.Name) })
	if i := firstOutOfOrder(l.Steps); i >= 0 {
		return l, fmt.Errorf("record %q appears twice", text.Cut(l.Steps[i].Name, maxName))
	}
	return l, nil
}

func firstOutOfOrder(records []Record) int {
	for i := 1; i < len(records); i++ {
		if records[i-1].Name >= records[i].Name {
			return i
		}
	}
	return -1
}

func (r *Record) check() error {
	switch r.State {
	case Pending, Running, Waiting, Retrying, Failed, Exhausted, Succeeded:
	default:
		return fmt.Errorf("has the unknown state %q", text.Cut(string(r.State), 32))
	}
	if r.Name == "" || r.Attempts < 0 {
		return errors.New("has no name or a negative count of attempts")
	}
	for _, t := range [...]Timestamp{r.NextAttempt, r.Started, r.WaitingSince, r.LastSuccess} {
		if t != "" && t.Time().IsZero() {
			return fmt.Errorf("has the time %q, which is not like 2006-01-02T15:04:05Z", text.Cut(string(t), 40))
		}
	}
	return nil
}
