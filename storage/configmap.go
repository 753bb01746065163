package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// ConfigMapClient is the part of client-go's ConfigMapInterface that is used here.
// Only [Sweep] lists.
type ConfigMapClient interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (*corev1.ConfigMap, error)
	List(ctx context.Context, opts metav1.ListOptions) (*corev1.ConfigMapList, error)
	Create(ctx context.Context, cm *corev1.ConfigMap, opts metav1.CreateOptions) (*corev1.ConfigMap, error)
	Patch(ctx context.Context, name string, pt types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string) (*corev1.ConfigMap, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// ConfigMapOptions configures a [ConfigMap] store.
type ConfigMapOptions struct {
	// Namespace holds the ConfigMaps of cluster-scoped objects. That of a
	// namespaced object is always beside it.
	Namespace string
}

// ConfigMap returns a store that keeps each object's records in a ConfigMap,
// which exists only while there are any. Pass clientset.CoreV1().ConfigMaps.
//
// A reconciler reads it in the first pass, before a Once step runs, and after a retry request. It starts no informer, and
// needs get, create, patch and delete on ConfigMaps. The object owns its ConfigMap, so the garbage collector
// removes it, except with identity by name: see [Sweep].
func ConfigMap[C ConfigMapClient](in func(namespace string) C, opts ConfigMapOptions) progress.Store {
	switch {
	case in == nil:
		return broken{errors.New("storage.ConfigMap has no client: pass clientset.CoreV1().ConfigMaps")}
	case opts.Namespace != "" && validation.IsDNS1123Label(opts.Namespace) != nil:
		return broken{fmt.Errorf("storage.ConfigMapOptions.Namespace %q is no valid namespace name", opts.Namespace)}
	}
	return &configMapStore{in: func(namespace string) ConfigMapClient { return in(namespace) }, opts: opts, decoder: newDecoder()}
}

const dataKey = "progress.json"

// A ConfigMap is a controller's own if it has this label, and this annotation
// names the object.
func ownLabel(controller string) string         { return controller + "/progress" }
func ownerAnnotation(controller string) string  { return controller + "/progress-of" }
func orphanAnnotation(controller string) string { return controller + "/orphaned-at" }

type configMapStore struct {
	in   func(namespace string) ConfigMapClient
	opts ConfigMapOptions
	decoder
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// locate returns a name that is valid for any object: a readable hint, then a
// digest of the whole identity.
func (c *configMapStore) locate(s *progress.Subject) types.NamespacedName {
	identity := s.Controller + "\x00" + s.ID()
	if !s.ByName {
		identity += "\x00" + string(s.Object.GetUID())
	}
	hint := notInName.ReplaceAllLiteralString(strings.ToLower(s.Kind.Kind+"-"+s.Object.GetName()), "-")
	return types.NamespacedName{
		Namespace: cmp.Or(s.Object.GetNamespace(), c.opts.Namespace),
		Name:      "progress-" + hint[:min(len(hint), 64)] + "-" + text.Digest([]byte(identity)),
	}
}

func (c *configMapStore) Load(ctx context.Context, s *progress.Subject) (progress.Ledger, error) {
	at := c.locate(s)
	if at.Namespace == "" {
		return progress.Ledger{}, retry.Terminal(errors.New(
			"the object is cluster-scoped, so its progress ConfigMap needs a namespace: set storage.ConfigMapOptions.Namespace"), retry.Reason("StoreMisconfigured"))
	}
	s.Revision = ""
	cm, err := c.in(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return progress.Ledger{}, nil
	case err != nil:
		return progress.Ledger{}, explain("reading", at, err)
	case cm.Annotations[ownerAnnotation(s.Controller)] != s.ID():
		return progress.Ledger{}, retry.Terminal(fmt.Errorf(
			"the ConfigMap %s is in the way of the progress records, and is not this controller's: delete it, or give it another name", at), retry.Reason("ConfigMapInTheWay"))
	}
	s.Revision = "v" + cm.ResourceVersion // Not empty even with a fake client, which has no versions.
	return c.load(c, s, cm.Data[dataKey])
}

func (c *configMapStore) Stage(s *progress.Subject, l progress.Ledger) (progress.Edits, error) {
	return progress.Edits{}, checkSize(c, s, len(encode(l)), maxBytes, useFewerSteps)
}

func (c *configMapStore) Save(ctx context.Context, s *progress.Subject, l progress.Ledger) error {
	at, data := c.locate(s), encode(l)
	client := c.in(at.Namespace)
	version, exists := strings.CutPrefix(s.Revision, "v")
	var saved *corev1.ConfigMap
	var err error
	switch {
	case !exists && data == "":
		return nil
	case !exists:
		saved, err = client.Create(ctx, newConfigMap(s, at, data), metav1.CreateOptions{FieldManager: s.Controller})
	case data == "":
		if err = deleteVersion(ctx, client, at.Name, version); err == nil {
			s.Revision = ""
			return nil
		}
	default:
		saved, err = patchVersion(ctx, client, s.Controller, at.Name, version, nil, map[string]string{dataKey: data})
	}
	if apierrors.IsAlreadyExists(err) || exists && apierrors.IsNotFound(err) {
		err = apierrors.NewConflict(corev1.Resource("configmaps"), at.Name, err)
	}
	if err != nil {
		return explain("writing", at, err)
	}
	s.Revision = "v" + saved.ResourceVersion
	return nil
}

func newConfigMap(s *progress.Subject, at types.NamespacedName, data string) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: at.Namespace, Name: at.Name,
			Labels:      map[string]string{ownLabel(s.Controller): "true"},
			Annotations: map[string]string{ownerAnnotation(s.Controller): s.ID()},
		},
		Data: map[string]string{dataKey: data},
	}
	if !s.ByName { // Without blockOwnerDeletion, which would need a right on the owner's finalizers.
		cm.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: s.Kind.GroupVersion().String(), Kind: s.Kind.Kind, Name: s.Object.GetName(), UID: s.Object.GetUID(),
		}}
	}
	return cm
}

// patchVersion sets or clears the time of orphaning, and sets any data. A patch
// keeps the labels and keys that others have added.
func patchVersion(ctx context.Context, client ConfigMapClient, controller, name, version string, orphanedAt *string, data map[string]string) (*corev1.ConfigMap, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Data map[string]string `json:"data,omitempty"`
	}
	patch.Metadata.ResourceVersion, patch.Data = version, data
	patch.Metadata.Annotations = map[string]*string{orphanAnnotation(controller): orphanedAt}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: controller})
}

func deleteVersion(ctx context.Context, client ConfigMapClient, name, version string) error {
	err := client.Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &version}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func explain(doing string, at types.NamespacedName, err error) error {
	if apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("%s the progress ConfigMap %s: %w (the controller needs get, create, patch and delete on configmaps there, and quota for one)", doing, at, err)
	}
	return fmt.Errorf("%s the progress ConfigMap %s: %w", doing, at, err)
}

func (c *configMapStore) Place(s *progress.Subject) string {
	return "the ConfigMap " + c.locate(s).String()
}
