package bench

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/test/internal/foreign"
)

// depth is how much of an object a read copies.
type depth uint8

const (
	// copyAll is what an informer's cache does.
	copyAll depth = iota
	// copyNothing leaves the fetch out, for passes that edit nothing.
	copyNothing
	// copyButSpec is the least that a pass needs that edits the object.
	copyButSpec
)

// stub stands in for the API server and the cache. It is safe for concurrent use
// once it is frozen.
type stub struct {
	objects    map[types.NamespacedName]client.Object
	configMaps map[types.NamespacedName]*corev1.ConfigMap
	version    int

	// A frozen stub accepts writes and stores none, so every pass finds the same state.
	frozen bool
	depth  depth

	writes, liveReads, events atomic.Int64
}

func newStub() *stub {
	return &stub{
		objects:    map[types.NamespacedName]client.Object{},
		configMaps: map[types.NamespacedName]*corev1.ConfigMap{},
		version:    10_000_000,
	}
}

func (s *stub) put(obj client.Object) types.NamespacedName {
	key := client.ObjectKeyFromObject(obj)
	s.objects[key] = obj
	return key
}

// freeze ends the set-up, and starts counting requests anew.
func (s *stub) freeze(d depth) {
	s.frozen, s.depth = true, d
	s.writes.Store(0)
	s.liveReads.Store(0)
	s.events.Store(0)
}

func notFound(name string) error { return apierrors.NewNotFound(schema.GroupResource{}, name) }

func (s *stub) Get(_ context.Context, key types.NamespacedName, out client.Object, _ ...client.GetOption) error {
	stored, ok := s.objects[key]
	if !ok {
		return notFound(key.Name)
	}
	if s.depth == copyAll {
		stored = stored.DeepCopyObject().(client.Object)
	}
	switch stored := stored.(type) {
	case *Widget:
		w := out.(*Widget)
		if *w = *stored; s.depth == copyButSpec {
			w.Annotations, w.Finalizers = maps.Clone(w.Annotations), slices.Clone(w.Finalizers)
			stored.Status.DeepCopyInto(&w.Status)
		}
	case *unstructured.Unstructured:
		u := out.(*unstructured.Unstructured)
		if u.Object = stored.Object; s.depth == copyButSpec {
			u.Object = maps.Clone(u.Object)
			u.Object["metadata"] = runtime.DeepCopyJSONValue(u.Object["metadata"])
			u.Object["status"] = runtime.DeepCopyJSONValue(u.Object["status"])
		}
	case *foreign.CertManager:
		*out.(*foreign.CertManager) = *stored
	}
	return nil
}

// patch applies a JSON merge patch, and returns the stored object.
func (s *stub) patch(key types.NamespacedName, data []byte) (client.Object, error) {
	stored, err := merge(s, s.objects[key], data)
	if err == nil && !s.frozen {
		s.objects[key] = stored
	}
	return stored, err
}

func merge[T client.Object](s *stub, stored T, patch []byte) (T, error) {
	if s.writes.Add(1); s.frozen {
		return stored, nil
	}
	merged := reflect.New(reflect.TypeOf(stored).Elem()).Interface().(T)
	data, err := json.Marshal(stored)
	if err == nil {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err == nil {
		err = json.Unmarshal(data, merged)
	}
	s.version++
	merged.SetResourceVersion(strconv.Itoa(s.version))
	return merged, err
}
