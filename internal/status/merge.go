package status

import (
	"maps"
	"slices"
)

// merge returns theirs with the changes from base to ours. Where both changed a
// value, ours wins unless yield is set. Nil stands for a value that is absent.
func merge(base, ours, theirs any, yield bool) any {
	old, baseIsObject := base.(object)
	changed, oursIsObject := ours.(object)
	current, theirsIsObject := theirs.(object)
	switch {
	case sameJSON(base, ours):
		return theirs
	case sameJSON(base, theirs):
		return ours
	case yield && (!oursIsObject || !theirsIsObject || !baseIsObject && base != nil):
		return theirs
	case oursIsObject:
		return mergeObjects(old, changed, current, yield)
	}
	return ours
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

// mergeConditions is merge for lists of conditions, each of which changes whole and
// keeps its place. It reports false if the change is not one of such a list.
func mergeConditions(base, ours, theirs any, yield bool) ([]any, bool) {
	old, baseOK := conditionsIn(base)
	changed, oursOK := conditionsIn(ours)
	if !baseOK || !oursOK || len(old.types)+len(changed.types) == 0 {
		return nil, false
	}
	merged, _ := conditionsIn(theirs)
	for _, conditionType := range slices.Concat(changed.types, old.types) {
		if !yield || sameJSON(merged.byType[conditionType], old.byType[conditionType]) {
			merged.put(conditionType, changed.byType[conditionType])
		}
	}
	return merged.items(func(string) bool { return true }), true
}

// conditionList holds conditions as JSON, so that those of any Go type stay whole.
type conditionList struct {
	types  []string
	byType object
}

// conditionsIn reports false for anything but a list of objects. Of two conditions
// with one type, as after a plain append, the later counts.
func conditionsIn(value any) (conditionList, bool) {
	list := conditionList{byType: object{}}
	items, ok := value.([]any)
	for _, item := range items {
		fields, isObject := item.(object)
		if !isObject {
			return conditionList{byType: object{}}, false
		}
		conditionType, _ := fields["type"].(string)
		list.put(conditionType, item)
	}
	return list, ok || value == nil
}

// put removes the condition if given nil.
func (l *conditionList) put(conditionType string, item any) {
	if _, known := l.byType[conditionType]; !known {
		l.types = append(l.types, conditionType)
	}
	l.byType[conditionType] = item
}

func (l *conditionList) items(keep func(conditionType string) bool) []any {
	items := []any{}
	for _, conditionType := range l.types {
		if item := l.byType[conditionType]; item != nil && keep(conditionType) {
			items = append(items, item)
		}
	}
	return items
}
