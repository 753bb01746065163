package progress

import (
	"go/token"
	"reflect"
	"slices"
	"sync"
)

// opaqueIn returns a struct type within v whose data JSON hides, or nil. The
// value has been encoded, so it has no cycle.
func opaqueIn(v reflect.Value) (opaque reflect.Type) {
	for v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() < reflect.Array || v.Kind() == reflect.String {
		return nil
	}
	sight := sightOf(position{v.Type(), v.CanAddr()})
	if sight.opaque != nil || !sight.dynamic {
		return sight.opaque
	}
	switch v.Kind() {
	case reflect.Pointer:
		return opaqueIn(v.Elem())
	case reflect.Map:
		for entries := v.MapRange(); opaque == nil && entries.Next(); {
			opaque = opaqueIn(entries.Value())
		}
	case reflect.Struct:
		for i := 0; opaque == nil && i < len(sight.fields); i++ {
			f, _ := v.FieldByIndexErr(sight.fields[i]) // Behind a nil pointer there is nothing to see.
			opaque = opaqueIn(f)
		}
	default:
		for i := 0; opaque == nil && i < v.Len(); i++ {
			opaque = opaqueIn(v.Index(i))
		}
	}
	return opaque
}

// sight is how much of a type JSON sees.
type sight struct {
	opaque  reflect.Type // A struct within it whose data JSON hides.
	dynamic bool         // It holds an interface, so the values have a say too.
	fields  [][]int      // Those that JSON shows, for a struct.
}

// position is a type in a place. JSON uses the methods of its pointer only where it
// can take the address.
type position struct {
	typ         reflect.Type
	addressable bool
}

var sights sync.Map // From a position to its *sight.

func sightOf(t position) *sight {
	if s, ok := sights.Load(t); ok {
		return s.(*sight)
	}
	s := &sight{}
	s.fields = s.visit(t, map[position]bool{})
	sights.Store(t, s)
	return s
}

func (s *sight) visit(at position, seen map[position]bool) (fields [][]int) {
	t, methods := at.typ, at.typ
	if at.addressable && t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface {
		methods = reflect.PointerTo(t)
	}
	if seen[at] || hasEncoder(methods) {
		return nil
	}
	seen[at] = true
	switch t.Kind() {
	case reflect.Interface:
		s.dynamic = true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		s.visit(position{t.Elem(), t.Kind() != reflect.Map && (t.Kind() != reflect.Array || at.addressable)}, seen)
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			embedded := f.Anonymous && f.Tag.Get("json") == "" && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
			if f.IsExported() && f.Tag.Get("json") != "-" && !embedded { // Whose fields are listed by themselves.
				fields = append(fields, f.Index)
				s.visit(position{f.Type, at.addressable}, seen)
			}
		}
		if fields == nil && t.NumField() > 0 || hidesData(t) {
			s.opaque = t
		}
	default:
	}
	return fields
}

// hidesData reports whether a struct has plain data in an unexported field, and is not exported
// itself. That is an author's slip. The exported types of libraries keep caches in such fields.
func hidesData(t reflect.Type) bool {
	return !token.IsExported(t.Name()) && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		kind := f.Type.Kind()
		return len(f.Index) == 1 && !f.IsExported() && f.Name != "_" && f.Tag.Get("json") != "-" &&
			(kind < reflect.Array || kind == reflect.String || kind == reflect.Slice || kind == reflect.Map)
	})
}
