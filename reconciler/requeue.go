package reconciler

import (
	"cmp"
	"errors"
	"time"

	"github.com/headway/headway/internal/defaults"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/retry"
)

// RequeueAfter asks for another pass within the delay, or shortly if that is zero or less. The object
// can still be Ready, unless the delay is a minute or less and its phase is one such as Provisioning.
// In Cleanup it keeps the finalizer. To poll in a step, return a retry.Waiting error instead.
func (p *Pass) RequeueAfter(delay time.Duration) {
	if p.requeueAfter(delay); delay > 0 {
		p.delays.Add(1)
	}
}

func (p *Pass) requeueAfter(delay time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.requeue = sooner(p.requeue, cmp.Or(defaults.Delay(delay), soon))
}

var errRequeueInOnce = retry.Terminal(errors.New("its handler has called RequeueAfter and returned nil, so it would never run again: "+
	"return a retry.Waiting error to poll, or call RequeueAfter after the step"), retry.Reason("InvalidStep"))

// requeuedSince returns an error for the handler of a Once that has asked for a later pass, since it may mean "not done".
func (p *Pass) requeuedSince(before uint32) error {
	if p.delays.Load() != before {
		return errRequeueInOnce
	}
	return nil
}

// atWork returns an error for a function with steps that has left a phase such as Provisioning, and counts on
// another pass as it did before it had steps. It has asked for one, or the write of a new phase will bring one.
func (p *pass[T]) atWork() error {
	asked := p.handle.delays.Load() > 0 && p.handle.requeue <= verdict.LongestPoll
	if !asked && p.found.Success && !p.fresh() || p.r.rules.Role != verdict.Main || p.r.opts.ReadyWhen != nil || len(p.r.rules.Ready) > 0 {
		return nil
	}
	busy := health.Busy(p.copy.Object(), p.noEvidence())
	if busy.Name == "" || verdict.SaysTrue(p.copy.Object()) || !asked && busy == health.Busy(p.copy.Start(), p.noEvidence()) {
		return nil
	}
	if !asked {
		return verdict.AtWork(busy, soon)
	}
	return verdict.AtWork(busy, p.handle.requeue)
}

// sooner treats zero as never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
