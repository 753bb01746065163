package bench

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/headway/headway/test/internal/cluster"
)

const workers = 4

type serverSource func(*testing.B) *cluster.Cluster

// lazyServer starts an API server on first use. It stops with the parent, so that it
// takes no CPU from the benchmarks that follow.
func lazyServer(parent *testing.B) serverSource {
	start := sync.OnceValues(func() (*cluster.Cluster, error) {
		c, err := cluster.Start()
		if err == nil {
			parent.Cleanup(func() { assert.NoError(parent, c.Stop()) })
		}
		return c, err
	})
	return func(b *testing.B) *cluster.Cluster {
		c, err := start()
		require.NoError(b, err)
		return c
	}
}

// traffic counts a controller's requests about Widgets, ConfigMaps and events, refused ones too.
type traffic struct{ writes, reads, events atomic.Int64 }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (t *traffic) count(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		switch {
		case strings.Contains(r.URL.Path, "/events") && r.Method != http.MethodGet:
			t.events.Add(1)
		case !strings.Contains(r.URL.Path, "/widgets/") && !strings.Contains(r.URL.Path, "/configmaps"): // Discovery, and the informer.
		case r.Method == http.MethodGet:
			t.reads.Add(1)
		default:
			t.writes.Add(1)
		}
		return next.RoundTrip(r)
	})
}

func (t *traffic) total() int64 { return t.writes.Load() + t.reads.Load() + t.events.Load() }

// awaitSilence lets the requests that follow the last Ready be counted.
func (t *traffic) awaitSilence() {
	for last := int64(-1); ; time.Sleep(300 * time.Millisecond) {
		now := t.total()
		if now == last {
			return
		}
		last = now
	}
}

func (t *traffic) report(b *testing.B, objects int) {
	reportPer(b, float64(t.writes.Load()), objects, "writes/object")
	reportPer(b, float64(t.reads.Load()), objects, "reads/object")
	reportPer(b, float64(t.events.Load()), objects, "events/object")
}

// trial is a namespace of new objects, and a synced cache of them.
type trial struct {
	objects int
	admin   client.Client // Not counted.
	mgr     ctrlcluster.Cluster
	run     func(func(context.Context) error)
	stop    func()
}

func newTrial(b *testing.B, server *cluster.Cluster, objects int, requests *traffic) *trial {
	namespace := server.Namespace(b)
	admin, err := client.New(server.Config, client.Options{Scheme: scheme})
	require.NoError(b, err)
	t := &trial{objects: objects, admin: client.NewNamespacedClient(admin, namespace)}
	workqueue.ParallelizeUntil(quiet, 2*workers, objects, func(i int) {
		w := newWidget(i, small)
		w.Namespace, w.UID, w.ResourceVersion = namespace, "", ""
		assert.NoError(b, t.admin.Create(quiet, w))
	})

	config := rest.CopyConfig(server.Config)
	config.Wrap(requests.count)
	t.mgr, err = ctrlcluster.New(config, func(o *ctrlcluster.Options) {
		o.Scheme, o.Cache.DefaultNamespaces = scheme, map[string]cache.Config{namespace: {}}
	})
	require.NoError(b, err)

	ctx, cancel := context.WithCancel(quiet)
	var running sync.WaitGroup
	t.run = func(start func(context.Context) error) { running.Go(func() { assert.NoError(b, start(ctx)) }) }
	t.stop = func() { cancel(); running.Wait() }
	b.Cleanup(t.stop)
	t.informer(b)
	t.run(t.mgr.Start)
	require.True(b, t.mgr.GetCache().WaitForCacheSync(ctx))
	return t
}

func (t *trial) informer(b *testing.B) cache.Informer {
	informer, err := t.mgr.GetCache().GetInformer(quiet, &Widget{})
	require.NoError(b, err)
	return informer
}

// whenAll returns a channel that is closed once every object has met the condition.
func (t *trial) whenAll(b *testing.B, met func(*Widget) bool) <-chan struct{} {
	done, seen := make(chan struct{}), sets.New[string]()
	_, err := t.informer(b).AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) {
		if w := obj.(*Widget); !seen.Has(w.Name) && met(w) && seen.Insert(w.Name).Len() == t.objects {
			close(done)
		}
	}})
	require.NoError(b, err)
	return done
}

// controller builds a controller, and returns what starts it.
//
// Its queue is first in, first out. The priority queue puts objects from the first
// listing last, so a few that are caught in a loop of writes would starve the others.
func (t *trial) controller(b *testing.B, peer peer, call service, filters ...predicate.Predicate) (start func()) {
	c, err := controller.NewUnmanaged(peer.name, controller.Options{
		Reconciler: peer.start(b, t.mgr, call), MaxConcurrentReconciles: workers,
		SkipNameValidation: new(true), UsePriorityQueue: new(false),
	})
	require.NoError(b, err)
	require.NoError(b, c.Watch(&source.Informer{Informer: t.informer(b), Handler: &handler.EnqueueRequestForObject{}, Predicates: filters}))
	return func() { t.run(c.Start) }
}
