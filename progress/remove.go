package progress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	removalSuffix = "/(remove)"
	// leftInput is the digest of a key whose removal may have begun.
	leftInput = "(left)"
)

// RemoveAll runs remove for every recorded key of the named Each or EnsureEach. That step needs
// [OnRemove], which keeps the record of a key until it is removed. In cleanup, use the name that the
// step has in the reconcile function: "parent/child" for a nested one.
func (r *Run) RemoveAll(ctx context.Context, name string, remove func(ctx context.Context, key string) error, opts ...Option) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	if err := r.admit(ctx); err != nil {
		return err
	}
	if err := r.unread(); err != nil {
		return err
	}
	g := group{run: r, handler: remove}
	err := newCall(r, &g.call, lastName(name), true, append(slices.Clip(opts), OnRemove(remove)))
	if g.name = within(r.current().name, name); err == nil {
		err = r.claim(g.name)
	}
	source := g.source(name)
	if err = cmp.Or(err, r.checkRemovable(name, g.name, source)); err != nil {
		return r.refuse(g.name, err)
	}
	r.calling(&g.call)
	problem, open := g.apply(ctx, source, nil)
	return r.ended(&g.call, problem, open)
}

// checkRemovable refuses to remove the keys of a step that has not kept the records of those that left. A
// retry request overrules that, since an object that is being deleted cannot get such records any more.
func (r *Run) checkRemovable(path, name, source string) error {
	overruled := slices.ContainsFunc(r.frames, func(f frame) bool {
		rec := r.records.get(f.name)
		return rec.unfinished() && r.under.retryRequested(rec)
	})
	note := unrecordedPrefix + path
	if unrecorded, _ := r.tracker.unrecorded.Load(path); source == name && r.current().name == cleanupName && (unrecorded == true || r.records.get(note).State != "") {
		r.records.put(note, &Record{State: Succeeded}) // The next process sees only the deletion.
		source = path
	}
	if source == name || overruled || r.records.holdsRemovable(source) {
		return nil
	}
	return fmt.Errorf("step %q has no OnRemove, so keys that have left it are not recorded: give it one; a retry request removes those that are", source)
}

// noteGroup remembers whether an EnsureEach has had no OnRemove in any call so far.
func (t *Tracker) noteGroup(label string, unrecorded bool) {
	if before, known := t.unrecorded.Load(label); !known || before == true && !unrecorded {
		t.unrecorded.Store(label, unrecorded)
	}
}

// source returns the step whose keys a call by that name is to remove.
func (g *group) source(name string) string {
	g.run.undoing().removes = true
	return cmp.Or(g.run.locate(name, g.run.records.recorded), g.name)
}

// markRemovable says in rec whether its key has to be removed, and what the whole key is.
func (c *call) markRemovable(rec *Record) {
	if rec.Removable, rec.Key = c.removable(), ""; rec.Removable && strings.Contains(lastName(c.name), "#") {
		rec.Key = url.PathEscape(c.key)
	}
}

// leaver is a key that is to be removed.
type leaver struct {
	key, name string    // The name is that of its record.
	earlier   bool      // An earlier pass has begun to remove it.
	since     Timestamp // When, if so.
}

// leavers returns the keys under the source that are no longer given, and those that are back but have to be
// removed first. It drops the records of keys that need no removal. The error is for a key that needs one, in a
// group that has no [OnRemove].
func (g *group) leavers(ctx context.Context, source string) (leavers []leaver, stranded *StepError) {
	prefix := source + "/"
	records := below(g.run.records.sorted, prefix)
	for i := range records {
		owner := childOf(prefix, records[i].Name)
		if back := g.removable() && owner == records[i].Name && g.run.records.inRemoval(owner, g.once); g.run.called.has(owner) && !back {
			continue
		}
		rec := g.run.records.get(owner)
		switch key, whole := keyOf(rec); {
		case !g.removable() && g.run.records.holdsRemovable(owner):
			return nil, g.run.misuse(g.name, errStranded)
		case !g.removable(), rec.State == "", !whole:
			g.run.dropTree(ctx, owner)
		case owner == records[i].Name:
			leavers = append(leavers, leaver{key, owner, rec.InputDigest == leftInput, removalStateOf(rec).since})
		}
	}
	return leavers, nil
}

