package shape

import (
	"encoding/json"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// conditionLayout is where a condition type other than metav1.Condition keeps the
// standard fields. One that it lacks, or has with an unusable Go type, is absent.
type conditionLayout struct {
	name, status, reason, message, generation, since field
}

var conditionLayouts typeCache[*conditionLayout]

// newConditionLayout returns nil unless list is a slice of structs, or of pointers
// to structs, with the strings "type" and "status".
func newConditionLayout(list reflect.Type) *conditionLayout {
	if list.Kind() != reflect.Slice {
		return nil
	}
	fields := jsonFields(list.Elem(), nil)
	pick := func(name string, usable func(reflect.Value) bool) field {
		if f := fields[name]; f.typ != nil && usable(reflect.New(indirect(f.typ)).Elem()) {
			return f
		}
		return field{}
	}
	isString := func(v reflect.Value) bool { return v.Kind() == reflect.String }
	l := &conditionLayout{
		name: pick("type", isString), status: pick("status", isString),
		reason: pick("reason", isString), message: pick("message", isString),
		generation: pick("observedGeneration", isInteger), since: pick("lastTransitionTime", holdsTime),
	}
	if l.name.typ == nil || l.status.typ == nil {
		return nil
	}
	return l
}

// index returns the place of a condition type in the list, or -1.
func (l *conditionLayout) index(list reflect.Value, conditionType string) int {
	for i := 0; list.IsValid() && i < list.Len(); i++ {
		if name := l.name.get(list.Index(i)); name.IsValid() && name.String() == conditionType {
			return i
		}
	}
	return -1
}

func (l *conditionLayout) read(item reflect.Value) metav1.Condition {
	str := func(f *field) string {
		if v := f.get(item); v.IsValid() {
			return v.String()
		}
		return ""
	}
	return metav1.Condition{
		Type: str(&l.name), Status: metav1.ConditionStatus(str(&l.status)), Reason: str(&l.reason), Message: str(&l.message),
		ObservedGeneration: getInteger(l.generation.get(item)), LastTransitionTime: metav1.NewTime(getTime(l.since.get(item))),
	}
}

// write sets the fields that the type has, and reports whether any changed.
func (l *conditionLayout) write(item reflect.Value, c *metav1.Condition) bool {
	old := l.read(item)
	l.name.renew(item, func(v reflect.Value) { v.SetString(c.Type) })
	l.status.renew(item, func(v reflect.Value) { v.SetString(string(c.Status)) })
	l.reason.renew(item, func(v reflect.Value) { v.SetString(c.Reason) })
	l.message.renew(item, func(v reflect.Value) { v.SetString(c.Message) })
	l.generation.renew(item, func(v reflect.Value) { setInteger(v, c.ObservedGeneration) })
	if !old.LastTransitionTime.Equal(&c.LastTransitionTime) {
		l.since.renew(item, func(v reflect.Value) { setTime(v, c.LastTransitionTime.Time) })
	}
	return !sameCondition(old, l.read(item))
}

func sameCondition(a, b metav1.Condition) bool {
	sameTime := a.LastTransitionTime.Equal(&b.LastTransitionTime)
	a.LastTransitionTime = b.LastTransitionTime
	return sameTime && a == b
}

// get returns the field's value, through a pointer if it is one, or the invalid Value.
func (f *field) get(v reflect.Value) reflect.Value { return follow(f.in(v, false), false) }

// renew zeroes a field that is not absent, and has fill set it. A pointer gets a new
// target, since the old one may be shared.
func (f *field) renew(v reflect.Value, fill func(reflect.Value)) {
	if target := f.in(v, true); target.IsValid() {
		target.SetZero()
		fill(follow(target, true))
	}
}

func isInteger(v reflect.Value) bool { return v.CanInt() || v.CanUint() }

func getInteger(v reflect.Value) int64 {
	switch {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	}
	return 0
}

func setInteger(v reflect.Value, n int64) {
	if v.CanInt() {
		v.SetInt(n)
	} else {
		v.SetUint(uint64(max(n, 0)))
	}
}

// holdsTime reports whether a time survives in a value of v's type.
func holdsTime(v reflect.Value) bool {
	probe := time.Unix(1e9, 0)
	setTime(v, probe)
	return getTime(v).Equal(probe)
}

// getTime reads any type whose JSON is an RFC 3339 time. Anything else is the zero time.
func getTime(v reflect.Value) (t time.Time) {
	if !v.IsValid() {
		return t
	}
	if standard, ok := reflect.TypeAssert[*metav1.Time](v.Addr()); ok {
		return standard.Time
	}
	if data, err := json.Marshal(v.Addr().Interface()); err != nil || t.UnmarshalJSON(data) != nil {
		return time.Time{}
	}
	return t
}

// setTime sets whole seconds, in a type that passes holdsTime.
func setTime(v reflect.Value, t time.Time) {
	if t = t.UTC().Truncate(time.Second); v.Kind() == reflect.String {
		v.SetString(t.Format(time.RFC3339))
		return
	}
	// The fraction is for metav1.MicroTime, which reads no other form.
	_ = json.Unmarshal([]byte(`"`+t.Format(metav1.RFC3339Micro)+`"`), v.Addr().Interface())
}
