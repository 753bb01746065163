// Command database is an operator for a cloud that picks its own IDs, works in long
// operations and may lose any answer.
package main

import (
	"flag"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/examples/database/controller"
	"github.com/headway/headway/reconciler/ctrlruntime"
)

// controller-runtime adds --kubeconfig.
var (
	cloudURL       = flag.String("cloud", "", "the URL of the cloud's API (required)")
	leaderElect    = flag.Bool("leader-elect", false, "work only while holding the lease")
	leaseNamespace = flag.String("lease-namespace", "default", "the namespace of the lease")
	metricsAddress = flag.String("metrics-bind-address", "0", "where to serve metrics, or 0 for nowhere")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "database:", err)
		os.Exit(1)
	}
}

func run() error {
	cloud, err := controller.NewCloud(*cloudURL, nil)
	if err != nil {
		return fmt.Errorf("--cloud: %w", err)
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: *metricsAddress},
		LeaderElection: *leaderElect, LeaderElectionID: controller.Name, LeaderElectionNamespace: *leaseNamespace, LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	passes, err := ctrlruntime.New(mgr, controller.Options(cloud))
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(mgr).
		For(&v1.Database{}).
		WithEventFilter(passes.Filter()).
		WithOptions(ctrlcontroller.Options{MaxConcurrentReconciles: 4}).
		Complete(passes)
	if err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
