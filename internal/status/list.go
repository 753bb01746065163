package status

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// list holds the items of a JSON list by identity.
type list struct {
	ids  []string
	byID object
}

// index identifies each item by the key's fields, and of two alike keeps the later. With
// no key, an item is its whole value, and equal ones are numbered.
func index(items []any, key []string) list {
	l, seen := list{byID: make(object, len(items))}, map[string]int{}
	for _, item := range items {
		id := identity(item, key)
		if key == nil {
			seen[id]++
			id += "#" + strconv.Itoa(seen[id])
		}
		l.put(id, item)
	}
	return l
}

// identity is the plain value of a key that is one string, so a condition's is its type.
func identity(item any, key []string) string {
	if fields, _ := item.(object); key != nil {
		if name, ok := fields[key[0]].(string); ok && len(key) == 1 {
			return name
		}
		values := make([]any, len(key))
		for i, name := range key {
			values[i] = fields[name]
		}
		item = values
	}
	data, _ := json.Marshal(item) // It was decoded from JSON.
	return string(data)
}

// put removes the item if given nil.
func (l *list) put(id string, item any) {
	if _, known := l.byID[id]; !known {
		l.ids = append(l.ids, id)
	}
	l.byID[id] = item
}

func (l *list) items(keep func(id string) bool) []any {
	items := []any{}
	for _, id := range l.ids {
		if item := l.byID[id]; item != nil && keep(id) {
			items = append(items, item)
		}
	}
	return items
}

var conditionKey = []string{"type"}

// conditionsIn reports false for anything but a list of objects.
func conditionsIn(value any) (list, bool) {
	items, ok := value.([]any)
	if !ok && value != nil || slices.ContainsFunc(items, isNoObject) {
		return index(nil, nil), false
	}
	return index(items, conditionKey), true
}

func isNoObject(item any) bool {
	_, ok := item.(object)
	return !ok
}

// keyOf works out which fields identify an item in three versions of a list, since the
// schema is not at hand. It returns nil if only the whole value does.
func keyOf(base, ours, theirs []any) []string {
	all := slices.Concat(base, ours, theirs)
	if len(all) == 0 || slices.ContainsFunc(all, isNoObject) {
		return nil
	}
	common := slices.DeleteFunc(keysOf(all[0].(object), nil), func(name string) bool {
		return slices.ContainsFunc(all, func(item any) bool { return item.(object)[name] == nil })
	})
	unique := func(key []string) bool {
		return len(index(base, key).ids)+len(index(ours, key).ids)+len(index(theirs, key).ids) == len(all)
	}
	if key := usualKey(common); key != nil && unique(key) {
		return key
	}
	// Otherwise it is the fields that most items have kept, and among equals those of text.
	var best []string
	var bestScore int
	for _, name := range common {
		key, score := []string{name}, 0
		if !unique(key) {
			continue
		}
		old := index(base, key)
		for _, item := range all[len(base):] {
			if old.byID[identity(item, key)] != nil {
				score += 2
			}
		}
		if _, isText := all[0].(object)[name].(string); isText {
			score++
		}
		if score > bestScore {
			best, bestScore = key, score
		} else if score == bestScore {
			best = append(best, name)
		}
	}
	return best
}

// usualKey returns the fields that identify an item by the conventions of Kubernetes APIs.
func usualKey(common []string) []string {
	has := func(name string) bool { return slices.Contains(common, name) }
	for _, name := range []string{"name", "id", "uid", "key"} {
		if has(name) {
			return []string{name, "namespace", "kind", "group", "apiGroup", "cluster"}
		}
	}
	if has("type") && has("status") {
		return conditionKey
	}
	var names []string
	for _, name := range common {
		if strings.HasSuffix(name, "Name") || strings.HasSuffix(name, "Ref") || name == "controller" || name == "owner" {
			names = append(names, name)
		}
	}
	return names
}
