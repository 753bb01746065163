package reconciler

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/progress"
)

// Recorder sends events. client-go's events.EventRecorder is one.
type Recorder interface {
	Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any)
}

// maxNote is the events API's limit, which a recorder does not apply.
const maxNote = 1024

// events sends an event for each verdict rather than each attempt, so that a thousand
// failing keys make one. Every event is a request, so an object that becomes ready
// without trouble gets none.
type events struct {
	recorder Recorder
	kind     schema.GroupVersionKind
}

// send leaves it to the recorder to count a repeat in a series. The recorder tells events
// apart by their references and ignores the note. So the related reference identifies the
// cause, and the episode, which is new when the object has been in another state since.
func (e events) send(obj progress.Object, episode uint32, warning bool, reason, note string) {
	if e.recorder == nil {
		return
	}
	eventType, action := corev1.EventTypeNormal, "Reconcile"
	if warning {
		eventType = corev1.EventTypeWarning
	}
	if obj.GetDeletionTimestamp() != nil {
		action = "Cleanup"
	}
	note = text.Cut(note, maxNote)
	regarding := corev1.ObjectReference{
		APIVersion: e.kind.GroupVersion().String(), Kind: e.kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
	related := regarding
	related.FieldPath = "cause-" + strconv.FormatUint(uint64(episode), 10) + "-" + causeOf(note)
	e.recorder.Eventf(&regarding, &related, eventType, reason, action, "%s", note)
}

// varying matches the name of a step, and any other word with a digit in it.
var varying = regexp.MustCompile(`(step "(?:[^"\\]|\\.)*")|\S*\d\S*`)

// causeOf is the same for texts that differ only in counts, addresses and request IDs.
func causeOf(note string) string { return text.Digest([]byte(varying.ReplaceAllString(note, "$1"))) }

func (e events) step(_ context.Context, obj progress.Object, r progress.Report) {
	switch {
	case r.Retired:
		e.send(obj, 0, true, "StepRetired", fmt.Sprintf("step %q was %s but is no longer called, so its record was dropped", r.Step, r.State))
	case r.Optional && r.Step == r.Label && r.State != progress.Succeeded && r.State != progress.Waiting:
		e.send(obj, 0, true, r.Reason, fmt.Sprintf("optional step %q failed on attempt %d: %s", r.Step, r.Attempt, r.Message))
	}
}

func (e events) transition(_ context.Context, obj progress.Object, v Transition) {
	switch {
	case v.Known, v.To == Gone, v.To == Ready && (v.From == Gone || v.From == Ready):
	case v.To == Ready:
		e.send(obj, v.episode, false, "Succeeded", "the object is ready")
	default:
		e.send(obj, v.episode, v.Failure, v.Reason, v.Message)
	}
}
