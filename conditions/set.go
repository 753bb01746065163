package conditions

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
)

// The API server's limits, in bytes.
const (
	maxMessage = 32768
	maxReason  = 1024
	// maxForeignMessage is for other condition types. It is the limit of Cluster API v1beta1.
	maxForeignMessage = 10240
)

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// Set adds or updates a condition, stamped with obj's generation, and reports
// whether that changed anything.
//
// The condition keeps its place in the list. Its lastTransitionTime moves only
// when its status changes: to c.LastTransitionTime, or to now if that is zero.
// A reason or message that the API server would refuse is mended.
//
// A condition type of the API's own gets the fields that it has, and keeps its others.
func Set(obj Object, c metav1.Condition) (changed bool, err error) {
	if old := shape.QuickCondition(obj, c.Type); old != nil {
		if c.ObservedGeneration = obj.GetGeneration(); same(old, &c) {
			return false, nil
		}
	}
	status, err := writable(obj)
	if err != nil {
		return false, err
	}
	c.ObservedGeneration = obj.GetGeneration()
	return set(status, &c)
}

func set(status shape.Status, c *metav1.Condition) (bool, error) {
	old, err := status.Condition(c.Type)
	if err != nil || same(old, c) {
		return false, err
	}
	if old == nil {
		if problems := validation.IsQualifiedName(c.Type); problems != nil {
			return false, fmt.Errorf("condition type %q is invalid: %s", text.Cut(c.Type, 128), problems[0])
		}
	}
	if c.Status, err = statusValue(c.Status); err != nil {
		return false, fmt.Errorf("condition %s: %w", c.Type, err)
	}
	c.Reason = text.Reason(c.Reason, maxReason, "Unspecified")
	limit := maxMessage
	if !status.HasStandardConditions() {
		limit = maxForeignMessage
	}
	c.Message = text.Cut(c.Message, limit)
	switch {
	case same(old, c):
		return false, nil
	case old != nil && old.Status == c.Status && !old.LastTransitionTime.IsZero():
		c.LastTransitionTime = old.LastTransitionTime
	case c.LastTransitionTime.IsZero():
		c.LastTransitionTime = metav1.Now()
	}
	return status.PutCondition(*c), nil
}

func same(old, c *metav1.Condition) bool {
	return old != nil && old.Status == c.Status && old.ObservedGeneration == c.ObservedGeneration &&
		old.Reason == c.Reason && old.Message == c.Message && !old.LastTransitionTime.IsZero()
}

func statusValue(s metav1.ConditionStatus) (metav1.ConditionStatus, error) {
	trimmed := strings.TrimSpace(string(s))
	for _, valid := range [...]metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown} {
		if len(trimmed) == len(valid) && strings.EqualFold(trimmed, string(valid)) {
			return valid, nil
		}
	}
	return "", fmt.Errorf("status %q is invalid: use True, False or Unknown", text.Cut(string(s), 64))
}

// Remove removes a condition and reports whether it was there.
func Remove(obj Object, conditionType string) (changed bool, err error) {
	status, err := writable(obj)
	return err == nil && status.RemoveCondition(conditionType), err
}

func writable(obj Object) (shape.Status, error) {
	status, err := shape.StatusOf(obj)
	if err != nil {
		return status, err
	}
	return status, status.CheckConditions()
}
