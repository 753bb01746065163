package progress

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/headway/headway/internal/text"
)

// trail finds the successes that an earlier step may have undone unseen:
//
//	region A: "create" and "policy" succeed
//	region B: "create" runs, and "policy" is not reached
//	region A: "create" makes a new bucket, and the record of "policy" still matches
//
// When a step leaves an input, the trail lists the finished steps that the pass has not
// reached. One that is reached after that input has come back, and whose own input has the
// same values, Secrets aside, runs again. Its note is a list in order of time, and goes when all are reached.
//
// A removable key that leaves its list and comes back counts in the same way, with the key as its value.
type trail struct {
	unreached map[string]int         // By step, since when.
	left      map[string][]departure // By step, the oldest first.
	time      int
	listed    bool // This pass has added the steps that it has not reached.
	changed   bool
	back      []comeback          // Of the steps that this pass has called.
	backKeys  map[string][]string // The same for keys: the steps that stand for their leaving, by value.
}

type departure struct {
	time  int
	input string
}

// comeback is a step that has an input again which it had left.
type comeback struct {
	step, input string
	values      values
}

func stepID(name string) string    { return text.Digest([]byte(name))[:8] }
func inputID(digest string) string { return digest[:min(len(digest), 6)] }

// trailIn returns nil if there is no note.
func trailIn(note *Record) *trail {
	if note.State == "" {
		return nil
	}
	t := newTrail()
	for word := range strings.FieldsSeq(note.Result) {
		if step, input, left := strings.Cut(word, "="); left {
			t.depart(step, input)
		} else {
			t.unreached[step] = t.time
		}
	}
	return t
}

func newTrail() *trail {
	return &trail{unreached: map[string]int{}, left: map[string][]departure{}, backKeys: map[string][]string{}}
}

func (t *trail) depart(step, input string) {
	t.left[step] = append(t.left[step], departure{t.time, input})
	t.time++
}

// String leaves out each departure that is not the step's first for some unreached step.
func (t *trail) String() string {
	type word struct {
		order int
		text  string
	}
	var words []word
	times, last := slices.Sorted(maps.Values(t.unreached)), -1
	for step, departures := range t.left {
		after := -1
		for _, d := range departures {
			if i, _ := slices.BinarySearch(times, after+1); i < len(times) && times[i] <= d.time {
				words, last = append(words, word{2*d.time + 1, step + "=" + d.input}), max(last, d.time)
			}
			after = d.time
		}
	}
	for step, time := range t.unreached {
		if time <= last {
			words = append(words, word{2 * time, step})
		}
	}
	slices.SortFunc(words, func(a, b word) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.text, b.text)) })
	texts := make([]string, len(words))
	for i := range words {
		texts[i] = words[i].text
	}
	return strings.Join(texts, " ")
}

// undoes reports whether a step is back at the input that it had at the time, with values that the inputs have too.
func (t *trail) undoes(since int, inputs []any) bool {
	if len(t.back)+len(t.backKeys) == 0 {
		return false
	}
	has := valuesFrom(inputs).Difference(zeroValues).Union(valuesIn(inputs)) // With the keys of maps.
	leftWith := func(step, input string) bool {
		i := slices.IndexFunc(t.left[step], func(d departure) bool { return d.time >= since })
		return i >= 0 && t.left[step][i].input == input
	}
	for value := range has {
		if slices.ContainsFunc(t.backKeys[value], func(step string) bool { return leftWith(step, leftInput) }) {
			return true
		}
	}
	return slices.ContainsFunc(t.back, func(b comeback) bool { return leftWith(b.step, b.input) && has.IsSuperset(b.values) })
}

// dropLeftKeys is for a pass that has finished. A step that it has not reached may never be, and keys can leave without end.
func (t *trail) dropLeftKeys() {
	maps.DeleteFunc(t.left, func(_ string, departures []departure) bool {
		t.changed = t.changed || departures[0].input == leftInput
		return departures[0].input == leftInput
	})
}

func (r *Run) storeTrail() {
	if r.trail == nil || !r.trail.changed {
		return
	}
	note := Record{Result: r.trail.String()}
	if r.trail.changed = false; note.Result != "" {
		note.State = Succeeded
	}
	r.records.put(trailName, &note)
}

