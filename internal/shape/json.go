package shape

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// StatusJSON encodes a status that has only the named fields of obj's, so that a
// large field that did not change costs nothing.
func StatusJSON(obj Object, names []string) ([]byte, error) {
	s, err := StatusOf(obj)
	if err != nil {
		return nil, err
	}
	selection, status := s.blank()
	selection.take(s, names)
	data, err := json.Marshal(status)
	if err != nil {
		return nil, fmt.Errorf("encoding the status: %w", err)
	}
	return data, nil
}

// SetStatusJSON sets the named fields of obj's status as they are in data.
func SetStatusJSON(obj Object, names []string, data []byte) error {
	s, err := StatusOf(obj)
	if err != nil {
		return err
	}
	decoded, status := s.blank()
	if err := utiljson.Unmarshal(data, status); err != nil {
		return fmt.Errorf("decoding the status: %w", err)
	}
	s.take(decoded, names)
	return nil
}

// blank returns an empty status of the same type, and a pointer to it for JSON.
func (s Status) blank() (Status, any) {
	if s.isLoose() {
		fields := map[string]any{}
		return looseStatus(&unstructured.Unstructured{Object: map[string]any{"status": fields}}), &fields
	}
	if s.layout.status.typ == nil {
		return s, &struct{}{}
	}
	pointer := reflect.New(s.layout.status.typ)
	return Status{value: pointer.Elem(), layout: s.layout}, pointer.Interface()
}

// take makes a shallow copy of the named fields.
func (s Status) take(from Status, names []string) {
	if s.isLoose() {
		for _, name := range names {
			if value, ok := from.Map(false)[name]; ok {
				s.Map(true)[name] = value
			} else {
				delete(s.Map(false), name)
			}
		}
		return
	}
	for i := range s.layout.fields {
		f := &s.layout.fields[i]
		if !slices.Contains(names, f.Name) && (f.Name != "" || len(names) == 0) {
			continue
		}
		if v := from.Value(f, false); v.IsValid() {
			s.Value(f, true).Set(v)
		} else if v := s.Value(f, false); v.IsValid() {
			v.SetZero()
		}
	}
}

// DesiredJSON encodes the state that a user asks for: all of obj but its type,
// metadata and status.
func DesiredJSON(obj Object) ([]byte, error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		fields := maps.Clone(u.Object)
		maps.DeleteFunc(fields, func(name string, _ any) bool { return !isDesired(name) })
		return json.Marshal(fields)
	}
	v, l, err := inspect(obj)
	if err != nil {
		return nil, err
	}
	fields := make(map[string]any, len(l.desired))
	for name, f := range l.desired {
		if value := f.in(v, false); value.IsValid() && !value.IsZero() {
			fields[name] = value.Addr().Interface()
		}
	}
	return json.Marshal(fields)
}

func isDesired(name string) bool {
	return name != "apiVersion" && name != "kind" && name != "metadata" && name != "status"
}
