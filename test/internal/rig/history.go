package rig

import (
	"context"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
)

// Version is an object as one write left it, and what cli-utils makes of it.
type Version struct {
	Object *unstructured.Unstructured
	kstatus.Verdict
}

// History is every version of a scene's objects of one kind.
type History struct {
	scene *Scene

	mu       sync.Mutex
	versions []Version
	living   map[types.UID]string // To the resource version.
}

// reach is where a scene's objects of one kind are.
type reach struct {
	resource                 schema.GroupVersionResource
	namespace, fieldSelector string
}

func (s *Scene) reach(kind schema.GroupVersionKind) reach {
	mapping, err := s.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	require.NoError(s.T, err)
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return reach{resource: mapping.Resource, fieldSelector: "metadata.name=" + s.Namespace}
	}
	return reach{resource: mapping.Resource, namespace: s.Namespace}
}

func (r reach) narrow(opts *metav1.ListOptions) { opts.FieldSelector = r.fieldSelector }

// Watch passes every version of the scene's objects of a kind through cli-utils and
// the conventions check. Call it before any exists, and before a controller starts.
func (s *Scene) Watch(kind schema.GroupVersionKind) *History {
	h := &History{scene: s, living: map[types.UID]string{}}
	at := s.reach(kind)
	objects := dynamic.NewForConfigOrDie(s.cluster.Config).Resource(at.resource).Namespace(at.namespace)
	ctx, all := context.Background(), metav1.ListOptions{FieldSelector: at.fieldSelector}
	// An informer lists again when its watch cannot go on, as after an update of the CRD.
	_, informer, watcher, stopped := watchtools.NewIndexerInformerWatcher(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			at.narrow(&opts)
			return objects.List(ctx, opts)
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			at.narrow(&opts)
			return objects.Watch(ctx, opts)
		},
	}, &unstructured.Unstructured{})
	require.True(s.T, cache.WaitForCacheSync(s.T.Context().Done(), informer.HasSynced))
	var reading sync.WaitGroup
	reading.Go(func() {
		for {
			select {
			case event := <-watcher.ResultChan(): // It is never closed.
				h.add(event)
			case <-stopped:
				return
			}
		}
	})
	s.T.Cleanup(func() {
		defer reading.Wait()
		defer watcher.Stop()
		s.Eventually(func(c *assert.CollectT) {
			list, err := objects.List(ctx, all)
			require.NoError(c, err)
			living := map[types.UID]string{}
			for _, obj := range list.Items {
				living[obj.GetUID()] = obj.GetResourceVersion()
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			assert.Equal(c, living, h.living, "the watch has not caught up")
		})
	})
	return h
}

func (h *History) add(event watch.Event) {
	t := h.scene.T
	obj := event.Object.(*unstructured.Unstructured)
	verdict, err := kstatus.Of(obj)
	assert.NoError(t, err)
	assert.Empty(t, kstatus.Check(obj), "version %s of %s: %v", obj.GetResourceVersion(), obj.GetName(), obj.Object["status"])
	if verdict.Status == kstatus.Current {
		assert.True(t, conditions.IsReady(obj), "%s is Current without being Ready: %v", obj.GetName(), obj.Object["status"])
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if event.Type == watch.Deleted {
		delete(h.living, obj.GetUID())
		return
	}
	if h.living[obj.GetUID()] != obj.GetResourceVersion() { // A new list repeats the last version.
		h.living[obj.GetUID()] = obj.GetResourceVersion()
		h.versions = append(h.versions, Version{obj, verdict})
	}
}

// Of returns obj's versions, up to and including the given one.
func (h *History) Of(obj client.Object) (versions []Version) {
	h.scene.T.Helper()
	h.scene.Eventually(func(c *assert.CollectT) {
		h.mu.Lock()
		defer h.mu.Unlock()
		versions = slices.DeleteFunc(slices.Clone(h.versions), func(v Version) bool { return v.Object.GetUID() != obj.GetUID() })
		last := slices.IndexFunc(versions, func(v Version) bool { return v.Object.GetResourceVersion() == obj.GetResourceVersion() })
		require.GreaterOrEqual(c, last, 0, "the watch has not caught up")
		versions = versions[:last+1]
	})
	return versions
}

// Statuses returns the verdicts on obj's versions, without repeats in a row.
func (h *History) Statuses(obj client.Object) (statuses []kstatus.Status) {
	h.scene.T.Helper()
	for _, v := range h.Of(obj) {
		statuses = append(statuses, v.Status)
	}
	return slices.Compact(statuses)
}
