package reconciler

import (
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/retry"
)

func stateOf(outcome error) State {
	switch {
	case outcome == nil:
		return Ready
	case retry.IsTerminal(outcome):
		return Stalled
	}
	return Reconciling
}

// setPhase calls the author's Phase function for a status that shows the outcome.
func (p *pass[T]) setPhase(draft T, outcome error) {
	if phase := p.r.opts.Phase; phase != nil {
		p.withSpec(draft, func(whole T) { phase(whole, stateOf(outcome)) })
	}
}

// withSpec calls f with the author's copy of the object, but with the draft's status.
func (p *pass[T]) withSpec(draft T, f func(whole T)) {
	whole := shape.Shallow(p.copy.Object())
	shape.ShareStatus(whole, draft)
	f(whole)
	shape.ShareStatus(draft, whole)
}
