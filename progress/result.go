package progress

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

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
	if json.Unmarshal([]byte(data), &value) != nil {
		return fmt.Errorf("its stored result does not fit a %T: restore the type, or change the step's input to run it again", r.v)
	}
	*r.v = value
	return nil
}

// results is the variables of the keys of an Each.
type results interface {
	of(key string) result
	release(key string)
}

type variables[V any] map[string]*V

func (m variables[V]) variable(key string) variable[V] {
	if m[key] == nil {
		m[key] = new(V)
	}
	return variable[V]{m[key]}
}

func (m variables[V]) of(key string) result {
	m.variable(key)
	return entry[V]{m, key}
}

// entry is the variable of one key. It reads the map each time, as a handler may store another pointer there.
type entry[V any] struct {
	m   variables[V]
	key string
}

func (e entry[V]) pointer() any { return e.m.variable(e.key).pointer() }

func (e entry[V]) restore(data string) error { return e.m.variable(e.key).restore(data) }

func (m variables[V]) release(key string) { delete(m, key) }

// partialPrefix sets what an unfinished attempt has left apart from the result of an earlier success.
const partialPrefix = "unfinished:"

func (r *Record) result() (data string, partial bool) {
	return strings.CutPrefix(r.Result, partialPrefix)
}

// prepareResult puts what the last attempt has left into the variable. A key's variable, which
// the author cannot fill from the status, also gets the result of an earlier success.
func (t *turn) prepareResult(v result, ofKey bool) (err error) {
	switch data, partial := t.rec.result(); {
	case partial:
		err = v.restore(data)
	case t.act != skip:
		if ofKey && data != "" {
			_ = v.restore(data) // One of an earlier type is about to be replaced.
		}
		t.unchanged, _ = encodeResult(v.pointer())
	case data == "":
		t.rec.Result, err = existingResult(v)
	}
	return err
}

// keepPartial keeps what an unfinished attempt has put into the variable. Zero is what a
// failed call assigns, and must not replace the value that the next pass starts it from.
func (t *turn) keepPartial(v result) error {
	if isZero(v) {
		if _, partial := t.rec.result(); partial {
			t.rec.Result = ""
		}
		return nil
	}
	data, err := encodeResult(v.pointer())
	if err == nil && data != t.unchanged {
		t.rec.Result = partialPrefix + data
	}
	return err
}

func isZero(v result) bool { return reflect.ValueOf(v.pointer()).Elem().IsZero() }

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
	if isZero(v) {
		return "", errors.New("it is done but has no result to hand back: put the existing value into the variable before the call, or Forget the step to run it again")
	}
	return encodeResult(v.pointer())
}
