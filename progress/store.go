package progress

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/retry"
)

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// Store keeps ledgers. Package storage has the usual ones, and package
// storagetest checks one of your own.
//
// Saving has two phases, so that the object is written before anything else:
// Stage, then the caller's write of the object, then Save. A ledger without
// records removes what is stored. Nobody edits a ledger's records in place, so a
// store may keep and hand out the same slice.
//
// A Store is used for many objects at once, but for each by one goroutine.
type Store interface {
	// Load returns what is stored under the subject's controller, kind, namespace
	// and name, or the zero Ledger. [Read] decides whether to trust it.
	Load(ctx context.Context, s *Subject) (Ledger, error)
	// Stage refuses a ledger that the store cannot hold, with a terminal error. A
	// store that lives on the object also edits s.Object here, replacing the maps in
	// its metadata rather than editing them. Stage does no I/O. Constructors call it
	// with a blank object and ledger, to find a store that is misconfigured.
	Stage(s *Subject, l Ledger) (Edits, error)
	// Save does the I/O of a store that lives elsewhere. A Conflict error says
	// that someone else has saved since Load.
	Save(ctx context.Context, s *Subject, l Ledger) error
	// Release says that the object is gone. s.Object has only its namespace and name.
	Release(ctx context.Context, s *Subject) error
	// Place tells a person where the ledger is, as in "the file /data/x.json".
	Place(s *Subject) string
}

// Edits says which parts of an object a store changed in memory. They need
// separate writes: one to status drops annotations, and the other way round.
type Edits struct {
	Status, Metadata bool
}

// Subject says whose ledger a store is asked about. The same Subject goes from
// Load to Stage and Save.
type Subject struct {
	// Controller is the controller's name.
	Controller string
	// Kind is the object's kind.
	Kind schema.GroupVersionKind
	// Object is the object. A store may rely on its metadata and status only.
	Object Object
	// ByName is set if an object continues from its predecessor of the same name.
	ByName bool

	// Revision is the store's own, to carry a lock from Load to Save.
	Revision string
	// State is the store's own too, for what does not fit into a string. Replace the
	// value rather than edit it, since a Subject may be copied.
	State any
	// Resave is set by a store that wants Stage and Save called even though no
	// record changes, and cleared by it when it has no more to do.
	Resave bool
}

// ID returns "Kind.group/namespace/name", the identity of an object by name.
func (s *Subject) ID() string {
	return s.Kind.GroupKind().String() + "/" + s.Object.GetNamespace() + "/" + s.Object.GetName()
}

// Read returns a controller's ledger for an object, from inside or outside the
// controller. It changes nothing. The ledger is empty if the stored one belongs
// to another object: a clone's original, a ReplicaSet's Deployment, or a
// predecessor whose history has ended.
//
// Records that are corrupt or of a newer format give a terminal error.
func Read(ctx context.Context, store Store, s *Subject) (Ledger, error) {
	l, err := store.Load(ctx, s)
	if err != nil || l.Version == 0 && len(l.Steps) == 0 {
		return Ledger{}, err
	}
	if l.Version > Version {
		return Ledger{}, retry.Terminal(fmt.Errorf(
			"the progress records in %s have format version %d, but this controller knows only %d: upgrade the controller, or remove them to run every step again",
			store.Place(s), l.Version, Version), retry.Reason("RecordsTooNew"))
	}
	foreign := l.UID != string(s.Object.GetUID())
	if foreign && l.UID != "" && (!s.ByName || l.Object != s.ID()) {
		return Ledger{}, nil
	}
	if l, err = l.checked(); err == nil && foreign && l.UID == "" {
		err = errors.New("they name no UID")
	}
	if err != nil {
		return Ledger{}, Corrupt(store.Place(s), err)
	}
	if foreign && len(below(l.Steps, cleanupName)) > 0 {
		return Ledger{}, nil // Cleanup has undone some or all of what the records tell.
	}
	l.Steps = slices.Clone(l.Steps)
	return l, nil
}

// Corrupt returns the error for a store whose records cannot be decoded. The
// place tells a person where to find them.
func Corrupt(place string, cause error) error {
	return retry.Terminal(fmt.Errorf(
		"the progress records in %s are corrupt (%w): repair them, or remove them to run every step again",
		place, cause), retry.Reason("RecordsCorrupt"))
}
