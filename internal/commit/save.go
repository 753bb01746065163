package commit

import (
	"context"
	"slices"
	"time"

	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

const (
	maxConflicts = 8
	// saveGrace is how long a save outlives the context of its pass.
	saveGrace = 5 * time.Second
	// textPause is the least time between a write and one that changes only text.
	textPause = 5 * time.Second
)

// Change is something to write, in a form that can be made on any copy of the object.
type Change[T progress.Object] struct {
	// Status is what the author changed. StatusErr is set if that could not be encoded.
	Status    status.Change
	StatusErr error
	// Fetched is the version that a client call has brought into the author's copy, if any.
	Fetched  string
	Verdict  *verdict.Verdict
	Records  *progress.Ledger
	Metadata func(draft T)
	// Notified is the fingerprint of the last verdict that observers were told of.
	Notified uint64
	// Unstarted is set if nothing has run. A conflict then ends the save, since the newer
	// object may need no such write.
	Unstarted bool
}

// Result is what came of a save.
type Result struct {
	Failure Failure
	// Verdict is the change's verdict as it was written, or would have been.
	Verdict *verdict.Verdict
	// StatusSaved is set if the status is on the server, without whatever Refusal names.
	StatusSaved bool
	Refusal     *Refusal
	// From and To are resource versions with nothing but this save's writes between them.
	From, To string
	// Annotations holds the changes that were written, with nil for a removal.
	Annotations map[string]*string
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
	s.records.loaded = false
	return s.Save(ctx, c)
}

// Discard empties the store of an object that is gone.
func (s *Session[T]) Discard(ctx context.Context) Failure {
	if !s.records.loaded || len(s.records.stored.Steps) == 0 {
		return Failure{}
	}
	return failure(WriteFailed, s.server.Store.Save(ctx, &s.records.subject, progress.Ledger{}))
}

// saveAround leaves out more and more of a refused change until the server takes it.
// New successes are always left out, since their outputs may be among what was refused.
func (s *Session[T]) saveAround(ctx context.Context, c Change[T], refusal *Refusal) (result Result) {
	if v := c.Verdict; v != nil && v.Scope < verdict.Checkpoint && s.object.GetDeletionTimestamp() == nil {
		c.Verdict = refusal.verdict(s.server.Rules)
	}
	if slices.Contains(refusal.fields, "progress") {
		c.Records = nil
	} else if c.Records != nil {
		ledger := withoutNewSuccesses(*c.Records, s.records.base)
		c.Records = &ledger
	}
	for _, leaveOut := range []func(){
		func() { c.Status = c.Status.Without(refusal.fields) },
		func() { c.Status = status.Change{} },
		func() { c.Records = nil },
	} {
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
	for range maxConflicts {
		required, _ := s.server.required.Load().([]string)
		var sent bool
		if result.Failure = s.refresh(ctx, reread); result.Failure.OK() {
			result, sent = s.write(ctx, c, result, strict, required)
		}
		f := result.Failure
		if f.Kind >= Conflict || f.OK() && sent {
			s.server.Tried(ctx, s.object, f.Kind)
		}
		if f.OK() && c.Records != nil && s.records.loaded {
			s.records.base, s.records.attempted = *c.Records, nil
		}
		if reread = f.Kind == Conflict; reread && c.Unstarted {
			break
		} else if !reread && !s.server.learnRequired(f, required) {
			return result
		}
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
