package status

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/headway/headway/internal/shape"
)

// ErrUnencodable is for a status that cannot be sent.
var ErrUnencodable = errors.New("the status cannot be encoded as JSON: look for a NaN, or a value of the wrong type")

// Change is the fields and conditions in which two statuses differ, as they are in
// each. The zero Change is none.
type Change struct{ before, after object }

// Ignore names what a Change leaves out, because the library writes it itself.
type Ignore struct {
	Conditions []string
	Fields     []string
}

// Between returns the change from one object's status to another's.
func Between[T shape.Object](before, after T, ignore Ignore) (Change, error) {
	from, to, err := decodeBoth(before, after, Differing(before, after))
	c := Change{from, to}.Without(ignore.Fields)
	return c.WithoutConditions(func(conditionType string) bool { return slices.Contains(ignore.Conditions, conditionType) }), err
}

// Empty reports whether c changes nothing.
func (c Change) Empty() bool { return len(c.before)+len(c.after) == 0 }

// Fields returns the names of the fields that c changes.
func (c Change) Fields() []string { return keysOf(c.before, c.after) }

// Conditions returns the types of the conditions that c sets.
func (c Change) Conditions() []string {
	list, _ := conditionsIn(c.after["conditions"])
	return list.types
}

// Without returns c with no change to the named fields.
func (c Change) Without(names []string) Change {
	kept := Change{object{}, object{}}
	for _, name := range keysOf(c.before, c.after) {
		if !slices.Contains(names, name) && !sameJSON(c.before[name], c.after[name]) {
			kept.before[name], kept.after[name] = c.before[name], c.after[name]
		}
	}
	return kept
}

// WithoutConditions returns c with no change to the conditions for which drop is true.
func (c Change) WithoutConditions(drop func(conditionType string) bool) Change {
	from, fromOK := conditionsIn(c.before["conditions"])
	to, toOK := conditionsIn(c.after["conditions"])
	if !fromOK || !toOK {
		return c
	}
	changed := func(conditionType string) bool {
		return !sameJSON(from.byType[conditionType], to.byType[conditionType]) && !drop(conditionType)
	}
	c = c.Without([]string{"conditions"})
	if before, after := from.items(changed), to.items(changed); len(before)+len(after) > 0 {
		c.before["conditions"], c.after["conditions"] = before, after
	}
	return c
}

// OnlyMessages reports whether c changes nothing but the messages of conditions.
func (c Change) OnlyMessages() bool {
	from, _ := conditionsIn(c.before["conditions"])
	to, _ := conditionsIn(c.after["conditions"])
	return c.WithoutConditions(func(conditionType string) bool {
		before, _ := from.byType[conditionType].(object)
		after, _ := to.byType[conditionType].(object)
		patch := mergePatch(before, after)
		delete(patch, "message")
		delete(patch, "lastTransitionTime") // Some helpers move it with the message.
		return len(patch) == 0
	}).Empty()
}

// Apply makes the change in obj's status. With yield set, a value that has also
// changed there stays as it is.
func (c Change) Apply(obj shape.Object, yield bool) error {
	if c.Empty() {
		return nil
	}
	names := c.Fields()
	current, err := decode(obj, names)
	if err != nil {
		return err
	}
	merged := mergeObjects(c.before, c.after, current, yield)
	if conditions, ok := mergeConditions(c.before["conditions"], c.after["conditions"], current["conditions"], yield); ok {
		merged["conditions"] = conditions
	}
	data, err := json.Marshal(merged)
	if err != nil || shape.SetStatusJSON(obj, names, data) != nil {
		return ErrUnencodable
	}
	return nil
}

// decode returns the named fields of obj's status as JSON values.
func decode(obj shape.Object, names []string) (fields object, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	data, err := shape.StatusJSON(obj, names)
	if err != nil || utiljson.Unmarshal(data, &fields) != nil {
		return nil, ErrUnencodable
	}
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	return fields, nil
}

func decodeBoth(before, after shape.Object, names []string) (from, to object, err error) {
	if from, err = decode(before, names); err == nil {
		to, err = decode(after, names)
	}
	if err != nil {
		return nil, nil, err
	}
	return from, to, nil
}
