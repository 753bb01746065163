package reconcilertest

import (
	"context"
	"runtime"
	"time"

	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// TB is the part of testing.TB that is used here. It also satisfies testify.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
	FailNow()
}

// Config describes the controller under test. Only Options is required.
type Config[T progress.Object] struct {
	// Options is called at every start of the controller. Make in it whatever a
	// restart would lose, such as a memory store, and call [Sim.Watch] and
	// [Sim.IndexField]. The Sim sets the clock, and turns jitter off unless Random is set.
	Options func(s *Sim[T]) reconciler.Options[T]
	// Scheme has the object's type and its children's. Without it, set Options.Kind;
	// [Sim.Client] then knows that kind and the built-in ones.
	Scheme *k8sruntime.Scheme
	// Others plays the other controllers after each pass, with [Sim.Play] or
	// [Sim.Client]. A write through the client brings another pass, so write only
	// what differs.
	Others func(s *Sim[T])
	// Admit stands in for the CRD's schema and for webhooks: its error refuses a
	// write by the controller.
	Admit func(obj T) error
	// Disturb is the edit of the spec that the fault [SpecEdit] makes and later takes
	// back. By default only the generation moves.
	Disturb func(obj T)
	// SkipFaults lists the faults that [Explore] leaves out.
	SkipFaults []Fault
	// Filter is for a controller that uses the event filter: most of the library's writes then bring no pass.
	Filter bool
	// EditsInMemory allows a reconciler to change its copy of the spec or the
	// metadata without saving it, as for defaults.
	EditsInMemory bool
	// Log receives the controller's log. By default nothing does.
	Log klog.Logger
}

// Sim is an API server and a controller. It belongs to one goroutine.
//
// Methods that speak of "the object" mean the first one that was created.
// [Sim.For] reaches the others.
type Sim[T progress.Object] struct {
	*simulation[T]
	key types.NamespacedName
}

// simulation is what the Sims of all objects share.
type simulation[T progress.Object] struct {
	t      TB
	config Config[T]
	clock  *clocktesting.FakePassiveClock
	first  *Sim[T]

	server     *server
	configMaps configMaps
	cache      cache
	process    *process[T]
	starting   *process[T] // Not nil during Config.Options.
	pass       *pass[T]    // Not nil during a pass.

	client  client.Client
	indexes indexes
	applies applies

	faults   faults
	gaps     gaps
	excused  excused
	timeline Timeline
}

// epoch has a fraction of a second, so that a timestamp shows as changed in memory
// even while its JSON is the same.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 500_000_000, time.UTC)

// New starts a controller. Within [Explore], pass the scenario's t.
func New[T progress.Object](t TB, config Config[T]) *Sim[T] {
	t.Helper()
	s := &simulation[T]{
		t: t, config: config, clock: clocktesting.NewFakePassiveClock(epoch),
		process: &process[T]{}, applies: applies{}, excused: excused{},
	}
	s.first, s.server = &Sim[T]{simulation: s}, newServer(s.clock, s.changed)
	if config.Options == nil {
		s.fail("reconcilertest.Config.Options is not set")
	}
	if trial, ok := t.(*trial); ok {
		s.faults.trial, s.applies, s.server.offsets = trial, trial.applies, trial.offsets
		trial.sims = append(trial.sims, s)
	}
	s.start()
	return s.first
}

// For returns the same Sim, with the object of obj's namespace and name as "the object".
func (s *Sim[T]) For(obj T) *Sim[T] {
	return &Sim[T]{s.simulation, types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
}

// Clock returns the fake clock, for handlers that read the time.
func (s *Sim[T]) Clock() clock.PassiveClock { return s.clock }

// Object returns a copy of the object as it is on the server, or nil if it is gone.
func (s *Sim[T]) Object() T {
	if h := s.object(s.key); h.live != nil {
		return s.decode(h.current())
	}
	var none T
	return none
}

// Records returns the controller's records of the object as they are stored.
func (s *Sim[T]) Records() progress.Ledger {
	s.t.Helper()
	ledger, err := s.records(s.object(s.key))
	s.must(err)
	return ledger
}

func (s *simulation[T]) records(h *history) (progress.Ledger, error) {
	if h.live == nil {
		return progress.Ledger{}, nil
	}
	defer s.asUser()()
	opts := &s.process.opts
	subject := progress.Subject{Controller: opts.Name, Kind: h.kind, Object: s.decode(h.current()), ByName: opts.ByName}
	return progress.Read(context.Background(), opts.Store, &subject)
}

// kind returns the reconciled kind.
func (s *simulation[T]) kind() schema.GroupVersionKind { return s.process.opts.Kind }

func (s *simulation[T]) reconciles(h *history) bool { return h.kind == s.kind() }

func (s *simulation[T]) object(key types.NamespacedName) *history {
	return s.server.at(id{s.kind(), key})
}

// objects returns those of the reconciled kind, also the ones that are gone.
func (s *simulation[T]) objects() []*history { return s.server.byKind[s.kind()] }

func (s *simulation[T]) must(err error) {
	s.t.Helper()
	if err != nil {
		s.fail(err.Error())
	}
}

func (s *simulation[T]) report(problem string) {
	s.t.Helper()
	s.t.Errorf("%s\n\n%s", problem, s.story())
}

func (s *simulation[T]) fail(problem string) {
	s.t.Helper()
	s.report(problem)
	s.t.FailNow()
	if s.faults.trial != nil {
		runtime.Goexit() // A trial lets FailNow return while the controller is held back.
	}
}
