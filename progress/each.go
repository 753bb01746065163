package progress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/headway/headway/internal/text"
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
	var group call
	err := newCall(r, &group, name, once, opts)
	var members []member
	switch {
	case err != nil:
	case h == nil:
		err = errNilHandler
	case group.result != nil:
		err = errors.New("the option Result is for one step: use Results")
	default:
		members, err = r.members(&group, keys)
	}
	if err != nil {
		return r.refuse(group.name, err)
	}
	if own := r.records.get(group.name); own.unfinished() && !own.tracksWork() { // It was a single step until now.
		r.erase(group.name)
	}
	r.calling(&group)
	r.limitAlreadyDone(&group)
	source := group.name
	if group.removable() && len(keys) == 0 && inCleanup(group.name) { // It can only mean the keys of the reconcile function.
		source = cmp.Or(r.locate(name, r.recorded), source)
	}
	problem, open := r.runGroup(ctx, &group, source, members, h)
	return r.ended(&group, problem, open)
}

// runGroup removes the keys that have left the source, and runs the members.
func (r *Run) runGroup(ctx context.Context, group *call, source string, members []member, h keyHandler) (*StepError, bool) {
	leavers, stranded := r.leavers(ctx, group, source)
	r.reachMembers(group, members)
	runnable := members
	if leavers != nil {
		runnable = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return r.inRemoval(m.name) })
	}
	r.saveIntent(ctx, group, members, append(r.leaving(leavers), r.joining(ctx, group, runnable)...))
	unremoved, removing := stranded, true
	if stranded == nil {
		unremoved, removing = r.remove(ctx, group, leavers)
	}
	if before := len(runnable); before < len(members) {
		if runnable = r.afterRemoval(members); len(runnable) > before && unremoved != nil {
			r.due = earliest(r.due, r.now().Add(soon)) // The error may be of a removal that is now given up.
		}
		r.saveIntent(ctx, group, members, r.joining(ctx, group, runnable))
	}
	problem, open := r.runMembers(ctx, group, runnable, h, "done")
	if unremoved != nil {
		problem = combine([]*StepError{problem, unremoved})
	}
	return problem, open || removing
}

// saveIntent saves records that say what is about to happen to a group's keys.
func (r *Run) saveIntent(ctx context.Context, group *call, members []member, intent []Record) {
	if intent != nil && r.confirm(ctx, "", true) {
		r.noteListed(group, members)
		r.checkpoint(ctx, group.name, intent...)
	}
}

// member is what sets one key's call apart from the group's.
type member struct {
	key, name, digest, kept string
	inputs                  []any
	result                  result
}

func (c *call) become(m *member) {
	c.key, c.name, c.digest, c.kept, c.inputs, c.result = m.key, m.name, m.digest, m.kept, m.inputs, m.result
}

// What the stores have room for, and what a success takes beside its name.
const (
	ledgerRoom = 950_000
	recordSize = 120
)

func (r *Run) members(group *call, keys []string) ([]member, error) {
	if r.called.len()+len(keys) >= MaxSteps {
		return nil, errTooManySteps
	}
	if err := cmp.Or(r.claim(group.name), r.checkKeys(keys)); err != nil {
		return nil, err
	}
	members := make([]member, 0, len(keys))
	c, size := *group, 0
	for _, key := range keys {
		c.key, c.name = key, group.name+"/"+escapeKey(key)
		if r.claim(c.name) != nil {
			continue
		}
		if keyed := group.keyed; keyed != nil && keyed.input != nil {
			c.inputs = append(slices.Clip(group.inputs), keyed.input(key))
		}
		if keyed := group.keyed; keyed != nil && keyed.results != nil {
			c.result = keyed.results.of(key)
		}
		if err := r.setInput(&c); err != nil {
			return nil, fmt.Errorf("at %q, %w", c.name, err)
		}
		members = append(members, member{key, c.name, c.digest, c.kept, c.inputs, c.result})
		size += len(c.name) + recordSize
	}
	group.undated = size > ledgerRoom && group.every == 0 // Only an interval needs the time.
	return members, nil
}

