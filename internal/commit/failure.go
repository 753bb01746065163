package commit

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// Failure is why a load or a save did not go through. The zero Failure is none.
type Failure struct {
	Kind Kind
	Err  error
}

// Kind is a kind of [Failure].
type Kind uint8

// The kinds of failure. Those up to Conflict are part of normal work.
const (
	None         Kind = iota
	Gone              // The object is gone.
	Stale             // The pass started from a stale copy, but from the right records.
	StaleRecords      // Its records were stale too, so its outcome would undo a later one.
	Superseded        // The object changed so that the pass must not go on.
	Conflict          // Another writer got in first. A save tries again by itself.
	LoadFailed        // The object or its records could not be read.
	StatusFailed      // The status cannot be written, so it cannot show the failure.
	Refused           // The same, because of the status's content.
	Unfit             // The store has no room for the records. Nothing was written.
	UnfitForNow       // The same, but it will have once the failing steps succeed.
	WriteFailed       // The metadata or the store could not be written.
)

const (
	reasonLoadFailed = "LoadFailed"
	reasonSaveFailed = "SaveFailed"
)

// OK reports whether nothing failed.
func (f Failure) OK() bool { return f.Kind == None }

// Fleeting reports whether the failure is nobody's fault, and a new pass gets past it.
func (f Failure) Fleeting() bool { return f.Kind != None && f.Kind <= Conflict }

// Mute reports whether the failure leaves no way to say anything in the status.
func (f Failure) Mute() bool { return f.Kind == StatusFailed || f.Kind == Refused }

// Denied reports whether the server said no to the content of the metadata or of the store.
func (f Failure) Denied() bool { return f.Kind == WriteFailed && refusalOf(f.Err) != nil }

// The failures that need no further words.
var (
	Changed      = Failure{Superseded, errors.New("the object changed during the pass")}
	gone         = Failure{Gone, errors.New("the object is gone")}
	stale        = Failure{Stale, errors.New("the cached object is stale")}
	staleRecords = Failure{StaleRecords, errors.New("the cached object is stale, and so are its records")}
)

// failure returns the Failure for an error of a request or a store, or none for nil. It is
// terminal only if marked so: an unmarked Invalid may come from a webhook, or a size that changes.
func failure(kind Kind, err error) Failure {
	unmarked := func(e error) (retry.Mark, bool) { return retry.Mark{}, apierrors.IsInvalid(e) }
	switch {
	case err == nil:
		return Failure{}
	case apierrors.IsConflict(err) && kind != LoadFailed:
		return Failure{Conflict, err}
	case retry.IsTerminal(err, unmarked):
		return Failure{kind, err}
	case kind == LoadFailed:
		return Failure{kind, retry.Transient(err, retry.Reason(reasonLoadFailed))}
	}
	return Failure{kind, retry.Transient(err, retry.Reason(reasonSaveFailed))}
}

// Mark returns the class and the reason under which to show the failure.
func (f Failure) Mark() retry.Mark {
	mark := retry.Classify(f.Err)
	switch f.Kind {
	case Refused:
		mark.Reason = reasonSaveFailed
	case UnfitForNow:
		mark.Class = retry.ClassTransient
	default:
	}
	return mark
}

// muted returns a failure to read the object as one that keeps the status from being written.
func muted(f Failure) Failure {
	if f.Kind == LoadFailed {
		f.Kind = StatusFailed
	}
	return f
}

// Beside returns the failure of records that do not fit yet with the outcome that made them
// large in front, since that is what a person has to know first.
func (f Failure) Beside(outcome error) Failure {
	if f.Kind == UnfitForNow && outcome != nil {
		f.Err = errtree.WithText(text.Cut(outcome.Error(), 600)+"; "+f.Err.Error(), f.Err)
	}
	return f
}
