package status

import (
	"slices"
	"strconv"
	"strings"

	"github.com/headway/headway/internal/shape"
)

// Patch turns one status into another, in two forms.
type Patch struct {
	// Merge is a merge patch of the status. It is empty if there is nothing to send.
	Merge map[string]any
	// Operations is a JSON patch of the object, or nil if Merge does as well. Merge
	// would replace other writers' conditions by what the Go type knows of them.
	Operations []Operation
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// PatchOptions says what a patch holds beside the fields that differ.
type PatchOptions struct {
	// Controller names the ledger to send, if any.
	Controller string
	// Whole lists fields to send in full, changed or not.
	Whole []string
	// Own lists the conditions that no other writer adds fields to.
	Own []string
}

// PatchBetween returns the patch from one object's status to another's.
func PatchBetween[T shape.Object](before, after T, opts PatchOptions) (Patch, error) {
	from, to, err := decodeBoth(before, after, slices.Concat(Differing(before, after), opts.Whole))
	if err != nil {
		return Patch{}, err
	}
	patch := mergePatch(from, to)
	if opts.Controller != "" {
		from = withLedger(patch, from, ledgerOf(before, opts.Controller), ledgerOf(after, opts.Controller), opts.Controller)
	}
	if len(patch) == 0 {
		return Patch{}, nil
	}
	for _, name := range opts.Whole {
		if value := to[name]; value != nil {
			patch[name] = overlay(value, patch[name])
		}
	}
	return Patch{Merge: patch, Operations: operations(from, patch, opts.Own)}, nil
}

// withLedger adds a controller's ledger to the patch, and returns what that applies to.
func withLedger(patch, from, stored, wanted object, controller string) object {
	if wanted != nil {
		patch["progress"] = object{controller: wanted[controller]}
	} else if stored != nil {
		patch["progress"] = nil
	}
	if stored == nil {
		return from
	}
	return mergeObjects(nil, object{"progress": object{}}, from, false)
}

func mergePatch(before, after object) object {
	patch := object{}
	for _, key := range keysOf(before, after) {
		old, oldIsObject := before[key].(object)
		value, isObject := after[key].(object)
		if oldIsObject && isObject {
			if inner := mergePatch(old, value); len(inner) > 0 {
				patch[key] = inner
			}
		} else if !sameJSON(before[key], after[key]) {
			patch[key] = after[key]
		}
	}
	return patch
}

// overlay returns a value with the removals of its patch added, which is the patch in full.
func overlay(value, patch any) any {
	fields, isObject := value.(object)
	changes, _ := patch.(object)
	if !isObject {
		return value
	}
	whole := object{}
	for _, key := range keysOf(fields, changes) {
		whole[key] = overlay(fields[key], changes[key])
	}
	return whole
}

// operations returns a merge patch as a JSON patch, or nil if no other writer's
// condition needs one. It can fail on a status that lacks an object which before shows.
func operations(before, patch object, own []string) (ops []Operation) {
	from, _ := conditionsIn(before["conditions"])
	to, _ := conditionsIn(patch["conditions"])
	spared := false
	for i, conditionType := range slices.Backward(from.types) { // So that a removal moves none that is still to come.
		path, value := "/status/conditions/"+strconv.Itoa(i), to.byType[conditionType]
		switch test := (Operation{"test", path + "/type", conditionType}); {
		case sameJSON(value, from.byType[conditionType]):
			spared = spared || !slices.Contains(own, conditionType)
		case value == nil:
			ops = append(ops, test, Operation{Op: "remove", Path: path})
		default:
			ops = append(ops, test, Operation{"replace", path, value})
		}
	}
	if !spared {
		return nil
	}
	for _, added := range to.items(func(conditionType string) bool { return from.byType[conditionType] == nil }) {
		ops = append(ops, Operation{"add", "/status/conditions/-", added})
	}
	return append(ops, fieldOperations("/status", before, patch)...)
}

var pathEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func fieldOperations(parent string, before, patch object) (ops []Operation) {
	for _, key := range keysOf(patch, nil) {
		path := parent + "/" + pathEscaper.Replace(key)
		old, oldIsObject := before[key].(object)
		switch inner, isObject := patch[key].(object); {
		case path == "/status/conditions":
		case patch[key] == nil:
			ops = append(ops, Operation{Op: "remove", Path: path})
		case isObject && oldIsObject:
			ops = append(ops, fieldOperations(path, old, inner)...)
		default:
			ops = append(ops, Operation{"add", path, patch[key]})
		}
	}
	return ops
}
