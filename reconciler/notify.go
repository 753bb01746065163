package reconciler

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// notify tells the observers of the pass's verdict, if it differs from the last. It also
// notifies after a new generation or a retry request, even if the verdict is unchanged.
func (p *pass[T]) notify(ctx context.Context, v verdict.Verdict) {
	m, wrote := p.memory, p.session.Wrote()
	news := p.transitionTo(v)
	if news.To == Ready && !m.arrived.IsZero() {
		news.FirstReady, news.Took = true, p.r.opts.Clock.Since(m.arrived)
		m.generation, m.arrived = 0, time.Time{}
	}
	if news.Failure && p.r.rules.Role == verdict.Silent { // Only an event can show another error.
		v.Fingerprint ^= verdict.Fingerprint(causeOf(news.Message))
	}
	answers := news.FirstReady || wrote && news.To != Paused && (p.fresh() || p.requests.retry != "")
	if answers || news.To != m.state {
		m.episode++
	} else if v.Fingerprint == m.fingerprint {
		return
	}
	// What no write can show is news to each process that meets it.
	unwritten := news.To != Ready && (p.r.rules.Role == verdict.Silent || m.failures > 0)
	news.Known, news.episode, m.fingerprint = m.state == Gone && !wrote && !unwritten, m.episode, v.Fingerprint
	p.r.transition(ctx, m, p.session.Object(), news)
}

func (p *pass[T]) transitionTo(v verdict.Verdict) Transition {
	if v.Outcome == nil {
		return Transition{To: Ready}
	}
	c := conditions.FromError("", v.Outcome)
	news := Transition{To: stateOf(v.Outcome), Reason: c.Reason, Message: c.Message, Failure: isFailure(v.Outcome)}
	if v.Scope == verdict.Paused {
		news.To = Paused
		return news
	}
	news.Since = p.r.opts.Clock.Now()
	if stored := p.r.rules.Stored(p.session.Object()).Ready; stored != nil && stored.Status != metav1.ConditionTrue {
		news.Since = stored.LastTransitionTime.Time
	}
	return news
}

// transition moves an object to a state.
func (r *Reconciler[T]) transition(ctx context.Context, m *memory, obj progress.Object, news Transition) {
	if news.From, m.state = m.state, news.To; news.From == Gone && news.To == Gone {
		return
	}
	for _, o := range r.observers {
		if o.Transition != nil {
			o.Transition(ctx, obj, news)
		}
	}
}

func (r *Reconciler[T]) notifyStep(ctx context.Context, obj progress.Object, report progress.Report) {
	for _, o := range r.observers {
		if o.Step != nil {
			o.Step(ctx, obj, report)
		}
	}
}

func (r *Reconciler[T]) notifySave(ctx context.Context, obj progress.Object, ended commit.Kind) {
	result, ok := map[commit.Kind]SaveResult{commit.None: SaveOK, commit.Conflict: SaveConflict, commit.Refused: SaveRefused}[ended]
	if !ok {
		result = SaveFailed
	}
	for _, o := range r.observers {
		if o.Save != nil {
			o.Save(ctx, obj, result)
		}
	}
}
