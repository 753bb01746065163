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

// stack is the handlers that are running.
type stack struct {
	gate   gate
	frames []frame  // The innermost is last.
	first  [2]frame // Room for the body and one step.
}

func (s *stack) current() *frame { return &s.frames[len(s.frames)-1] }

// open adds a frame and returns it. It may move as soon as another is added.
func (s *stack) open(name string, attempt *running) *frame {
	depth := len(s.frames)
	if s.frames == nil {
		s.frames = s.first[:0]
	} else if depth == cap(s.frames) {
		s.frames = slices.Grow(s.frames, 1)
	}
	s.frames = s.frames[:depth+1]
	f := &s.frames[depth]
	if f.given != &nothingGiven || !f.idle() { // Most handlers leave theirs as good as new.
		f.given, f.gathered, f.called, f.open = &nothingGiven, &nothingGathered, false, false
	}
	f.name, f.attempt, f.once, f.batched, f.optional, f.sealed = name, attempt, false, false, false, false
	if depth == 0 {
		f.done = finished{}
	} else if f.done = s.frames[depth-1].done; s.frames[depth-1].timeout != nil {
		s.frames[depth-1].timeout.Stop()
	}
	return f
}

// push is open for a call.
func (s *stack) push(c *call, attempt *running, repeatUpTo time.Time) *frame {
	f := s.open(c.name, attempt)
	f.once, f.batched, f.optional, f.sealed = c.once && !c.root, c.batched, c.optional, c.op != nil
	if c.label != c.name || c.digest != "" || c.key != "" || c.undoes != "" || c.inputs != nil || c.every != 0 || !repeatUpTo.IsZero() {
		f.given = &given{c.label, c.digest, c.key, c.undoes, c.inputs, c.every, repeatUpTo}
	}
	return f
}

// await returns the frame at the depth, when any step that its handler left running in a
// goroutine has ended.
func (s *stack) await(depth int) *frame {
	for len(s.frames) > depth {
		if s.gate.popped == nil {
			s.gate.popped = sync.NewCond(&s.gate.Mutex)
		}
		s.gate.popped.Wait()
	}
	return s.current()
}

// pop leaves the frame readable until the next push.
func (s *stack) pop() {
	s.frames = s.frames[:len(s.frames)-1]
	if s.gate.popped != nil {
		s.gate.popped.Broadcast()
	}
}

// gate guards a run. It is locked except while a handler runs.
type gate struct {
	sync.Mutex
	popped *sync.Cond // Nil until a handler has to wait.
}

// handle runs the handler of the innermost frame with the gate open, and returns that frame where it is then.
//
//go:noinline
func (r *Run) handle(ctx context.Context, h Handler, stack *string) (f *frame, err error) {
	depth, attempt := len(r.frames), r.current().attempt
	attempt.Context, err = ctx, errExited
	r.gate.Unlock()
	defer func() {
		if value := recover(); value != nil {
			err = panicked(value, stack)
		}
		r.gate.Lock()
		if f = r.await(depth); err == errExited { //nolint:errorlint // No handler can return it.
			r.abandon()
		}
	}()
	err = h(attempt)
	return nil, err
}

var errExited = errors.New("the handler ended its goroutine")

// abandon ends a step whose caller will never hear of it, as after t.Fatal in its handler.
func (r *Run) abandon() {
	name := r.current().name
	if r.pop(); len(r.frames) > 0 {
		_ = r.refuse(name, errExited)
	}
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

// handlersOnStack counts the handlers that the calling goroutine is inside.
func handlersOnStack() (n int) {
	handle := runtime.FuncForPC(reflect.ValueOf((*Run).handle).Pointer()).Name()
	var callers [64]uintptr
	for skip, got := 0, len(callers); got == len(callers); skip += got {
		got = runtime.Callers(skip, callers[:])
		for _, pc := range callers[:got] {
			if runtime.FuncForPC(pc-1).Name() == handle {
				n++
			}
		}
	}
	return n
}
