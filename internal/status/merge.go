package status

import (
	"maps"
	"slices"
)

// merge returns theirs with the changes from base to ours. Where both changed a
// value, ours wins unless yield is set. Nil stands for a value that is absent.
func merge(base, ours, theirs any, yield bool) any {
	switch {
	case sameJSON(base, ours):
		return theirs
	case sameJSON(base, theirs):
		return ours
	}
	if old, changed, current, ok := allOf[[]any](base, ours, theirs); ok {
		return orAbsent(mergeLists(old, changed, current, keyOf(old, changed, current), yield), ours)
	}
	if old, changed, current, ok := allOf[object](base, ours, theirs); ok && current != nil || changed != nil && !yield {
		return orAbsent(mergeObjects(old, changed, current, yield), ours)
	}
	if yield {
		return theirs
	}
	return ours
}

// allOf reports whether each value is a V or absent.
func allOf[V any](a, b, c any) (_, _, _ V, ok bool) {
	first, firstOK := a.(V)
	second, secondOK := b.(V)
	third, thirdOK := c.(V)
	return first, second, third, (firstOK || a == nil) && (secondOK || b == nil) && (thirdOK || c == nil)
}

// orAbsent keeps a list or a map absent if we removed it and nobody has added to it.
func orAbsent[V []any | object](merged V, ours any) any {
	if ours == nil && len(merged) == 0 {
		return nil
	}
	return merged
}

func mergeObjects(base, ours, theirs object, yield bool) object {
	merged := object{}
	maps.Copy(merged, theirs)
	for _, key := range keysOf(base, ours) {
		if merged[key] = merge(base[key], ours[key], theirs[key], yield); merged[key] == nil {
			delete(merged, key)
		}
	}
	return merged
}

// mergeLists is merge for lists. An item changes whole and keeps its place, and new ones
// go to the end. The key names the fields that identify an item.
func mergeLists(base, ours, theirs []any, key []string, yield bool) []any {
	old, changed, merged := index(base, key), index(ours, key), index(theirs, key)
	for _, id := range slices.Concat(changed.ids, old.ids) {
		if !sameJSON(old.byID[id], changed.byID[id]) && (!yield || sameJSON(merged.byID[id], old.byID[id])) {
			merged.put(id, changed.byID[id])
		}
	}
	return merged.items(func(string) bool { return true })
}

// mergeConditions reports false if the change is not one of a list of conditions.
func mergeConditions(base, ours, theirs any, yield bool) ([]any, bool) {
	old, changed, current, ok := allOf[[]any](base, ours, theirs)
	_, baseOK := conditionsIn(base)
	_, oursOK := conditionsIn(ours)
	if !ok || !baseOK || !oursOK || len(old)+len(changed) == 0 {
		return nil, false
	}
	return mergeLists(old, changed, current, conditionKey, yield), true
}
