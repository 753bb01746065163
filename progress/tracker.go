package progress

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/headway/headway/internal/defaults"
	"github.com/headway/headway/retry"
)

// Options configures a [Tracker]. Name, Kind and Store are required.
type Options struct {
	// Name is the controller's name: a DNS name of at most 63 characters. Records
	// belong to it, so renaming a controller runs every step again.
	Name string
	// Kind is the kind of the objects.
	Kind schema.GroupVersionKind
	// Store keeps the records.
	Store Store
	// ByName lets a re-created or restored object continue from its predecessor of
	// the same kind, namespace and name. By default an object is its UID.
	ByName bool
	// Policy is the backoff and the limits for all steps.
	Policy retry.Policy
	// Classifiers mark errors that handlers leave unmarked.
	Classifiers []retry.Classifier
	// Redact cleans the text of every error before it goes anywhere.
	Redact func(string) string
	// Clock defaults to the real one.
	Clock clock.PassiveClock
	// Random returns numbers in [0, 1) for jitter. It defaults to rand.Float64.
	Random func() float64
}

// Tracker starts the passes of one controller over objects of one kind. It is
// safe for concurrent passes on different objects.
type Tracker struct {
	opts     Options
	retryKey string
	// secretKey is set only if the objects are Secrets.
	secretKey *secretKey
	mutex     sync.Mutex
	carried   map[types.NamespacedName]carried // Only what is not zero.
	carrying  atomic.Bool                      // Unless it is set, carried is empty, and a pass need not wait for the mutex.
	// unrecorded is true for the label of an EnsureEach that has never had an OnRemove. Such a step leaves
	// no record that could show RemoveAll its mistake.
	unrecorded sync.Map
}

// carried is what one pass over an object leaves for the next.
type carried struct {
	routine int32 // How many passes in a row met a routine error.
	woken   bool
	polls   map[string]lastPoll // By step, for operations that asked for a delay.
}

// NewTracker checks the options and returns a Tracker.
func NewTracker(opts Options) (*Tracker, error) {
	switch {
	case validation.IsDNS1123Subdomain(opts.Name) != nil || len(opts.Name) > validation.LabelValueMaxLength:
		return nil, fmt.Errorf("the Name %q is unusable: choose a lower-case DNS name of at most 63 characters, such as \"buckets.example.com\"", opts.Name)
	case opts.Kind.Kind == "" || opts.Kind.Version == "":
		return nil, errors.New("the Kind is not set: give the group, version and kind of the objects")
	case opts.Store == nil:
		return nil, errors.New("the Store is not set: choose where records live, such as storage.Annotations() or storage.Status()")
	case slices.ContainsFunc(opts.Classifiers, func(c retry.Classifier) bool { return c == nil }):
		return nil, errors.New("one of the Classifiers is nil: remove it")
	}
	if err := opts.Policy.Validate(); err != nil {
		return nil, err
	}
	defaults.Fill(&opts.Clock, &opts.Random, &opts.Redact)
	t := &Tracker{opts: opts, retryKey: opts.Name + "/retry", carried: map[types.NamespacedName]carried{}}
	if opts.Kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		t.secretKey = new(secretKey)
		rand.Read(t.secretKey[:])
	}
	probe := t.subject(&unstructured.Unstructured{})
	if _, err := opts.Store.Stage(&probe, Ledger{}); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Tracker) subject(obj Object) Subject {
	return Subject{Controller: t.opts.Name, Kind: t.opts.Kind, Object: obj, ByName: t.opts.ByName}
}

// Start loads obj's records and begins a pass, for a reconciler that writes the
// object itself. Continue with [Run.Do], [Run.Stage], the write, and [Run.Save].
func (t *Tracker) Start(ctx context.Context, obj Object) (*Run, error) {
	return t.StartWith(ctx, obj, RunOptions{})
}

