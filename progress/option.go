package progress

import (
	"encoding/json"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// Option adjusts one step. Given to Each, it adjusts the step of every key.
type Option func(*settings)

type settings struct {
	inputs      []any
	keyInput    func(key string) any
	policy      retry.Policy
	every       time.Duration
	result      result
	keepInput   bool
	slow        bool
	optional    bool
	batched     bool
	alreadyDone bool
	mayBeDone   bool // AlreadyDone was given, true or not.
	// onceOnly names an option that was given and means nothing to an Ensure.
	onceOnly string
	// invalid is what is wrong with an option's own arguments.
	invalid error
}

// Input is what a step's work depends on, including the inputs of the steps it
// builds on. A change runs a finished Once again and reopens a failed step.
//
// Only a digest of the values' JSON is stored, so fields that encoding/json
// leaves out do not count. Nor does what the library itself writes on the object.
func Input(values ...any) Option {
	return func(s *settings) {
		if s.inputs == nil {
			s.inputs = values[:len(values):len(values)]
		} else {
			s.inputs = append(s.inputs, values...)
		}
	}
}

// SecretInput is [Input] for a Secret's data. The digest is keyed by the Secret's UID, so
// whoever can read the records but not the Secret cannot test guesses against it.
func SecretInput(uid types.UID, data map[string][]byte) Option {
	if uid == "" && len(data) > 0 {
		return func(s *settings) {
			s.invalid = errors.New("the UID given to SecretInput is empty: pass that of a Secret that was read from the server")
		}
	}
	encoded, _ := json.Marshal(data) // Bytes always encode.
	return Input(text.KeyedDigest([]byte(uid), encoded))
}

// KeyInput gives each key of an Each an input of its own, after any [Input].
func KeyInput[V any](input func(key string) V) Option {
	return func(s *settings) { s.keyInput = func(key string) any { return input(key) } }
}

// KeepInput stores a Once step's input in the clear, up to 4 KiB of JSON, for
// [Attempt.PreviousInput]. Never use it on a secret.
func KeepInput() Option {
	return func(s *settings) { s.keepInput, s.onceOnly = true, "KeepInput" }
}

// Result keeps the value that a Once step's handler leaves in *v, up to 4 KiB of
// JSON in the clear, and puts it back into *v whenever the step is skipped.
//
// A step that is done and has no result yet, as under [AlreadyDone], keeps what is
// in *v at the call. So start the variable from where the value is now.
func Result[V any](v *V) Option {
	return func(s *settings) { s.result, s.onceOnly = variable[V]{v}, "Result" }
}

// Policy sets a step's backoff and limits. Zero fields keep the controller's.
func Policy(p retry.Policy) Option {
	return func(s *settings) { s.policy = p }
}

// Every repeats a Once step, and the steps inside it, this long after each success.
func Every(interval time.Duration) Option {
	return func(s *settings) { s.every, s.onceOnly = interval, "Every" }
}

// Slow saves a step's record as Running before the handler starts. People see it
// run, a crash inside it counts as an attempt, and the next attempt is told. Polls
// of a waiting step and rechecks of a finished Ensure are not saved as Running.
func Slow() Option {
	return func(s *settings) { s.slow = true }
}

// Optional lets the object be Ready while this step is unfinished, provided that
// the caller ignores the step's error. The step keeps its record and its retries.
func Optional() Option {
	return func(s *settings) { s.optional = true }
}

// Batched lets a Once step's success wait for the next save, at the latest the
// one that ends the pass. That saves a write, and a crash before then repeats the
// step.
func Batched() Option {
	return func(s *settings) { s.batched, s.onceOnly = true, "Batched" }
}

// AlreadyDone records a Once step as having succeeded, without running it, if done
// is true and the step has no record. It is for objects that predate the step. In an
// Each it covers only the keys of the first pass that calls it.
func AlreadyDone(done bool) Option {
	return func(s *settings) { s.alreadyDone, s.mayBeDone, s.onceOnly = done, true, "AlreadyDone" }
}
