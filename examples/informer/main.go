// Command informer is a controller made of client-go's informer and workqueue. It
// tells a webhook when a Deployment has rolled out a new set of images.
//
// It needs get, list, watch and patch on Deployments, and create and patch on the
// events of events.k8s.io.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"sync"
	"syscall"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"

	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/clientgo"
	"github.com/headway/headway/storage"
)

const (
	controllerName = "announcer.example.com"
	workers        = 4
)

var (
	kubeconfig = flag.String("kubeconfig", "", "the path of a kubeconfig, if not in a cluster")
	namespace  = flag.String("namespace", "", "the one namespace to watch, if not all")
	webhook    = flag.String("webhook", "", "the URL to post announcements to (required)")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "informer:", err)
		os.Exit(1)
	}
}

func run() error {
	if u, err := url.Parse(*webhook); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--webhook must be like http://host:port/path")
	}
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: clientset.EventsV1()})
	defer broadcaster.Shutdown()
	if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return err
	}

	informer := informers.NewSharedInformerFactoryWithOptions(clientset, 0, informers.WithNamespace(*namespace)).Apps().V1().Deployments().Informer()
	passes, err := reconciler.New(clientgo.Typed(informer.GetStore(), clientset.AppsV1().Deployments), reconciler.Options[*appsv1.Deployment]{
		Name: controllerName,
		Kind: appsv1.SchemeGroupVersion.WithKind("Deployment"),
		// The status of a Deployment belongs to the Deployment controller.
		Mode:      reconciler.ProgressOnly(),
		Store:     storage.Annotations(),
		Recorder:  broadcaster.NewRecorder(scheme.Scheme, controllerName),
		Reconcile: announcer{webhook: *webhook}.reconcile,
	})
	if err != nil {
		return err
	}
	return serve(ctx, informer, passes)
}

// serve makes a pass for each change that the informer sees, until ctx ends.
func serve(ctx context.Context, informer cache.SharedInformer, passes *reconciler.Reconciler[*appsv1.Deployment]) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]())
	_, err := informer.AddEventHandler(clientgo.Enqueue(passes, queue))
	if err != nil {
		return err
	}
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for more := true; more; {
				more = clientgo.ProcessNext(ctx, passes, queue)
			}
		})
	}
	informer.RunWithContext(ctx)
	queue.ShutDown()
	working.Wait()
	return nil
}
