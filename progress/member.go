package progress

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/headway/headway/internal/text"
)

// member is what sets one key's call apart from the group's.
type member struct {
	key, name, digest, kept string
	undoes                  string
	inputs                  []any
	result                  result
}

func (c *call) become(m *member) {
	c.key, c.name, c.digest, c.kept, c.undoes, c.inputs, c.result = m.key, m.name, m.digest, m.kept, m.undoes, m.inputs, m.result
}

// What the stores have room for, and what a success takes beside its name.
const (
	ledgerRoom = 950_000
	recordSize = 120
)

func (g *group) members(keys []string) ([]member, error) {
	if g.run.called.len()+len(keys) >= maxSteps {
		return nil, errTooManySteps
	}
	if err := cmp.Or(g.run.claim(g.name), g.run.checkKeys(g.name, keys)); err != nil {
		return nil, err
	}
	members := make([]member, 0, len(keys))
	c, size := g.call, 0
	for _, key := range keys {
		c.key, c.name = key, g.name+"/"+escapeKey(key)
		if g.run.claim(c.name) != nil {
			continue
		}
		if keyed := g.keyed; keyed != nil && keyed.inputs != nil {
			c.inputs = slices.Clip(g.inputs)
			for _, input := range keyed.inputs {
				c.inputs = append(c.inputs, input(key))
			}
		}
		if keyed := g.keyed; keyed != nil && keyed.results != nil {
			c.result = keyed.results.of(key)
		}
		if err := g.run.setInput(&c); err != nil {
			return nil, fmt.Errorf("at %q, %w", c.name, err)
		}
		members = append(members, member{key: key, name: c.name, digest: c.digest, kept: c.kept, inputs: c.inputs, result: c.result})
		size += len(c.name) + recordSize
	}
	g.undated = size > ledgerRoom && g.every == 0 // Only an interval needs the time.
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

// childOf returns the name up to the end of its first segment after the prefix.
func childOf(prefix, name string) string {
	if end := strings.IndexByte(name[len(prefix):], '/'); end >= 0 {
		return name[:len(prefix)+end]
	}
	return name
}

// tally gathers how the members of a group have ended.
type tally struct {
	group    *group
	batch    batch
	problems []*StepError
	open     bool
}

func (t *tally) add(problem *StepError, open bool) {
	if t.open = t.open || open; problem != nil {
		if t.problems = append(t.problems, problem); !t.group.optional {
			t.group.run.current().gather().keys = t.problems
		}
	}
}

// endBatch asks for a save if a batch of successes is full or old.
func (t *tally) endBatch() {
	r := t.group.run
	if !t.group.batched && t.batch.begun(r.backlog.batched) && t.batch.ends(r.backlog.batched, r.now()) {
		r.backlog.urgent = true
	}
}

// runMembers runs a step for each member. The adjective is for those that are finished.
func (g *group) runMembers(ctx context.Context, members []member, adjective string) (*StepError, bool) {
	c := g.call
	c.label, c.batched = g.label+"/*", true
	t := tally{group: g, batch: newBatch(g.run.backlog.batched, g.run.now())}
	if g.keyed != nil && g.keyed.parallel > 0 {
		g.runParallel(ctx, c, members, &t)
	} else {
		for i := range members {
			c.become(&members[i])
			problem, open := g.run.step(ctx, &c, func(ctx context.Context) error { return g.handler(ctx, members[i].key) })
			t.add(problem, open)
			t.endBatch()
		}
	}
	if !g.batched && t.batch.begun(g.run.backlog.batched) {
		g.run.backlog.succeeded(false, g.run.now())
	}
	if t.problems != nil {
		g.run.current().gather().keys = nil
	}
	done := len(members) - len(t.problems)
	sum := combine(t.problems)
	if sum != nil {
		sum.Step = g.name
		sum.text = text.Explain(subjectOf(g.name)+" has "+text.Tally(done, len(members), adjective), sum.text)
	}
	return sum, t.open
}
