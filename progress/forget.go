package progress

import (
	"context"
	"slices"
	"strings"
)

// Forget drops the record of a step and those of the steps inside it, so that it
// runs as if for the first time when it is next called.
//
// Inside a handler, Forget looks among that handler's children first, and then outwards.
// A key is named "group/key", with the key as it was given to Each.
func (r *Run) Forget(name string) {
	r.gate.Lock()
	defer r.gate.Unlock()
	if len(r.frames) > 0 {
		r.forget(name)
	}
}

// forget returns the name of the step in the running handler that it has dropped. If there
// is none, it leaves the name for when the handler has ended.
func (r *Run) forget(name string) (dropped string) {
	f := r.current()
	target := r.find(f.name, name)
	if target == "" {
		f.gather().forget = append(f.forget, name)
		return ""
	}
	if r.called.has(target) {
		r.records.all() // Sorts this pass's records in.
	}
	r.dropTree(r.caller, target)
	return target
}

// notInside returns the names that a handler gave to Forget and never called as a child.
func (r *Run) notInside(f *frame) []string {
	return slices.DeleteFunc(f.forget, func(name string) bool { return r.find(f.name, name) != "" })
}

// forgetOutside drops the steps that a handler which has ended gave to Forget.
func (r *Run) forgetOutside(names []string) {
	for _, name := range names {
		if len(r.frames) > 0 && r.called.has(r.forget(name)) { // This pass has gone by it.
			r.due = earliest(r.due, r.now().Add(soon))
		}
	}
}

// find returns the record name of the step that a path from the parent leads to, or nothing.
// Any part of the path after its first slash may be a key that needs escaping.
func (r *Run) find(parent, path string) string {
	name, rest, nested := strings.Cut(path, "/")
	if name = within(parent, name); isNote(name) || !r.known(name) {
		return ""
	}
	if !nested {
		return name
	}
	for end := len(rest); end >= 0; end = strings.LastIndexByte(rest[:end], '/') {
		key := name + "/" + escapeKey(rest[:end])
		if end == len(rest) && r.known(key) {
			return key
		} else if end < len(rest) {
			if found := r.find(key, rest[end+1:]); found != "" {
				return found
			}
		}
	}
	return r.find(name, rest)
}

func (r *Run) known(name string) bool {
	return r.called.has(name) || r.records.recorded(name) || r.records.get(owedPrefix+name).State != "" || r.records.get(seenPrefix+name).State != ""
}

// recorded reports whether a step, or any inside it, has a record.
func (s *recordSet) recorded(name string) bool {
	return s.get(name).State != "" || len(below(s.sorted, name+"/")) > 0
}

// dropTree drops the record of a step, those inside it and the notes about them.
func (r *Run) dropTree(ctx context.Context, name string) {
	for _, prefix := range [...]string{"", owedPrefix, seenPrefix, listedPrefix} {
		r.drop(ctx, prefix+name)
		for _, rec := range below(r.records.sorted, prefix+name+"/") {
			r.drop(ctx, rec.Name)
		}
	}
}

// locate is find for cleanup or a removal, which are after the work of the reconcile function.
// It looks from the running handler outwards, for a step that has what is wanted. In a key that
// undoes another, a name without a slash means a step of that key alone, which may have none.
func (r *Run) locate(path string, wanted func(name string) bool) string {
	for i := len(r.frames) - 1; i >= 0; i-- {
		f := &r.frames[i]
		if name := r.find(f.undone(), path); name != "" && wanted(name) {
			return name
		}
		if undoesKey := f.undoes != "" || f.key != "" && r.records.recorded(parentName(f.undone())); undoesKey && !strings.Contains(path, "/") {
			return ""
		}
	}
	undoing := r.undoing()
	undoing.missed = append(undoing.missed, path)
	return ""
}

// lastName returns the last segment of a path.
func lastName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// parentName returns a path of several segments without its last.
func parentName(path string) string { return path[:strings.LastIndexByte(path, '/')] }
