package status

import (
	"slices"
	"strconv"
	"strings"
)

// WithoutValues is [Change.Without] for no more than the values at the paths. The rest of a new
// object stays, and so do other items that were added to a list.
func (c Change) WithoutValues(paths []string) Change {
	after := object{}
	for _, key := range c.Fields() {
		if value := revert(c.before[key], c.after[key], key, paths); value != nil {
			after[key] = value
		}
	}
	return Change{c.before, after}.Without(nil)
}

// revert returns value with the parts at the paths as they are in old.
func revert(old, value any, path string, paths []string) any {
	named := func(rest string) bool {
		return slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p, path+rest) })
	}
	oldFields, fields, _, isObject := allOf[object](old, value, nil)
	oldItems, items, _, isList := allOf[[]any](old, value, nil)
	switch {
	case slices.Contains(paths, path):
	case !named(".") && !named("["):
		return value
	case isObject && fields != nil:
		kept := object{}
		for _, key := range keysOf(oldFields, fields) {
			inner := revert(oldFields[key], fields[key], path+"."+key, paths)
			if inner = revert(oldFields[key], inner, path+"["+key+"]", paths); inner != nil { // CEL rules name a key so.
				kept[key] = inner
			}
		}
		return orAbsent(kept, old)
	// A Change has only the conditions that differ, so the server's numbers do not fit them.
	case isList && path != "conditions":
		from, to := index(oldItems, nil), index(items, nil)
		if slices.ContainsFunc(from.ids, func(id string) bool { return to.byID[id] == nil }) {
			break // The named item may be a changed one, which must not get lost.
		}
		kept := []any{}
		for i, id := range to.ids {
			if from.byID[id] != nil || !named("["+strconv.Itoa(i)+"]") {
				kept = append(kept, items[i])
			}
		}
		return orAbsent(kept, old)
	}
	return old
}

// Equal reports whether two changes do the same.
func (c Change) Equal(other Change) bool {
	return sameJSON(mergePatch(c.before, c.after), mergePatch(other.before, other.after))
}

// Loses returns a function that reports whether a part of c, such as one step's, is lost in any
// way if only kept is saved.
func (c Change) Loses(kept Change) func(part Change) bool {
	saved := mergeObjects(kept.before, kept.after, c.before, false)
	return func(part Change) bool { return lost(part.before, part.after, c.after, saved) }
}

// lost reports whether the step from old to set had a share in wanted that saved lacks.
func lost(old, set, wanted, saved any) bool {
	if sameJSON(old, set) || sameJSON(wanted, saved) {
		return false
	}
	if from, to, kept, ok := allOf[object](old, set, saved); ok {
		all, _ := wanted.(object)
		keys := keysOf(from, to)
		return keys == nil || slices.ContainsFunc(keys, func(key string) bool { return lost(from[key], to[key], all[key], kept[key]) })
	}
	if before, after, items, ok := allOf[[]any](old, set, saved); ok {
		from, to, kept := index(before, nil), index(after, nil), index(items, nil)
		return slices.ContainsFunc(slices.Concat(from.ids, to.ids), func(id string) bool {
			was, is := from.byID[id] != nil, to.byID[id] != nil
			return was != is && is != (kept.byID[id] != nil)
		})
	}
	return true
}
