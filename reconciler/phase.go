package reconciler

import (
	"cmp"
	"errors"
	"slices"

	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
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

// noEvidence names what the library and the Phase function write in a status.
func (p *pass[T]) noEvidence() health.Ignore {
	if known := p.r.phaseSets.Load(); known != nil {
		return *known
	}
	ignore := health.Ignore{Conditions: p.r.ignore.Conditions, Fields: p.r.ignore.Fields}
	var last T
	for i, outcome := range []error{nil, errors.ErrUnsupported, retry.Terminal(errors.ErrUnsupported), nil} {
		draft := status.Snapshot(p.copy.Start())
		if p.setPhase(draft, outcome); i > 0 {
			change, _ := status.Between(last, draft, status.Ignore{})
			ignore.Conditions, ignore.Fields = slices.Concat(ignore.Conditions, change.Conditions()), slices.Concat(ignore.Fields, change.Fields())
		}
		last = draft
	}
	if p.r.opts.Phase == nil || len(ignore.Fields) > len(p.r.ignore.Fields) { // It may set nothing for this object.
		p.r.phaseSets.Store(&ignore)
	}
	return ignore
}

// readyWhen asks the author's function. An error that it leaves unmarked means waiting.
func (p *pass[T]) readyWhen(own *verdict.Own) (err error) {
	if p.r.opts.ReadyWhen == nil {
		return nil
	}
	p.withSpec(verdict.WithoutVerdict(p.copy.Object(), own), func(whole T) { err = p.r.opts.ReadyWhen(whole) })
	if mark := retry.Classify(err, p.r.opts.Classifiers...); err != nil && mark.Class == retry.ClassTransient {
		return retry.Waiting(err, retry.Reason("NotReady"), retry.After(cmp.Or(mark.After, p.handle.requeue)))
	}
	return err
}
