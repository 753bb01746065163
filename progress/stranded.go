package progress

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/headway/headway/internal/shape"
)

// Work is stranded if a record says that it has to be undone, and no call will reach the handler
// that undoes it. This file turns such leaks into errors. The usual one is:
//
//	if len(spec.Users) > 0 { // False once the last user has left, so that user stays.
//		p.Each(ctx, "users", spec.Users, add, OnRemove(remove))
//	}

// desired returns the object's spec and the like, as JSON values.
func (r *Run) desired() (root map[string]any) {
	data, _ := shape.DesiredJSON(r.under.obj)
	_ = utiljson.Unmarshal(data, &root) // It was just encoded.
	return root
}

// holders returns the paths of the innermost fields that each hold all the values.
func holders(path []string, node any, wanted values) (paths [][]string) {
	if !valuesFrom([]any{node}).IsSuperset(wanted) {
		return nil
	}
	fields, _ := node.(map[string]any)
	if names := slices.Sorted(maps.Keys(fields)); !valuesIn([]any{names}).IsSuperset(wanted) {
		for _, name := range names {
			paths = append(paths, holders(append(slices.Clip(path), name), fields[name], wanted)...)
		}
	}
	if len(paths) == 0 || len(paths) > maxHolders {
		return [][]string{path}
	}
	return paths
}

const (
	maxHolders = 4
	// mayBeSkipped is the cause in the note of an optional group.
	mayBeSkipped = "optional"
)

// preferLists leaves out a field that has the only key as its value, as an owner may, if a list has it too.
func preferLists(root map[string]any, paths [][]string) [][]string {
	lists := slices.DeleteFunc(slices.Clone(paths), func(path []string) bool {
		_, single, _ := unstructured.NestedString(root, path...)
		return single
	})
	if len(lists) == 0 {
		return paths
	}
	return lists
}

// noteListed records where in the spec all keys of a group are, if they are. Only then does a key
// that is missing there prove that it has left.
func (g *group) noteListed(members []member) {
	keys := make([]string, len(members))
	for i := range members {
		keys[i] = members[i].key
	}
	note := noRecord
	if len(keys) > 0 && g.removable() && !inCleanup(g.name) {
		root := g.run.desired()
		if paths := holders(nil, root, valuesIn([]any{keys})); paths != nil {
			if note.State = Succeeded; g.optional {
				note.Cause = mayBeSkipped
			}
			note.Result, _ = encodeResult(preferLists(root, paths)) // Empty stands for all of the spec.
		}
	}
	g.run.records.put(listedPrefix+g.name, &note)
}

// listedValues returns the values and map keys at the paths in a note.
func (r *Run) listedValues(note *Record) values {
	paths, root := [][]string{nil}, r.desired()
	_ = json.Unmarshal([]byte(note.Result), &paths)
	nodes := make([]any, len(paths))
	for i, path := range paths {
		nodes[i], _, _ = unstructured.NestedFieldNoCopy(root, path...)
	}
	return valuesFrom(nodes)
}

// checkListed stalls a body that has finished without calling a group, if a key of that group has left the spec.
func (r *Run) checkListed(f *frame) {
	if f.name != bodyName || f.open {
		return
	}
	notes := below(r.records.sorted, listedPrefix)
	for i := range notes {
		group := strings.TrimPrefix(notes[i].Name, listedPrefix)
		if notes[i].Cause != mayBeSkipped && !r.called.has(group) && len(r.unlisted(group)) > 0 {
			_ = f.note(r.newStepError(group, stalled, reasonSkipped, fmt.Sprintf("step %q has keys to remove, but was skipped", group),
				"call it on every pass, also with no keys, or Forget it to leave them in place"), true, false)
		}
	}
}

// checkRunning stalls a body that has finished without calling a step whose operation may be running. Forget
// or a retry request gives that step up, and leaves its record for Settle.
func (r *Run) checkRunning(f *frame) {
	if f.name != bodyName || f.open {
		return
	}
	for i := range r.records.sorted {
		if rec := &r.records.sorted[i]; !rec.inFlight() || !r.uncalled(rec) {
			continue
		}
		switch rec := r.records.get(r.records.sorted[i].Name); {
		case !rec.inFlight(), rec.InputDigest == unknownInput:
		case r.under.retryRequested(rec):
			r.drop(r.caller, rec.Name)
		default:
			_ = f.note(r.newStepError(rec.Name, stalled, reasonSkipped, fmt.Sprintf("step %q has an operation that may be running, but was skipped", rec.Name),
				"call it on every pass, with no if around it, or give it up with Forget or a retry request"), true, false)
		}
	}
}

// unlisted returns the records of a group's removable keys that are known to have left the spec.
func (r *Run) unlisted(group string) (names []string) {
	note := r.records.get(listedPrefix + group)
	if note.State == "" {
		return nil
	}
	spec := r.listedValues(note)
	for _, rec := range below(r.records.sorted, group+"/") {
		if key, ok := keyOf(&rec); ok && r.records.get(rec.Name).Removable && childOf(group+"/", rec.Name) == rec.Name && !spec.IsSuperset(valuesIn([]any{key})) {
			names = append(names, rec.Name)
		}
	}
	return names
}

// holdsRemovable reports whether a step has removable keys inside it.
func (s *recordSet) holdsRemovable(name string) bool {
	return s.anyBelow(name+"/", func(rec *Record) bool { return rec.Removable })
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
	}
}
