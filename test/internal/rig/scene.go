// Package rig runs controllers inside the test process against a real API server,
// and lets a test watch their requests, their logs and every version of their objects.
package rig

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/test/internal/cluster"
)

// Scene is one test's part of a cluster. Its methods act as the administrator,
// refresh the object that they are given, and fail the test on an error.
type Scene struct {
	T         *testing.T
	Client    client.Client
	Clientset kubernetes.Interface
	// Namespace is also the name of the scene's one cluster-scoped object.
	Namespace string
	// Controller is a controller name that no other test uses.
	Controller string
	// Kind is the kind of the scene's Widgets, and History has all their versions.
	Kind    schema.GroupVersionKind
	History *History
	// Steps are handlers for the scene's controllers.
	Steps *Steps

	cluster *cluster.Cluster
}

// New returns a scene in a new namespace. The test fails if any version of a Widget
// there breaks the status conventions.
func New(t *testing.T, c *cluster.Cluster) *Scene {
	s := newScene(t, c)
	s.History = s.Watch(s.Kind)
	return s
}

func newScene(t *testing.T, c *cluster.Cluster) *Scene {
	namespace := c.Namespace(t)
	clientset, err := kubernetes.NewForConfig(c.Config)
	require.NoError(t, err)
	return &Scene{
		T: t, Client: c.Client, Clientset: clientset, Namespace: namespace, Controller: namespace + ".example.com",
		Kind: testapi.WidgetKind, Steps: &Steps{}, cluster: c,
	}
}

// Meta returns the metadata for an object in the scene's namespace.
func (s *Scene) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

// Widget creates a Widget.
func (s *Scene) Widget(name string, spec testapi.Spec) *testapi.Widget {
	s.T.Helper()
	w := &testapi.Widget{ObjectMeta: s.Meta(name), Spec: spec}
	s.Create(w)
	return w
}

// Create creates obj.
func (s *Scene) Create(obj client.Object) {
	s.T.Helper()
	require.NoError(s.T, s.Client.Create(s.T.Context(), obj))
}

// Get reads obj again.
func (s *Scene) Get(obj client.Object) {
	s.T.Helper()
	require.NoError(s.T, s.get(obj))
}

func (s *Scene) get(obj client.Object) error {
	return s.Client.Get(context.Background(), client.ObjectKeyFromObject(obj), obj)
}

// Patch sends a merge patch.
func (s *Scene) Patch(obj client.Object, patch string) {
	s.T.Helper()
	require.NoError(s.T, s.Client.Patch(s.T.Context(), obj, Merge(patch)))
}

// PatchStatus sends a merge patch to the status.
func (s *Scene) PatchStatus(obj client.Object, status string) {
	s.T.Helper()
	require.NoError(s.T, s.Client.Status().Patch(s.T.Context(), obj, Merge(`{"status":`+status+`}`)))
}

// Merge returns the merge patch that has the given JSON.
func Merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

// Annotate sets the annotation "<controller>/<name>".
func (s *Scene) Annotate(obj client.Object, name, value string) {
	s.T.Helper()
	s.Patch(obj, `{"metadata":{"annotations":{"`+s.Controller+"/"+name+`":`+strconv.Quote(value)+`}}}`)
}

// Delete asks for obj's deletion.
func (s *Scene) Delete(obj client.Object) {
	s.T.Helper()
	require.NoError(s.T, s.Client.Delete(s.T.Context(), obj))
}

// Kubectl runs kubectl in the scene's namespace.
func (s *Scene) Kubectl(stdin []byte, args ...string) {
	s.T.Helper()
	args = append([]string{"--kubeconfig", s.cluster.Kubeconfig, "--cache-dir", s.T.TempDir(), "--namespace", s.Namespace}, args...)
	cmd := exec.CommandContext(s.T.Context(), cluster.Program(s.T, "kubectl"), args...)
	cmd.Stdin = bytes.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	require.NoError(s.T, err, "%s", output)
}

// Records returns what the store holds for the scene's controller and this copy of obj.
func (s *Scene) Records(store progress.Store, obj client.Object) progress.Ledger {
	s.T.Helper()
	kind, err := s.Client.GroupVersionKindFor(obj)
	require.NoError(s.T, err)
	ledger, err := progress.Read(s.T.Context(), store, &progress.Subject{Controller: s.Controller, Kind: kind, Object: obj})
	require.NoError(s.T, err)
	ledger.Steps = slices.DeleteFunc(ledger.Steps, progress.Record.IsNote)
	return ledger
}