// leave notes that a step is about to run with another input than that of its success.
func (r *Run) leave(rec *Record) {
	if rec.State != Succeeded && rec.Cause != Interval || inCleanup(rec.Name) {
		return
	}
	r.depart(rec.Name, rec.InputDigest)
}

// leaveList notes that keys are about to be removed.
func (r *Run) leaveList(leavers []leaver) {
	for _, l := range leavers {
		if !l.earlier && !inCleanup(r.current().name) {
			r.depart(l.name+removalSuffix, leftInput)
		}
	}
}

func (r *Run) depart(name, digest string) {
	if r.trail == nil {
		r.trail = newTrail()
	}
	if !r.trail.listed {
		r.trail.listed = true
		r.listUnreached("", r.trail.time)
	}
	r.trail.depart(stepID(name), inputID(digest))
	r.trail.changed = true
}

// listUnreached adds the successes under the prefix that the pass has yet to reach. An
// Each or a parent stands for all that is inside it.
func (r *Run) listUnreached(prefix string, since int) {
	running := r.current().name + "/"
	for _, rec := range below(r.records.sorted, prefix) {
		if mayBeKey := strings.Contains(rec.Name, "/"); rec.State != Succeeded || rec.InputDigest == "" && !mayBeKey || strings.HasPrefix(rec.Name, "(") {
			continue
		}
		step := childOf(prefix, rec.Name)
		for step != rec.Name && strings.HasPrefix(running, step+"/") {
			step = childOf(step+"/", rec.Name)
		}
		id := stepID(step)
		if _, listed := r.trail.unreached[id]; !listed && (prefix != "" || !r.called.has(step)) {
			r.trail.unreached[id] = since
		}
	}
}

// reach takes a step off the trail, and voids its success if an earlier step may have undone it.
func (r *Run) reach(c *call) {
	if r.trail == nil {
		return
	}
	id := stepID(c.name)
	since, listed := r.trail.unreached[id]
	if !listed {
		return
	}
	delete(r.trail.unreached, id)
	r.trail.changed = true
	switch rec := r.records.get(c.name); {
	case rec.State != Succeeded || !c.once:
		r.listUnreached(c.name+"/", since)
	case rec.InputDigest == c.digest && r.trail.undoes(since, slices.Concat(r.inputsUpTo(len(r.frames)), c.inputs, r.keysAround(c.key))):
		for _, undone := range append(r.records.successesIn(c.name), *rec) {
			undone.KeptInput = "" // What that input made is gone.
			undone.open(undone.InputDigest, InputChanged)
			r.records.put(undone.Name, &undone)
		}
		r.backlog.urgent = true
	}
}

// pass notes, for the steps after it, whether a step is back at an input that it had left.
func (r *Run) pass(c *call) {
	if r.trail == nil {
		return
	}
	step, input := stepID(c.name), inputID(c.digest)
	if !slices.ContainsFunc(r.trail.left[step], func(d departure) bool { return d.input == input }) {
		return
	}
	inputs := append(r.inputsUpTo(len(r.frames)), c.inputs...)
	all := valuesIn(inputs)
	if telling := valuesIn(slices.DeleteFunc(inputs, isSecret)).Difference(zeroValues); len(telling) > 0 {
		all = telling
	} else if telling = all.Difference(zeroValues); len(telling) > 0 {
		all = telling
	}
	if len(all) > 0 {
		r.trail.back = append(r.trail.back, comeback{step, input, all})
	}
}

// reachMembers is reach and pass for an Each. No key counts as earlier than another.
func (g *group) reachMembers(members []member) {
	if g.run.trail == nil {
		return
	}
	g.run.reach(&g.call)
	c := g.call
	for i := range members {
		c.become(&members[i])
		g.run.reach(&c)
	}
	for i := range members {
		c.become(&members[i])
		g.run.pass(&c)
		if step := stepID(c.name + removalSuffix); g.run.trail.left[step] != nil {
			for value := range valuesIn([]any{c.key}) {
				g.run.trail.backKeys[value] = append(g.run.trail.backKeys[value], step)
			}
		}
	}
}
