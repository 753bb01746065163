package errtree

import (
	"reflect"
	"slices"
)

// ReasonUnfinished is the reason in the mark of a step that was cut short, as by a
// shutdown or a routine conflict. Such an error says nothing about the step's work.
const ReasonUnfinished = "StepUnfinished"

// WithMark returns err with a mark on it. M is retry.Mark, which this package cannot import.
func WithMark[M any](err error, mark M) error { return &marked[M]{err, mark} }

type marked[M any] struct {
	err  error
	mark M
}

func (e *marked[M]) Error() string { return Text(e.err) }
func (e *marked[M]) Unwrap() error { return e.err }

// OwnMark returns the mark on err itself, and false if any is on an error inside it. The
// terminal mark is for controller-runtime's TerminalError.
func OwnMark[M any, C ~func(error) (M, bool)](err error, classifiers []C, terminal M) (none M, ok bool) {
	if e, ok := err.(*marked[M]); ok { //nolint:errorlint // Only this level is of interest.
		return e.mark, true
	}
	if IsNil(err) || IsJoin(err) {
		return none, false
	}
	if isFrameworkTerminal(err) {
		return terminal, true
	}
	for _, c := range classifiers {
		knows := func(e error) bool { _, ok := ask(c, e); return ok }
		if m, ok := ask(c, err); ok && !slices.ContainsFunc(Children(err), knows) {
			return m, true
		}
	}
	return none, false
}

// ask takes a panic for no answer: errors.As panics on a nil pointer inside an error.
func ask[M any](classifier func(error) (M, bool), err error) (m M, ok bool) {
	defer func() { _ = recover() }()
	return classifier(err)
}

// isFrameworkTerminal goes by the name, since only the adapters may import controller-runtime.
func isFrameworkTerminal(err error) bool {
	t := reflect.TypeOf(err)
	return t.Kind() == reflect.Pointer && t.Elem().Name() == "terminalError" && t.Elem().PkgPath() == "sigs.k8s.io/controller-runtime/pkg/reconcile"
}
