package progress

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Handler is the work of a step. Its error is judged by retry.Classify.
type Handler func(ctx context.Context) error

// Run is one pass over one object. It runs one step at a time, and refuses a step that
// another goroutine calls meanwhile.
type Run struct {
	tracker *Tracker
	opts    RunOptions
	stored  *Subject // Nil until the store is needed.
	under   circumstances
	loaded  Ledger
	records recordSet
	called  nameSet
	last    carried // What the pass before left for this one.

	caller context.Context // The context of the whole pass.
	began  time.Time       // When it first read the clock.
	stack
	scratch    *settings
	attempts   attempts
	due        time.Time
	backlog    backlog
	trail      *trail  // Nil until an input changes.
	jitter     float64 // The pass's random number plus one, or zero until drawn.
	halted     bool    // The hook failed.
	outOfTime  bool    // A step has failed on a context that had ended.
	metRoutine bool    // A step has met a routine error.
}

// Outcome is what a pass came to.
type Outcome struct {
	// Err is nil if all is done. Otherwise it names the unfinished steps and is
	// marked terminal if any of them needs a person, so it is fit for
	// conditions.Conclude. It is no error to return to a workqueue.
	Err error
	// RequeueAfter is the time until a step is due, or zero if none will be.
	RequeueAfter time.Duration
	// Inconclusive is set if shutdown, a routine error or a failed save cut a step
	// short. Keep the stored verdict then; another pass follows at once.
	Inconclusive bool
	// Fingerprint is the same for outcomes that differ only in the text of their errors.
	Fingerprint uint64
}

// Do runs the body of a reconciler, which may call steps.
//
// The outcome comes from the steps called, whatever the body does with their
// errors, and from any error of the body's own. That error is handled like one of
// an Ensure step, backoff included, except that a body that called a step is
// never held back.
func (r *Run) Do(ctx context.Context, body Handler) Outcome {
	r.gate.Lock()
	defer r.gate.Unlock()
	r.enter(ctx)
	if r.opts.Finalizer == nil {
		r.records.put(finalizerName, &noRecord)
	} else if problem, _ := r.root(ctx, &call{name: finalizerName}, r.opts.Finalizer); problem != nil || !r.confirm(ctx, "", false) {
		return r.outcome(problem)
	}
	problem, open := r.body(ctx, body)
	if problem == nil && !open && !r.halted {
		if r.retireUncalled(ctx); r.trail != nil {
			r.trail.dropLeftKeys()
		}
	}
	return r.outcome(problem)
}

// Cleanup is [Run.Do] for an object that is being deleted. Its steps have records
// of their own, and once it has succeeded it does not run again. The body may be nil.
func (r *Run) Cleanup(ctx context.Context, body Handler) Outcome {
	r.gate.Lock()
	defer r.gate.Unlock()
	r.enter(ctx)
	var problem *StepError
	if body != nil {
		problem, _ = r.root(ctx, &call{name: cleanupName, once: true}, body)
	}
	if problem == nil && !r.halted {
		r.retireRemovals(ctx)
	}
	if problem == nil && !r.halted && r.opts.Finalizer != nil {
		problem, _ = r.root(ctx, &call{name: finalizerName}, r.opts.Finalizer)
	}
	return r.outcome(problem)
}

// enter begins the pass.
func (r *Run) enter(ctx context.Context) {
	if r.caller, r.last = ctx, (carried{}); r.tracker.carrying.Load() {
		r.last = r.tracker.take(r.key())
	}
	r.resume()
}

// root runs a part of the pass that is no named step.
func (r *Run) root(ctx context.Context, c *call, body Handler) (problem *StepError, open bool) {
	c.root, c.label, c.policy = true, c.name, r.policyFor(c.name)
	return r.step(ctx, c, body)
}

// outcome ends the pass.
func (r *Run) outcome(problem *StepError) (outcome Outcome) {
	if r.halted && (problem == nil || !problem.cutShort) {
		problem = combine([]*StepError{problem, r.cutShort(bodyName, nil)})
	}
	r.storeTrail()
	if outcome = r.outcomeOf(problem); !outcome.Inconclusive {
		r.spendRetry()
	}
	next := carried{woken: r.last.woken && outcome.Inconclusive, polls: r.last.polls}
	if r.metRoutine {
		next.routine = r.last.routine + 1
	}
	if !next.empty() {
		r.tracker.carry(r.key(), next)
	}
	return outcome
}

