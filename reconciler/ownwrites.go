package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/retry"
)

// ownWrites is what a controller has learned of how its function writes the status.
type ownWrites struct {
	// saves is set once it has written its changes, and leaves once it has left any to the pass.
	saves, leaves atomic.Bool
	onCopies      atomic.Bool // It has written through a copy of the object.
	erasing       verdict.Erasing
	// whileUnready is set once a function with steps has written an older observedGeneration back, and has
	// not finished. It is shown the true one from then on, or each pass would bring the next.
	whileUnready atomic.Bool
}

// decides reports whether the function saves all that it wants saved.
func (w *ownWrites) decides() bool { return w.saves.Load() && !w.leaves.Load() }

// changedFields returns where the author's copy differs from another version, observedGeneration aside.
func (p *pass[T]) changedFields(other T) []string {
	return slices.DeleteFunc(status.Differing(p.copy.Object(), other), func(name string) bool { return name == "observedGeneration" })
}

// othersWrote reports whether a manager other than the library owns the named field of the status, or any field if the name is empty.
func (p *pass[T]) othersWrote(name string) bool {
	return slices.ContainsFunc(p.copy.Start().GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "status" && e.Manager != p.r.opts.Name && (name == "" || ownsStatusField(e.FieldsV1, name))
	})
}

func ownsStatusField(fields *metav1.FieldsV1, name string) bool {
	var owned struct {
		Status map[string]json.RawMessage `json:"f:status"`
	}
	return fields != nil && json.Unmarshal([]byte(fields.String()), &owned) == nil && owned.Status["f:"+name] != nil
}

// learnFromSave takes in who got a wrapped function's changes to the server.
func (p *pass[T]) learnFromSave(c commit.Change[T], result commit.Result) {
	switch {
	case !p.r.wrapped, c.Status.Empty(), c.Verdict == nil, result.From != p.copy.Object().GetResourceVersion():
	case !result.Authors && c.Fetched != "":
		p.r.ownWrites.saves.Store(true)
	case !result.Authors, c.Verdict.Scope != verdict.Final, isFailure(c.Verdict.Outcome):
	case c.Verdict.Outcome == nil, slices.ContainsFunc(c.Status.Fields(), func(name string) bool { return !doneMarker.MatchString(name) }): // A wait may hide a failure.
		p.r.ownWrites.leaves.Store(true)
	}
}

func isFailure(err error) bool { return err != nil && retry.Classify(err).Class != retry.ClassWaiting }

// catchUpWithFunction makes the author's copy show what a call that ended so has put on
// the server, or has left for the pass to put there. A failure ends the pass.
func (p *pass[T]) catchUpWithFunction(ctx context.Context, delay time.Duration, err error) commit.Failure {
	obj := p.copy.Object()
	var answer apierrors.APIStatus
	conflict := errors.As(err, &answer) && apierrors.IsConflict(err) && answer.Status().Details != nil && answer.Status().Details.Name == obj.GetName()
	unwanted := p.unwanted(delay, err)
	if p.writesCopies() || conflict || len(unwanted) > 0 && p.copy.Fetched() != "" {
		if f := p.session.Refresh(ctx); f.Fleeting() {
			return f
		} else if !f.OK() { // The lock on the pass's own write still guards the verdict.
			return commit.Failure{}
		}
	}
	server := p.session.Object()
	if conflict && p.diverged() {
		unwanted = p.changedFields(server)
	}
	if len(unwanted) > 0 {
		p.copy.Discard(server, unwanted)
	}
	if err == nil && p.diverged() && !p.copy.Lacks(server) && p.metConflict(server) {
		return commit.Changed
	}
	if p.writesCopies() {
		p.copy.Rebase(server)
	}
	return commit.Failure{}
}

// outdated reports whether the verdict on a wrapped function has to wait for another call,
// given a version of the object that the save has just read.
func (p *pass[T]) outdated(server T) bool { return p.metConflict(server) || p.unseenWrite(server) }

// metConflict reports whether a newer version has made the function's own write fail, although the function
// has not said so. If so, it discards what that write held.
func (p *pass[T]) metConflict(server T) bool {
	if !p.r.ownWrites.decides() || p.copy.Fetched() != "" || p.session.Wrote() {
		return false
	}
	changed, _ := p.copy.Unsaved()
	if !changed.Empty() {
		p.copy.Discard(server, changed.Fields())
	}
	return !changed.Empty()
}

// erasing is nil unless the function writes the status itself, and so could erase the verdict.
func (p *pass[T]) erasing() *verdict.Erasing {
	if p.deleting() || !p.writesItself() {
		return nil
	}
	return &p.r.ownWrites.erasing
}

func (p *pass[T]) writesItself() bool { return p.copy.Fetched() != "" || p.writesCopies() }

// afterWrapped returns the delay until a pass that shows whether the function erases the
// verdict, if observedGeneration has to wait for that, or zero.
func (p *pass[T]) afterWrapped(v verdict.Verdict) time.Duration {
	if erasing := p.erasing(); v.Own != nil && v.Outcome != nil && erasing != nil && p.session.Wrote() &&
		(erasing.Unknown() || v.Own.Rewind != nil && retry.IsTerminal(v.Outcome) && !p.memory.habits.Erased()) {
		return soon
	}
	return 0
}

// writesCopies reports whether the function may have written the status through a copy of
// the object, which only a live read can show.
func (p *pass[T]) writesCopies() bool {
	return p.r.ownWrites.onCopies.Load() || p.copy.Fetched() == "" && p.othersWrote("")
}

// unseenWrite reports whether the server's status has changed behind a wrapped function's copy,
// so that the verdict was made without it. From then on, each call is followed by a read. Until
// a generation has succeeded, a verdict also waits for a change of the metadata: see Habits.Prepared.
func (p *pass[T]) unseenWrite(server T) bool {
	unseen := p.memory.habits.Known() && !p.r.ownWrites.onCopies.Load() && p.copy.Lacks(server)
	if unseen {
		p.r.ownWrites.onCopies.Store(true)
		p.memory.habits.WroteUnseen(server)
	}
	unseenMetadata := p.memory.habits.Known() && !p.deleting() && !p.session.Wrote() && p.metadataDiffers(server) && !p.metadataDiffers(p.copy.Object())
	return unseen || unseenMetadata && (p.memory.habits.Prepared() != nil || p.fresh())
}
