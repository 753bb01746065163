package progress

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

const reasonMisuse = "InvalidStep"

// rank orders unfinished steps by how much a person needs to know of them.
type rank uint8

const (
	stalled rank = iota
	retrying
	waiting
	undecided
)

// StepError says that a step is not done. For an Each or a parent, its fields are those of the
// gravest step inside.
//
// In a pass that ran the handler, it wraps the handler's error. In any other, only the stored text of
// that error is left: errors.Is then finds a sentinel by its text, and errors.As finds no type.
type StepError struct {
	// Step is the name of the step, or of the Each.
	Step string
	// State is the step's state, or empty if it was cut short or is invalid.
	State State
	// Reason names the handler's last error, as in its mark.
	Reason string
	// Attempts counts the failures since the step was last opened.
	Attempts int

	run         *Run
	text        string
	rank        rank
	fingerprint uint64
	// cause is the handler's error, or a storedError if it did not run in this pass.
	cause error
	// cutShort is set if any of the steps has no outcome in this pass.
	cutShort bool
	// ignorable is set for an optional step, until a handler returns its error.
	ignorable bool
}

func (e *StepError) Error() string { return e.text }

// Unwrap puts the step's own mark in front of the handler's error.
func (e *StepError) Unwrap() error {
	class := [...]retry.Class{retry.ClassTerminal, retry.ClassTransient, retry.ClassWaiting, retry.ClassWaiting}[e.rank]
	return retry.Mark{Class: class, Reason: e.Reason}.Wrap(cmp.Or(e.cause, errEarlier))
}

var errEarlier = errors.New("the step did not run in this pass")

// storedError is the text of the error that a step's last attempt ended with.
type storedError string

func (e storedError) Error() string { return string(e) }

// Is reports whether the target's text is a whole part of e, as after wrapping or joining.
func (e storedError) Is(target error) bool {
	parts := func(message string) string { return ": " + strings.ReplaceAll(message, "; ", ": ") + ": " }
	return strings.Contains(parts(string(e)), parts(text.Line(errtree.Text(target), maxMessage)))
}

// remark gives the error the mark that a handler has put around it.
func (e *StepError) remark(m retry.Mark) {
	if e.rank == undecided {
		return
	}
	if m.Reason != "" {
		e.Reason = text.Reason(m.Reason, text.MaxReason, e.Reason)
	}
	e.rank = map[retry.Class]rank{retry.ClassTerminal: stalled, retry.ClassTransient: retrying, retry.ClassWaiting: waiting}[m.Class]
	e.fingerprint += uint64(e.rank) + 1
}

func (r *Run) newStepError(name string, rank rank, reason, statement, detail string) *StepError {
	h := fnv.New64a()
	_, _ = h.Write([]byte(statement + "\x00" + reason))
	return &StepError{run: r, Step: name, rank: rank, Reason: reason, text: text.Explain(statement, detail), fingerprint: h.Sum64()}
}

// failure describes an unfinished record. The text is the same whether or not the
// handler ran in this pass, or the next pass would have to write it again.
func (r *Run) failure(c *call, rec *Record, end *ending) *StepError {
	who, attempts := subjectOf(rec.Name), strconv.Itoa(rec.Attempts)
	var e *StepError
	switch overdue := r.overdue(c, rec); {
	case overdue != "" && rec.State == Waiting:
		e = r.newStepError(rec.Name, stalled, overdue, who+" is past its limit and goes on waiting", end.message)
	case overdue != "":
		e = r.newStepError(rec.Name, stalled, overdue, who+" is past its limit and goes on trying", rec.Message)
	case rec.State == Waiting && rec.Name == bodyName:
		e = r.newStepError(rec.Name, waiting, rec.Reason, "", "")
		e.text = cmp.Or(end.message, "waiting")
	case rec.State == Waiting:
		e = r.newStepError(rec.Name, waiting, rec.Reason, who+" is waiting", end.message)
	case rec.State == Retrying:
		e = r.newStepError(rec.Name, retrying, rec.Reason, who+" failed on attempt "+attempts+" and will retry", rec.Message)
	case rec.State == Failed:
		e = r.newStepError(rec.Name, stalled, rec.Reason, who+" failed on attempt "+attempts+" and needs a fix", rec.Message)
	case rec.Reason == reasonOutOfTime:
		e = r.newStepError(rec.Name, stalled, rec.Reason, who+" ran out of time", rec.Message)
	default:
		e = r.newStepError(rec.Name, stalled, rec.Reason, who+" gave up after attempt "+attempts, rec.Message)
	}
	if e.State, e.Attempts = rec.State, rec.Attempts; end == nil {
		e.cause = storedError(rec.Message)
		return e
	}
	e.cause = end.err
	return combine([]*StepError{end.children, e})
}

// cutShort describes a step that has no outcome in this pass, and asks for another.
func (r *Run) cutShort(name string, end *ending) *StepError {
	r.due = earliest(r.due, r.now().Add(soon))
	e := r.newStepError(name, undecided, errtree.ReasonUnfinished, subjectOf(name)+" has not finished", "")
	e.cutShort = true
	if end == nil {
		return e
	}
	if end.err == nil {
		return end.children
	}
	e.cause = end.err
	return combine([]*StepError{end.children, e})
}

// misuse describes a call that cannot be made. Its record stays as it is.
func (r *Run) misuse(name string, err error) *StepError {
	return r.newStepError(name, stalled, reasonMisuse, "step "+strconv.Quote(text.Cut(name, 2*maxName))+" is invalid", err.Error())
}

func subjectOf(name string) string {
	if step, ok := strings.CutPrefix(name, cleanupName+"/"); ok {
		return fmt.Sprintf("cleanup step %q", step)
	}
	switch name {
	case bodyName, cleanupName:
		return strings.Trim(name, "()")
	case finalizerName:
		return "writing the finalizer"
	}
	return fmt.Sprintf("step %q", name)
}

// combine returns one error for all that count, led by the gravest, or nil.
func combine(all []*StepError) *StepError {
	if all = slices.DeleteFunc(all, func(e *StepError) bool { return e == nil || e.ignorable }); len(all) == 0 {
		return nil
	}
	// Steps may be called in a map's order, and a message that followed it would be written on every pass.
	slices.SortStableFunc(all, func(a, b *StepError) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Step, b.Step)) })
	sum := *all[0]
	causes := []error{sum.cause}
	shown := 1
	for _, e := range all[1:] {
		sum.cutShort = sum.cutShort || e.cutShort
		sum.fingerprint = sum.fingerprint*1099511628211 + e.fingerprint
		causes = append(causes, e.cause)
		if e.rank != undecided {
			shown++
		}
	}
	if len(all) > 1 {
		sum.cause = errors.Join(causes...)
		sum.text = text.List(shown, func(i int) string { return all[i].text })
	}
	return &sum
}
