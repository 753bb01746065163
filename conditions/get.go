package conditions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/shape"
)

// Get returns a copy of a condition as it is stored, stale or not, or nil if obj
// has none of that type. The error is for an object that cannot have conditions.
func Get(obj Object, conditionType string) (*metav1.Condition, error) {
	c, _, err := read(obj, conditionType)
	return c.DeepCopy(), err
}

// IsTrue reports whether a condition is True for obj's current generation.
//
// As for kubectl wait, a condition that names no generation is as old as
// status.observedGeneration.
func IsTrue(obj Object, conditionType string) bool {
	c, current, _ := read(obj, conditionType)
	return current && c.Status == metav1.ConditionTrue
}

// IsReady reports whether Ready is True for obj's current generation.
func IsReady(obj Object) bool { return IsTrue(obj, Ready) }

// read returns a condition, and whether it exists and describes obj's generation.
func read(obj Object, conditionType string) (c *metav1.Condition, current bool, err error) {
	status, err := shape.StatusOf(obj)
	if err != nil {
		return nil, false, err
	}
	return readIn(status, obj.GetGeneration(), conditionType)
}

func readIn(status shape.Status, generation int64, conditionType string) (c *metav1.Condition, current bool, err error) {
	if c, err = status.Condition(conditionType); c == nil {
		return nil, false, err
	}
	judged := status.Judged(c)
	return c, judged == 0 || judged == generation, nil
}
