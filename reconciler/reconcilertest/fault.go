package reconcilertest

import (
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Call is something that the controller asks of the world during a pass.
type Call struct {
	// Verb is "get", "list", "create", "update", "patch" or "delete" for a request
	// to the API server, "cache" for a read from the cache, and "call" for [Sim.Do].
	Verb string
	// Target is a kind, with any subresource after a slash, or the name given to Do.
	Target string
}

// String returns the verb and the target.
func (c Call) String() string { return c.Verb + " " + c.Target }

// Fault is something that goes wrong at a call. It is an error so that a function
// given to [Sim.Intercept] can return it.
type Fault string

// The faults.
const (
	// Conflict is another writer getting in just before a write.
	Conflict Fault = "conflict"
	// StaleRead is the cache showing an older version of the object or of a child.
	// A child that was just created may not show at all.
	StaleRead Fault = "stale-read"
	// ServerError is a call failing with no effect.
	ServerError Fault = "server-error"
	// Timeout is a call taking effect and yet failing.
	Timeout Fault = "timeout"
	// Crash is the process dying just before a call, and CrashAfter just after one.
	Crash      Fault = "crash"
	CrashAfter Fault = "crash-after"
	// SpecEdit is a user editing the spec just before a call, and taking the edit
	// back after the next pass.
	SpecEdit Fault = "spec-edit"
	// MissedState is the controller never seeing a state of the object or of a child.
	// It strikes as a pass reads the cache, after the test or Config.Others has changed
	// an object. The controller then makes no pass until they change that object again.
	MissedState Fault = "missed-state"
)

func (f Fault) Error() string { return string(f) }

// The faults that make a difference at each kind of call.
var (
	cacheFaults            = []Fault{StaleRead, Crash, SpecEdit}
	cacheFaultsAfterChange = []Fault{StaleRead, Crash, SpecEdit, MissedState}
	readFaults             = []Fault{ServerError, Crash, SpecEdit}
	staleReadFaults        = []Fault{StaleRead, ServerError, Crash, SpecEdit}
	effectFaults           = []Fault{ServerError, Timeout, Crash, CrashAfter, SpecEdit}
	updateFaults           = []Fault{Conflict, ServerError, Timeout, Crash, CrashAfter, SpecEdit}
	allFaults              = slices.Concat(updateFaults, []Fault{StaleRead, MissedState})
)

func writeFaults(verb string) []Fault {
	if verb == "update" || verb == "patch" {
		return updateFaults
	}
	return effectFaults
}

// faults is the state of a Sim's fault injection.
type faults struct {
	intercept  func(Call) error
	trial      *trial
	lastStrike time.Time // Of the trial's faults.
	requests   []Call
	// disturbed has a SpecEdit that is not taken back yet, and was undisturbed before.
	disturbed   *history
	undisturbed *unstructured.Unstructured
}

// Intercept has f decide on every call of the controller from now on. It returns
// nil to let the call through, a [Fault], or an error for the call to fail with.
// It may call [Sim.Edit] and [Sim.Delete]. A nil f ends the interception.
func (s *Sim[T]) Intercept(f func(Call) error) { s.faults.intercept = f }

// Requests returns the controller's requests to the API server since the last
// time it was called.
func (s *Sim[T]) Requests() []Call {
	requests := s.faults.requests
	s.faults.requests = nil
	return requests
}

// Do runs a handler's call to something outside the cluster, so that faults can
// strike there too. Call it from the fake of that system.
func (s *Sim[T]) Do(name string, call func() error) error {
	return s.through(Call{"call", name}, effectFaults, func(Fault) error { return call() })
}

var errCrashed = errors.New("the process has died")

// through makes a call with any of the possible faults that is due. do is given the
// faults that only it can bring about.
func (s *simulation[T]) through(c Call, possible []Fault, do func(Fault) error) error {
	if !s.calling() {
		return do("")
	}
	p := s.pass
	if p.crashed {
		return errCrashed
	}
	if c.Verb != "cache" && c.Verb != "call" {
		s.faults.requests = append(s.faults.requests, c)
	}
	fault, err := s.pick(c, possible)
	if p.struck = p.struck || fault != "" || err != nil; err != nil {
		return err
	}
	if fault != "" {
		s.note(p.history, "fault: "+strings.ReplaceAll(string(fault), "-", " ")+" at "+c.String())
	}
	switch fault {
	case ServerError:
		return apierrors.NewInternalError(fault)
	case Timeout:
		_ = do("") // The caller never learns.
		return apierrors.NewTimeoutError("no answer in time", 0)
	case Crash, CrashAfter:
		if fault == CrashAfter {
			_ = do("")
		}
		p.crashed = true
		p.cancel()
		return errCrashed
	case SpecEdit:
		s.disturb(p.history)
	default:
	}
	return do(fault)
}

func (s *simulation[T]) pick(c Call, possible []Fault) (fault Fault, err error) {
	if s.faults.intercept != nil {
		restore := s.asUser()
		err = s.faults.intercept(c)
		restore()
	}
	if errors.As(err, &fault) {
		err = nil
	}
	if !slices.Contains(possible, fault) {
		fault = ""
	}
	if s.faults.trial != nil && err == nil && fault == "" {
		fault = s.faults.trial.next(c, possible, s.config.SkipFaults)
		if fault != "" {
			s.faults.lastStrike = s.clock.Now()
		}
	}
	return fault, err
}

func (s *simulation[T]) disturb(h *history) {
	if h.live == nil || s.faults.disturbed != nil {
		return
	}
	defer s.asUser()()
	u := h.draft()
	if s.config.Disturb != nil && u.GetDeletionTimestamp() == nil {
		s.faults.disturbed, s.faults.undisturbed = h, u
		(&Sim[T]{s, h.key}).Edit(s.config.Disturb)
		s.process.add(h)
		return
	}
	advanceGeneration(u)
	s.server.commit(h, u, "generation moved")
}

// undisturb takes a SpecEdit back, at the end of a pass.
func (s *simulation[T]) undisturb() {
	h, old := s.faults.disturbed, s.faults.undisturbed
	s.faults.disturbed, s.faults.undisturbed = nil, nil
	if h.live != nil {
		old.Object["metadata"] = h.draft().Object["metadata"]
		s.must(s.store(h, old, false, "spec edit taken back"))
	}
}
