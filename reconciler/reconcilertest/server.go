package reconcilertest

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/clock"
)

// id names an object on the server.
type id struct {
	kind schema.GroupVersionKind
	key  types.NamespacedName
}

func (i id) String() string { return i.kind.Kind + " " + strings.TrimPrefix(i.key.String(), "/") }

// history is all that has been stored under one name.
type history struct {
	id
	// versions is the JSON by resource version. Nil, as at 0, stands for no object.
	versions [][]byte
	// live is the last version, parsed. Versions share their parts, so none is ever edited.
	live *unstructured.Unstructured
}

func (h *history) last() int       { return len(h.versions) - 1 }
func (h *history) current() []byte { return h.versions[h.last()] }

func (h *history) draft() *unstructured.Unstructured { return editable(h.live) }

// editable returns a copy whose top level and metadata may be edited.
func editable(u *unstructured.Unstructured) *unstructured.Unstructured {
	fields := maps.Clone(u.Object)
	fields["metadata"] = maps.Clone(fields["metadata"].(map[string]any))
	return &unstructured.Unstructured{Object: fields}
}

// change is one write that the server has stored. Nil stands for no object.
type change struct {
	*history
	before, after *unstructured.Unstructured
	// what is the entry for the timeline, if the change is to have one.
	what string
}

// server stores the objects of all kinds, with every version of each.
type server struct {
	clock clock.PassiveClock
	watch func(change)

	objects map[id]*history
	// all and byKind list the names that have had an object, oldest first.
	all    []*history
	byKind map[schema.GroupVersionKind][]*history
	// issued counts the UIDs and the generated names that were given out, by their prefix.
	issued  map[string]int
	family  family
	offsets offsets
}

// offsets are added to all resource versions, and to the generations of all objects.
type offsets struct {
	version    int
	generation int64
}

func newServer(clock clock.PassiveClock, watch func(change)) *server {
	return &server{
		clock: clock, watch: watch, family: family{},
		objects: map[id]*history{}, byKind: map[schema.GroupVersionKind][]*history{}, issued: map[string]int{},
	}
}

func (s *server) at(i id) *history {
	if builtInScopes()[i.kind] == meta.RESTScopeRoot {
		i.key.Namespace = "" // A client leaves it out of the request.
	}
	h := s.objects[i]
	if h == nil {
		h = &history{id: i, versions: [][]byte{nil}}
		s.objects[i] = h
	}
	return h
}

// commit makes u the current version, and lets the watch and the garbage collector
// see it. Without its last finalizer, an object that is being deleted goes.
func (s *server) commit(h *history, u *unstructured.Unstructured, what string) {
	if h.last() == 0 {
		s.all, s.byKind[h.kind] = append(s.all, h), append(s.byKind[h.kind], h)
	}
	c := change{history: h, before: h.live, what: what}
	var data []byte
	if u.GetDeletionTimestamp() == nil || len(u.GetFinalizers()) > 0 {
		u.SetResourceVersion(strconv.Itoa(s.offsets.version + len(h.versions)))
		c.after, data = u, marshal(u)
	}
	h.live, h.versions = c.after, append(h.versions, data)
	s.family.add(c)
	s.watch(c)
	s.collect(c)
}

func marshal(u *unstructured.Unstructured) []byte {
	data, _ := json.Marshal(u.Object) // It came from JSON.
	return data
}

func parse(data []byte) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	_ = utiljson.Unmarshal(data, &u.Object) // It came from an encoder.
	return u
}
