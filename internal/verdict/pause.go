package verdict

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
)

// The reasons for a pause.
const (
	ReasonPausedByAnnotation = "PausedByAnnotation"
	ReasonPausedByController = "PausedByController"
)

// pausedTypes returns the condition that shows a pause, and the one to use if another
// writer has that. They differ between controllers, or one would remove what the other sets.
func (m Mode) pausedTypes() [2]string {
	if m.Role == Main {
		return [...]string{"Paused", "ReconciliationPaused"}
	}
	return [...]string{m.Condition + "Paused", m.Condition + "ReconciliationPaused"}
}

func (m Mode) pause(obj shape.Object, cause error, now time.Time) (changed bool, err error) {
	types := m.pausedTypes()
	paused := conditions.FromError(types[0], cause)
	if c := conditionOf(obj, types[0]); c != nil && !isOwnPause(c) || isOwnPause(conditionOf(obj, types[1])) {
		paused.Type = types[1]
	}
	paused.Status, paused.LastTransitionTime = metav1.ConditionTrue, metav1.NewTime(now)
	return conditions.Set(obj, paused)
}

func (m Mode) unpause(obj shape.Object) (changed bool) {
	for _, conditionType := range m.pausedTypes() {
		if isOwnPause(conditionOf(obj, conditionType)) {
			changed, _ = conditions.Remove(obj, conditionType)
		}
	}
	return changed
}

// isOwnPause goes by the message on a type of condition that has no reason.
func isOwnPause(c *metav1.Condition) bool {
	return c != nil && c.Status == metav1.ConditionTrue && (c.Reason == ReasonPausedByAnnotation || c.Reason == ReasonPausedByController ||
		c.Reason == "" && (c.Message == "" || strings.HasPrefix(c.Message, "paused by ")))
}
