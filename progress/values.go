package progress

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/util/sets"
)

// values is the strings, numbers and booleans in some inputs, each as its JSON. Nil and
// an empty list or map are "null".
type values = sets.Set[string]

var zeroValues = sets.New(`""`, "0", "false", "null")

// valuesIn returns the values that inputs are made of, including those that omitempty hides.
func valuesIn(inputs []any) values { return collector{values: values{}}.of(inputs) }

// valuesFrom returns the values that can be taken from inputs. That adds the keys of
// maps, and what a lookup of a missing key gives.
func valuesFrom(inputs []any) values { return collector{values{}, true}.of(inputs) }

type collector struct {
	values  values
	lookups bool
}

// of needs inputs that have been encoded, and so have no cycle.
func (c collector) of(inputs []any) values {
	for _, input := range inputs {
		c.add(reflect.ValueOf(input))
	}
	return c.values
}

func (c collector) add(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.IsValid(), (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil():
		c.values.Insert("null")
	case kind == reflect.Interface:
		c.add(v.Elem())
	case encodesItself(v):
		c.addEncoded(v)
	case kind == reflect.Pointer:
		c.add(v.Elem())
	case kind == reflect.Struct:
		for _, index := range sightOf(position{v.Type(), v.CanAddr()}).fields {
			f, _ := v.FieldByIndexErr(index)
			c.add(f)
		}
	case kind == reflect.Map:
		c.addMap(v)
	case kind != reflect.Slice && kind != reflect.Array:
		data, _ := json.Marshal(v.Interface())
		c.values.Insert(string(data))
	case v.Len() == 0:
		c.values.Insert("null")
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		c.add(reflect.ValueOf(string(v.Bytes())))
	default:
		for i := range v.Len() {
			c.add(v.Index(i))
		}
	}
}

func (c collector) addMap(v reflect.Value) {
	if v.Len() == 0 {
		c.values.Insert("null")
	}
	if c.lookups {
		c.values.Insert(zeroValues.UnsortedList()...)
	}
	for entries := v.MapRange(); entries.Next(); {
		if c.add(entries.Value()); c.lookups {
			c.add(entries.Key())
		}
	}
}

func (c collector) addEncoded(v reflect.Value) {
	if v.CanAddr() {
		v = v.Addr()
	}
	data, _ := json.Marshal(v.Interface())
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var plain any
	_ = decoder.Decode(&plain)
	c.add(reflect.ValueOf(plain))
}

func encodesItself(v reflect.Value) bool {
	if v.CanAddr() && v.Kind() != reflect.Pointer {
		v = v.Addr()
	}
	return hasEncoder(v.Type())
}

func hasEncoder(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
