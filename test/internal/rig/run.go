package rig

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
)

// Adapter is the framework that a controller is built on.
type Adapter string

// The adapters.
const (
	ControllerRuntime Adapter = "ctrlruntime"
	ClientGo          Adapter = "clientgo"
	// UncopiedCache is ControllerRuntime with UnsafeDisableDeepCopy.
	UncopiedCache Adapter = "uncopied"
)

// Adapters lists the two frameworks.
var Adapters = []Adapter{ControllerRuntime, ClientGo}

// Brisk is the default policy of [Run].
var Brisk = retry.Policy{Delay: 100 * time.Millisecond, MaxDelay: 500 * time.Millisecond}

const workers = 4

// Watch adds a watch to a controller on [ControllerRuntime].
type Watch[T client.Object] func(*builder.Builder, *ctrlruntime.Reconciler[T])

// Run starts a controller, with no predicate, for the scene's objects of type T.
// The Name defaults to the scene's, the Store to status and the Policy to [Brisk].
func Run[T client.Object](p *Process, opts reconciler.Options[T], watches ...Watch[T]) {
	p.scene.T.Helper()
	opts.Name = cmp.Or(opts.Name, p.scene.Controller)
	opts.Store = cmp.Or(opts.Store, p.Store(Status))
	opts.Policy = cmp.Or(opts.Policy, Brisk)
	obj := newObject[T](opts.Kind)
	kind, err := p.scene.Client.GroupVersionKindFor(obj)
	require.NoError(p.scene.T, err)
	if p.adapter == ClientGo {
		opts.Kind = kind
		runInformer(p, opts)
	} else {
		runManager(p, obj, p.scene.reach(kind), opts, watches)
	}
}

func newObject[T client.Object](kind schema.GroupVersionKind) T {
	obj := shape.New[T]()
	if u, ok := client.Object(obj).(*unstructured.Unstructured); ok {
		u.SetGroupVersionKind(kind)
	}
	return obj
}

func runManager[T client.Object](p *Process, obj T, at reach, opts reconciler.Options[T], watches []Watch[T]) {
	s := p.scene
	mgr, err := manager.New(p.config, manager.Options{
		Scheme:         s.Client.Scheme(),
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return s.Client.RESTMapper(), nil },
		Logger:         logr.FromContextOrDiscard(p.ctx),
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: workers},
		Cache: cache.Options{
			DefaultNamespaces:            map[string]cache.Config{s.Namespace: {}},
			DefaultFieldSelector:         fields.ParseSelectorOrDie(at.fieldSelector),
			DefaultUnsafeDisableDeepCopy: new(p.adapter == UncopiedCache),
		},
	})
	require.NoError(s.T, err)
	passes, err := ctrlruntime.New(mgr, opts)
	require.NoError(s.T, err)
	counted := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		defer p.passes.Add(1)
		return passes.Reconcile(ctx, req)
	}
	b := builder.ControllerManagedBy(mgr).For(obj)
	for _, watch := range watches {
		watch(b, passes)
	}
	require.NoError(s.T, b.Complete(reconcile.Func(counted)))
	p.running.Go(func() { assert.NoError(s.T, mgr.Start(p.ctx)) })
}
