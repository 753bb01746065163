package reconcilertest

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/storage"
)

// configMaps holds the ConfigMaps of a ConfigMap store. They are no children: a
// controller does not watch them, and reads them live.
type configMaps struct {
	all     map[types.NamespacedName]*corev1.ConfigMap
	version int
}

func (c *configMaps) nextVersion() string {
	c.version++
	return strconv.Itoa(c.version)
}

// collect deletes those whose owner is gone.
func (c *configMaps) collect(f family) {
	maps.DeleteFunc(c.all, func(_ types.NamespacedName, cm *corev1.ConfigMap) bool {
		return slices.ContainsFunc(cm.OwnerReferences, f.releases)
	})
}

// ConfigMaps is the client to give to storage.ConfigMap.
func (s *Sim[T]) ConfigMaps(namespace string) storage.ConfigMapClient {
	if s.configMaps.all == nil {
		s.configMaps.all = map[types.NamespacedName]*corev1.ConfigMap{}
	}
	return configMapClient{&s.configMaps, namespace, func(c Call, do func(Fault) error) error {
		if c.Verb == "get" {
			return s.through(c, readFaults, do)
		}
		if !s.calling() {
			s.deliverToAll()
		}
		return s.through(c, writeFaults(c.Verb), do)
	}}
}

type configMapClient struct {
	*configMaps
	namespace string
	through   func(Call, func(Fault) error) error
}

// do makes a request about one ConfigMap. change gets nil if there is none, and
// returns what is to be stored, or nil for nothing.
func (c configMapClient) do(verb, name string, change func(old *corev1.ConfigMap) (*corev1.ConfigMap, error)) (answer *corev1.ConfigMap, err error) {
	key := types.NamespacedName{Namespace: c.namespace, Name: name}
	err = c.through(Call{verb, "ConfigMap"}, func(fault Fault) error {
		old := c.all[key]
		if old == nil && verb != "create" {
			return notFound("configmaps", name)
		}
		if fault == Conflict {
			old.ResourceVersion = c.nextVersion()
		}
		next, err := change(old)
		switch {
		case err != nil:
			return err
		case next == nil:
			delete(c.all, key)
		case next != old:
			next.ResourceVersion, c.all[key] = c.nextVersion(), next
		}
		answer = next.DeepCopy()
		return nil
	})
	return answer, err
}

func (c configMapClient) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return c.do("get", name, func(old *corev1.ConfigMap) (*corev1.ConfigMap, error) { return old, nil })
}

func (c configMapClient) List(_ context.Context, opts metav1.ListOptions) (*corev1.ConfigMapList, error) {
	list := &corev1.ConfigMapList{}
	selector, err := labels.Parse(opts.LabelSelector)
	for key, cm := range c.all {
		if err == nil && (c.namespace == "" || c.namespace == key.Namespace) && selector.Matches(labels.Set(cm.Labels)) {
			list.Items = append(list.Items, *cm.DeepCopy())
		}
	}
	return list, err
}

func (c configMapClient) Create(_ context.Context, cm *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return c.do("create", cm.Name, func(old *corev1.ConfigMap) (*corev1.ConfigMap, error) {
		if old != nil {
			return nil, apierrors.NewAlreadyExists(corev1.Resource("configmaps"), cm.Name)
		}
		return cm.DeepCopy(), nil
	})
}

func (c configMapClient) Patch(_ context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.ConfigMap, error) {
	return c.do("patch", name, func(old *corev1.ConfigMap) (*corev1.ConfigMap, error) {
		next := &corev1.ConfigMap{}
		data, err := json.Marshal(old)
		if err == nil {
			data, err = jsonpatch.MergePatch(data, patch)
		}
		if err == nil {
			err = json.Unmarshal(data, next)
		}
		if err == nil && next.ResourceVersion != old.ResourceVersion {
			err = conflict("configmaps", name)
		}
		return next, err
	})
}

func (c configMapClient) Delete(_ context.Context, name string, opts metav1.DeleteOptions) error {
	_, err := c.do("delete", name, func(old *corev1.ConfigMap) (*corev1.ConfigMap, error) {
		if p := opts.Preconditions; p != nil && p.ResourceVersion != nil && *p.ResourceVersion != old.ResourceVersion {
			return nil, conflict("configmaps", name)
		}
		return nil, nil
	})
	return err
}
