package progress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// maxKept is the most JSON that a record keeps as a step's input, or as its result.
const maxKept = 4 << 10

// encode returns a value's JSON. It refuses what JSON would lose without a word,
// because two different inputs would then look the same.
func encode(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil { // Its text may quote the value.
		if typeErr := (*json.UnsupportedTypeError)(nil); errors.As(err, &typeErr) {
			return nil, fmt.Errorf("JSON has no form for a %v: pass plain data", typeErr.Type)
		}
		return nil, errors.New("it holds a NaN, a cycle or a value whose MarshalJSON fails: pass plain data")
	}
	if replacesBytes(data) {
		return nil, errors.New("it holds a string that is not UTF-8: pass binary data as []byte")
	}
	if t := opaqueIn(reflect.ValueOf(value)); t != nil {
		return nil, fmt.Errorf("%v has data in an unexported field, which JSON cannot see: export the fields, pass their values, or pass a pointer if that has a MarshalJSON", t)
	}
	return data, nil
}

// replacesBytes finds the escape that encoding/json writes for an invalid byte
// only; a real U+FFFD is written as it is.
func replacesBytes(data []byte) bool {
	escape := []byte(`\ufffd`)
	return bytes.Contains(data, escape) && bytes.Contains(bytes.ReplaceAll(data, []byte(`\\`), nil), escape)
}