var errStranded = errors.New("a key has left with removable keys inside it: give this step an OnRemove too, which may call RemoveAll")

// keyOf returns the key that a record is for, and false if the record has only part of it.
func keyOf(rec *Record) (key string, whole bool) {
	escaped := cmp.Or(rec.Key, lastName(rec.Name))
	key, err := url.PathUnescape(escaped)
	return key, err == nil && !strings.Contains(escaped, "#")
}

// leaving returns the records that void the leavers' successes. Unless that is saved first,
// a key that came back after a crash in its removal would still be done.
func (s *recordSet) leaving(leavers []leaver, now func() time.Time) (intent []Record) {
	for _, l := range leavers {
		if l.earlier {
			continue
		}
		own := *s.get(l.name)
		for _, inner := range s.successesIn(l.name) {
			if inner.redo(inner.InputDigest, InputChanged); inner.Result != "" && !inner.Operation && !inner.Removable {
				inner.Result = partialPrefix + inner.Result // A handler starts with such a result.
			}
			intent = append(intent, inner)
		}
		if own.countsAlone() {
			own.BaseRound = max(own.BaseRound, own.lastRound()) // The removal's rounds follow it.
		}
		own.redo(own.InputDigest, InputChanged)
		own.InputDigest, own.Removable, own.Started = leftInput, true, stamp(now())
		intent = append(intent, own)
	}
	return intent
}

// remove runs a Once step for each leaver, and drops the records of those that are removed.
func (g *group) remove(ctx context.Context, leavers []leaver, staying []member) (*StepError, bool) {
	if len(leavers) == 0 {
		return nil, false
	}
	removal := group{run: g.run, handler: g.keyed.remove, call: call{
		settings: settings{policy: g.policy, slow: g.slow, optional: g.optional, batched: g.batched, keyed: &keySettings{parallel: g.keyed.parallel}},
		name:     g.name, label: g.label + removalSuffix, once: true, ownDeadline: g.ownDeadline,
	}}
	if err := g.run.setInput(&g.call); err != nil {
		return g.run.misuse(g.name, err), true
	}
	members, byHand, results := make([]member, len(leavers)), make([]bool, len(leavers)), g.keyed.results
	for i, l := range leavers {
		members[i] = member{key: l.key, undoes: l.name, name: g.name + "/" + lastName(l.name) + removalSuffix}
		byHand[i] = g.run.retriedByHand(l.name)
		g.run.takeOver(l.name+removalSuffix, members[i].name)
		if g.run.records.resumeRemoval(l, members[i].name, g.digest); results == nil {
			continue
		}
		defer func() {
			if results.release(l.key); g.run.called.has(l.name) { // It is back.
				results.of(l.key)
			}
		}()
		variable := results.of(l.key)
		if data, _ := g.run.records.get(l.name).result(); data != "" {
			if err := variable.restore(data); err != nil {
				return g.run.misuse(l.name, err), true
			}
		}
	}
	problem, open := removal.runMembers(ctx, members, "removed")

	g.run.records.all() // Sorts this pass's records in.
	held, late := false, []leaver{}
	for i, l := range leavers {
		if g.run.records.get(members[i].name).State != Succeeded {
			held = g.run.noteUnfinished(l.name, members[i].name, byHand[i]) || held
		} else if !g.run.halted {
			if g.run.dropRemoved(ctx, l.name, members[i].name); l.earlier {
				late = append(late, l)
			}
		}
	}
	if len(late) > 0 {
		g.repeatOvertaken(staying, late)
	}
	if held && problem != nil {
		problem.text += inDoubt
	}
	return problem, open
}

// dropRemoved drops the records of a key and of its finished removal.
func (r *Run) dropRemoved(ctx context.Context, key, removal string) {
	r.dropTree(ctx, removal)
	r.erase(key)
	for _, inner := range below(r.records.sorted, key+"/") {
		if inner.Removable { // It went with the key that it was in.
			r.erase(inner.Name)
		}
	}
	r.dropTree(ctx, key)
}
