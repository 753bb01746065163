package progress

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
)

// keyHandler is the work for one key.
type keyHandler = func(ctx context.Context, key string) error

// Each runs one Once step per key, in turn, under the name "name/key". Keys are
// any text, and a repeated key counts once. One key's failure does not stop the
// others, and the error says how many are done.
//
// Successes are saved in batches, so a crash repeats up to a batch. The records
// of keys that are no longer given are dropped, after any [OnRemove].
func (r *Run) Each(ctx context.Context, name string, keys []string, h func(ctx context.Context, key string) error, opts ...Option) error {
	return each(ctx, r, name, true, keys, h, opts)
}

// EnsureEach is [Run.Each] with one Ensure step per key.
func (r *Run) EnsureEach(ctx context.Context, name string, keys []string, h func(ctx context.Context, key string) error, opts ...KeyOption) error {
	return each(ctx, r, name, false, keys, h, opts)
}

func each[O Option](ctx context.Context, r *Run, name string, once bool, keys []string, h keyHandler, opts []O) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	if err := r.admit(ctx); err != nil {
		return err
	}
	g := group{run: r, handler: h}
	err := newCall(r, &g.call, name, once, opts)
	var members []member
	switch {
	case err != nil:
	case h == nil:
		err = errNilHandler
	case g.result != nil:
		err = errors.New("the option Result is for one step: use Results")
	case g.removable() && r.opts.NoCleanup:
		err = errNoCleanup
	default:
		members, err = g.members(keys)
	}
	if err != nil {
		return r.refuse(g.name, err)
	}
	if own := r.records.get(g.name); own.unfinished() && !own.tracksWork() { // It was a single step until now.
		r.erase(g.name)
	}
	r.calling(&g.call)
	g.limitAlreadyDone()
	if !once {
		r.tracker.noteGroup(g.label, !g.removable())
	}
	source := g.name
	if g.removable() && inCleanup(g.name) && len(keys) == 0 { // It can only mean the keys of the reconcile function.
		if err := r.unread(); err != nil {
			return err
		}
		source = g.source(name)
	}
	problem, open := g.apply(ctx, source, members)
	return r.ended(&g.call, problem, open)
}

var errNoCleanup = errors.New("it has OnRemove, which is not called when the object is deleted: set Options.Cleanup, " +
	"and call RemoveAll there, or Forget if the keys go with the object")

// group is an Each as this pass calls it.
type group struct {
	call    // What its keys share.
	run     *Run
	handler keyHandler
}

// apply removes the keys that have left the source, and runs the members.
func (g *group) apply(ctx context.Context, source string, members []member) (*StepError, bool) {
	leavers, stranded := g.leavers(ctx, source)
	leavers, doubtful := g.certain(leavers)
	g.reachMembers(members)
	runnable := members
	if leavers != nil {
		runnable = g.runnable(members)
		g.run.leaveList(leavers)
	}
	g.saveIntent(ctx, members, append(g.run.records.leaving(leavers, g.run.now), g.joining(ctx, runnable)...))
	unremoved, removing := stranded, true
	if stranded == nil {
		unremoved, removing = g.remove(ctx, leavers, members)
	}
	if before := len(runnable); before < len(members) {
		if runnable = g.runnable(members); len(runnable) > before && unremoved != nil {
			g.run.due = earliest(g.run.due, g.run.now().Add(soon)) // The error may be of a removal that is now given up.
		}
		g.saveIntent(ctx, members, g.joining(ctx, runnable))
	}
	var waits *StepError
	if unremoved != nil || doubtful != nil {
		runnable, waits = g.notWaiting(runnable, leavers, doubtful)
	}
	problem, open := g.runMembers(ctx, runnable, "done")
	if unremoved != nil || waits != nil {
		problem = combine([]*StepError{problem, unremoved, waits})
	}
	return problem, open || removing || waits != nil
}

// certain splits the leavers into those that are sure to have left, and the rest. While an earlier step is
// unfinished, the list may be a part of what that step was to fetch. Only the spec can prove it then.
func (g *group) certain(leavers []leaver) (sure, doubtful []leaver) {
	if len(leavers) == 0 || !g.run.current().failing() || inUndoing(g.name) {
		return leavers, nil
	}
	unlisted := sets.New(g.run.unlisted(g.name)...)
	for _, l := range leavers {
		if l.earlier || unlisted.Has(l.name) {
			sure = append(sure, l)
		} else {
			doubtful = append(doubtful, l)
		}
	}
	return sure, doubtful
}

// saveIntent saves records that say what is about to happen to a group's keys.
func (g *group) saveIntent(ctx context.Context, members []member, intent []Record) {
	if intent != nil && g.run.confirm(ctx, "", true) {
		g.noteListed(members)
		g.run.checkpoint(ctx, g.name, intent...)
	}
}

// limitAlreadyDone lets AlreadyDone cover only the keys of the first pass that calls the group.
func (g *group) limitAlreadyDone() {
	if !g.mayBeDone {
		return
	}
	note := seenPrefix + g.name
	g.alreadyDone = g.alreadyDone && g.run.records.get(note).State == "" && len(below(g.run.records.all(), g.name+"/")) == 0
	g.run.records.put(note, &Record{State: Succeeded})
}

// joining returns what has to be saved before any member runs, in one write and not one per
// key: which successes are void, and which removable keys are new.
func (g *group) joining(ctx context.Context, members []member) (intent []Record) {
	c, spent := g.call, g.run.records.spentRounds(g.run.records.roundOwner(g.name))
	for i := range members {
		m := &members[i]
		stored := g.run.records.get(m.name)
		if stored.State == "" && g.removable() && !g.alreadyDone {
			c.become(m)
			intent = append(intent, Record{Name: m.name, State: Pending, InputDigest: m.digest, BaseRound: spent})
			c.markRemovable(&intent[len(intent)-1])
		}
		if stored.InputDigest == leftInput { // It is back before its removal has ended.
			g.run.dropTree(ctx, m.name+removalSuffix)
			back := *stored
			back.redo(m.digest, FirstRun)
			back.BaseRound = g.run.records.spentRounds(m.name) + 1 // A crash may have hidden that its removal used a round.
			intent = append(intent, back)
		}
		intent = append(intent, g.run.voided(stored, m.digest)...)
	}
	return intent
}
