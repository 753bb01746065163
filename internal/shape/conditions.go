package shape

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conditions come in three forms: a list of metav1.Condition, which is used directly;
// a list of another Go type, through its conditionLayout; and unstructured JSON values.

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
	_, _, err := s.foreignList()
	if err == nil && strings.HasPrefix(indirect(s.layout.status.typ).PkgPath(), "k8s.io/api/") {
		return fmt.Errorf("the conditions of %v belong to Kubernetes, and are only read", s.layout.typ)
	}
	return err
}

// HasStandardConditions reports whether the conditions are a list of metav1.Condition.
func (s Status) HasStandardConditions() bool { return !s.isLoose() && s.layout.standardConditions }

// StampsConditions is false for a Go condition type that has no observedGeneration.
func (s Status) StampsConditions() bool {
	return s.conditionsHave(func(l *conditionLayout) field { return l.generation })
}

// KeepsMessages is false for a Go condition type that has no message.
func (s Status) KeepsMessages() bool {
	return s.conditionsHave(func(l *conditionLayout) field { return l.message })
}

func (s Status) conditionsHave(part func(*conditionLayout) field) bool {
	if s.isLoose() || s.layout.standardConditions {
		return true
	}
	l, _, err := s.foreignList()
	return err == nil && part(l).typ != nil
}

