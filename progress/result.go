package progress

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/headway/headway/retry"
)

// result is the variable that a step's result is in.
type result interface {
	pointer() any
	restore(data string) error
}

type variable[V any] struct{ v *V }

func (r variable[V]) pointer() any { return r.v }

// restore replaces the value. Decoding into it would merge maps and keep omitted fields.
func (r variable[V]) restore(data string) error {
	var value V
	err := json.Unmarshal([]byte(data), &value)
	if err == nil {
		*r.v = value
	}
	return err
}

func encodeResult(result any) (string, error) {
	data, err := encode(result)
	if err == nil && len(data) > maxKept {
		err = fmt.Errorf("it is %d bytes of JSON, over the limit of %d: keep less", len(data), maxKept)
	}
	if err != nil {
		return "", retry.Terminal(fmt.Errorf("its result cannot be kept: %w", err), retry.Reason(reasonMisuse))
	}
	return string(data), nil
}

// existingResult takes what is in the variable as the result of a step that is done
// without one. An empty variable would be copied over the real value in the status.
func existingResult(v result) (string, error) {
	if reflect.ValueOf(v.pointer()).Elem().IsZero() {
		return "", errors.New("it is done but has no result to hand back: put the existing value into the variable before the call, or Forget the step to run it again")
	}
	return encodeResult(v.pointer())
}
