package health

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/headway/headway/internal/shape"
)

// The phase Running is good for a database, and unfinished for a backup. Only the kind tells which.
var (
	finiteEndings = strings.Fields(`Job Task Run Execution Operation Request Workflow Backup Restore Snapshot Migration
		Upgrade Build Import Export Scan Test Benchmark`)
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