func (s Status) typedConditions() []metav1.Condition {
	if s.layout.direct {
		list, _ := reflect.TypeAssert[[]metav1.Condition](s.value.Field(s.layout.conditions.index[0]))
		return list
	}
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

// foreignList returns a list of another Go type. It is the invalid Value if the
// status is nil.
func (s Status) foreignList() (*conditionLayout, reflect.Value, error) {
	if t := s.layout.conditions.typ; t != nil {
		if l := conditionLayouts.of(t, newConditionLayout); l != nil {
			return l, s.layout.conditions.in(s.value, false), nil
		}
		return nil, reflect.Value{}, fmt.Errorf(`status.conditions of %v is a %v: it must be a list of structs with the strings "type" and "status"`, s.layout.typ, t)
	}
	return nil, reflect.Value{}, s.lacks(conditionsField)
}

func (s Status) looseList() ([]any, error) {
	value := s.Map(false)["conditions"]
	list, ok := value.([]any)
	if !ok && value != nil {
		return nil, fmt.Errorf("status.conditions is a %T: it must be a list", value)
	}
	return list, nil
}

// Conditions returns all conditions, or none if they cannot be read. The caller
// must not edit or keep them.
func (s Status) Conditions() (all []metav1.Condition) {
	switch {
	case s.isLoose():
		list, _ := s.looseList()
		for _, item := range list {
			if fields, ok := item.(map[string]any); ok {
				all = append(all, fromLoose(fields))
			}
		}
	case s.layout.standardConditions:
		return s.typedConditions()
	case s.layout.conditions.typ != nil:
		l, list, _ := s.foreignList()
		for i := 0; list.IsValid() && i < list.Len(); i++ {
			if c := l.read(list.Index(i)); c.Type != "" {
				all = append(all, c)
			}
		}
	}
	return all
}

// QuickCondition is a shortcut to [Status.Condition] for the usual type. It may return nil for a condition that is there.
func QuickCondition(obj Object, conditionType string) *metav1.Condition {
	if l := lastLayout.Load(); l.isDirectFor(obj) {
		if v := reflect.ValueOf(obj).Elem(); v.IsValid() {
			list, _ := reflect.TypeAssert[[]metav1.Condition](v.Field(l.status.index[0]).Field(l.conditions.index[0]))
			return meta.FindStatusCondition(list, conditionType)
		}
	}
	return nil
}

// IsConditionsOf reports whether the value is the very list that a typed object has its conditions in.
func IsConditionsOf(obj Object, value any) bool {
	given := reflect.ValueOf(value)
	if given.Kind() != reflect.Slice || given.Len() == 0 {
		return false
	}
	s, _ := StatusOf(obj)
	if s.layout == nil {
		return false
	}
	own := s.layout.conditions.in(s.value, false)
	return own.Kind() == reflect.Slice && own.Pointer() == given.Pointer()
}

// Condition returns the condition of the given type, or nil. Fields that the Go
// type lacks are zero. The caller must not edit or keep it.
func (s Status) Condition(conditionType string) (*metav1.Condition, error) {
	switch {
	case s.isLoose():
		list, err := s.looseList()
		if i := indexOf(list, conditionType); i >= 0 {
			c := fromLoose(list[i].(map[string]any))
			return &c, nil
		}
		return nil, err
	case s.layout.standardConditions:
		return meta.FindStatusCondition(s.typedConditions(), conditionType), nil
	}
	l, list, err := s.foreignList()
	if i := l.index(list, conditionType); i >= 0 {
		c := l.read(list.Index(i))
		return &c, nil
	}
	return nil, err
}

// PutCondition updates the condition of c's type in its place, or appends c. It
// writes the fields that the Go type has, keeps the others, and reports whether
// anything changed. It needs a status that passes CheckConditions.
func (s Status) PutCondition(c metav1.Condition) (changed bool) {
	switch {
	case s.isLoose():
		return s.putLoose(&c)
	case !s.layout.standardConditions:
		return s.putForeign(&c)
	}
	if old := meta.FindStatusCondition(s.typedConditions(), c.Type); old != nil {
		changed, *old = *old != c, c
		return changed
	}
	list := s.typedList()
	*list = append(*list, c)
	return true
}

func (s Status) putForeign(c *metav1.Condition) bool {
	l, list, _ := s.foreignList()
	i := l.index(list, c.Type)
	if i < 0 {
		list = s.layout.conditions.in(s.value, true)
		i = list.Len()
		list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	}
	return l.write(list.Index(i), c)
}

func (s Status) putLoose(c *metav1.Condition) bool {
	fields := map[string]any{
		"type": c.Type, "status": string(c.Status), "reason": c.Reason, "message": c.Message,
		"observedGeneration": c.ObservedGeneration, "lastTransitionTime": c.LastTransitionTime.ToUnstructured(),
	}
	list, _ := s.looseList()
	if i := indexOf(list, c.Type); i >= 0 {
		item := list[i].(map[string]any)
		old := fromLoose(item)
		maps.Copy(item, fields)
		return !sameCondition(old, fromLoose(item))
	}
	s.Map(true)["conditions"] = append(list, fields)
	return true
}

// RemoveCondition reports whether there was a condition to remove. It needs a
// status that passes CheckConditions.
func (s Status) RemoveCondition(conditionType string) (found bool) {
	switch {
	case s.isLoose():
		list, _ := s.looseList()
		if found = indexOf(list, conditionType) >= 0; found {
			s.Map(true)["conditions"] = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return hasType(item, conditionType) })
		}
		return found
	case s.layout.standardConditions:
		return meta.FindStatusCondition(s.typedConditions(), conditionType) != nil && meta.RemoveStatusCondition(s.typedList(), conditionType)
	}
	l, list, _ := s.foreignList()
	for i := l.index(list, conditionType); i >= 0; i = l.index(list, conditionType) {
		list.Set(reflect.AppendSlice(list.Slice3(0, i, i), list.Slice(i+1, list.Len())))
		found = true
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

func fromLoose(fields map[string]any) metav1.Condition {
	str := func(name string) string { s, _ := fields[name].(string); return s }
	generation, _ := integer(fields["observedGeneration"])
	since, _ := time.Parse(time.RFC3339, str("lastTransitionTime")) // Zero if unreadable, and then set anew.
	return metav1.Condition{
		Type: str("type"), Status: metav1.ConditionStatus(str("status")), Reason: str("reason"), Message: str("message"),
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(since),
	}
}
