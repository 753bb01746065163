package commit

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/retry"
)

// Refusal is the server's no to the content of a status. It does not keep the
// server's own message, which quotes values and can quote the whole object.
type Refusal struct {
	text string
	// paths are the offending parts of the status, without "status.", if the server named any.
	paths []string
	// missing are those of the paths that are required and were not sent.
	missing []string
	// said is the words of the rules, policies or webhooks that refused.
	said string
	// unknown is set if the CRD lacks the fields, which no change of the spec mends.
	unknown bool
}

func (r *Refusal) Error() string { return r.text }

// OfValue reports whether a value was refused, so that another spec may mend it.
func (r *Refusal) OfValue() bool { return r != nil && !r.unknown }

// Spared returns the part of a refused change that the refusal says nothing against.
func (r *Refusal) Spared(refused status.Change) status.Change { return r.remains(refused)[0] }

// remains returns ever smaller parts of a refused change that the server may take. The last is empty.
func (r *Refusal) remains(refused status.Change) []status.Change {
	parts := []status.Change{refused.WithoutValues(r.paths), refused.Without(r.paths)}
	return slices.CompactFunc(append(slices.DeleteFunc(parts, refused.Equal), status.Change{}), status.Change.Equal)
}

// Blames returns a function that reports whether a step may have set what was refused.
func (r *Refusal) Blames(refused status.Change, outputs map[string]status.Change) func(step string) bool {
	return losers(refused, r.Spared(refused), outputs)
}

// losers returns a function that reports whether a step may lose an output if only kept is saved.
func losers(all, kept status.Change, outputs map[string]status.Change) func(step string) bool {
	loses := all.Loses(kept)
	return func(step string) bool {
		output, known := outputs[step]
		return !known || loses(output)
	}
}

// names reports whether the refusal names the field of the status, or a part of it.
func (r *Refusal) names(field string) bool {
	return slices.ContainsFunc(r.paths, func(path string) bool { return within(path, field) })
}

func within(path, field string) bool {
	return path == field || strings.HasPrefix(path, field+".") || strings.HasPrefix(path, field+"[")
}

func (r *Refusal) verdict(rules *verdict.Rules) *verdict.Verdict {
	reason := "StatusRefused"
	if r.unknown {
		reason = "StatusPruned"
	}
	v := rules.OfFailure(r, retry.Mark{Class: retry.ClassTerminal, Reason: reason})
	v.Fingerprint = verdict.Fingerprint(reason + strings.Join(slices.Sorted(slices.Values(r.paths)), " "))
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
	unknownField = regexp.MustCompile(`unknown field "status\.([^"]*)"`)
	// admission finds the words of a webhook or a policy that denies a request.
	admission = regexp.MustCompile(`(?s)^admission webhook .* denied the request.*|ValidatingAdmissionPolicy '.* denied request.*`)
)

// refusalOf returns nil for an error that says nothing against the content.
func refusalOf(err error) *Refusal {
	var apiErr apierrors.APIStatus
	if !errors.As(err, &apiErr) {
		return nil
	}
	answer := apiErr.Status()
	strict := strings.LastIndex(answer.Message, "strict decoding error: ")
	switch {
	case apierrors.IsRequestEntityTooLargeError(err), tooLarge(answer.Message) && answer.Code == http.StatusInternalServerError:
		return &Refusal{text: "the API server refused the status as too large: keep less in it"}
	case answer.Code >= http.StatusInternalServerError, answer.Code == http.StatusTooManyRequests:
		return nil // Also from a webhook, whose own failures are worded as denials.
	case strict < 0 && admission.MatchString(answer.Message):
		said := admission.FindString(answer.Message)
		return &Refusal{text: "the status was refused: " + said, said: said}
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err):
		return nil
	case strict >= 0:
		return unknownFields(answer.Message[strict:])
	}
	return invalidFields(cmp.Or(answer.Details, &metav1.StatusDetails{}).Causes)
}

// tooLarge knows the words of etcd and of the gRPC client in front of it.
func tooLarge(message string) bool {
	return strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max")
}

func unknownFields(message string) *Refusal {
	r := &Refusal{unknown: true}
	var named []string
	for _, match := range unknownField.FindAllStringSubmatch(message, -1) {
		named, r.paths = append(named, "status."+match[1]), append(r.paths, match[1])
	}
	r.text = "the CRD's schema would prune " + listParts(named) + ": regenerate the CRD from the Go type and apply it"
	return r
}

var (
	// causeText finds what follows the value in a cause. For a CEL rule that value is the name of a type.
	causeText = regexp.MustCompile(`(?s)^(?:Invalid value: (?:(?:"(?:[^"\\]|\\.)*"|[-+.\de]+|true|false|null): )?|Forbidden: |Required value: )(.+)`)
	// unspoken matches a text that has more values in it, or says nothing of the status.
	unspoken = regexp.MustCompile(`^\[|^[^:]*\{| in body |^some validation rules were not checked`)
)

// ruleMessage returns the message of the rule behind a cause, without the value, or "".
func ruleMessage(cause metav1.StatusCause) string {
	if match := causeText.FindStringSubmatch(cause.Message); match != nil && !unspoken.MatchString(match[1]) {
		return match[1]
	}
	return ""
}

func invalidFields(causes []metav1.StatusCause) *Refusal {
	r := &Refusal{}
	var named []string
	for _, cause := range causes {
		// Kubernetes 1.28 to 1.30 leave out "status.", except for CEL rules and duplicates.
		path, rule := strings.TrimPrefix(cause.Field, "status."), ruleMessage(cause)
		root, _, _ := strings.Cut(cause.Field, ".")
		whole := slices.Contains([]string{"", "<nil>", "spec", "metadata"}, root) || cause.Field == "status" && rule != ""
		r.said += rule + " "
		switch {
		case !whole:
			named, r.paths = append(named, "status."+path+" ("+cmp.Or(rule, string(cause.Type))+")"), append(r.paths, path)
			if cause.Type == metav1.CauseTypeFieldValueRequired {
				r.missing = append(r.missing, path)
			}
		case rule != "":
			named = append(named, "the status by a rule ("+rule+")")
		}
	}
	r.text = "the API server refused " + listParts(named) + ": fix the value or where it comes from, or the CRD's schema"
	return r
}

func listParts(parts []string) string {
	if len(parts) == 0 {
		return "a part of the status"
	}
	slices.Sort(parts) // The server's order varies.
	return text.List(len(parts), func(i int) string { return text.Line(parts[i], 256) })
}
