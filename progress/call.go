package progress

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const maxName = 128

// The records of the parts of a pass that are no named step. No step's name can
// start with a parenthesis.
const (
	bodyName      = "(reconcile)"
	cleanupName   = "(cleanup)"
	finalizerName = "(finalizer)"
)

// call is one step as this pass calls it.
type call struct {
	settings
	name   string
	label  string
	digest string // Of the input.
	kept   string // The input, if it is to be kept.
	// once is set if a success is recorded.
	once bool
	// root is set for the body, for cleanup and for the finalizer.
	root bool
	// ownDeadline is set if the step's own policy has a deadline.
	ownDeadline bool
	// undated is set if its success is stored without the time, to save room.
	undated bool
	// key is its key, in an Each.
	key string
	// undoes is the name of that key's record, for a removal.
	undoes string
	// op is set for an operation step.
	op *operation
	// repeatUpTo voids a success that is no later: a parent repeats on its interval.
	repeatUpTo time.Time
}

// newCall starts a call from the running handler. The caller still has to finish
// it with setInput and claim.
func newCall[O Option](r *Run, c *call, name string, once bool, opts []O) error {
	if len(opts) > 0 {
		if r.scratch == nil { // Options take a pointer, which would move c to the heap.
			r.scratch = new(settings)
		}
		*r.scratch = settings{}
		for _, opt := range opts {
			r.scratch.apply(opt)
		}
		c.settings = *r.scratch
	}
	parent := r.current()
	c.name, c.label, c.once = within(parent.name, name), within(parent.label(), name), once
	c.repeatUpTo, c.ownDeadline = parent.repeatUpTo, c.policy.Deadline > 0
	c.batched = c.batched || parent.batched
	if err := checkName(name); err != nil {
		return err
	}
	if len(opts) == 0 {
		c.policy = r.policyFor(c.name)
		return nil
	}
	switch {
	case c.invalid != nil:
		return c.invalid
	case c.every < 0 || 0 < c.every && c.every < time.Second:
		return fmt.Errorf("the interval %v is too short: give Every at least a second", c.every)
	case c.result != nil && reflect.ValueOf(c.result.pointer()).IsNil():
		return errors.New("the pointer given to Result is nil: pass the address of a variable")
	}
	if err := c.policy.Validate(); err != nil {
		return err
	}
	c.policy = c.policy.Or(r.policyFor(c.name))
	return nil
}

// removable reports whether the call is a key that has to be removed when it leaves.
func (c *call) removable() bool { return c.keyed != nil && c.keyed.remove != nil }

// within returns the record name of a child. The body's steps have no prefix.
func within(parent, name string) string {
	if parent == bodyName {
		return name
	}
	return parent + "/" + name
}

func checkName(name string) error {
	if len(name) > maxName || !isPlain(name) && !isPrintable(name) {
		return errors.New("the name is unusable: use up to 128 bytes of printable text that start with a letter or digit, " +
			"hold no slash and end in no space; for names that come from data, use Each")
	}
	return nil
}

// isPlain is a quick test that most names pass.
func isPlain(name string) bool {
	for i := range len(name) {
		if b := name[i]; b-'a' > 'z'-'a' && (b != '-' || i == 0) {
			return false
		}
	}
	return name != ""
}

func isPrintable(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return (unicode.IsLetter(first) || unicode.IsDigit(first)) && !strings.HasSuffix(name, " ") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r == utf8.RuneError || !unicode.IsPrint(r) })
}

// claim notes that the pass has called the step.
func (r *Run) claim(name string) error {
	if r.called.len() >= maxSteps {
		return errTooManySteps
	}
	if !r.called.add(name) {
		return errors.New("it was called twice in one pass: give each step its own name, or use Each")
	}
	return nil
}

var errTooManySteps = fmt.Errorf("a pass may call at most %d steps, keys of Each included: split the work over several objects", maxSteps)
