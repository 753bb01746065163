package commit

import (
	"cmp"
	"context"
	"time"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

const (
	maxConflicts = 8
	// saveGrace is how long a save outlives the context of its pass.
	saveGrace = 5 * time.Second
)

// Change is something to write, in a form that can be made on any copy of the object.
type Change[T progress.Object] struct {
	// Status is what the author changed. StatusErr is set if that could not be encoded.
	Status    status.Change
	StatusErr error
	// Fetched is the version that a client call has brought into the author's copy, if any.
	Fetched string
	// Outputs is what each step set in the status, as far as that is known.
	Outputs map[string]status.Change
	// Tags are the labels and annotations that steps set.
	Tags    Tags
	Verdict *verdict.Verdict
	// Concluded is called with a draft that shows a new outcome.
	Concluded func(draft T, outcome error)
	Records   *progress.Ledger
	Metadata  func(draft T)
	// Minor says what is not worth a write yet.
	Minor Minor
	// Outdated is asked about the object each time that it is read again. True ends the save,
	// since the change was made without knowing of that version.
	Outdated func(server T) bool
	// Unstarted is set if nothing has run. A conflict then ends the save, since the newer
	// object may need no such write.
	Unstarted bool
}

func (c *Change[T]) checkpoint() bool {
	return c.Verdict != nil && c.Verdict.Scope == verdict.Checkpoint
}

// Minor names changes that are not worth a write by themselves. Each would otherwise be
// written, which brings a pass, which brings another such change, without end.
type Minor struct {
	// Text is set for the messages of a verdict that has the Fingerprint, such as an error
	// with a request ID in it.
	Text        bool
	Fingerprint uint64
	// Times is set for times that replace other times.
	Times bool
}

// Result is what came of a save.
type Result struct {
	Failure Failure
	// Verdict is the change's verdict as it was written, or would have been.
	Verdict *verdict.Verdict
	// StatusSaved is set if the status is on the server, without whatever Refusal names.
	StatusSaved bool
	Refusal     *Refusal
	// Authors is set if the server did not have the author's changes yet.
	Authors bool
	// From and To are resource versions with nothing but this save's writes between them.
	From, To string
	// Tags holds what was written of labels and annotations, the store's included.
	Tags Tags
	// Postponed is set if the change was minor, and nothing was written.
	Postponed bool
	// Ineffective is set if the server took new records, and yet the object is unchanged and lacks them.
	Ineffective bool
}

// Save makes a change on the server. If the server refuses the status, it saves as much
// as the server takes, with a verdict that names the refusal.
func (s *Session[T]) Save(parent context.Context, c Change[T]) Result {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(saveGrace, cancel) })()

	result := Result{Failure: refused(c.StatusErr), Verdict: c.Verdict}
	if c.StatusErr == nil {
		result = s.commit(ctx, c, c.Verdict == nil || c.Verdict.Scope != verdict.Paused)
	}
	if refusal, ok := result.Failure.Err.(*Refusal); ok { //nolint:errorlint // It is never wrapped.
		c.Verdict = result.Verdict
		return s.saveAround(ctx, c, refusal)
	}
	return result
}

// Show saves a verdict about a failure. The records may be the cause, so from here on the
// session neither reads nor writes them.
func (s *Session[T]) Show(ctx context.Context, c Change[T]) Result {
	s.records().loaded = false
	return s.Save(ctx, c)
}

// Discard empties the store of an object that is gone.
func (s *Session[T]) Discard(ctx context.Context) Failure {
	if !s.records().loaded || len(s.records().stored.Steps) == 0 {
		return Failure{}
	}
	return failure(WriteFailed, s.server.Store.Save(ctx, &s.records().subject, progress.Ledger{}))
}

// saveAround leaves out more and more of a refused change until the server takes it.
// A success is never saved without its outputs.
func (s *Session[T]) saveAround(ctx context.Context, c Change[T], refusal *Refusal) (result Result) {
	if v := c.Verdict; v != nil && v.Scope < verdict.Checkpoint && s.object.GetDeletionTimestamp() == nil {
		c.Verdict = refusal.verdict(s.server.Rules)
	}
	if refusal.names("progress") {
		c.Records = nil
	}
	s.known.sent = progress.Ledger{} // A refused write has not landed.
	all, records, before := c.Status, c.Records, s.known.newest(s.records().base)
	keep := func(change status.Change, withheld func(step string) bool) {
		if c.Status = change; records != nil {
			ledger := withoutNewSuccesses(*records, before, withheld)
			c.Records = &ledger
		}
	}
	var tries []func()
	if all.Touches(refusal.paths) || refusal.paths == nil { // Otherwise it may be the verdict or the records.
		parts := refusal.remains(all)
		for _, part := range parts[:max(len(parts)-1, 1)] {
			tries = append(tries, func() { keep(part, losers(all, part, c.Outputs)) })
		}
	}
	for _, leaveOut := range append(tries,
		func() { keep(status.Change{}, func(string) bool { return true }) },
		func() { c.Records = nil },
	) {
		leaveOut()
		if result = s.commit(ctx, c, false); result.Failure.Kind != Refused {
			if s.view == verified || s.view == remembered {
				s.view = outdated // The server may have dropped fields without a word.
			}
			break
		}
	}
	result.Refusal = refusal
	return result
}

// commit writes a change, again on a fresh copy after each conflict. Unless strict is
// set, the server may drop fields that it does not know.
func (s *Session[T]) commit(ctx context.Context, c Change[T], strict bool) (result Result) {
	result.Verdict = c.Verdict
	version := s.object.GetResourceVersion()
	reread := s.view == outdated || c.Fetched != "" && c.Fetched != version && !status.Older(c.Fetched, version)
	try := attempt{strict: strict, schema: *cmp.Or(s.server.schema.Load(), &schema{})}
	for range maxConflicts {
		var sent sent
		unconfirmed := s.view < remembered
		if result.Failure = s.refresh(ctx, reread); result.Failure.OK() {
			if unconfirmed && reread && c.Fetched == "" && c.checkpoint() { // Its write was to prove that the pass started from a current copy.
				return Result{Failure: stale, Verdict: c.Verdict}
			}
			if reread && c.Outdated != nil && c.Outdated(s.object) {
				return Result{Failure: Changed}
			}
			result, sent = s.write(ctx, c, result, try)
		}
		f := result.Failure
		if f.Kind >= Conflict || f.OK() && sent.anything {
			s.server.Tried(ctx, s.object, f.Kind)
		}
		var learned bool
		if refusal, ok := f.Err.(*Refusal); ok { //nolint:errorlint // It is never wrapped.
			try.schema, learned = try.schema.after(refusal, sent.zeros, s.object)
		}
		if reread = f.Kind == Conflict; reread && c.Unstarted {
			break
		} else if reread || learned {
			continue
		}
		if f.OK() && !result.Postponed {
			s.server.schema.Store(&schema{noZeros: try.schema.noZeros, conditionLacks: try.schema.conditionLacks})
			if c.Records != nil && s.records().loaded {
				s.records().base, s.records().attempted = *c.Records, nil
			}
		}
		return result
	}
	result.Failure = Changed
	return result
}

func (s *Session[T]) refresh(ctx context.Context, reread bool) Failure {
	switch {
	case s.view == deleted:
		return gone
	case !reread:
		return Failure{}
	}
	if f := s.read(ctx); !f.OK() {
		return muted(f)
	}
	return s.catchUp(ctx)
}
