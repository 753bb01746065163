package retry

import (
	"github.com/headway/headway/internal/defaults"
	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/text"
)

// Classifier marks errors that carry no mark, such as those of a cloud's SDK.
// It returns false for an error that it does not know.
//
// Its answer counts as a mark on the innermost error for which it gives one. So
// it may use errors.As freely without overruling an explicit mark or the other
// members of a join.
type Classifier func(error) (Mark, bool)

// Classify returns the mark of a non-nil error. The mark's Reason is always
// valid for a condition and for an event.
//
// On a chain of wrapped errors the outermost mark wins. Without one, the
// classifiers are asked in order, and then the table in the package comment.
// Among joined errors a transient one wins over a waiting one, and that over a
// terminal one, so no member loses its retry.
func Classify(err error, classifiers ...Classifier) Mark {
	m := classify(err, classifiers)
	fallback := "TransientError"
	switch m.Class {
	case ClassWaiting:
		fallback = "Waiting"
	case ClassTerminal:
		fallback = "TerminalError"
	default:
		m.Class = ClassTransient
	}
	m.Reason = text.Reason(m.Reason, text.MaxReason, fallback)
	m.After = defaults.Delay(m.After)
	m.Routine = m.Routine && m.Class == ClassTransient
	m.Inferred = m.Inferred && m.Class == ClassTerminal
	return m
}

// IsTerminal reports whether err needs a person. It is false for nil.
func IsTerminal(err error, classifiers ...Classifier) bool {
	return classify(err, classifiers).Class == ClassTerminal
}

func classify(err error, classifiers []Classifier) Mark {
	if m, ok := errtree.OwnMark(err, classifiers, Mark{Class: ClassTerminal}); ok || errtree.IsNil(err) {
		return m
	}
	children := errtree.Children(err)
	if len(children) == 0 {
		return classifyAPI(err)
	}
	m := classify(children[0], classifiers)
	for _, child := range children[1:] {
		m = join(m, classify(child, classifiers))
	}
	return m
}

// join returns the mark for two errors together.
func join(a, b Mark) Mark {
	switch {
	case a.Class < b.Class:
		return a
	case b.Class < a.Class:
		return b
	case a.Routine && !b.Routine:
		a, b = b, a
	}
	a.Inferred = a.Inferred || b.Inferred
	if a.Class == ClassWaiting {
		a.After = min(a.After, b.After) // Poll as often as either wants.
	} else {
		a.After = max(a.After, b.After) // Respect both floors.
	}
	return a
}
