package retry

import (
	"reflect"
	"slices"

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

// OwnMark returns the mark on err itself, and false if any is on an error inside it.
func OwnMark(err error, classifiers ...Classifier) (Mark, bool) {
	if e, ok := err.(*marked); ok { //nolint:errorlint // Only this level is of interest.
		return e.mark, true
	}
	if errtree.IsNil(err) || errtree.IsJoin(err) {
		return Mark{}, false
	}
	if isFrameworkTerminal(err) {
		return Mark{Class: ClassTerminal}, true
	}
	for _, c := range classifiers {
		knows := func(e error) bool { _, ok := c.ask(e); return ok }
		if m, ok := c.ask(err); ok && !slices.ContainsFunc(errtree.Children(err), knows) {
			return m, true
		}
	}
	return Mark{}, false
}

// ask takes a panic for no answer: errors.As panics on a nil pointer inside an error.
func (c Classifier) ask(err error) (m Mark, ok bool) {
	defer func() { _ = recover() }()
	return c(err)
}

// isFrameworkTerminal knows controller-runtime's TerminalError, which this package cannot import.
func isFrameworkTerminal(err error) bool {
	t := reflect.TypeOf(err)
	return t.Kind() == reflect.Pointer && t.Elem().Name() == "terminalError" && t.Elem().PkgPath() == "sigs.k8s.io/controller-runtime/pkg/reconcile"
}

func classify(err error, classifiers []Classifier) Mark {
	if m, ok := OwnMark(err, classifiers...); ok || errtree.IsNil(err) {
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
