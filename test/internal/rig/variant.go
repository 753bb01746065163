package rig

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/test/internal/cluster"
)

// Variant is how a scene's Widgets differ from the usual ones.
type Variant struct {
	// Version edits the CRD's one version, and Status the schema of its status.
	Version func(*apiextensionsv1.CustomResourceDefinitionVersion)
	Status  func(*apiextensionsv1.JSONSchemaProps)
	// Storage adds another version, in which objects are stored, and edits the schema of its status.
	Storage func(*apiextensionsv1.JSONSchemaProps)
	// Object and List are the Go types, if not Widget and WidgetList.
	Object, List runtime.Object
	// Unwatched leaves out the History, for a CRD that breaks the conventions.
	Unwatched bool
}

// NewVariant is [New] for a scene whose Widgets have a CRD of their own.
func NewVariant(t *testing.T, c *cluster.Cluster, v Variant) *Scene {
	s := newScene(t, c)
	s.Kind.Group = s.Controller
	scheme := runtime.NewScheme()
	require.NoError(t, clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(s.Kind, cmp.Or[runtime.Object](v.Object, &testapi.Widget{}))
	scheme.AddKnownTypeWithName(s.Kind.GroupVersion().WithKind("WidgetList"), cmp.Or[runtime.Object](v.List, &testapi.WidgetList{}))
	metav1.AddToGroupVersion(scheme, s.Kind.GroupVersion())
	var err error
	s.Client, err = client.New(c.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)

	require.NoError(t, c.Client.Create(t.Context(), s.crd(v)))
	s.Eventually(func(c *assert.CollectT) {
		list, err := scheme.New(s.Kind.GroupVersion().WithKind("WidgetList"))
		require.NoError(c, err)
		assert.NoError(c, s.Client.List(t.Context(), list.(client.ObjectList)))
	})
	if !v.Unwatched {
		s.History = s.Watch(s.Kind)
	}
	return s
}

// MendCRD replaces a variant's CRD with the usual one.
func (s *Scene) MendCRD() { s.SetCRD(Variant{}) }

// SetCRD replaces a variant's CRD.
func (s *Scene) SetCRD(v Variant) {
	s.T.Helper()
	require.NoError(s.T, s.cluster.Client.Patch(s.T.Context(), s.crd(v), client.Merge))
}

func (s *Scene) crd(v Variant) *apiextensionsv1.CustomResourceDefinition {
	var usual apiextensionsv1.CustomResourceDefinition
	require.NoError(s.T, s.cluster.Client.Get(s.T.Context(), client.ObjectKey{Name: "widgets." + testapi.GroupVersion.Group}, &usual))
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "widgets." + s.Controller}, Spec: usual.Spec}
	crd.Spec.Group = s.Controller
	version := &crd.Spec.Versions[0]
	if v.Version != nil {
		v.Version(version)
	}
	editStatus(version, v.Status)
	if v.Storage != nil {
		stored := version.DeepCopy()
		stored.Name, version.Storage = "v1beta1", false
		editStatus(stored, v.Storage)
		crd.Spec.Versions = append(crd.Spec.Versions, *stored)
	}
	return crd
}

func editStatus(version *apiextensionsv1.CustomResourceDefinitionVersion, edit func(*apiextensionsv1.JSONSchemaProps)) {
	if edit != nil {
		status := version.Schema.OpenAPIV3Schema.Properties["status"]
		edit(&status)
		version.Schema.OpenAPIV3Schema.Properties["status"] = status
	}
}
