package retry

import (
	"time"

	"github.com/headway/headway/internal/errtree"
)

// Class is what an error means for the next attempt.
type Class uint8

// The classes of errors. See [Transient], [Waiting] and [Terminal].
const (
	ClassTransient Class = iota
	ClassWaiting
	ClassTerminal
)

// String returns "transient", "waiting" or "terminal".
func (c Class) String() string {
	switch c {
	case ClassWaiting:
		return "waiting"
	case ClassTerminal:
		return "terminal"
	default:
		return "transient"
	}
}

// Mark is all that is known about retrying an error.
type Mark struct {
	Class Class
	// Reason becomes the reason of conditions and events.
	Reason string
	// After is the least delay for a transient error and the time between polls
	// for a waiting one. Zero leaves the delay to the [Policy].
	After time.Duration
	// Routine is set for a transient error that is expected in normal work and
	// gone at once, such as a 409 Conflict. The first few in a row are not
	// reported and do not count as attempts.
	Routine bool
	// Inferred is set for a terminal error that is only a guess, as from the table in
	// the package comment. It is tried again every [Policy.MaxDelay].
	Inferred bool
}

// Wrap returns err carrying the mark, or nil if err is nil. The text of err is
// unchanged, and errors.Is and errors.As see through the mark.
func (m Mark) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return errtree.WithMark(err, m)
}

// Option adds a detail to a mark.
type Option func(Mark) Mark

// Reason names the cause in a CamelCase word, such as "QuotaExceeded".
func Reason(reason string) Option {
	return func(m Mark) Mark { m.Reason = reason; return m }
}

// After sets the least delay before a transient error is retried, or the time
// between polls while waiting. Less than 100 ms counts as 100 ms, and less than a
// millisecond, which is a number without a unit, as a second.
func After(delay time.Duration) Option {
	return func(m Mark) Mark { m.After = delay; return m }
}

// Transient marks err as a failure that another attempt may not meet. It
// returns nil if err is nil.
func Transient(err error, opts ...Option) error { return mark(ClassTransient, err, opts) }

// Waiting marks err as no failure: something else has to happen first. It
// returns nil if err is nil.
func Waiting(err error, opts ...Option) error { return mark(ClassWaiting, err, opts) }

// Terminal marks err as a failure that needs a person. It returns nil if err is
// nil.
func Terminal(err error, opts ...Option) error { return mark(ClassTerminal, err, opts) }

func mark(class Class, err error, opts []Option) error {
	m := Mark{Class: class}
	for _, opt := range opts {
		m = opt(m)
	}
	return m.Wrap(err)
}
