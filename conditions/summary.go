package conditions

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// Requirement is a condition that Ready depends on.
type Requirement struct {
	Type string
	// Negative is set for a condition that is good when False, such as Degraded.
	Negative bool
}

// Summary returns nil if obj's conditions meet all requirements, and otherwise a
// waiting error, fit for [Conclude], that names those that do not and has the
// first one's reason.
//
// A condition that is missing, Unknown or not stamped with obj's generation never
// meets a requirement, whatever its polarity. A Go condition type that has no
// observedGeneration cannot be stamped, so its conditions count as they stand.
func Summary(obj Object, requirements ...Requirement) error {
	var reason string
	var unmet []string
	for _, r := range requirements {
		good := metav1.ConditionTrue
		if r.Negative {
			good = metav1.ConditionFalse
		}
		switch c, _, err := read(obj, r.Type); {
		case err != nil:
			return retry.Terminal(err)
		case c == nil:
			reason = cmp.Or(reason, "NotReported")
			unmet = append(unmet, r.Type+" is not reported yet")
		case c.ObservedGeneration != obj.GetGeneration() && stamps(obj):
			reason = cmp.Or(reason, "Stale")
			unmet = append(unmet, r.Type+" is not stamped with the current generation")
		case c.Status != good:
			reason = cmp.Or(reason, c.Reason)
			unmet = append(unmet, text.Explain(r.Type+" is "+string(c.Status), text.Line(c.Message, maxDetail)))
		}
	}
	if unmet == nil {
		return nil
	}
	return retry.Waiting(errors.New(text.List(len(unmet), func(i int) string { return unmet[i] })), retry.Reason(reason))
}

func stamps(obj Object) bool {
	status, _ := shape.StatusOf(obj)
	return status.StampsConditions()
}
