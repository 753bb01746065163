package progress

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/headway/headway/retry"
)

// Operation is long work in another system, which you start and then poll. T is the token
// that identifies it, such as an operation ID: up to 4 KiB of JSON, stored in the clear.
//
// The pass saves the idempotency key before it calls Start, and the token right after. If the
// input changes, the running operation is polled to its end before the next one starts.
// Neither function can call steps.
type Operation[T any] struct {
	// Start sends the request, with the [IdempotencyKey] of its context. Return a terminal error
	// only if this call has started nothing. After any other error, or a crash, Start runs again
	// with the same key and the same earlier tokens, even if the input has changed.
	Start func(ctx context.Context, earlier Tokens[T]) (T, error)
	// Poll says whether the operation has ended.
	//
	//	true, nil    It has succeeded.
	//	true, err    It has failed. Unless err is terminal, Start runs again with a new key.
	//	false, nil   It is running. Return a retry.Waiting error to set the message or the delay.
	//	false, err   The poll has failed. It is tried again, and stalls meanwhile if err is terminal.
	//
	// Only true ends an operation, so return it also for one that the other system has forgotten.
	Poll func(ctx context.Context, token T) (ended bool, err error)
	// KeyFirst says that the other system answers a key that it knows before it validates the request.
	// A terminal error from Start then proves that no earlier call with that key went through.
	KeyFirst bool
}

// Tokens holds the tokens of a step's ended operations. A field is zero if there is no such operation.
type Tokens[T any] struct {
	// Succeeded is the token of the last operation that succeeded.
	Succeeded T
	// Failed is that of the last one that failed, unless one has succeeded since.
	Failed T
}

// Run is reconciler.Operate for a [Run] that has a [Hook].
func (op Operation[T]) Run(ctx context.Context, r *Run, name string, opts ...Option) (T, error) {
	var left Tokens[T]
	o, h := op.untyped(&left)
	r.gate.Lock()
	defer r.gate.Unlock()
	err := named(ctx, r, name, true, o, h, opts)
	return left.Succeeded, err
}

// Settle is for cleanup. It polls the running operation of the named step, if there is one, and
// returns a waiting error until that has ended. Then the error is nil, even if the operation
// failed. If Start has had no answer, Settle calls it again with the same key, to learn the
// token. It starts no other operation. A nested step's name is "parent/child".
func (op Operation[T]) Settle(ctx context.Context, r *Run, name string) (Tokens[T], error) {
	var left Tokens[T]
	o, h := op.untyped(&left)
	err := r.settleNamed(ctx, name, o, h)
	return left, err
}

// untyped returns the operation with its tokens as JSON, and its handler, which is nil if a function is.
func (op Operation[T]) untyped(left *Tokens[T]) (*operation, Handler) {
	o := &operation{
		keyFirst: op.KeyFirst,
		decode: func(f flight) error {
			*left = Tokens[T]{}
			return cmp.Or(decodeToken(f.succeeded, &left.Succeeded), decodeToken(f.failed, &left.Failed))
		},
		start: func(ctx context.Context) (any, error) { return op.Start(ctx, *left) },
		poll: func(ctx context.Context, data string) (bool, error) {
			var token T
			if err := decodeToken(data, &token); err != nil {
				return false, err
			}
			return op.Poll(ctx, token)
		},
	}
	if op.Start == nil || op.Poll == nil {
		return o, nil
	}
	return o, o.advance
}

func decodeToken[T any](data string, token *T) error {
	if data != "" && json.Unmarshal([]byte(data), token) != nil {
		return retry.Terminal(fmt.Errorf("its stored token does not fit a %T: restore the type", *token), retry.Reason(reasonMisuse))
	}
	return nil
}
