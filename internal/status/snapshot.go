// Package status copies and compares statuses, finds what an author changed in one,
// and makes those changes again in a newer copy. It does no I/O.
//
// The ledgers in status.progress are not the author's to change, are never edited in
// place, and can be large. So copies share them, and comparisons leave them out.
package status

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/progress"
)

// object is a decoded JSON object.
type object = map[string]any

func holdsLedgers(f *shape.Field) bool {
	return f.Name == "progress" && f.Type() == reflect.TypeFor[progress.Status]()
}

// view is for objects whose type the reconciler has checked. A status that is no
// JSON object reads as empty.
func view(obj shape.Object) shape.Status {
	s, _ := shape.StatusOf(obj)
	return s
}

// Snapshot returns an object with a deep copy of obj's status, a shallow copy of its
// metadata and nothing else, at a cost that does not depend on the spec. Maps in the
// metadata are shared: replace them, never edit them.
func Snapshot[T shape.Object](obj T) T {
	snapshot := shape.NewLike(obj)
	from, to := view(obj), view(snapshot)
	if fields := from.Map(false); fields != nil {
		maps.Copy(to.Map(true), copyJSON(withoutLedgers(fields)).(object))
	} else if shared := copyFields(to, from); shared {
		snapshot = snapshot.DeepCopyObject().(T)
		to = view(snapshot)
	}
	shareLedgers(to, from)
	shape.ShareMetadata(snapshot, obj)
	cloneFinalizers(snapshot)
	return snapshot
}

// copyJSON is runtime.DeepCopyJSONValue without its panic on the plain ints that authors set.
func copyJSON(value any) any {
	switch v := value.(type) {
	case object:
		copied := make(object, len(v))
		for key, item := range v {
			copied[key] = copyJSON(item)
		}
		return copied
	case []any:
		copied := slices.Clone(v)
		for i := range copied {
			copied[i] = copyJSON(copied[i])
		}
		return copied
	}
	return value
}

// detach gives obj a status and metadata of its own, and returns a snapshot with those that
// it had. A cache that is told not to copy shares them with every reader.
func detach[T shape.Object](obj T, s shape.Status) (snapshot T, itsStatus shape.Status) {
	snapshot, itsStatus = shape.WithoutSpec(obj, s)
	if s.CloneConditions(holdsLedgers) {
		cloneFinalizers(obj)
		cloneTags(obj)
		return snapshot, itsStatus
	}
	own := Snapshot(obj)
	if u, ok := shape.Object(obj).(*unstructured.Unstructured); ok {
		u.Object = maps.Clone(u.Object) // Its accessors copy the labels and annotations.
	} else {
		cloneTags(own)
	}
	shape.ShareMetadata(obj, own)
	if _, err := shape.StatusOf(obj); err == nil {
		shape.ShareStatus(obj, own)
	}
	return snapshot, itsStatus
}

// cloneConditions reports false if from is no list of standard conditions.
func cloneConditions(to, from reflect.Value) bool {
	list, ok := reflect.TypeAssert[[]metav1.Condition](from)
	if ok {
		*to.Addr().Interface().(*[]metav1.Condition) = slices.Clone(list)
	}
	return ok
}

// cloneFinalizers is for the usual helpers, which edit that list in place.
func cloneFinalizers(obj shape.Object) {
	if finalizers := obj.GetFinalizers(); finalizers != nil {
		obj.SetFinalizers(slices.Clone(finalizers))
	}
}

// cloneTags is for authors, who edit labels and annotations in place.
func cloneTags(obj shape.Object) {
	obj.SetLabels(maps.Clone(obj.GetLabels()))
	obj.SetAnnotations(maps.Clone(obj.GetAnnotations()))
}

// copyFields copies all but the ledgers, and reports whether the copy still shares
// memory with the original.
func copyFields(to, from shape.Status) (shared bool) {
	fields := from.Fields()
	for i := range fields {
		f := &fields[i]
		if v := from.Value(f, false); v.IsValid() && !v.IsZero() && !holdsLedgers(f) && !cloneConditions(to.Value(f, true), v) {
			to.Value(f, true).Set(v)
			shared = shared || !f.Flat
		}
	}
	return shared
}

// ShareLedgers gives to the ledgers of from.
func ShareLedgers[T shape.Object](to, from T) { shareLedgers(view(to), view(from)) }

func shareLedgers(to, from shape.Status) {
	if ledgers := unstructuredLedgers(from.Map(false)); ledgers != nil {
		to.Map(true)["progress"] = ledgers
	} else if unstructuredLedgers(to.Map(false)) != nil {
		delete(to.Map(false), "progress")
	} else if ledgers := typedLedgers(from); ledgers != nil || typedLedgers(to) != nil {
		*shape.FieldOf[progress.Status](to, "progress", true) = ledgers
	}
}

func typedLedgers(s shape.Status) progress.Status {
	if field := shape.FieldOf[progress.Status](s, "progress", false); field != nil && len(*field) > 0 {
		return *field
	}
	return nil
}

// unstructuredLedgers returns nil if the field of that name is the author's own.
func unstructuredLedgers(status object) object {
	ledgers, _ := status["progress"].(object)
	for _, value := range ledgers {
		if l, _ := value.(object); l["version"] != nil && l["uid"] != nil {
			return ledgers
		}
	}
	return nil
}

func withoutLedgers(status object) object {
	if unstructuredLedgers(status) != nil {
		status = maps.Clone(status)
		delete(status, "progress")
	}
	return status
}

// ledgerOf returns obj's ledgers without those of other controllers, or nil if it has none at all.
func ledgerOf(obj shape.Object, controller string) object {
	s := view(obj)
	if ledgers := unstructuredLedgers(s.Map(false)); ledgers != nil {
		return object{controller: ledgers[controller]}
	}
	ledgers := typedLedgers(s)
	if l, ok := ledgers[controller]; ok {
		return object{controller: l}
	} else if ledgers != nil {
		return object{}
	}
	return nil
}