// RunOptions is for a pass that does more than run its steps. Every field is optional.
type RunOptions struct {
	// Hook lets the pass save between its steps.
	Hook Hook
	// Finalizer is a write that gets a record and a backoff, and never gives up.
	// [Run.Do] makes it before the body, and [Run.Cleanup] after the body has succeeded.
	Finalizer Handler
	// Unread is the error of a store that could not be read, for [Run.Start]. A cleanup
	// that looks for operations or keys fails with it, since it would find none to undo.
	Unread error
	// Fresh says that the object's generation has no verdict yet, so that an Ensure
	// step is at work rather than rechecking.
	Fresh bool
	// NoCleanup says that nothing will run when the object is deleted. A step with [OnRemove]
	// is then refused, since its keys would be left behind.
	NoCleanup bool
}

// StartWith is [Tracker.Start] with options.
func (t *Tracker) StartWith(ctx context.Context, obj Object, opts RunOptions) (*Run, error) {
	subject := t.subject(obj)
	records, err := Read(ctx, t.opts.Store, &subject)
	if err != nil {
		return nil, err
	}
	r := &Run{stored: &subject}
	r.Start(t, obj, records, opts)
	return r, nil
}

// Start is [Tracker.StartWith] for records that the caller has, such as those that a failed write left
// unsaved. It panics unless r is a zero Run.
func (r *Run) Start(t *Tracker, obj Object, records Ledger, opts RunOptions) {
	if r.tracker != nil {
		panic("progress: a Run is for one pass: call Start on a new one")
	}
	r.tracker, r.opts, r.loaded = t, opts, records
	r.records.sorted, r.attempts.room = records.Steps, &r.attempts.first
	r.under.observe(obj, t, records.Steps)
	if records.UID != r.under.uid {
		r.inherit()
	}
	r.trail = trailIn(r.records.get(trailName))
}

func (r *Run) subject() *Subject {
	if r.stored == nil {
		subject := r.tracker.subject(r.under.obj)
		r.stored = &subject
	}
	return r.stored
}

// inherit takes over a predecessor's records. Its successes stand. Its failures
// do not: whoever re-creates an object expects a fresh try.
func (r *Run) inherit() {
	for _, rec := range r.loaded.Steps {
		if isNote(rec.Name) {
			continue
		}
		if rec.unfinished() {
			rec.open(rec.InputDigest, Recreated)
		}
		rec.Cause = Recreated
		r.records.put(rec.Name, &rec)
	}
}

// Wake lets the object's steps that are backing off try at its next pass. Such a try
// costs no attempt.
func (t *Tracker) Wake(key types.NamespacedName) { t.carry(key, carried{woken: true}) }

func (c carried) empty() bool { return c.routine == 0 && !c.woken && len(c.polls) == 0 }

func (t *Tracker) carry(key types.NamespacedName, c carried) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	old := t.carried[key]
	if c.polls == nil {
		c.polls = old.polls
	}
	t.carried[key] = carried{max(c.routine, old.routine), c.woken || old.woken, c.polls}
	t.carrying.Store(true)
}

func (t *Tracker) take(key types.NamespacedName) carried {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	c, ok := t.carried[key]
	if ok {
		delete(t.carried, key)
		t.carrying.Store(len(t.carried) > 0)
	}
	return c
}

// Release drops what the tracker and its store hold for an object that is gone.
func (t *Tracker) Release(ctx context.Context, key types.NamespacedName) error {
	t.take(key)
	subject := t.subject(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
	return t.opts.Store.Release(ctx, &subject)
}

// Stage hands the records to the store and says which parts of the object must
// now be written. A pass that changed no record edits nothing.
func (r *Run) Stage() (Edits, error) {
	if !r.unsaved() {
		return Edits{}, nil
	}
	return r.tracker.opts.Store.Stage(r.subject(), r.Ledger())
}

// Save finishes what [Run.Stage] began. Call it after the object is written, so
// that no step is recorded as done while its outputs in status are lost.
func (r *Run) Save(ctx context.Context) (err error) {
	if r.unsaved() {
		if err = r.tracker.opts.Store.Save(ctx, r.subject(), r.Ledger()); err == nil {
			r.loaded = r.Ledger()
		}
	}
	return err
}

func (r *Run) unsaved() bool { return r.subject().Resave || !r.Ledger().Equal(r.loaded) }
