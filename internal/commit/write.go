package commit

import (
	"context"
	"slices"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// write is one try at a change: the status, then the metadata, then the store. So no
// step is recorded as done while its outputs are lost. It adds to what earlier tries came
// to, and reports whether there was anything to send.
func (s *Session[T]) write(ctx context.Context, c Change[T], result Result, strict bool, required []string) (_ Result, sent bool) {
	if _, judged := s.server.Rules.Stored(s.object); c.Metadata == nil && s.generation < judged && judged <= s.object.GetGeneration() {
		result.StatusSaved = true // Another process has judged a later generation, so this outcome is void.
		return result, false
	}
	draft, v, err := s.draft(c, result.Verdict)
	if result.Verdict = v; err != nil {
		result.Failure = refused(err)
		return result, false
	}
	ledger, withRecords := s.records.stored, c.Records != nil && s.records.loaded
	if withRecords {
		ledger = s.records.merged(*c.Records)
	}
	if v != nil && v.Scope < verdict.Checkpoint && v.Fingerprint == c.Notified && s.onlyText(draft, ledger) {
		result.StatusSaved = true
		return result, false
	}

	opts := status.PatchOptions{Whole: required, Own: s.server.Rules.Own()}
	s.records.subject.Object = draft
	if withRecords = withRecords && (s.Resave() || !ledger.Equal(s.records.stored)); withRecords {
		var edits progress.Edits
		if edits, result.Failure = s.stage(ledger); !result.Failure.OK() {
			return result, false
		}
		if s.records.attempted = c.Records; edits.Status {
			opts.Controller = s.server.Subject.Controller
		}
	}
	if c.Metadata != nil {
		c.Metadata(draft)
	}

	result.From = s.object.GetResourceVersion()
	if sent, result.Failure = s.patchStatus(ctx, draft, opts, strict); result.Failure.OK() {
		var patched bool
		result.StatusSaved = true
		result.Annotations, patched, result.Failure = s.patchMetadata(ctx, draft)
		sent = sent || patched
	}
	if result.To = s.object.GetResourceVersion(); result.Failure.OK() && withRecords {
		result.Failure, sent = s.saveRecords(ctx, ledger), true
	}
	return result, sent
}

// draft returns the server's metadata and status, with the change made in the status.
func (s *Session[T]) draft(c Change[T], v *verdict.Verdict) (T, *verdict.Verdict, error) {
	rules, draft := s.server.Rules, status.Snapshot(s.object)
	draft.SetGeneration(s.generation)
	// What the author fetched may hold others' changes, which are not the pass's to repeat.
	if err := c.Status.Apply(draft, c.Fetched != "" && c.Fetched != s.object.GetResourceVersion()); err != nil {
		return draft, v, err
	}
	if rules.RedactConditions(draft, c.Status.Conditions()); v == nil {
		return draft, nil, nil
	}
	rechecked := rules.Recheck(draft, *v)
	_, err := rules.Write(draft, rechecked, s.server.Clock.Now())
	return draft, &rechecked, err
}

// onlyText reports whether a write comes too soon for what little it would say. An
// error with a request ID in it would otherwise be written, which brings a pass,
// which brings another error, without end.
func (s *Session[T]) onlyText(draft T, ledger progress.Ledger) bool {
	stored := s.records.stored
	if s.Resave() || !s.echo && s.server.Clock.Since(s.known.wroteAt) >= textPause ||
		ledger.UID != stored.UID || !slices.EqualFunc(ledger.Steps, stored.Steps, sameButText) {
		return false
	}
	change, err := status.Between(s.object, draft, status.Ignore{})
	return err == nil && change.OnlyMessages()
}

func (s *Session[T]) stage(ledger progress.Ledger) (progress.Edits, Failure) {
	edits, err := s.server.Store.Stage(&s.records.subject, ledger)
	f := failure(Unfit, err)
	if err != nil { // Failures take more room than successes, and an outage must not stall.
		probe := s.records.subject
		probe.Object = status.Snapshot(s.object)
		if _, err := s.server.Store.Stage(&probe, whenHealthy(ledger)); err == nil {
			f.Kind = UnfitForNow
		}
	}
	return edits, f
}

func (s *Session[T]) saveRecords(ctx context.Context, ledger progress.Ledger) Failure {
	err := s.server.Store.Save(ctx, &s.records.subject, ledger)
	if err == nil {
		s.records.stored = ledger
		s.noteWrite()
	}
	return failure(WriteFailed, err)
}

func (s *Session[T]) noteWrite() {
	s.wrote, s.known.echoDue, s.known.wroteAt = true, true, s.server.Clock.Now()
}
