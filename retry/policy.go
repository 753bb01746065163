package retry

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

const (
	defaultDelay    = time.Second
	defaultMaxDelay = 5 * time.Minute
	jitter          = 0.2
)

// Policy is how often and for how long something is tried. The zero Policy
// doubles the delay from one second to five minutes and never gives up.
type Policy struct {
	// Delay is the wait after the first failure. It doubles with each further one.
	Delay time.Duration
	// MaxDelay is where the doubling stops. Set it to Delay for a constant delay.
	MaxDelay time.Duration
	// MaxAttempts is the number of failures after which to give up.
	MaxAttempts int
	// Deadline is the time from the first attempt, waiting included, after which
	// to give up.
	Deadline time.Duration
	// Timeout bounds the context of each attempt.
	Timeout time.Duration
}

// Validate reports a policy that makes no sense.
func (p Policy) Validate() error {
	switch {
	case p.MaxAttempts < 0:
		return fmt.Errorf("retry.Policy.MaxAttempts is %d: use a positive number, or 0 for no limit", p.MaxAttempts)
	case p.MaxDelay > 0 && p.MaxDelay < p.Delay:
		return fmt.Errorf("retry.Policy.MaxDelay (%v) is below Delay (%v): raise it, or make them equal for a constant delay", p.MaxDelay, p.Delay)
	}
	names := [...]string{"Delay", "MaxDelay", "Deadline", "Timeout"}
	for i, d := range [...]time.Duration{p.Delay, p.MaxDelay, p.Deadline, p.Timeout} {
		if d != 0 && d < time.Millisecond {
			return fmt.Errorf("retry.Policy.%s is %v: use at least a millisecond, as in 30*time.Second, or 0 for the default", names[i], d)
		}
	}
	return nil
}

// Or returns p with its zero fields taken from base. If p sets only one of Delay and
// MaxDelay, the other moves so that Delay is no more than MaxDelay.
func (p Policy) Or(base Policy) Policy {
	if p.Delay == 0 {
		p.Delay = min(base.Delay, cmp.Or(p.MaxDelay, base.Delay))
	}
	if p.MaxDelay == 0 && base.MaxDelay != 0 {
		p.MaxDelay = max(base.MaxDelay, p.Delay)
	}
	p.MaxAttempts = cmp.Or(p.MaxAttempts, base.MaxAttempts)
	p.Deadline = cmp.Or(p.Deadline, base.Deadline)
	p.Timeout = cmp.Or(p.Timeout, base.Timeout)
	return p
}

// Backoff returns the delay after the given number of failures in a row. The
// random number, in [0, 1), moves it by up to 20% either way, at MaxDelay too;
// 0.5 leaves it unmoved.
func (p Policy) Backoff(failures int, random float64) time.Duration {
	p = p.withDefaults()
	doublings := min(max(failures, 1)-1, 64)
	return spread(min(math.Ldexp(float64(p.Delay), doublings), float64(p.MaxDelay)), random)
}

// Poll returns the delay before looking again at something that has been
// awaited for the given time: half that time, between Delay and MaxDelay, moved
// by the random number as in [Policy.Backoff].
func (p Policy) Poll(waited time.Duration, random float64) time.Duration {
	p = p.withDefaults()
	return spread(float64(min(max(waited/2, p.Delay), p.MaxDelay)), random)
}

func (p Policy) withDefaults() Policy {
	return p.Or(Policy{Delay: defaultDelay, MaxDelay: defaultMaxDelay})
}

func spread(delay, random float64) time.Duration {
	delay = math.Round(delay * (1 + jitter*(2*random-1)))
	if delay >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(delay)
}
