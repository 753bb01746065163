package reconciler

import (
	"context"
	"fmt"
	"time"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// saveOutcome makes the pass's last save.
func (p *pass[T]) saveOutcome(ctx context.Context, v verdict.Verdict) commit.Result {
	ledger := p.handle.run.Ledger()
	switch {
	case v.Scope != verdict.Final && p.session.Saved().Equal(ledger) && (ctx.Err() == nil || p.copy.Untouched() && p.handle.tags.Empty()):
		return commit.Result{Verdict: &v} // Not worth a write: another pass follows at once.
	case p.deleting():
		return p.saveCleanup(ctx, v, ledger)
	case p.session.OnlyBriefWaits(ledger):
		return p.save(ctx, &v, nil)
	}
	return p.save(ctx, &v, &ledger)
}

// saveCleanup is content with saving the status. For cleanup, records in memory are enough.
func (p *pass[T]) saveCleanup(ctx context.Context, v verdict.Verdict, ledger progress.Ledger) commit.Result {
	result := p.save(ctx, &v, &ledger)
	if f := result.Failure; !f.OK() && !f.Fleeting() && !f.Mute() && !result.StatusSaved {
		result = p.save(ctx, &v, nil)
	}
	if result.StatusSaved && !result.Failure.Fleeting() {
		result.Failure = commit.Failure{}
	}
	return result
}

// delayAfter returns the delay that a save asks for although it went through, or zero.
func (p *pass[T]) delayAfter(v verdict.Verdict, result commit.Result) (delay time.Duration) {
	if result.Postponed {
		delay = p.memory.pace.postpone(p.textOf(v), p.arrival, p.r.opts.Clock.Now())
	}
	switch {
	case result.Refusal != nil:
		return recheck(p.r.opts.Policy, p.r.opts.Random())
	case (p.session.Resave() || result.Ineffective) && !p.deleting():
		return soon
	}
	return delay
}

// textOf identifies all that the pass has to say, text included.
func (p *pass[T]) textOf(v verdict.Verdict) uint64 {
	changed, _ := p.copy.Unsaved()
	return verdict.Fingerprint(fmt.Sprint(v.Outcome, changed))
}

// minor returns what is not worth a write in this pass.
func (p *pass[T]) minor(v *verdict.Verdict) commit.Minor {
	now := p.r.opts.Clock.Now()
	_, wroteAt := p.memory.known.Lag(p.session.Object())
	unsteady := v != nil && p.memory.pace.unsteady(func() uint64 { return p.textOf(*v) }, now)
	return commit.Minor{
		Text:  p.arrival.afterWrite || unsteady || now.Sub(wroteAt) < textPause,
		Times: p.arrival.echo || unsteady, Fingerprint: p.memory.fingerprint,
	}
}

// save writes the author's changes to the status, with the verdict and the records if given.
func (p *pass[T]) save(ctx context.Context, v *verdict.Verdict, ledger *progress.Ledger) commit.Result {
	c := p.change(v, ledger)
	c.Tags, c.Outputs = p.handle.tags, p.stepOutputs().ByStep(p.copy.Object())
	result := p.session.Save(ctx, c)
	p.learnFromSave(c, result)
	p.last = &result
	p.saved(result)
	if p.handle.tags.HeldBy(p.session.Object()) {
		p.handle.tags = commit.Tags{}
	}
	if result.StatusSaved && v != nil && v.Own != nil {
		p.memory.habits.Wrote(p.copy.Object(), p.session.Object(), v.Own)
		p.memory.habits.Overrule(p.session.Object(), v.Own)
		if c.Fetched != "" && p.fightsOverReady(v) {
			p.memory.habits.HideOwnReady()
		}
	}
	if result.StatusSaved && result.Refusal == nil {
		p.copy.Saved(c.Status)
	}
	return result
}

// change returns a change with the author's unsaved status.
func (p *pass[T]) change(v *verdict.Verdict, ledger *progress.Ledger) commit.Change[T] {
	changed, err := p.copy.Unsaved()
	return commit.Change[T]{
		Status: verdict.WithoutUnfinished(p.copy.Object(), changed), StatusErr: err, Fetched: p.copy.Fetched(),
		Verdict: v, Records: ledger, Concluded: p.setPhase, Outdated: p.outdated, Minor: p.minor(v), Unstarted: !p.started,
	}
}

// saveMetadata writes what edit changes in the annotations and finalizers, and nothing else.
func (p *pass[T]) saveMetadata(ctx context.Context, edit func(draft T)) commit.Failure {
	return p.saved(p.session.Save(ctx, commit.Change[T]{Metadata: edit, Fetched: p.copy.Fetched()})).Failure
}

// saved brings the author's copy up to date with a save, so that the author's own update of
// it neither conflicts nor puts old records back.
func (p *pass[T]) saved(result commit.Result) commit.Result {
	obj := p.copy.Object()
	if result.From != result.To && p.copy.Advance(result.From, result.To) {
		status.ShareLedgers(obj, p.session.Object())
	}
	result.Tags.Apply(obj)
	return result
}
