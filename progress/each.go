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

// Each runs one Once step per key, in turn, under the name "name/key". Keys are
// any text, and a repeated key counts once. One key's failure does not stop the
// others, and the error says how many are done.
//
// Successes are saved in batches, so a crash repeats up to a batch. The records
// of keys that are no longer given are dropped.
func (r *Run) Each(ctx context.Context, name string, keys []string, h func(ctx context.Context, key string) error, opts ...Option) error {
	r.gate.Lock()
	defer r.gate.Unlock()
	if err := r.admit(ctx); err != nil {
		return err
	}
	var group call
	err := r.newCall(&group, name, true, opts)
	var members []member
	switch {
	case err != nil:
	case h == nil:
		err = errNilHandler
	case group.result != nil:
		err = errors.New("the option Result is for one step: call Once")
	default:
		members, err = r.members(&group, keys)
	}
	if err != nil {
		return r.refuse(group.name, err)
	}
	if own := r.records.get(group.name); own.unfinished() { // It was a single step until now.
		r.records.put(group.name, &noRecord)
	}
	r.calling(&group)
	r.limitAlreadyDone(&group)
	r.dropLeavers(ctx, group.name)
	r.reachMembers(&group, members)
	r.voidChanged(ctx, &group, members)
	problem, open := r.runMembers(ctx, &group, members, h)
	return r.ended(&group, problem, open)
}

// member is what sets one key's call apart from the group's.
type member struct {
	key, name, digest, kept string
	inputs                  []any
}

func (c *call) become(m *member) {
	c.key, c.name, c.digest, c.kept, c.inputs = m.key, m.name, m.digest, m.kept, m.inputs
}

// What the stores have room for, and what a success takes beside its name.
const (
	ledgerRoom = 950_000
	recordSize = 120
)

func (r *Run) members(group *call, keys []string) ([]member, error) {
	if len(r.called)+len(keys) >= MaxSteps {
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
		if group.keyInput != nil {
			c.inputs = append(slices.Clip(group.inputs), group.keyInput(key))
		}
		if err := r.setInput(&c); err != nil {
			return nil, fmt.Errorf("at %q, %w", c.name, err)
		}
		members = append(members, member{key, c.name, c.digest, c.kept, c.inputs})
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

// dropLeavers drops the records of keys that left, and of the steps inside them.
func (r *Run) dropLeavers(ctx context.Context, group string) {
	prefix := group + "/"
	records := below(r.records.sorted, prefix)
	for i := range records {
		if owner := childOf(prefix, records[i].Name); !r.called.Has(owner) {
			r.dropTree(ctx, owner)
		}
	}
}

// childOf returns the name up to the end of its first segment after the prefix.
func childOf(prefix, name string) string {
	if end := strings.IndexByte(name[len(prefix):], '/'); end >= 0 {
		return name[:len(prefix)+end]
	}
	return name
}

// voidChanged saves in one write, not one per key, that successes are void.
func (r *Run) voidChanged(ctx context.Context, group *call, members []member) {
	var void []Record
	for _, m := range members {
		void = append(void, r.voided(r.records.get(m.name), m.digest)...)
	}
	if void != nil && r.confirm(ctx, true) {
		r.checkpoint(ctx, group.name, void...)
	}
}

func (r *Run) runMembers(ctx context.Context, group *call, members []member, h func(context.Context, string) error) (*stepError, bool) {
	var problems []*stepError
	var anyOpen bool
	c := *group
	c.label, c.batched = group.label+"/*", true
	keys := newBatch(r.backlog.batched, r.now())
	for i := range members {
		c.become(&members[i])
		problem, open := r.step(ctx, &c, func(ctx context.Context) error { return h(ctx, members[i].key) })
		if anyOpen = anyOpen || open; problem != nil {
			if problems = append(problems, problem); !group.optional {
				r.current().keys = problems
			}
		}
		if !group.batched && keys.begun(r.backlog.batched) && keys.ends(r.backlog.batched, r.now()) {
			r.backlog.urgent = true
		}
	}
	if !group.batched && keys.begun(r.backlog.batched) {
		r.backlog.succeeded(false, r.now())
	}
	r.current().keys = nil
	done := len(members) - len(problems)
	sum := combine(problems)
	if sum != nil {
		sum.name = group.name
		sum.text = text.Explain(subjectOf(group.name)+" has "+text.Tally(done, len(members), "done"), sum.text)
	}
	return sum, anyOpen
}
