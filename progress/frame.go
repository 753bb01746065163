package progress

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"
)

// frame is a handler that is running, as the steps inside it see it.
type frame struct {
	name, label, digest, key string
	inputs                   []any
	every                    time.Duration
	repeatUpTo               time.Time
	attempt                  *running
	timeout                  *time.Timer // The body's, which ends when it calls a step.
	// once is set for a Once step or a key, which is not entered again when it is done.
	once, batched, optional bool
	// sealed is set if no step can be called inside it.
	sealed bool

	called   bool
	open     bool
	problems []*StepError
	keys     []*StepError // Of the Each that it is in the middle of.
	done     finished     // Before or in it.
	owed     string       // The required Once that it is calling.
	forget   []string     // Names given to Forget that match nothing inside it.
	missed   []string     // Names given to RemoveAll or Settle that match no step.
}

func (r *Run) current() *frame { return &r.frames[len(r.frames)-1] }

// push returns a new frame, which may move as soon as another is pushed, and its depth.
func (r *Run) push(c *call, attempt *running) (f *frame, depth int) {
	var done finished
	if len(r.frames) > 0 {
		if done = r.current().done; r.current().timeout != nil {
			r.current().timeout.Stop()
		}
	} else if r.frames == nil {
		r.frames = make([]frame, 0, 2)
	}
	r.frames = append(r.frames, frame{
		name: c.name, label: c.label, digest: c.digest, key: c.key, inputs: c.inputs, every: c.every, repeatUpTo: c.repeatUpTo,
		attempt: attempt, once: c.once && !c.root, batched: c.batched, optional: c.optional, sealed: c.op != nil, done: done,
	})
	return r.current(), len(r.frames)
}

// await returns the frame at the depth, when any step that its handler left running in a
// goroutine has ended.
func (r *Run) await(depth int) *frame {
	for len(r.frames) > depth {
		if r.gate.popped == nil {
			r.gate.popped = sync.NewCond(&r.gate.Mutex)
		}
		r.gate.popped.Wait()
	}
	return r.current()
}

// pop leaves the frame readable until the next push.
func (r *Run) pop() {
	r.frames = r.frames[:len(r.frames)-1]
	if r.gate.popped != nil {
		r.gate.popped.Broadcast()
	}
}

// note records how a step inside the handler ended, and returns its error.
func (f *frame) note(problem *StepError, open, optional bool) error {
	f.called, f.open = true, f.open || open
	if problem == nil {
		return nil
	}
	problem.ignorable = optional
	f.problems = append(f.problems, problem)
	return problem
}

// failing reports whether a step inside the handler has an error that counts.
func (f *frame) failing() bool {
	return slices.ContainsFunc(f.problems, func(e *StepError) bool { return !e.ignorable })
}

// gate guards a run. It is locked except while a handler runs.
type gate struct {
	sync.Mutex
	popped *sync.Cond // Nil until a handler has to wait.
}

// outside runs a handler with the gate open.
//
//go:noinline
func (g *gate) outside(ctx context.Context, h Handler, stack *string) error {
	g.Unlock()
	defer g.Lock()
	return protect(ctx, h, stack)
}

var (
	errOutsidePass = errors.New("a step was called outside its pass: call steps from the body, before it returns")
	errConcurrent  = errors.New("call them one after another, or use Each with Parallel")
	errSealed      = errors.New("a step was called inside it, which an operation or parallel keys do not allow: call that step beside it")
)

// admit returns an error unless the caller is the innermost handler that is running. A
// handler may pass any context to a step, so if that is not its own, the stack decides.
func (r *Run) admit(ctx context.Context) error {
	depth := len(r.frames)
	switch {
	case depth == 0:
		return errOutsidePass
	case r.current().sealed:
		return r.current().noteOnce(r.misuse(r.current().name, errSealed))
	case depth == 1, ctx.Value(attemptKey{}) == r.current().attempt, handlersOnStack() >= depth:
		return nil
	}
	// It names no step, since a race decides which one is refused.
	return r.frames[depth-2].noteOnce(r.newStepError("", stalled, reasonMisuse, "steps were called from several goroutines at once", errConcurrent.Error()))
}

// noteOnce is note for a refusal that may be repeated any number of times.
func (f *frame) noteOnce(problem *StepError) error {
	if slices.ContainsFunc(f.problems, func(e *StepError) bool { return e.text == problem.text }) {
		return problem
	}
	return f.note(problem, true, false)
}

// handlersOnStack counts the handlers that the calling goroutine is inside.
func handlersOnStack() (n int) {
	outside := runtime.FuncForPC(reflect.ValueOf((*gate).outside).Pointer()).Name()
	var callers [64]uintptr
	for skip, got := 0, len(callers); got == len(callers); skip += got {
		got = runtime.Callers(skip, callers[:])
		for _, pc := range callers[:got] {
			if runtime.FuncForPC(pc-1).Name() == outside {
				n++
			}
		}
	}
	return n
}
