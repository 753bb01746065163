package status

import (
	"slices"
	"strconv"
	"strings"
)

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// maxOperations is the API server's limit, less one for the lock.
const maxOperations = 9999

// operations returns a merge patch as a JSON patch, or nil if no item of a list needs one
// or the server would not take it. It can fail on a status that lacks an object which before shows.
func operations(before, patch object, own []string) []Operation {
	ops, spared := fieldOperations("/status", before, patch, own)
	if !spared || len(ops) > maxOperations {
		return nil
	}
	return ops
}

var pathEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// fieldOperations also reports whether they spare an item that may have unknown fields.
func fieldOperations(parent string, before, patch object, own []string) (ops []Operation, spared bool) {
	for _, key := range keysOf(patch, nil) {
		path := parent + "/" + pathEscaper.Replace(key)
		more, spares := []Operation{{Op: "add", Path: path, Value: patch[key]}}, false
		switch value := patch[key].(type) {
		case nil:
			more[0].Op = "remove"
		case object:
			if old, ok := before[key].(object); ok {
				more, spares = fieldOperations(path, old, value, nil)
			}
		case []any:
			old, _ := before[key].([]any)
			if itemOps, kept := listOperations(path, old, value); slices.ContainsFunc(kept, func(item any) bool { return mayHaveMore(item, key, own) }) {
				more, spares = itemOps, true
			}
		}
		ops, spared = append(ops, more...), spared || spares
	}
	return ops, spared
}

// mayHaveMore reports whether the server's item may have fields that the Go type lacks.
func mayHaveMore(item any, field string, own []string) bool {
	return !isNoObject(item) && (field != "conditions" || !slices.Contains(own, identity(item, conditionKey)))
}

// listOperations turns one list into another without sending the items that stay as they
// are, which it returns. The patch is locked on the resource version, so places are exact.
func listOperations(path string, before, after []any) (ops []Operation, kept []any) {
	if len(before) == 0 || isNoObject(before[0]) || len(before) > maxOperations*2 {
		return nil, nil
	}
	at := func(i int) string { return path + "/" + strconv.Itoa(i) }
	from, to := index(before, nil), index(after, nil)
	for i, id := range slices.Backward(from.ids) { // So that a removal moves none that is still to come.
		if to.byID[id] != nil {
			continue
		}
		if fields, _ := from.byID[id].(object); fields["type"] != nil { // A cache may lag behind a change of the schema.
			ops = append(ops, Operation{Op: "test", Path: at(i) + "/type", Value: fields["type"]})
		}
		ops = append(ops, Operation{Op: "remove", Path: at(i)})
	}
	unplaced := slices.DeleteFunc(from.ids, func(id string) bool { return to.byID[id] == nil })
	for i, id := range to.ids {
		if from.byID[id] == nil {
			ops = append(ops, Operation{Op: "add", Path: at(i), Value: to.byID[id]})
			continue
		}
		j := slices.Index(unplaced, id)
		if j > 0 {
			ops = append(ops, Operation{Op: "move", From: at(i + j), Path: at(i)})
			copy(unplaced[1:j+1], unplaced[:j])
		}
		unplaced, kept = unplaced[1:], append(kept, to.byID[id])
	}
	return ops, kept
}
