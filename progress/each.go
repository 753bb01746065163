package progress

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/text"
)

// A batch of an Each ends when it has taken a while, or when it is many times all
// that was done before it, so that the bytes written grow in step with the keys.
const (
	minBatch  = 100
	growth    = 9
	batchTime = 5 * time.Second
)

// Each runs one Once step per key, in turn, under the name "name/key". Keys are
// any text, and a repeated key counts once. One key's failure does not stop the
// others, and the error says how many are done.
//
// Successes are saved in batches, so a crash repeats up to a batch. The records
// of keys that are no longer given are dropped.
func (r *Run) Each(ctx context.Context, name string, keys []string, h func(ctx context.Context, key string) error, opts ...Option) error {
	if len(r.frames) == 0 {
		return errOutsidePass
	}
	var group call
	err := r.newCall(&group, name, true, opts)
	var members []member
	switch {
	case err != nil:
	case h == nil:
		err = errNilHandler
	case group.result != nil:
		err = errors.New("the option Result is for one step: call Once with it inside the handler")
	default:
		members, err = r.members(&group, keys)
	}
	if err != nil {
		return r.current().note(r.misuse(group.name, err), true, false)
	}
	if own := r.records.get(group.name); own.unfinished() { // It was a single step until now.
		r.records.put(group.name, &noRecord)
	}
	r.dropLeavers(ctx, group.name)
	r.voidChanged(ctx, &group, members)
	problem, open := r.runMembers(ctx, &group, members, h)
	return r.current().note(problem, open, group.optional)
}

// member is what sets one key's call apart from the group's.
type member struct{ key, name, digest, kept string }

func (r *Run) members(group *call, keys []string) ([]member, error) {
	if len(r.called)+len(keys) >= MaxSteps {
		return nil, errTooManySteps
	}
	if err := r.claim(group.name); err != nil {
		return nil, err
	}
	members := make([]member, 0, len(keys))
	c := *group
	for _, key := range keys {
		c.name = group.name + "/" + escapeKey(key)
		if r.claim(c.name) != nil {
			continue
		}
		inputs := group.inputs
		if group.keyInput != nil {
			inputs = append(slices.Clip(inputs), group.keyInput(key))
		}
		if err := r.setInput(&c, inputs); err != nil {
			return nil, fmt.Errorf("at %q, %w", c.name, err)
		}
		members = append(members, member{key, c.name, c.digest, c.kept})
	}
	return members, nil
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
		name := records[i].Name
		owner := name
		if end := strings.IndexByte(name[len(prefix):], '/'); end >= 0 {
			owner = name[:len(prefix)+end]
		}
		if !r.called.Has(owner) {
			r.drop(ctx, name)
		}
	}
}

// voidChanged saves in one write, not one per key, that successes are void.
func (r *Run) voidChanged(ctx context.Context, group *call, members []member) {
	var void []Record
	for _, m := range members {
		void = append(void, r.voided(r.records.get(m.name), m.digest)...)
	}
	if void != nil && r.confirm(ctx) {
		r.checkpoint(ctx, group.name, void...)
	}
}

func (r *Run) runMembers(ctx context.Context, group *call, members []member, h func(context.Context, string) error) (*stepError, bool) {
	var problems []*stepError
	var anyOpen bool
	c := *group
	c.label, c.batched = group.label+"/*", true
	first, saved, batchStart := r.batched, r.batched, r.now()
	for _, m := range members {
		c.name, c.digest, c.kept = m.name, m.digest, m.kept
		problem, open := r.step(ctx, &c, func(ctx context.Context) error { return h(ctx, m.key) })
		if anyOpen = anyOpen || open; problem != nil {
			if problems = append(problems, problem); !group.optional {
				r.current().keys = problems
			}
		}
		batch := r.batched - saved
		if batch > 0 && !group.batched && (batch >= max(minBatch, growth*(saved-first)) || r.now().Sub(batchStart) >= batchTime) {
			r.successes, saved, batchStart = r.successes+1, r.batched, r.now()
		}
	}
	if r.batched > saved && !group.batched {
		r.successes++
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