// limitAlreadyDone lets AlreadyDone cover only the keys of the first pass that calls the group.
func (r *Run) limitAlreadyDone(group *call) {
	if !group.mayBeDone {
		return
	}
	note := seenPrefix + group.name
	group.alreadyDone = group.alreadyDone && r.records.get(note).State == "" && len(below(r.records.all(), group.name+"/")) == 0
	r.records.put(note, &Record{State: Succeeded})
}

// escapeKey makes any text one segment of a record's name. Escaping leaves no "#",
// so a shortened key cannot be mistaken for another.
func escapeKey(key string) string {
	escaped := url.PathEscape(key)
	if len(escaped) <= maxName {
		return escaped
	}
	return escaped[:maxName-text.DigestLen-1] + "#" + text.Digest([]byte(key))
}

// childOf returns the name up to the end of its first segment after the prefix.
func childOf(prefix, name string) string {
	if end := strings.IndexByte(name[len(prefix):], '/'); end >= 0 {
		return name[:len(prefix)+end]
	}
	return name
}

// joining returns what has to be saved before any member runs, in one write and not one per
// key: which successes are void, and which removable keys are new.
func (r *Run) joining(ctx context.Context, group *call, members []member) (intent []Record) {
	c := *group
	for i := range members {
		m := &members[i]
		stored := r.records.get(m.name)
		if stored.State == "" && group.removable() && !group.alreadyDone {
			c.become(m)
			intent = append(intent, Record{Name: m.name, State: Pending, InputDigest: m.digest})
			c.markRemovable(&intent[len(intent)-1])
		}
		if stored.InputDigest == leftInput { // It is back before its removal has ended.
			r.dropTree(ctx, m.name+removalSuffix)
			back := *stored
			back.open(m.digest, FirstRun)
			intent = append(intent, back)
		}
		intent = append(intent, r.voided(stored, m.digest)...)
	}
	return intent
}

// tally gathers how the members of a group have ended.
type tally struct {
	group    *call
	batch    batch
	problems []*StepError
	open     bool
}

func (t *tally) add(r *Run, problem *StepError, open bool) {
	if t.open = t.open || open; problem != nil {
		if t.problems = append(t.problems, problem); !t.group.optional {
			r.current().keys = t.problems
		}
	}
}

// endBatch asks for a save if a batch of successes is full or old.
func (t *tally) endBatch(r *Run) {
	if !t.group.batched && t.batch.begun(r.backlog.batched) && t.batch.ends(r.backlog.batched, r.now()) {
		r.backlog.urgent = true
	}
}

// runMembers runs a step for each member. The adjective is for those that are finished.
func (r *Run) runMembers(ctx context.Context, group *call, members []member, h keyHandler, adjective string) (*StepError, bool) {
	c := *group
	c.label, c.batched = group.label+"/*", true
	t := tally{group: group, batch: newBatch(r.backlog.batched, r.now())}
	if group.keyed != nil && group.keyed.parallel > 0 {
		r.runParallel(ctx, c, members, h, &t)
	} else {
		for i := range members {
			c.become(&members[i])
			problem, open := r.step(ctx, &c, func(ctx context.Context) error { return h(ctx, members[i].key) })
			t.add(r, problem, open)
			t.endBatch(r)
		}
	}
	if !group.batched && t.batch.begun(r.backlog.batched) {
		r.backlog.succeeded(false, r.now())
	}
	r.current().keys = nil
	done := len(members) - len(t.problems)
	sum := combine(t.problems)
	if sum != nil {
		sum.Step = group.name
		sum.text = text.Explain(subjectOf(group.name)+" has "+text.Tally(done, len(members), adjective), sum.text)
	}
	return sum, t.open
}
