package progress

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/shape"
)

// Work is stranded if a record says that it has to be undone, and no call will reach the handler
// that undoes it. This file turns such leaks into errors. The usual one is:
//
//	if len(spec.Users) > 0 { // False once the last user has left, so that user stays.
//		p.Each(ctx, "users", spec.Users, add, OnRemove(remove))
//	}

// specValues returns the values and map keys in the object's spec.
func (r *Run) specValues() values {
	spec, _ := shape.DesiredJSON(r.under.obj)
	return valuesFrom([]any{json.RawMessage(spec)})
}

// noteListed records whether all keys of a group are in the spec. Only then does a key that is
// missing from the spec prove that it has left.
func (g *group) noteListed(members []member) {
	keys := make([]string, len(members))
	for i := range members {
		keys[i] = members[i].key
	}
	note := noRecord
	if len(keys) > 0 && g.removable() && !g.optional && !inCleanup(g.name) && g.run.specValues().IsSuperset(valuesIn([]any{keys})) {
		note.State = Succeeded
	}
	g.run.records.put(listedPrefix+g.name, &note)
}

// checkListed stalls a body that has finished without calling a group, if a key of that group has left the spec.
func (r *Run) checkListed(f *frame) {
	if f.name != bodyName || f.open {
		return
	}
	notes := below(r.records.sorted, listedPrefix)
	for i := range notes {
		group := strings.TrimPrefix(notes[i].Name, listedPrefix)
		if r.called.has(group) || r.records.get(notes[i].Name).State == "" {
			continue
		}
		spec := r.specValues()
		for _, rec := range below(r.records.sorted, group+"/") {
			if key, ok := keyOf(&rec); ok && r.records.get(rec.Name).Removable && childOf(group+"/", rec.Name) == rec.Name && !spec.IsSuperset(valuesIn([]any{key})) {
				_ = f.note(r.newStepError(group, stalled, reasonSkipped, fmt.Sprintf("step %q has keys to remove, but was skipped", group),
					"call it on every pass, also with no keys, or Forget it to leave them in place"), true, false)
				break
			}
		}
	}
}

// holdsRemovable reports whether a step has removable keys inside it.
func (s *recordSet) holdsRemovable(name string) bool {
	return slices.ContainsFunc(below(s.sorted, name+"/"), func(rec Record) bool { return s.get(rec.Name).Removable })
}

// checkMissed stalls a cleanup that has finished, if a name that matched no step seems meant for one with
// work left. In a removal such names are normal, since its key may never have got that far.
func (r *Run) checkMissed(f *frame) {
	if f.name != cleanupName || f.open || f.sought == nil {
		return
	}
	for _, rec := range r.records.all() {
		step := rec.Name
		if rec.Removable {
			step = parentName(step)
		}
		for _, path := range f.sought.missed {
			if rec.tracksWork() && !inCleanup(step) && strings.HasSuffix(step, "/"+path) {
				_ = f.note(r.misuse(path, fmt.Errorf("it is inside another step: give RemoveAll or Settle its whole name, %q", step)), true, false)
				return
			}
		}
		if _, used := r.tracker.removable.Load(step); used && rec.Removable && f.sought.unknown != "" && !slices.Contains(f.forget, step) {
			_ = f.note(r.misuse(f.sought.unknown, fmt.Errorf("no Each has that name, and step %q has keys left: give RemoveAll that name, or Forget that step", step)), true, false)
			return
		}
	}
}
