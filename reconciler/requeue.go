package reconciler

import (
	"cmp"
	"time"

	"github.com/headway/headway/internal/defaults"
)

// RequeueAfter asks for another pass within the delay, without saying that anything
// is unfinished. A delay of zero or less asks for a pass shortly. In Cleanup it keeps the
// finalizer. To poll in a step, return a retry.Waiting error instead.
func (p *Pass) RequeueAfter(delay time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.requeue = sooner(p.requeue, cmp.Or(defaults.Delay(delay), soon))
}

// sooner treats zero as never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
