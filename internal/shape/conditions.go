package shape

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var (
	conditionType = reflect.TypeFor[metav1.Condition]()
	listPointer   = reflect.TypeFor[*[]metav1.Condition]()
)

const conditionsField = "Conditions []metav1.Condition `json:\"conditions,omitempty\"`"

// CheckConditions reports an object whose conditions cannot be written.
func (s Status) CheckConditions() error {
	switch {
	case s.isLoose():
		_, err := s.looseList()
		return err
	case s.layout.standardConditions:
		return nil
	}
	return s.lacks(conditionsField)
}

func (s Status) typedConditions() []metav1.Condition {
	v := s.layout.conditions.in(s.value, false)
	if !v.IsValid() {
		return nil
	}
	if list, ok := reflect.TypeAssert[[]metav1.Condition](v); ok {
		return list
	}
	return *s.typedList()
}

// typedList returns the field itself, to add to or remove from.
func (s Status) typedList() *[]metav1.Condition {
	pointer := s.layout.conditions.in(s.value, true).Addr()
	if pointer.Type() != listPointer {
		pointer = pointer.Convert(listPointer) // A named slice type.
	}
	return pointer.Interface().(*[]metav1.Condition)
}

// looseList returns the conditions as JSON values. It also reads typed objects
// that have a condition type of their own, as Deployments and Pods do.
func (s Status) looseList() ([]any, error) {
	if s.isLoose() {
		value := s.Map(false)["conditions"]
		list, ok := value.([]any)
		if !ok && value != nil {
			return nil, fmt.Errorf("status.conditions is a %T: it must be a list", value)
		}
		return list, nil
	}
	if t := s.layout.conditions.typ; t == nil || t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Struct {
		return nil, s.lacks(conditionsField)
	}
	var list []any
	for v, i := s.layout.conditions.in(s.value, false), 0; v.IsValid() && i < v.Len(); i++ {
		item, err := runtime.DefaultUnstructuredConverter.ToUnstructured(v.Index(i).Addr().Interface())
		if err != nil {
			return nil, fmt.Errorf("reading status.conditions: %w", err)
		}
		list = append(list, item)
	}
	return list, nil
}

// Condition returns the condition of the given type, or nil. The caller must not
// edit or keep it.
func (s Status) Condition(conditionType string) (*metav1.Condition, error) {
	if !s.isLoose() && s.layout.standardConditions {
		return meta.FindStatusCondition(s.typedConditions(), conditionType), nil
	}
	list, err := s.looseList()
	if i := indexOf(list, conditionType); i >= 0 {
		return fromLoose(list[i].(map[string]any)), nil
	}
	return nil, err
}

// PutCondition replaces the condition of c's type in its place, or appends c.
// It needs a status that passes CheckConditions.
func (s Status) PutCondition(c metav1.Condition) {
	if !s.isLoose() {
		if old := meta.FindStatusCondition(s.typedConditions(), c.Type); old != nil {
			*old = c
		} else {
			list := s.typedList()
			*list = append(*list, c)
		}
		return
	}
	fields := map[string]any{
		"type": c.Type, "status": string(c.Status), "reason": c.Reason, "message": c.Message,
		"observedGeneration": c.ObservedGeneration, "lastTransitionTime": c.LastTransitionTime.ToUnstructured(),
	}
	list, _ := s.looseList()
	if i := indexOf(list, c.Type); i >= 0 {
		maps.Copy(list[i].(map[string]any), fields)
	} else {
		s.Map(true)["conditions"] = append(list, fields)
	}
}

// RemoveCondition reports whether there was a condition to remove. It needs a
// status that passes CheckConditions.
func (s Status) RemoveCondition(conditionType string) bool {
	if !s.isLoose() {
		return meta.FindStatusCondition(s.typedConditions(), conditionType) != nil && meta.RemoveStatusCondition(s.typedList(), conditionType)
	}
	list, _ := s.looseList()
	found := indexOf(list, conditionType) >= 0
	if found {
		s.Map(true)["conditions"] = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return hasType(item, conditionType) })
	}
	return found
}

func indexOf(list []any, conditionType string) int {
	return slices.IndexFunc(list, func(item any) bool { return hasType(item, conditionType) })
}

func hasType(item any, conditionType string) bool {
	fields, _ := item.(map[string]any)
	name, ok := fields["type"].(string)
	return ok && name == conditionType
}

func fromLoose(fields map[string]any) *metav1.Condition {
	str := func(name string) string { s, _ := fields[name].(string); return s }
	generation, _ := integer(fields["observedGeneration"])
	since, _ := time.Parse(time.RFC3339, str("lastTransitionTime")) // Zero if unreadable, and then set anew.
	return &metav1.Condition{
		Type: str("type"), Status: metav1.ConditionStatus(str("status")), Reason: str("reason"), Message: str("message"),
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(since),
	}
}
