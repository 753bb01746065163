package health

import (
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// summaries are the conditions that speak for the whole object, the most telling
// first, each with what it means when True.
var summaries = [...]struct {
	name string
	sign Sign
}{
	{"Reconciling", Negative}, {"Stalled", Negative}, {"Ready", Positive},
	{"Degraded", Negative}, {"Failed", Negative}, {"Error", Negative}, {"Invalid", Negative},
	{"Available", Positive}, {"Healthy", Positive}, {"Succeeded", Positive}, {"Successful", Positive},
	{"Complete", Positive}, {"Completed", Positive}, {"Programmed", Positive}, {"Established", Positive},
	{"Reconciled", Positive}, {"Synced", Positive},
}

// rank returns a condition's place among the summaries. Others come after them.
func rank(conditionType string) int {
	for i := range summaries {
		if summaries[i].name == conditionType {
			return i
		}
	}
	return len(summaries)
}

// The endings of conditions about a part, such as DatabaseReady. A part can show that
// the object is not ready, but never that it is.
var (
	goodEndings = []string{"Ready", "Available", "Healthy", "Synced", "Succeeded", "Reconciled", "Deployed", "Installed", "Accepted",
		"Success", "Successful", "Valid", "Provisioned", "Configured", "Applied", "Initialized", "Resolved", "Created",
		"Validated", "Verified", "Authenticated", "Connected", "Reachable", "Satisfied", "SecretFound", "DependenciesMet"}
	badEndings = []string{"Degraded", "Failed", "Failure", "Error", "Unhealthy", "Unavailable", "Progressing", "InProgress", "Pending"}
	// offReasons say that a part is not wanted.
	offReasons = []string{"Disabled", "NotEnabled", "NotRequired", "NotRequested"}
)

func signOfCondition(c *metav1.Condition) Sign {
	if i := rank(c.Type); i < len(summaries) {
		switch {
		case IsTrue(c) && !ReportsFailure(c):
			return summaries[i].sign
		case IsTrue(c), summaries[i].sign == Positive:
			return Negative
		}
		return Unknown
	}
	if failsAsPart(c) {
		return Negative
	}
	return Unknown
}

// ReportsFailure reports whether a condition's reason names a failure, as in a True Completed
// with the reason Failed.
func ReportsFailure(c *metav1.Condition) bool {
	part, failed := strings.CutSuffix(c.Reason, "Failed")
	return failed && !negates(part) && part != "None" || c.Reason == "Failure" || c.Reason == "Error"
}

// RolledOut reports whether c is a Progressing that stays True afterwards, as in kinds modelled on Deployment.
func RolledOut(c *metav1.Condition) bool {
	return c.Type == "Progressing" && strings.HasSuffix(c.Reason, "Available")
}

func failsAsPart(c *metav1.Condition) bool {
	switch {
	case c.Type == "Progressing" && c.Reason == "ProgressDeadlineExceeded":
		return true
	case RolledOut(c), !IsTrue(c) && slices.ContainsFunc(offReasons, func(ending string) bool { return strings.HasSuffix(c.Reason, ending) }):
		return false
	case c.Type == "UpdateAvailable" || c.Type == "UpgradeAvailable":
		return false
	case strings.HasPrefix(c.Type, "Invalid"), strings.HasPrefix(c.Type, "Restarting"), strings.HasPrefix(c.Type, "Waiting"):
		return IsTrue(c)
	}
	for _, ending := range goodEndings {
		if part, ok := strings.CutSuffix(c.Type, ending); ok {
			return IsTrue(c) == negates(part)
		}
	}
	for _, ending := range badEndings {
		if part, ok := strings.CutSuffix(c.Type, ending); ok {
			return IsTrue(c) != negates(part)
		}
	}
	return !IsTrue(c) && slices.ContainsFunc([]string{"Failed", "Failure", "Error"}, func(ending string) bool {
		part, ok := strings.CutSuffix(c.Reason, ending)
		return ok && !negates(part)
	})
}

// negates reports whether the words before an ending turn it around, as in NotReady.
func negates(part string) bool {
	return strings.HasSuffix(part, "Not") || strings.HasSuffix(part, "No")
}

// IsTrue reports whether a condition's status is True, in any letter case.
func IsTrue(c *metav1.Condition) bool { return strings.EqualFold(string(c.Status), "True") }

// summaryFields are the fields of a status that sum it up in a word.
var summaryFields = [...]struct{ name, path string }{
	{"phase", "status.phase"}, {"state", "status.state"}, {"status", "status.status"}, {"health", "status.health"}, {"ready", "status.ready"},
	{"succeeded", "status.succeeded"},
}

// "Running" is in neither list: see stillRunning.
var (
	milestones = strings.Fields(`bound deployed installed established provisioned`)
	goodValues = append(strings.Fields(`true ready healthy available active succeeded successful success complete completed
		reconciled synced online ok green`), milestones...)
	badValues = strings.Fields(`false notready unready unhealthy unavailable degraded unknown unreachable critical offline red yellow lost stalled`)
	badStems  = []string{"fail", "error", "invalid"}
	// busyWords also count at the start of a value, as in CreatingVolume, unless it has one of the doneEndings.
	busyWords = strings.Fields(`cancel abort timeout timedout
		pending queued progressing inprogress reconciling initializing initialising preparing creating provisioning deploying installing
		starting restarting bootstrapping configuring building applying rolling updating upgrading migrating scaling resizing
		restoring recovering retrying stopping deleting terminating`)
	doneEndings = append(strings.Fields("done finished"), goodValues...)
)

func signOfValue(value string) Sign {
	if value == "" || len(value) > 32 { // Longer text is a message, in which "error" may mean anything.
		return Unknown
	}
	word := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, value)
	switch {
	case slices.Contains(goodValues, word):
		return Positive
	case slices.Contains(badValues, word), slices.ContainsFunc(badStems, func(stem string) bool { return strings.Contains(word, stem) }), isBusy(word):
		return Negative
	}
	return Unknown
}

func isWord(value string) bool {
	return value != "" && !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' && r != '_' })
}

func isBusy(word string) bool {
	starts := func(start string) bool { return strings.HasPrefix(word, start) }
	ends := func(end string) bool { return strings.HasSuffix(word, end) }
	return starts("waiting") || ends("pending") || ends("inprogress") || slices.ContainsFunc(busyWords, starts) && !slices.ContainsFunc(doneEndings, ends)
}
