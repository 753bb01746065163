package health

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/headway/headway/internal/shape"
)

// weak returns negative evidence that counts only if the status has no other.
func weak(obj shape.Object, status shape.Status, ignore Ignore) Evidence {
	for _, f := range summaryFields {
		if value := status.Scalar(f.name); stillRunning(obj, value) && !slices.Contains(ignore.Fields, f.name) {
			return Evidence{Sign: Negative, Name: f.path, Value: value}
		}
	}
	if status.Scalar("synced") == "false" && !slices.Contains(ignore.Fields, "synced") {
		return Evidence{Sign: Negative, Name: "status.synced", Value: "false"}
	}
	for _, name := range errorFields {
		if value := status.Scalar(name); isSet(value) && !slices.Contains(ignore.Fields, name) {
			return Evidence{Sign: Negative, Name: "status." + name, Value: value}
		}
	}
	return tooFewReplicas(obj, status)
}

// tooFewReplicas returns a count of ready replicas that is below spec.replicas. A kind may have two counts, and set only one.
func tooFewReplicas(obj shape.Object, status shape.Status) (e Evidence) {
	for _, name := range [...]string{"availableReplicas", "readyReplicas"} {
		value := status.Scalar(name)
		if value == "" {
			continue
		}
		ready, err := strconv.Atoi(value)
		wanted, _ := strconv.Atoi(shape.Scalar(obj, "spec", "replicas"))
		if err != nil || ready >= wanted {
			return Evidence{}
		}
		if e.Name == "" || ready > 0 {
			e = Evidence{Sign: Negative, Name: "status." + name, Value: value + " of " + strconv.Itoa(wanted)}
		}
	}
	return e
}

// errorFields hold the text of an error. Some controllers leave it there after a success.
var errorFields = strings.Fields(`errorMessage lastError lastErrorMessage syncError lastSyncError failureMessage failureReason`)

func isSet(value string) bool { return value != "" && value != "false" && value != "0" }

// The phase Running is good for a database, and unfinished for a backup. Only the kind tells which.
var (
	finiteEndings = strings.Fields(`Job Task Run Execution Operation Request Workflow Backup Restore Snapshot Migration
		Upgrade Build Scan Test Benchmark`)
	// A kind with one of these words makes such work again and again, or never ends it.
	lastingWords = strings.Fields(`Cron Schedule Periodic Recurring Continuous Stream Session`)
	// A status with one of these fields is of work that ends.
	endTimes = strings.Fields(`completionTime completionTimestamp completedAt finishTime finishedAt endTime`)
)

// stillRunning reports whether a phase is Running, on a kind whose work comes to an end.
func stillRunning(obj shape.Object, phase string) bool {
	if !strings.EqualFold(phase, "Running") {
		return false
	}
	kind := cmp.Or(obj.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(obj).Elem().Name()) // A typed object often names no kind.
	if slices.ContainsFunc(lastingWords, func(word string) bool { return strings.Contains(kind, word) }) {
		return false
	}
	status, _ := shape.StatusOf(obj)
	return slices.ContainsFunc(finiteEndings, func(ending string) bool { return strings.HasSuffix(kind, ending) }) ||
		slices.ContainsFunc(status.Fields(), func(f shape.Field) bool { return slices.Contains(endTimes, f.Name) })
}
