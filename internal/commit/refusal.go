package commit

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/retry"
)

// Refusal is the server's no to the content of a status. It does not keep the
// server's own message, which quotes values and can quote the whole object.
type Refusal struct {
	text string
	// fields are the offending fields of the status, if the server named any, and
	// required those of them that it missed.
	fields, required []string
	// unknown is set if the CRD lacks the fields, which no change of the spec mends.
	unknown bool
}

func (r *Refusal) Error() string { return r.text }

// OfValue reports whether a value was refused, so that another spec may mend it.
func (r *Refusal) OfValue() bool { return r != nil && !r.unknown }

func (r *Refusal) verdict(rules *verdict.Rules) *verdict.Verdict {
	reason := "StatusRefused"
	if r.unknown {
		reason = "StatusPruned"
	}
	v := rules.OfFailure(r, retry.Mark{Class: retry.ClassTerminal, Reason: reason})
	v.Fingerprint = verdict.Fingerprint(reason + strings.Join(slices.Sorted(slices.Values(r.fields)), " "))
	return &v
}

// refused returns the failure for a status that could not even be sent, or none for nil.
func refused(err error) Failure {
	if err == nil {
		return Failure{}
	}
	return Failure{Refused, &Refusal{text: err.Error()}}
}

var (
	unknownField = regexp.MustCompile(`unknown field "(status[^"]*)"`)
	statusField  = regexp.MustCompile(`^status\.([^.\[]+)`)
)

// refusalOf returns nil for an error that says nothing against the content.
func refusalOf(err error) *Refusal {
	var apiErr apierrors.APIStatus
	if !errors.As(err, &apiErr) {
		return nil
	}
	status := apiErr.Status()
	strict := strings.LastIndex(status.Message, "strict decoding error: ")
	switch {
	case apierrors.IsRequestEntityTooLargeError(err), tooLarge(status.Message) && status.Code == http.StatusInternalServerError:
		return &Refusal{text: "the API server refused the status as too large: keep less in it"}
	case status.Code >= http.StatusInternalServerError, status.Code == http.StatusTooManyRequests:
		return nil // Also from a webhook, whose own failures are worded as denials.
	case strings.HasPrefix(status.Message, "admission webhook ") && strings.Contains(status.Message, "denied the request"):
		return &Refusal{text: "the status was refused: " + status.Message}
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err):
		return nil
	case strict >= 0:
		return unknownFields(status.Message[strict:])
	}
	return invalidFields(status.Details)
}

// tooLarge knows the words of etcd and of the gRPC client in front of it.
func tooLarge(message string) bool {
	return strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max")
}

func unknownFields(message string) *Refusal {
	r := &Refusal{unknown: true}
	var paths []string
	for _, match := range unknownField.FindAllStringSubmatch(message, -1) {
		paths = append(paths, match[1])
		r.fields = appendField(r.fields, match[1])
	}
	r.text = "the CRD's schema would prune " + listPaths(paths) + ": regenerate the CRD from the Go type and apply it"
	return r
}

func invalidFields(details *metav1.StatusDetails) *Refusal {
	r := &Refusal{}
	var paths []string
	if details == nil {
		details = &metav1.StatusDetails{}
	}
	for _, cause := range details.Causes {
		if !strings.HasPrefix(cause.Field, "status") {
			continue
		}
		paths = append(paths, cause.Field+" ("+string(cause.Type)+")")
		r.fields = appendField(r.fields, cause.Field)
		if cause.Type == metav1.CauseTypeFieldValueRequired {
			r.required = appendField(r.required, cause.Field)
		}
	}
	r.text = "the API server refused " + listPaths(paths) + ": fix the value or where it comes from, or the CRD's schema"
	return r
}

func listPaths(paths []string) string {
	if len(paths) == 0 {
		return "a part of the status"
	}
	slices.Sort(paths) // The server's order varies.
	return text.List(len(paths), func(i int) string { return text.Line(paths[i], 256) })
}

func appendField(fields []string, path string) []string {
	if match := statusField.FindStringSubmatch(path); match != nil && !slices.Contains(fields, match[1]) {
		return append(fields, match[1])
	}
	return fields
}

// learnRequired reports whether a refusal missed fields that were not sent, and
// has them sent from now on. A patch leaves out a field that is still zero, which
// a CRD may require.
func (s *Server[T]) learnRequired(f Failure, sent []string) bool {
	var refused *Refusal
	if !errors.As(f.Err, &refused) {
		return false
	}
	missed := slices.DeleteFunc(slices.Clone(refused.required), func(name string) bool { return slices.Contains(sent, name) })
	if len(missed) > 0 {
		s.required.Store(slices.Concat(sent, missed)) // What a concurrent pass learned and this loses is learned again.
	}
	return len(missed) > 0
}
