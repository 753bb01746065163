package status

import (
	"slices"

	"github.com/headway/headway/internal/shape"
)

// Patch turns one status into another, in two forms.
type Patch struct {
	// Merge is a merge patch of the status. It is empty if there is nothing to send.
	Merge map[string]any
	// Operations is a JSON patch of the object, or nil if Merge does as well. Merge
	// replaces a list, and so every item by what the Go type knows of it.
	Operations []Operation
	// Zeros lists the paths, such as "usage.used", at which the patch sets zeros that did not change.
	Zeros []string
}

// PatchOptions says what a patch holds beside the fields that differ.
type PatchOptions struct {
	// Controller names the ledger to send, if any.
	Controller string
	// NoZeros lists paths whose zeros to leave out. Other zeros without omitempty are in
	// every patch, since a typed object does not show whether the server has them.
	NoZeros []string
	// Own lists the conditions that no other writer adds fields to.
	Own []string
}

// PatchBetween returns the patch from one object's status to another's.
func PatchBetween[T shape.Object](before, after T, opts PatchOptions) (Patch, error) {
	zeros := zerosOf(after)
	from, to, err := decodeBoth(before, after, slices.Concat(Differing(before, after), keysOf(zeros, nil)))
	if err != nil {
		return Patch{}, err
	}
	patch := Patch{Merge: mergePatch(from, to)}
	if opts.Controller != "" {
		from = withLedger(patch.Merge, from, ledgerOf(before, opts.Controller), ledgerOf(after, opts.Controller), opts.Controller)
	}
	if len(patch.Merge) == 0 {
		return Patch{}, nil
	}
	patch.Zeros = addZeros(patch.Merge, to, zeros, "", opts.NoZeros)
	patch.Operations = operations(from, patch.Merge, opts.Own)
	return patch, nil
}

// zerosOf returns the JSON of an empty status of obj's type.
func zerosOf(obj shape.Object) object {
	zeros, _ := decode(shape.NewLike(obj), []string{"conditions"})
	return zeros
}

// addZeros adds to the patch the values that are still zero, and returns their paths.
func addZeros(patch, values, zeros object, prefix string, except []string) (added []string) {
	for _, key := range keysOf(zeros, nil) {
		_, changed := patch[key]
		inner, _ := patch[key].(object)
		zeroFields, isObject := zeros[key].(object)
		fields, stillObject := values[key].(object)
		if path := prefix + key; isObject && stillObject && len(zeroFields) > 0 {
			inner = mergeObjects(nil, nil, inner, false)
			if more := addZeros(inner, fields, zeroFields, path+".", except); more != nil {
				patch[key], added = inner, append(added, more...)
			}
		} else if !changed && zeros[key] != nil && sameJSON(zeros[key], values[key]) && !slices.Contains(except, path) {
			patch[key], added = zeros[key], append(added, path)
		}
	}
	return added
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
