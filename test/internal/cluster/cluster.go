// Package cluster runs a real kube-apiserver and etcd, on loopback, for tests.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	bucketv1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
)

// Cluster is a running API server with the Bucket, Database, Widget and Planet CRDs.
type Cluster struct {
	Env    *envtest.Environment
	Config *rest.Config // An administrator's, with no rate limit.
	Scheme *runtime.Scheme
	Client client.WithWatch // Uncached.
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string

	dir string
}

// Path returns a path within the repository.
func Path(parts ...string) string {
	_, file, _, _ := goruntime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", "..", ".."}, parts...)...)
}

// Main is a TestMain: it starts a cluster, stores it in c, and runs the tests.
func Main(m *testing.M, c **Cluster) {
	var err error
	if *c, err = Start(); err != nil {
		fmt.Fprintln(os.Stderr, "starting the API server:", err)
		os.Exit(1)
	}
	code := m.Run()
	if err := (*c).Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stopping the API server:", err)
	}
	os.Exit(code)
}

// Start starts a cluster from the programs in KUBEBUILDER_ASSETS.
func Start() (*Cluster, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: run `make test`, which installs the programs")
	}
	ctrllog.SetLogger(logr.Discard())
	c := &Cluster{Scheme: runtime.NewScheme()}
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, bucketv1.AddToScheme, testapi.AddToScheme)
	err := builder.AddToScheme(c.Scheme)
	if err != nil {
		return nil, err
	}
	c.Env = &envtest.Environment{
		Scheme:                   c.Scheme,
		UseExistingCluster:       new(false), // Whatever the environment says.
		CRDDirectoryPaths:        []string{Path("examples", "bucket", "config", "crd.yaml"), Path("examples", "database", "config", "crd.yaml"), Path("internal", "testapi", "crd.yaml")},
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	if c.Config, err = c.Env.Start(); err != nil {
		return nil, err
	}
	c.Config.QPS = -1
	if c.dir, err = os.MkdirTemp("", "headway"); err == nil {
		c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
		err = os.WriteFile(c.Kubeconfig, c.Env.KubeConfig, 0o600)
	}
	if err == nil {
		c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: c.Scheme})
	}
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop stops the cluster and removes its files.
func (c *Cluster) Stop() error { return errors.Join(c.Env.Stop(), os.RemoveAll(c.dir)) }

// Namespace creates a namespace for one test.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, c.Client.Create(context.Background(), ns))
	return ns.Name
}

// Program returns the path of a program such as kubectl or helm, beside the API
// server or else where `make test` installs it.
func Program(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name)
	if _, err := os.Stat(path); err != nil {
		path = Path(".cache", "kubernetes", "bin", name)
	}
	require.FileExists(t, path, "this test needs %s, which `make test` installs", name)
	return path
}
