package progress

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// frame is a handler that is running, as the steps inside it see it. Every pass allocates
// two, so what few handlers need is behind pointers.
type frame struct {
	name    string
	attempt *running
	*given
	*gathered // Read only: see gather.
	// once is set for a Once step or a key, which is not entered again when it is done.
	once, batched, optional bool
	// sealed is set if no step can be called inside it.
	sealed bool

	called bool
	open   bool
	done   finished // Before or in it.
}

// given is what a step passes on to those inside it. It is never edited.
type given struct {
	ownLabel            string // Empty if it is the name.
	digest, key, undoes string
	inputs              []any
	every               time.Duration
	repeatUpTo          time.Time
}

// gathered is what a handler comes by while it runs.
type gathered struct {
	problems []*StepError
	keys     []*StepError // Of the Each that it is in the middle of.
	owed     string       // The required Once that it is calling.
	forget   []string     // Names given to Forget that match nothing inside it.
	sought   *sought      // Nil until a cleanup or a removal looks for a step.
	timeout  *time.Timer  // The body's, which ends when it calls a step.
}

var (
	nothingGiven    given
	nothingGathered gathered
)

// gather returns what the handler has gathered, for editing.
func (f *frame) gather() *gathered {
	if f.gathered == &nothingGathered {
		f.gathered = new(gathered)
	}
	return f.gathered
}

func (f *frame) label() string { return cmp.Or(f.ownLabel, f.name) }

// undone returns the part of the reconcile function that a removal, or cleanup or a step of it, is after.
func (f *frame) undone() string {
	if f.name == cleanupName {
		return bodyName
	}
	return cmp.Or(f.undoes, strings.TrimPrefix(f.name, cleanupName+"/"))
}

// note records how a step inside the handler ended, and returns its error.
func (f *frame) note(problem *StepError, open, optional bool) error {
	f.called, f.open = true, f.open || open
	if problem == nil {
		return nil
	}
	problem.ignorable = optional
	f.gather().problems = append(f.problems, problem)
	return problem
}

// idle reports whether the handler has called no step, and has asked for nothing.
func (f *frame) idle() bool { return !f.called && f.gathered == &nothingGathered }

// succeeded records that an Ensure inside the handler is done.
func (f *frame) succeeded(name string) { f.called, f.done.step = true, name }

// failing reports whether a step inside the handler has an error that counts.
func (f *frame) failing() bool {
	return slices.ContainsFunc(f.problems, func(e *StepError) bool { return !e.ignorable })
}

// noteOnce is note for a refusal that may be repeated any number of times.
func (f *frame) noteOnce(problem *StepError) error {
	if slices.ContainsFunc(f.problems, func(e *StepError) bool { return e.text == problem.text }) {
		return problem
	}
	return f.note(problem, true, false)
}
