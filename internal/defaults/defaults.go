// Package defaults fills in the options that several constructors share.
package defaults

import (
	"math/rand/v2"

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
