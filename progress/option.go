package progress

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/retry"
)

// Option adjusts a Once step. Given to Each, it adjusts the step of every key.
type Option interface{ forOnce() }

// KeyOption is an Option that an EnsureEach takes too.
type KeyOption interface {
	Option
	forEnsureEach()
}

// EnsureOption is an Option that every kind of step takes.
type EnsureOption interface {
	KeyOption
	forEnsure()
}

type (
	onceOption   func(*settings)
	keyOption    func(*settings)
	ensureOption func(*settings)
)

func (onceOption) forOnce()         {}
func (keyOption) forOnce()          {}
func (keyOption) forEnsureEach()    {}
func (ensureOption) forOnce()       {}
func (ensureOption) forEnsureEach() {}
func (ensureOption) forEnsure()     {}

// apply calls no method, which would move every option to the heap.
func (s *settings) apply(opt Option) {
	switch set := opt.(type) {
	case onceOption:
		set(s)
	case keyOption:
		set(s)
	case ensureOption:
		set(s)
	}
}

type settings struct {
	inputs      []any
	keyed       *keySettings // Nil without an option that is for keys only.
	policy      retry.Policy
	every       time.Duration
	result      result
	keepInput   bool
	slow        bool
	optional    bool
	batched     bool
	alreadyDone bool
	mayBeDone   bool // AlreadyDone was given, true or not.
	// invalid is what is wrong with an option's own arguments.
	invalid error
}

// Input is what a step's work depends on, including the inputs of the steps it
// builds on. A change runs a finished Once again and reopens a failed step.
//
// Only a digest of the values' JSON is stored, so fields that encoding/json leaves
// out do not count. Nor does what the library itself writes on the object.
func Input(values ...any) EnsureOption {
	return ensureOption(func(s *settings) {
		if s.inputs == nil {
			s.inputs = values[:len(values):len(values)]
		} else {
			s.inputs = append(s.inputs, values...)
		}
	})
}

// SecretInput is [Input] for a Secret's data. The digest is keyed by the Secret's UID, so
// whoever can read the records but not the Secret cannot test guesses against it.
func SecretInput(uid types.UID, data map[string][]byte) EnsureOption {
	if uid == "" && len(data) > 0 {
		return ensureOption(func(s *settings) {
			s.invalid = errors.New("the UID given to SecretInput is empty: pass that of a Secret that was read from the server")
		})
	}
	encoded, _ := json.Marshal(data) // Bytes always encode.
	return Input(secretValue(text.KeyedDigest([]byte(uid), encoded)))
}

// secretValue stands for a Secret's data in an input.
type secretValue string

func isSecret(input any) bool {
	_, is := input.(secretValue)
	return is
}

// KeepInput stores a Once step's input in the clear, up to 4 KiB of JSON, for
// [Attempt.PreviousInput]. Never use it on a secret.
func KeepInput() Option {
	return onceOption(func(s *settings) { s.keepInput = true })
}

// Result keeps the value that a Once step's handler leaves in *v, up to 4 KiB of
// JSON in the clear, and puts it back into *v whenever the step is skipped.
// If the handler sets *v and then fails or waits, the next attempt with the same
// input starts with that value. To start work and poll it, use an [Operation].
//
// If the step is done but has no stored result, as with [AlreadyDone], the current
// value of *v becomes its result. So initialize it, as in id := obj.Status.ID.
func Result[V any](v *V) Option {
	return onceOption(func(s *settings) { s.result = variable[V]{v} })
}

// Policy sets a step's backoff and limits. Zero fields keep the controller's.
func Policy(p retry.Policy) EnsureOption {
	return ensureOption(func(s *settings) { s.policy = p })
}

// Every repeats a Once step, and the steps inside it, this long after each success.
func Every(interval time.Duration) Option {
	return onceOption(func(s *settings) { s.every = interval })
}

// Slow saves a step's record as Running before the handler starts. A crash inside it
// then counts as an attempt, and the next one has [Attempt.Interrupted] set. Polls
// of a waiting step and rechecks of a finished Ensure are not saved as Running.
func Slow() EnsureOption {
	return ensureOption(func(s *settings) { s.slow = true })
}

// Optional lets the object be Ready while this step is unfinished, provided that
// the caller ignores the step's error. The step keeps its record and its retries.
func Optional() EnsureOption {
	return ensureOption(func(s *settings) { s.optional = true })
}

// Batched lets a Once step's success wait for the next save, at the latest the
// one that ends the pass. That saves a write, and a crash before then repeats the
// step. Before a rerun for a new input, the pass still saves that the step is no longer done.
func Batched() Option {
	return onceOption(func(s *settings) { s.batched = true })
}

// AlreadyDone records a Once step as having succeeded, without running it, if done
// is true and the step has no record. It is for objects that predate the step. In an
// Each it covers only the keys of the first pass that calls it.
func AlreadyDone(done bool) Option {
	return onceOption(func(s *settings) { s.alreadyDone, s.mayBeDone = done, true })
}

type keySettings struct {
	inputs   []func(key string) any
	results  results
	remove   keyHandler
	parallel int
}

func forKeys(set func(*keySettings) error) keyOption {
	return func(s *settings) {
		if s.keyed == nil {
			s.keyed = &keySettings{}
		}
		s.invalid = cmp.Or(s.invalid, set(s.keyed))
	}
}

// KeyInput gives each key of an Each an input of its own, after any [Input]. Several add up.
func KeyInput[V any](input func(key string) V) KeyOption {
	return forKeys(func(s *keySettings) error {
		s.inputs = append(s.inputs, func(key string) any { return input(key) })
		return nil
	})
}

// Results is [Result] for each key of an Each. Pass an empty map. Before any handler runs,
// it gets a pointer for every key, and for each that is to be removed until it is. Write through the pointer,
// as in *byKey[key] = id: with [Parallel], handlers must not change the map itself. A key
// that runs again, as for a new input, starts with its last result.
func Results[V any](byKey map[string]*V) Option {
	return forKeys(func(s *keySettings) error {
		if s.results = variables[V](byKey); byKey == nil {
			return errors.New("the map given to Results is nil: pass an empty one")
		}
		return nil
	})
}

// OnRemove undoes the work for a key that has left the list. It must succeed if there is nothing
// to undo, since the key's handler may never have run. It runs as a Once step named
// "name/key/(remove)", and other keys do not wait for its retries. Call Each with an empty
// list too, or the last key stays. Deleting the object does not call it, so cleanup has to call [Run.RemoveAll] or [Run.Forget].
//
// New keys are saved, in one write, before the first of them runs.
func OnRemove(remove func(ctx context.Context, key string) error) KeyOption {
	return forKeys(func(s *keySettings) error {
		if s.remove = remove; remove == nil {
			return errNilHandler
		}
		return nil
	})
}

// Parallel runs up to limit keys at a time. Their handlers must not edit the object, and
// cannot call steps. Nothing is saved while any of them runs.
func Parallel(limit int) KeyOption {
	return forKeys(func(s *keySettings) error {
		if s.parallel = limit; limit < 1 {
			return fmt.Errorf("the limit given to Parallel is %d: use at least 1", limit)
		}
		return nil
	})
}
