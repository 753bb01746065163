// Package health reads what the status of any kind says about the object, by the
// usual names of conditions and phases. It knows no particular kind, only the usual names of kinds.
package health

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
)

// Sign is which way the evidence points.
type Sign int

// The signs. Any negative evidence outweighs all positive evidence.
const (
	Unknown Sign = iota
	Positive
	Negative
)

// Age is which generation a piece of evidence describes.
type Age int

// The ages. Evidence that names no generation is as old as status.observedGeneration.
const (
	Undated Age = iota
	Current
	Stale
)

// Evidence is the one condition or field that decides.
type Evidence struct {
	Sign Sign
	Age  Age
	// Name is a condition's type or a field's path, and Value its status or value.
	Name, Value string
	// Reason and Detail are a condition's reason and message.
	Reason, Detail string
}

// Message names the evidence, as in "Synced is False: no such secret".
func (e Evidence) Message() string {
	said := text.Line(e.Name, 128) + " is " + text.Line(e.Value, 128)
	if i := rank(e.Name); e.Sign == Negative && e.Value == "True" && i < len(summaries) && summaries[i].sign == Positive {
		said += " with the reason " + text.Line(e.Reason, 128)
	}
	return text.Explain(said, text.Line(e.Detail, 256))
}

// Ignore lists what is no evidence, because the caller wrote it.
type Ignore struct {
	Conditions []string
	// Fields are JSON names within the status. They may include observedGeneration.
	Fields []string
}

// Read returns the strongest evidence in obj's status. Its Sign is Unknown if
// there is none, or if the status cannot be read.
func Read(obj shape.Object, ignore Ignore) Evidence {
	status, err := shape.StatusOf(obj)
	if err != nil {
		return Evidence{}
	}
	var fromField Evidence
	for _, f := range summaryFields {
		if !slices.Contains(ignore.Fields, f.name) {
			value := status.Scalar(f.name)
			if sign := signOfValue(value); sign > fromField.Sign {
				fromField = Evidence{Sign: sign, Name: f.path, Value: value}
			}
		}
	}
	if failure := status.Scalar("error"); isSet(failure) && !slices.Contains(ignore.Fields, "error") {
		fromField = Evidence{Sign: Negative, Name: "status.error", Value: failure}
	}
	e := fromField
	if c, sign := decisive(status.Conditions(), ignore.Conditions); c != nil && sign >= fromField.Sign {
		e = OfCondition(obj, c, sign)
	}
	if e.Sign == Unknown {
		e = weak(obj, status, ignore)
	}
	if e.Sign != Unknown && e.Age == Undated && !slices.Contains(ignore.Fields, "observedGeneration") {
		e.Age = Observed(obj)
	}
	return e
}

// Milestone reports whether e is a phase such as Provisioned, which is the last for some kinds and not for others.
func (e Evidence) Milestone() bool {
	return e.Sign == Positive && slices.Contains(milestones, strings.ToLower(e.Value))
}

// NewPhase returns the phase or state that obj has and an earlier version lacks, if that is one
// word and the status leaves open whether obj is ready. The Name is empty if there is none.
func NewPhase(earlier, obj shape.Object, ignore Ignore) Evidence {
	if e := Read(obj, ignore); e.Sign != Unknown && !e.Milestone() {
		return Evidence{}
	}
	for _, f := range summaryFields {
		value := shape.Scalar(obj, "status", f.name)
		if value != shape.Scalar(earlier, "status", f.name) && isWord(value) && !slices.Contains(ignore.Fields, f.name) {
			return Evidence{Name: f.path, Value: value}
		}
	}
	return Evidence{}
}

// Busy returns the phase or state in obj's status that says it has not finished, as Provisioning, Cancelled or a false "ready" does. The Name is empty if there is none.
func Busy(obj shape.Object, ignore Ignore) Evidence {
	for _, f := range summaryFields {
		value := shape.Scalar(obj, "status", f.name)
		if (isWord(value) && isBusy(strings.ToLower(value)) || f.name == "ready" && value == "false") && !slices.Contains(ignore.Fields, f.name) {
			return Evidence{Sign: Negative, Name: f.path, Value: value}
		}
		if !stillRunning(obj, value) {
			continue
		}
		if e := Read(obj, ignore); e.Name == f.path { // Nothing else in the status outweighs it.
			return e
		}
	}
	return Evidence{}
}

// OfCondition returns one of obj's conditions as evidence.
func OfCondition(obj shape.Object, c *metav1.Condition, sign Sign) Evidence {
	return Evidence{Sign: sign, Age: age(obj, c.ObservedGeneration), Name: c.Type, Value: string(c.Status), Reason: c.Reason, Detail: c.Message}
}

// Observed returns the age of status.observedGeneration, which may be a number or
// text. Text that is no number, such as a hash, is Undated.
func Observed(obj shape.Object) Age {
	if observed := shape.Scalar(obj, "status", "observedGeneration"); observed != "" {
		if generation, err := strconv.ParseInt(observed, 10, 64); err == nil {
			return age(obj, generation)
		}
	}
	return Undated
}

func age(obj shape.Object, stamp int64) Age {
	switch generation := obj.GetGeneration(); {
	case stamp == generation && stamp != 0:
		return Current
	case stamp < 0 || stamp != 0 && generation != 0:
		return Stale
	}
	return Undated
}

// decisive returns the negative condition of the best rank, or else the positive one.
func decisive(all []metav1.Condition, ignored []string) (best *metav1.Condition, sign Sign) {
	ready := !slices.Contains(ignored, "Ready") &&
		slices.ContainsFunc(all, func(c metav1.Condition) bool { return c.Type == "Ready" && IsTrue(&c) })
	for i := range all {
		c := &all[i]
		// A True Ready sums up the parts, some of which may be optional.
		if slices.Contains(ignored, c.Type) || ready && rank(c.Type) == len(summaries) {
			continue
		}
		if s := signOfCondition(c); s > sign || s == sign && best != nil && rank(c.Type) < rank(best.Type) {
			best, sign = c, s
		}
	}
	return best, sign
}
