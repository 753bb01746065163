package kstatus

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
)

// Check lists every way in which the status of a custom resource breaks the
// conventions that its readers rely on. Every version of an object should pass,
// also one whose spec has changed since the controller last saw it.
func Check(obj runtime.Object) []error {
	u, err := toUnstructured(obj)
	if err != nil {
		return []error{err}
	}
	r, err := reportOn(obj, u)
	if err != nil {
		return []error{fmt.Errorf("the status is malformed: %w", err)}
	}
	r.ready = meta.FindStatusCondition(r.Conditions, conditions.Ready)
	if r.ObservedGeneration == nil && r.ready == nil && meta.IsStatusConditionTrue(r.Conditions, conditions.Reconciling) {
		return r.valid() // The default that CheckCRD gives where observedGeneration cannot be -1.
	}
	for _, conditionType := range []string{conditions.Reconciling, conditions.Stalled} {
		if c := meta.FindStatusCondition(r.Conditions, conditionType); c != nil {
			r.causes = append(r.causes, c)
		}
	}
	var findings []error
	for _, rule := range []func() []error{r.valid, r.observed, r.notFromFuture, r.stampedTogether, r.oneCause, r.readyAgrees} {
		findings = append(findings, rule()...)
	}
	return findings
}

// reportOn reads the status from u, which is obj as unstructured.
func reportOn(obj runtime.Object, u *unstructured.Unstructured) (*report, error) {
	var parsed struct {
		Status reported `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &parsed); err != nil {
		return nil, err
	}
	r := &report{reported: parsed.Status, generation: u.GetGeneration()}
	status, err := shape.StatusOf(obj)
	r.standard = err == nil && status.HasStandardConditions()
	r.stamped = r.standard || slices.ContainsFunc(r.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != 0 })
	return r, nil
}

type reported struct {
	ObservedGeneration *int64             `json:"observedGeneration"`
	Conditions         []metav1.Condition `json:"conditions"`
}

// report is a status, with one method for each rule.
type report struct {
	reported
	generation int64
	standard   bool // The conditions are known to be metav1.Condition.
	stamped    bool // The conditions have a field for the generation.
	ready      *metav1.Condition
	causes     []*metav1.Condition // Reconciling and Stalled, if present.
}

func (r *report) valid() (findings []error) {
	for _, invalid := range validation.ValidateConditions(r.Conditions, field.NewPath("status", "conditions")) {
		if r.standard || invalid.Type != field.ErrorTypeRequired { // Another condition type may lack the field.
			findings = append(findings, invalid)
		}
	}
	return findings
}

func (r *report) observed() []error {
	switch {
	case r.generation == 0:
		return nil
	case r.ObservedGeneration == nil && r.ready == nil:
		return finding("there is no status.observedGeneration, so the object reads as Current before its controller has run: " + addDefault)
	case r.ObservedGeneration == nil && r.atWork():
	case r.ObservedGeneration == nil:
		return finding("there is no status.observedGeneration, so an old verdict reads as current")
	case *r.ObservedGeneration > 0 && r.ready == nil:
		return finding("a generation was observed, but there is no Ready condition")
	}
	return nil
}

func (r *report) notFromFuture() (findings []error) {
	if r.ObservedGeneration != nil && *r.ObservedGeneration > r.generation {
		findings = append(findings, fmt.Errorf("status.observedGeneration is %d, beyond the generation %d", *r.ObservedGeneration, r.generation))
	}
	for _, c := range r.Conditions {
		if c.ObservedGeneration > r.generation {
			findings = append(findings, fmt.Errorf("%s is stamped with generation %d, beyond the generation %d", c.Type, c.ObservedGeneration, r.generation))
		}
	}
	return findings
}

// atWork reports whether the object is Reconciling. observedGeneration may lag behind the
// conditions then, since the verdict is InProgress either way.
func (r *report) atWork() bool {
	return meta.IsStatusConditionTrue(r.Conditions, conditions.Reconciling)
}

func (r *report) stampedTogether() (findings []error) {
	for _, c := range append([]*metav1.Condition{r.ready}, r.causes...) {
		if c != nil && r.stamped && r.ObservedGeneration != nil && c.ObservedGeneration != *r.ObservedGeneration &&
			(!r.atWork() || c.ObservedGeneration < *r.ObservedGeneration) {
			findings = append(findings, fmt.Errorf("%s is stamped with generation %d, but status.observedGeneration is %d", c.Type, c.ObservedGeneration, *r.ObservedGeneration))
		}
	}
	return findings
}

func (r *report) oneCause() (findings []error) {
	if len(r.causes) > 1 {
		findings = finding("both Reconciling and Stalled are present, so the verdict depends on their order")
	}
	for _, c := range r.causes {
		if c.Status != metav1.ConditionTrue {
			findings = append(findings, fmt.Errorf("%s is %s: remove it when it is not True", c.Type, c.Status))
		}
	}
	return findings
}

func (r *report) readyAgrees() (findings []error) {
	explained := false
	// Where conditions have no message, Unknown tells the library's Ready from a function's own.
	unready := r.ready != nil && (r.ready.Status == metav1.ConditionFalse || r.ready.Status == metav1.ConditionUnknown && r.ready.Message == "" && !r.standard)
	for _, c := range r.causes {
		if c.Status != metav1.ConditionTrue {
			continue
		}
		if explained = true; !unready {
			findings = append(findings, fmt.Errorf("%s is True, but Ready is not False", c.Type))
		}
	}
	if r.ready != nil && r.ready.Status != metav1.ConditionTrue && !explained {
		findings = append(findings, fmt.Errorf("the Ready condition is %s, but neither Reconciling nor Stalled says whether to keep waiting", r.ready.Status))
	}
	return findings
}

func finding(text string) []error { return []error{errors.New(text)} }
