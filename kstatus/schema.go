package kstatus

import (
	"encoding/json"
	"reflect"
	"slices"
)

// node is a part of an OpenAPI schema. A nil node is for a value that the server prunes.
type node struct {
	Type                 string
	Properties           map[string]*node
	Items                *node
	AdditionalProperties json.RawMessage // A schema or a boolean.
	Default              any
	KeepsUnknown         bool `json:"x-kubernetes-preserve-unknown-fields"`
	IntOrString          bool `json:"x-kubernetes-int-or-string"`

	Required                           []string
	Enum                               []any
	Format, Pattern                    string
	Minimum, Maximum                   *float64
	ExclusiveMinimum, ExclusiveMaximum bool
	MinLength, MinItems, MinProperties float64
	MaxLength, MaxItems                *float64
}

var keepsAll = &node{KeepsUnknown: true}

func (n *node) field(name string) *node {
	switch {
	case n == nil:
		return nil
	case n.Properties[name] != nil:
		return n.Properties[name]
	case n.KeepsUnknown:
		return keepsAll
	}
	return nil
}

// element returns the schema of a list's items or of a map's values.
func (n *node) element() *node {
	var values node
	switch {
	case n == nil:
		return nil
	case n.Items != nil:
		return n.Items
	case json.Unmarshal(n.AdditionalProperties, &values) == nil:
		return &values
	case n.KeepsUnknown:
		return keepsAll
	}
	return nil
}

func (n *node) missing(fields []string) (missing []string) {
	for _, name := range fields {
		if n.field(name) == nil {
			missing = append(missing, name)
		}
	}
	return missing
}

func (n *node) inRange(v float64) bool {
	return (n.Minimum == nil || v > *n.Minimum || v == *n.Minimum && !n.ExclusiveMinimum) &&
		(n.Maximum == nil || v < *n.Maximum || v == *n.Maximum && !n.ExclusiveMaximum)
}

func (n *node) lists(value any) bool {
	return slices.ContainsFunc(n.Enum, func(allowed any) bool { return reflect.DeepEqual(allowed, value) })
}
