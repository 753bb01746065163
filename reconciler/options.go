package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/defaults"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// Func is an author's part of a pass. It may call steps on p and edit obj's
// status, which the pass saves.
type Func[T progress.Object] func(ctx context.Context, p *Pass, obj T) error

// Options configures a [Reconciler]. Name, Store and Reconcile are required.
type Options[T progress.Object] struct {
	// Name is the controller's name: a DNS name of at most 63 characters. It is the
	// field manager, and the prefix of the annotations and the finalizer. Records
	// belong to it, so renaming a controller runs every step again.
	Name string
	// Store keeps the records. To change it later, use storage.Move.
	Store progress.Store
	// Reconcile brings about what the object asks for.
	Reconcile Func[T]
	// Cleanup undoes that when the object is deleted. Setting it adds a finalizer.
	Cleanup Func[T]
	// Finalizer defaults to Name + "/finalizer". Set it to the one that existing
	// objects already carry.
	Finalizer string

	// Mode is which conditions the controller owns. By default it is the object's
	// main controller.
	Mode Mode
	// Ready lists conditions that must also hold for the object to be ready.
	Ready []conditions.Requirement
	// ReadyWhen says whether the object is ready after the function has returned no error. It returns
	// nil, an error that says what is awaited, or a terminal error. For a wrapped function it replaces
	// the reading of the status.
	ReadyWhen func(obj T) error
	// Phase sets fields of obj's status from the verdict, such as status.phase. They are saved in
	// the same write, at checkpoints too. The state is Ready, Reconciling or Stalled.
	Phase func(obj T, state State)
	// Paused stops all work on an object while it returns true, as the annotation does.
	Paused func(T) bool
	// ByName lets a re-created or restored object continue from its predecessor of
	// the same kind, namespace and name. By default an object is its UID.
	ByName bool

	// Policy is the backoff and the limits for all steps, and for the function's own errors.
	// Cleanup shows Stalled past the limits, and goes on trying.
	Policy retry.Policy
	// Classifiers mark errors that handlers leave unmarked.
	Classifiers []retry.Classifier
	// Resync is the longest time between two passes, give or take 20%. Zero is no limit.
	Resync time.Duration

	// Redact cleans the text of every error before it reaches a condition, a record,
	// an event, a log or an observer.
	Redact func(string) string
	// Recorder receives events. Package ctrlruntime fills it in.
	Recorder Recorder
	// Observers are told of attempts, verdicts and saves, after the log and the Recorder.
	Observers []Observer

	// Kind is the objects' kind. Package ctrlruntime finds it for typed objects.
	Kind schema.GroupVersionKind
	// Clock defaults to the real one.
	Clock clock.PassiveClock
	// Random returns numbers in [0, 1) for jitter. It defaults to rand.Float64.
	Random func() float64
}

// Mode is the part of an object's status that a controller owns. The zero Mode is
// the main controller's: Ready, Reconciling, Stalled and observedGeneration.
type Mode struct{ mode verdict.Mode }

// OwnCondition is the mode of a second controller on an object. It reports in the
// one named condition, and leaves the main controller's verdict alone.
func OwnCondition(conditionType string) Mode {
	return Mode{verdict.Mode{Role: verdict.Second, Condition: conditionType}}
}

// ProgressOnly is the mode for kinds that belong to someone else, such as
// Deployments or Secrets. It keeps records and sets no condition.
func ProgressOnly() Mode { return Mode{verdict.Mode{Role: verdict.Silent}} }

// complete fills in the defaults, and checks all that a progress.Tracker does not.
func (o *Options[T]) complete() (*progress.Tracker, error) {
	o.Finalizer = cmp.Or(o.Finalizer, o.Name+"/finalizer")
	defaults.Fill(&o.Clock, &o.Random, &o.Redact)
	tracker, err := progress.NewTracker(progress.Options{
		Name: o.Name, Kind: o.Kind, Store: o.Store, ByName: o.ByName, Policy: o.Policy,
		Classifiers: o.Classifiers, Redact: o.Redact, Clock: o.Clock, Random: o.Random,
	})
	switch t := reflect.TypeFor[T](); {
	case t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct:
		return nil, fmt.Errorf("the object type %v is unusable: use a pointer to an API type, or *unstructured.Unstructured", t)
	case err != nil:
		return nil, err
	case o.Reconcile == nil:
		return nil, errors.New("the Reconcile function is not set")
	case o.Resync < 0 || 0 < o.Resync && o.Resync < time.Second:
		return nil, fmt.Errorf("the Resync interval is %v: use at least a second, or 0 for none", o.Resync)
	case validation.IsQualifiedName(o.Finalizer) != nil:
		return nil, fmt.Errorf("the Finalizer %q is invalid: use a name such as %q", o.Finalizer, o.Name+"/finalizer")
	}
	for _, r := range o.Ready {
		if strings.TrimSpace(r.Type) == "" || slices.Contains(o.Mode.mode.Ignore().Conditions, r.Type) {
			return nil, fmt.Errorf("the Ready list names the condition %q: list conditions that the Reconcile function or another controller sets", r.Type)
		}
	}
	probe := shape.New[T]()
	if _, ok := probe.DeepCopyObject().(T); !ok {
		return nil, fmt.Errorf("the DeepCopyObject method of %T returns another type: generate one for this type", probe)
	}
	if err := o.Mode.mode.Check(probe); err != nil {
		return nil, err
	}
	subject := o.subject(probe)
	_, err = o.Store.Stage(&subject, progress.Ledger{})
	return tracker, err
}

func (o *Options[T]) subject(obj progress.Object) progress.Subject {
	return progress.Subject{Controller: o.Name, Kind: o.Kind, Object: obj, ByName: o.ByName}
}
