package kstatus

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/retry"
)

// rule judges a child that is not being deleted.
type rule func(shape.Object, schema.GroupVersionKind) Verdict

// ruled is a child with the rule that its author gave.
type ruled struct {
	runtime.Object
	rule rule
}

// ruleOf returns the child itself, and its rule.
func ruleOf(child runtime.Object) (runtime.Object, rule) {
	if r, ok := child.(ruled); ok {
		child, _ = ruleOf(r.Object)
		return child, r.rule
	}
	return child, byKind
}

// ByExistence marks a child, for [AllCurrent], as done whatever its status says.
func ByExistence(child runtime.Object) runtime.Object {
	return ruled{child, func(shape.Object, schema.GroupVersionKind) Verdict { return done }}
}

// ByCondition marks a child, for [AllCurrent], as done when the condition is True
// for its current generation.
func ByCondition(child runtime.Object, conditionType string) runtime.Object {
	conditionType = strings.TrimSpace(conditionType)
	return byStatus(child, func(obj shape.Object) Verdict {
		var all []metav1.Condition
		if status, err := shape.StatusOf(obj); err == nil {
			all = status.Conditions()
		}
		i := slices.IndexFunc(all, func(c metav1.Condition) bool { return strings.EqualFold(c.Type, conditionType) })
		if i < 0 {
			return waiting(conditionType + " is not reported yet")
		}
		sign := health.Negative
		if strings.EqualFold(string(all[i].Status), string(metav1.ConditionTrue)) {
			sign = health.Positive
		}
		return verdictOf(health.OfCondition(obj, &all[i], sign))
	})
}

// ByField marks a child, for [AllCurrent], as done when a string, number or boolean
// has the value or one of the alternatives, in any letter case. The path is made of
// JSON names and dots, as in "status.phase".
func ByField(child runtime.Object, path, value string, alternatives ...string) runtime.Object {
	path = strings.Trim(path, " {.}") // As in kubectl's {.status.phase}.
	values := append([]string{value}, alternatives...)
	return byStatus(child, func(obj shape.Object) Verdict {
		got := strings.TrimSpace(shape.Scalar(obj, strings.Split(path, ".")...))
		if slices.ContainsFunc(values, func(want string) bool { return strings.EqualFold(strings.TrimSpace(want), got) }) {
			return done
		}
		if got == "" {
			got = "not set"
		}
		return waiting(path + " is " + got + ", and must be " + strings.Join(values, " or "))
	})
}

// ByFunc marks a child, for [AllCurrent], as done when judge returns nil. A terminal
// error means that the child has failed, and any other that it is not done yet.
// judge is not called while status.observedGeneration names another generation.
func ByFunc[T runtime.Object](child T, judge func(T) error) runtime.Object {
	return ruled{child, func(obj shape.Object, _ schema.GroupVersionKind) Verdict {
		if health.Observed(obj) == health.Stale {
			return unobserved
		}
		switch err := judge(child); {
		case err == nil:
			return done
		case retry.IsTerminal(err):
			return Verdict{Failed, errtree.Text(err)}
		default:
			return waiting(errtree.Text(err))
		}
	}}
}

// byStatus is for rules that can only say "done" or "not yet". A child that has
// failed by the rule of its kind will not get done by waiting.
func byStatus(child runtime.Object, judge func(shape.Object) Verdict) runtime.Object {
	return ruled{child, func(obj shape.Object, kind schema.GroupVersionKind) Verdict {
		if health.Observed(obj) == health.Stale {
			return unobserved
		}
		v := judge(obj)
		if v.Status != Current {
			if usual := byKind(obj, kind); usual.Status == Failed {
				return usual
			}
		}
		return v
	}}
}