// Outcome returns what the steps called so far have come to, for a [Hook.Checkpoint].
// Steps that are still running or not yet called are no part of it.
func (r *Run) Outcome() Outcome {
	var problems []*StepError
	for i := 0; i < len(r.frames) && !r.frames[i].optional; i++ {
		problems = append(append(problems, r.frames[i].problems...), r.frames[i].keys...)
	}
	return r.outcomeOf(combine(problems))
}

func (r *Run) outcomeOf(problem *StepError) (outcome Outcome) {
	if !r.due.IsZero() {
		outcome.RequeueAfter = max(r.due.Sub(r.now()), time.Millisecond)
	}
	if problem != nil {
		outcome.Err, outcome.Inconclusive, outcome.Fingerprint = problem, problem.cutShort, problem.fingerprint
	}
	return outcome
}

// Ledger returns the records as they stand.
func (r *Run) Ledger() Ledger {
	ledger := r.loaded
	if ledger.Steps = r.records.all(); len(ledger.Steps) == 0 {
		return Ledger{}
	}
	if ledger.Version == 0 || ledger.UID != r.under.uid {
		ledger.Version, ledger.Object, ledger.UID = Version, r.subject().ID(), r.under.uid
	}
	return ledger
}

// Ensure runs a step on every pass, except while it is backing off or has given
// up. It returns nil if the step succeeded, and otherwise an error that names it.
//
//go:noinline
func (r *Run) Ensure(ctx context.Context, name string, h Handler, opts ...EnsureOption) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	if len(opts) == 0 && h != nil && r.plainRecheck(ctx, name) && r.claim(name) == nil {
		return r.recheck(ctx, name, h)
	}
	return named(ctx, r, name, false, nil, h, opts)
}

// Once runs a step until it succeeds, and then not until its [Input] changes. It
// returns nil if the step has succeeded, now or before.
//
// A crash between the handler's work and the save runs it again, so the handler
// must be safe to repeat.
//
//go:noinline
func (r *Run) Once(ctx context.Context, name string, h Handler, opts ...Option) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	return named(ctx, r, name, true, nil, h, opts)
}

// named runs one step, with the gate locked. Its callers are not inlined: in another package, the compiler would
// move every argument of a generic function to the heap.
func named[O Option](ctx context.Context, r *Run, name string, once bool, op *operation, h Handler, opts []O) error {
	if err := r.admit(ctx); err != nil {
		return err
	}
	c := &call{op: op}
	err := newCall(r, c, name, once, opts)
	switch {
	case err != nil:
	case h == nil:
		err = errNilHandler
	case c.keyed != nil:
		err = errors.New("the options KeyInput, Results, OnRemove and Parallel are for Each: remove it, or call Each")
	case c.op != nil && c.result != nil:
		err = errors.New("the option Result is not for an operation: its token is its result")
	case c.op != nil && r.opts.Hook == nil:
		err = errors.New("an operation needs checkpoints: give Tracker.StartWith a Hook")
	default:
		if err = r.setInput(c); err == nil {
			err = r.claim(c.name)
		}
	}
	if err != nil {
		return r.refuse(c.name, err)
	}
	r.calling(c)
	r.reach(c)
	r.pass(c)
	var problem *StepError
	var open bool
	if c.op != nil {
		problem, open = r.operate(ctx, c)
	} else {
		problem, open = r.step(ctx, c, h)
	}
	return r.ended(c, problem, open)
}

// refuse tells the running handler of a call that cannot be made.
func (r *Run) refuse(name string, err error) error {
	return r.current().note(r.misuse(name, err), true, false)
}

var errNilHandler = errors.New("its handler is nil: pass a function")

// random is the same for all steps of a pass. Those that fail together then come due
// together, in one pass and one write, while objects still spread.
func (r *Run) random() float64 {
	if r.jitter == 0 {
		r.jitter = r.tracker.opts.Random() + 1
	}
	return r.jitter - 1
}

func (r *Run) now() time.Time {
	elapsed := r.elapsed()
	return r.began.Add(elapsed)
}

// elapsed reads only the monotonic clock after its first call, which takes half the time.
func (r *Run) elapsed() time.Duration {
	if r.began.IsZero() {
		r.began = r.tracker.opts.Clock.Now()
		return 0
	}
	return r.tracker.opts.Clock.Since(r.began)
}

func (r *Run) key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.under.obj.GetNamespace(), Name: r.under.obj.GetName()}
}
