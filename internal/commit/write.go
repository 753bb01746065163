package commit

import (
	"context"
	"slices"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// attempt is how a change is sent.
type attempt struct {
	// strict makes the server refuse a field that the CRD lacks, rather than drop it from a
	// write that says Ready.
	strict bool
	schema schema
}

// sent is what an attempt sent.
type sent struct {
	anything bool
	zeros    []string
}

// write is one try at a change: the steps' tags, the status, the metadata, and then the
// store. So no step is recorded as done while its outputs are lost. It adds to what earlier tries came to.
func (s *Session[T]) write(ctx context.Context, c Change[T], result Result, try attempt) (_ Result, out sent) {
	if judged := s.server.Rules.Stored(s.object).Generation; c.Metadata == nil && s.generation < judged && judged <= s.object.GetGeneration() {
		result.Failure = staleRecords // Another process has judged a later generation.
		return result, out
	}
	result.From = s.object.GetResourceVersion()
	tagged := shape.WithStatusOf(s.object, s.object)
	c.Tags.Apply(tagged)
	if result, out.anything = s.patchMetadata(ctx, tagged, result, true); !result.Failure.OK() {
		return result, out
	}

	draft, err := s.draft(c)
	result.Authors = !c.Status.Empty() && status.Differing(draft, s.object) != nil
	v := result.Verdict
	if err == nil {
		v, err = s.conclude(c, draft, v, try.schema)
	}
	if result.Verdict = v; err != nil {
		result.Failure = refused(err)
		return result, out
	}
	ledger, withRecords := s.records().stored, c.Records != nil && s.records().loaded
	if withRecords {
		ledger = s.merged(*c.Records)
	}
	if result.Postponed = s.minor(c.Minor, v, draft, ledger); result.Postponed {
		return result, out
	}

	var edits progress.Edits
	if s.records().subject.Object = draft; withRecords && s.differs(ledger) {
		if ledger, edits, result.Failure = s.stage(ledger); !result.Failure.OK() {
			return result, out
		}
		s.records().attempted, s.known.sent, s.known.lastLoad = c.Records, ledger, lastLoad{}
	}
	if c.Metadata != nil {
		c.Metadata(draft)
	}
	result, out = s.patchObject(ctx, draft, edits, try, result, out)
	if result.Failure.OK() && c.checkpoint() { // If no write has proved the object current, a store must not be written from it.
		result.Failure = s.confirmObject(ctx)
	}
	if result.Failure.OK() && withRecords && s.differs(ledger) {
		onObject := edits != progress.Edits{}
		result.Failure, out.anything = s.saveRecords(ctx, ledger, onObject), true
		if onObject && result.From == result.To && s.read(ctx).OK() { // No event will bring a pass that looks.
			result.Ineffective = !s.server.Holds(s.live.(T), ledger)
		}
	}
	return result, out
}

func (s *Session[T]) differs(ledger progress.Ledger) bool {
	return s.Resave() || !ledger.Equal(s.records().stored)
}

func (s *Session[T]) patchObject(ctx context.Context, draft T, edits progress.Edits, try attempt, result Result, out sent) (Result, sent) {
	opts := status.PatchOptions{NoZeros: try.schema.noZeros, Own: s.server.Rules.Own()}
	if edits.Status {
		opts.Controller = s.server.Subject.Controller
	}
	patch, err := status.PatchBetween(s.object, draft, opts)
	if result.Failure = refused(err); len(patch.Merge) > 0 {
		out, result.Failure = sent{true, patch.Zeros}, s.patchStatus(ctx, draft, patch, try.strict, result.Authors)
	}
	if !result.Failure.OK() {
		return result, out
	}
	result.StatusSaved = true
	result, patched := s.patchMetadata(ctx, draft, result, false)
	out.anything = out.anything || patched
	return result, out
}

// draft returns the server's metadata and status, with the author's change made in the status.
func (s *Session[T]) draft(c Change[T]) (T, error) {
	draft := status.Snapshot(s.object)
	draft.SetGeneration(s.generation)
	// What the author fetched may hold others' changes, which are not the pass's to repeat.
	return draft, c.Status.Apply(draft, c.Fetched != "" && c.Fetched != s.object.GetResourceVersion())
}

// conclude puts the verdict into the draft, and returns it as it is there.
func (s *Session[T]) conclude(c Change[T], draft T, v *verdict.Verdict, schema schema) (*verdict.Verdict, error) {
	rules := s.server.Rules
	defer status.DropConditionFields(draft, schema.conditionLacks)
	if rules.RedactConditions(draft, c.Status.Conditions()); v == nil {
		return nil, nil
	}
	rechecked := rules.Recheck(draft, *v)
	written, err := rules.Write(draft, rechecked, s.server.Clock.Now())
	if written.Concluded && c.Concluded != nil {
		c.Concluded(draft, written.Outcome)
	}
	return &rechecked, err
}

// minor reports whether the draft and the ledger change something, but only what is not worth a write.
func (s *Session[T]) minor(minor Minor, v *verdict.Verdict, draft T, ledger progress.Ledger) bool {
	stored := s.records().stored
	if v == nil || v.Scope >= verdict.Checkpoint || v.Fingerprint != minor.Fingerprint || !minor.Text || s.Resave() ||
		ledger.UID != stored.UID || !slices.EqualFunc(ledger.Steps, stored.Steps, sameButText) {
		return false
	}
	change, err := status.Between(s.object, draft, status.Ignore{})
	if err != nil || change.Empty() && ledger.Equal(stored) {
		return false
	}
	change = change.WithoutMessages()
	return change.Empty() || minor.Times && change.OnlyTimes()
}

// stage hands the records to the store, and returns them as it took them. Failures take more
// room than successes, so it drops messages before it gives up, and an outage does not stall.
func (s *Session[T]) stage(ledger progress.Ledger) (progress.Ledger, progress.Edits, Failure) {
	edits, err := s.server.Store.Stage(&s.records().subject, ledger)
	if err != nil {
		ledger = withoutMessages(ledger)
		edits, err = s.server.Store.Stage(&s.records().subject, ledger)
	}
	f := failure(Unfit, err)
	if err != nil {
		probe := s.records().subject
		probe.Object = status.Snapshot(s.object)
		if _, err := s.server.Store.Stage(&probe, whenHealthy(ledger)); err == nil {
			f.Kind = UnfitForNow
		}
	}
	return ledger, edits, f
}

func (s *Session[T]) saveRecords(ctx context.Context, ledger progress.Ledger, onObject bool) Failure {
	err := s.server.Store.Save(ctx, &s.records().subject, ledger)
	if err == nil {
		s.records().stored, s.known.unseen = ledger, (onObject || s.known.unseen) && len(ledger.Steps) > 0 && !s.Resave()
		s.known.learn(ledger, s.server.Clock.Now)
		s.records().reused = false
		if n := len(s.writes); onObject && s.known.unseen && n > 0 {
			s.writes[n-1].Records = &ledger
		}
		s.noteLoad()
		s.noteWrite()
	}
	return failure(WriteFailed, err)
}

func (s *Session[T]) noteWrite() { s.wrote, s.known.wroteAt = true, s.server.Clock.Now() }
