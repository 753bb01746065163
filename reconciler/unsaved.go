package reconciler

import (
	"context"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
)

// unsaved is what a pass could not save, kept in memory for the next.
type unsaved struct {
	generation int64
	status     status.Change
	outputs    map[string]status.Change
	tags       commit.Tags
	tagsOf     map[string]commit.Tags
	records    commit.Records
	verdict    *verdict.Verdict
	// urgent is set after a write that failed: the next pass saves this first.
	urgent  bool
	refusal *commit.Refusal
	// tagsDenied is set if the server refused the tags, and retry is the request that was open then.
	tagsDenied bool
	retry      string
}

// keepUnsaved remembers what the pass leaves unsaved after the failure, if any.
func (p *pass[T]) keepUnsaved(f commit.Failure) {
	if f.Kind == commit.StaleRecords {
		return
	}
	u := &unsaved{
		generation: p.generation(), status: p.change(nil, nil).Status, records: p.session.Unsaved(p.handle.run.Ledger()),
		outputs: p.stepOutputs().ByStep(p.copy.Object()), tags: p.handle.tags,
		tagsOf: p.handle.credited().tagsOf, tagsDenied: f.Denied() && !p.handle.tags.Empty(), retry: p.requests.retry,
		urgent: !f.OK() && f.Kind != commit.Stale && f.Kind != commit.Unfit && f.Kind != commit.UnfitForNow,
	}
	if p.last != nil {
		if u.refusal = p.last.Refusal; !p.last.StatusSaved {
			u.verdict = p.last.Verdict
		}
	}
	if !u.urgent && u.status.Empty() && u.tags.Empty() && u.records.Empty() {
		u = nil
	}
	p.memory.unsaved = u
}

// nothingUnsaved is never edited.
var nothingUnsaved unsaved

// resumed returns a copy of u with what still holds for a later pass.
func (u *unsaved) resumed(generation int64, retryRequested, deleting bool) *unsaved {
	left := *u
	if u.generation != generation {
		left.verdict = nil
	}
	if u.refusal.OfValue() && (u.generation != generation || retryRequested) && !deleting {
		// The steps behind the refused values run again, and may now do better.
		left.status, left.records = u.refusal.Spared(u.status), u.records.Without(u.refusal.Blames(u.status, u.outputs))
	}
	return &left
}

// resume puts an earlier pass's changes into the author's copy. If they are urgent it saves
// them first, though they block neither a newer generation nor cleanup. Nor does a refused label,
// which the function may now set to another value.
func (p *pass[T]) resume(ctx context.Context, earlier *unsaved) commit.Failure {
	if earlier == &nothingUnsaved {
		return commit.Failure{}
	}
	p.handle.tags.Add(earlier.tags)
	for step, tags := range earlier.tagsOf {
		p.handle.credit(step, tags)
	}
	p.stepOutputs().Add(earlier.outputs)
	if !earlier.status.Empty() {
		_ = earlier.status.Apply(p.copy.Object(), false) // It came from a status of this type.
		p.copy.KeepOutputs()
	}
	if !earlier.urgent {
		return commit.Failure{}
	}
	ledger := p.handle.run.Ledger()
	f := p.save(ctx, earlier.verdict, &ledger).Failure
	if !f.OK() && !f.Fleeting() && (earlier.generation != p.generation() || p.deleting() || earlier.tagsDenied) {
		return commit.Failure{}
	}
	p.keepUnsaved(f)
	return f
}
