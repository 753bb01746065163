package progress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
)

// setInput computes the digest. A parent's input is part of it, so that a parent
// that runs again does not skip its children.
func (r *Run) setInput(c *call) error {
	if len(c.inputs) == 0 {
		c.digest = r.current().digest
		return r.checkChild(c)
	}
	if slices.ContainsFunc(c.inputs, func(input any) bool { return shape.IsConditionsOf(r.under.obj, input) }) {
		return errors.New("its input is the object's own conditions, which change with each verdict: pass the status of those that it depends on")
	}
	data, err := encode(c.inputs)
	if err != nil {
		return fmt.Errorf("its input cannot be encoded: %w", err)
	}
	if r.mayHoldOwnWrites(data) {
		data = r.withoutOwnWrites(c.name, data)
	}
	if c.keepInput {
		if len(data) > maxKept {
			return fmt.Errorf("its input is %d bytes of JSON, over the limit of %d for KeepInput: keep less", len(data), maxKept)
		}
		c.kept = string(data)
	}
	c.digest = r.digestOf(c.name, data)
	return r.checkChild(c)
}

// digestOf salts with the names: equal inputs of different steps or objects do not show as equal.
func (r *Run) digestOf(name string, data []byte) string {
	var buffer [256]byte
	salted := append(buffer[:0], data...)
	for _, salt := range [...]string{r.under.obj.GetNamespace(), r.under.obj.GetName(), name, r.current().digest} {
		salted = append(append(salted, 0), salt...)
	}
	return text.Digest(salted)
}

// recordsStart is how the annotation with any controller's records starts, as a JSON string.
const recordsStart = `"{\"version\":1,\"object\":`

func (r *Run) mayHoldOwnWrites(data []byte) bool {
	if !bytes.Contains(data, []byte(`":`)) { // It holds no JSON object.
		return false
	}
	signs := []string{recordsStart, `"resourceVersion":`, `"conditions":`, `"progress":`, `"observedGeneration":`, r.tracker.opts.Name + "/"}
	return slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(data, []byte(sign)) })
}

// withoutOwnWrites returns an input's JSON without what the library writes on the object,
// which would run the step again after each of its own saves.
//
// Before the first such write, a map that now holds nothing else may have been left out,
// null or empty. So it returns the form that the step's record was made from, if any was.
func (r *Run) withoutOwnWrites(name string, data []byte) []byte {
	s := stripper{obj: r.under.obj, controller: r.tracker.opts.Name, uid: `"` + r.under.uid + `"`, ownStatus: ownStatus}
	if r.opts.Hook != nil {
		s.ownStatus = slices.Concat(ownStatus, r.opts.Hook.Derived())
	}
	usual, stored := s.strip(data), r.records.get(name).InputDigest
	if stored == "" || r.digestOf(name, usual) == stored {
		return usual
	}
	for _, s.emptied = range []string{"null", "{}"} {
		if form := s.strip(data); r.digestOf(name, form) == stored {
			return form
		}
	}
	if r.digestOf(name, data) == stored {
		return data
	}
	return usual
}

// stripper takes the library's own writes out of JSON, and leaves every other byte as it is.
type stripper struct {
	obj             Object
	controller, uid string
	ownStatus       []string // The fields to leave out of the status.
	emptied         string   // What an object becomes that held nothing else. Empty leaves it out.
}

type property struct {
	name  string
	value json.RawMessage
}

// strip returns nothing for an object that is to be left out.
func (s stripper) strip(data []byte) []byte {
	var parts [][]byte
	switch data[0] {
	case '[':
		var items []json.RawMessage
		_ = json.Unmarshal(data, &items) // It was just encoded.
		for _, item := range items {
			if item = s.strip(item); len(item) == 0 {
				item = []byte("null")
			}
			parts = append(parts, item)
		}
		return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]"))
	case '{':
		return s.stripObject(propertiesOf(data), nil)
	}
	return data
}

func (s stripper) stripObject(all []property, own []string) []byte {
	if s.isOwnMetadata(all) {
		own = []string{"resourceVersion", "generation", "managedFields"}
	} else if own == nil && s.isOwnStatus(all) {
		own = s.ownStatus
	}
	isOwnObject := slices.ContainsFunc(all, func(p property) bool { return p.name == "metadata" && s.isOwnMetadata(propertiesOf(p.value)) })
	var parts [][]byte
	for _, p := range all {
		var value []byte
		switch {
		case slices.Contains(own, p.name), s.isOwnAnnotation(p):
		case isOwnObject && p.name == "status":
			value = s.stripObject(propertiesOf(p.value), s.ownStatus)
		default:
			value = s.strip(p.value)
		}
		if len(value) > 0 {
			name, _ := json.Marshal(p.name)
			parts = append(parts, slices.Concat(name, []byte(":"), value))
		}
	}
	if parts == nil && (all != nil || own != nil) {
		return []byte(s.emptied)
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
}

func (s stripper) isOwnAnnotation(p property) bool {
	request, ours := strings.CutPrefix(p.name, s.controller+"/")
	return bytes.HasPrefix(p.value, []byte(recordsStart)) || ours && (request == "retry" || request == "retry-handled" || request == "paused")
}

var ownStatus = []string{"progress", "conditions", "observedGeneration"}

// isOwnStatus reports whether the properties are those of the object's status as it is now.
func (s stripper) isOwnStatus(all []property) bool {
	if !slices.ContainsFunc(all, func(p property) bool { return slices.Contains(ownStatus, p.name) }) {
		return false
	}
	names := make([]string, len(all))
	for i, p := range all {
		names[i] = p.name
	}
	data, _ := shape.StatusJSON(s.obj, names) // Or the input could not have been encoded either.
	return slices.EqualFunc(all, propertiesOf(data), func(a, b property) bool { return a.name == b.name && bytes.Equal(a.value, b.value) })
}

func (s stripper) isOwnMetadata(all []property) bool {
	return slices.ContainsFunc(all, func(p property) bool { return p.name == "uid" && string(p.value) == s.uid }) &&
		slices.ContainsFunc(all, func(p property) bool { return p.name == "name" })
}

// propertiesOf returns those of a JSON object in their order, and none for any other value.
func propertiesOf(data []byte) (all []property) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for open, _ := decoder.Token(); open == json.Delim('{') && decoder.More(); {
		name, _ := decoder.Token()
		p := property{name: name.(string)}
		_ = decoder.Decode(&p.value)
		all = append(all, p)
	}
	return all
}
