package reconciler

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/retry"
)

// patience is how many passes in a row may fail to load or save before that
// replaces the object's verdict, or before cleanup goes on regardless.
const patience = 3

// situation is all that bears on a failed load or save, beside the failure itself.
type situation struct {
	started      bool // The records were loaded.
	deleting     bool
	judged       bool // The generation has a verdict.
	shuttingDown bool
	earlier      int // How many passes in a row failed before this one.
	policy       retry.Policy
	random       float64
}

// action is what to do about a failed load or save.
type action struct {
	carryOn bool // In the middle of the pass, go on all the same.
	notify  bool // Tell the observers.
	show    bool // Write it as the verdict.
	end     ending
}

// nextAction decides what a failure leads to. It depends on its arguments alone.
func nextAction(f commit.Failure, s situation) action {
	if f.Fleeting() {
		return action{end: giveUp(f)}
	} else if s.shuttingDown && errors.Is(f.Err, context.Canceled) {
		return action{end: ending{delay: soon}}
	}
	terminal := retry.IsTerminal(f.Err)
	lasting := terminal || apierrors.IsForbidden(f.Err)
	a := action{notify: lasting || !s.judged || s.earlier+1 >= patience}
	a.show = a.notify && !f.Mute()
	// Cleanup waits for a failing store for a few passes at most, and not for what will not pass.
	a.carryOn = f.Kind == commit.UnfitForNow || s.deleting && (lasting || s.earlier >= patience)
	switch {
	case f.Mute(), s.started && !terminal:
		a.end.err = f.Err
	case terminal:
		a.end.delay = recheck(s.policy, s.random)
	default:
		a.end.delay = s.policy.Backoff(s.earlier+1, s.random)
	}
	return a
}

// giveUp ends a pass after a failure that is not worth showing.
func giveUp(f commit.Failure) ending {
	switch {
	case f.Kind == commit.Gone: // The cache will tell, and bring the last pass.
		return ending{}
	case f.Fleeting():
		return ending{delay: soon, stale: f.Kind == commit.Stale || f.Kind == commit.StaleRecords}
	}
	return ending{err: f.Err}
}

func (p *pass[T]) actionAfter(ctx context.Context, f commit.Failure) action {
	return nextAction(f, situation{
		started: p.started, deleting: p.deleting(), judged: p.r.rules.Stored(p.session.Object()).Judges(p.generation()),
		shuttingDown: errors.Is(ctx.Err(), context.Canceled), earlier: p.memory.failures, policy: p.r.opts.Policy, random: p.r.opts.Random(),
	})
}

// fail ends a pass that could not load or save, and shows why if it can.
func (p *pass[T]) fail(ctx context.Context, f commit.Failure) ending {
	next, v := p.actionAfter(ctx, f), p.r.rules.OfFailure(f.Err, f.Mark())
	if !f.Fleeting() {
		p.memory.failures++
	}
	if next.show {
		result := p.saved(p.session.Show(ctx, p.change(&v, nil)))
		if !result.Failure.OK() {
			return giveUp(commit.Failure{Kind: result.Failure.Kind, Err: errors.Join(f.Err, result.Failure.Err)})
		}
		v = *result.Verdict
	}
	if next.notify {
		p.notify(ctx, v)
	}
	return next.end
}

// recheck is the delay before looking again at a cause whose fix, in a CRD or a
// ConfigMap, brings no event.
func recheck(policy retry.Policy, random float64) time.Duration {
	return policy.Backoff(math.MaxInt, random)
}
