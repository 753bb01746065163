// Package defaults fills in the options that several constructors share.
package defaults

import (
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/utils/clock"
)

// Fill replaces each that is nil: by the real clock, real randomness and no redaction.
func Fill(now *clock.PassiveClock, random *func() float64, redact *func(string) string) {
	if *now == nil {
		*now = clock.RealClock{}
	}
	if *random == nil {
		*random = rand.Float64
	}
	if *redact == nil {
		*redact = func(s string) string { return s }
	}
}

// Delay returns an author's delay with a floor under it, or zero for none. Less than a
// millisecond is a number without a unit.
func Delay(d time.Duration) time.Duration {
	switch {
	case d <= 0:
		return 0
	case d < time.Millisecond:
		return time.Second
	}
	return max(d, 100*time.Millisecond)
}

type inTurnKey struct{}

// WithKeysInTurn returns a context under which parallel keys run one after another, on
// the calling goroutine. The simulator needs that to be deterministic.
func WithKeysInTurn(ctx context.Context) context.Context {
	return context.WithValue(ctx, inTurnKey{}, true)
}

// KeysInTurn reports whether ctx comes from [WithKeysInTurn].
func KeysInTurn(ctx context.Context) bool { return ctx.Value(inTurnKey{}) != nil }
