package kstatus

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// AllCurrent says whether a parent may go on. It returns nil if every child is
// done, a terminal error if any has failed, and otherwise a waiting one. Return it
// from an Ensure step to wait for the children.
//
// Unlike [Of], it needs evidence. A Job must have completed, and a custom resource
// must have a condition or phase, such as Ready, that is not from an older
// generation. A kind that has no status is done when it exists. For any other kind,
// pass the child through [ByCondition], [ByField], [ByExistence] or [ByFunc].
func AllCurrent(children ...runtime.Object) error {
	type laggard struct {
		failed bool
		text   string
	}
	var laggards []laggard
	for _, child := range children {
		child, judge := ruleOf(child)
		obj, kind, err := identify(child)
		if err != nil {
			return retry.Terminal(err, retry.Reason("ChildUnreadable"))
		}
		v := Verdict{Terminating, "Resource scheduled for deletion"}
		if obj.GetDeletionTimestamp().IsZero() {
			v = judge(obj, kind)
		}
		if v.Status != Current {
			laggards = append(laggards, laggard{v.Status == Failed, text.Explain(kind.Kind+" "+obj.GetName()+" is "+string(v.Status), text.Line(v.Message, 256))})
		}
	}
	if laggards == nil {
		return nil
	}
	slices.SortFunc(laggards, func(a, b laggard) int {
		if a.failed == b.failed {
			return cmp.Compare(a.text, b.text) // A cache lists in random order.
		} else if a.failed {
			return -1
		}
		return 1
	})
	message := text.List(len(laggards), func(i int) string { return laggards[i].text })
	if len(children) > 1 {
		message = text.Explain(text.Tally(len(children)-len(laggards), len(children), "current"), message)
	}
	if laggards[0].failed {
		return retry.Terminal(errors.New(message), retry.Reason("ChildFailed"))
	}
	return retry.Waiting(errors.New(message), retry.Reason("ChildInProgress"))
}

var (
	done       = Verdict{Status: Current}
	unobserved = waiting("its controller has not seen the current generation yet")
)

func waiting(message string) Verdict { return Verdict{InProgress, message} }

const giveRule = "if that is normal for its kind, give a rule with kstatus.ByCondition, ByField, ByExistence or ByFunc"

// byKind is the rule for a child that was given none.
func byKind(obj shape.Object, kind schema.GroupVersionKind) Verdict {
	if isBuiltIn(kind.Group) {
		return judgeBuiltIn(obj, kind.Kind)
	}
	return judgeCustom(obj)
}

// judgeCustom judges a kind that Kubernetes does not define.
func judgeCustom(obj shape.Object) Verdict {
	if health.Observed(obj) == health.Stale {
		return unobserved
	}
	status, err := shape.StatusOf(obj)
	if err != nil {
		return waiting(err.Error())
	}
	e := health.Read(obj, health.Ignore{})
	if e.Sign != health.Negative {
		e = cmp.Or(objection(obj, status), e)
	}
	if e.Sign != health.Unknown {
		return verdictOf(e)
	}
	if _, loose := obj.(*unstructured.Unstructured); !loose {
		if t := shape.StatusType(obj); t == nil || t.Kind() == reflect.Struct && t.NumField() == 0 {
			return done
		}
		if _, observes := status.ObservedGeneration(); observes && status.IsZero() {
			return waiting("its controller has not seen it yet")
		}
	}
	return waiting("its status does not say that it is ready; " + giveRule)
}

// objections are conditions that are True while a new spec is rolled out, or while the
// child's controller cannot do its work.
var objections = strings.Fields(`Progressing Updating Upgrading UpdateInProgress UpgradeInProgress RollingUpdate RollingOut
	ScalingUp ScalingDown Restarting ReconcileError ReconcileFailed SyncError SyncFailed Unreachable`)

// objection returns what a parent must wait for even if the child is Ready. Many kinds
// stay Ready while they roll out, and Cluster API's leave status.ready set when they fail.
func objection(obj shape.Object, status shape.Status) health.Evidence {
	for _, c := range status.Conditions() {
		if slices.Contains(objections, c.Type) && health.IsTrue(&c) && !health.RolledOut(&c) {
			return health.OfCondition(obj, &c, health.Negative)
		}
	}
	for _, name := range []string{"failureMessage", "failureReason"} {
		if value := shape.Scalar(obj, "status", name); value != "" {
			return health.Evidence{Sign: health.Negative, Name: "status." + name, Value: value}
		}
	}
	return health.Evidence{}
}

// verdictOf calls only Stalled a failure: a controller may recover from anything else.
func verdictOf(e health.Evidence) Verdict {
	if e.Age == health.Stale {
		return waiting(e.Name + " describes an older generation")
	}
	if e.Sign == health.Positive {
		return done
	}
	v := waiting(e.Message())
	if e.Name == conditions.Stalled {
		v.Status = Failed
	}
	if e.Name == conditions.Stalled || e.Name == conditions.Reconciling {
		v.Message = cmp.Or(e.Detail, v.Message) // The status says the rest.
	}
	return v
}
