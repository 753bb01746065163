package habits

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/rig"
)

const controller = "habits.example.com"

// habit is an existing controller.
type habit[T client.Object] struct {
	reconcile func(ctx context.Context, c client.Client, obj T) (reconcile.Result, error)
	// filtered puts it behind a generation predicate.
	filtered bool
	// sieved puts it behind the library's filter.
	sieved bool
	// shows is in the message of Ready while the input is missing.
	shows string
	// braked is set if it erases the verdict on every pass, and so never settles.
	braked bool
	// guarded is set if it does nothing more once a generation has succeeded.
	guarded bool
	// options default to a backoff that no test outlasts, so that a repair has to come from an event.
	options *reconciler.Options[T]
}

// site is a namespace with one object, its input and child, and one controller.
type site[T client.Object] struct {
	*rig.Scene
	habit[T]
	wrapped bool
	obj     T
	stop    func()
	// passes counts the ends of passes, and priority is that of the last result with a requeue.
	passes, priority atomic.Int64
	// verdicts has what cli-utils makes of each version of the object, and effects each version of the child.
	verdicts, effects *journal
}

func newSite[T client.Object](t *testing.T, c client.Client, h habit[T], wrapped bool) *site[T] {
	s := &site[T]{Scene: &rig.Scene{T: t, Client: c, Namespace: env.Namespace(t), Controller: controller}, habit: h, wrapped: wrapped, obj: shape.New[T]()}
	kind, err := c.GroupVersionKindFor(s.obj)
	require.NoError(t, err)
	s.obj.SetNamespace(s.Namespace)
	s.obj.SetName("w")
	s.verdicts = follow(t, kind, s.obj, func(u *unstructured.Unstructured) string {
		verdict, err := kstatus.Of(u)
		assert.NoError(t, err)
		return string(verdict.Status)
	})
	s.effects = follow(t, corev1.SchemeGroupVersion.WithKind("ConfigMap"), s.configMap("child"), func(u *unstructured.Unstructured) string {
		return fmt.Sprint(u.Object["data"], u.GetAnnotations())
	})
	return s
}

func (s *site[T]) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: s.Meta(name)}
}

// start runs the controller until stop is called, and waits for its first pass.
func (s *site[T]) start() {
	mgr, err := manager.New(env.Config, manager.Options{
		Scheme:         s.Client.Scheme(),
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return s.Client.RESTMapper(), nil },
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: new(true)},
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{s.Namespace: {}}},
	})
	require.NoError(s.T, err)
	var filters []predicate.Predicate
	if s.filtered {
		filters = append(filters, predicate.GenerationChangedPredicate{})
	}
	r, passes := s.reconciler(mgr), s.passes.Load()
	if adopted, ok := r.(*ctrlruntime.Reconciler[T]); ok && s.sieved {
		filters = append(filters, adopted.Filter())
	}
	require.NoError(s.T, builder.ControllerManagedBy(mgr).For(shape.New[T](), builder.WithPredicates(filters...)).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: s.Namespace, Name: "w"}}}
		})).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			defer s.passes.Add(1)
			result, err := r.Reconcile(ctx, req)
			if result.Priority != nil {
				s.priority.Store(int64(*result.Priority))
			}
			return result, err
		})))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(s.T, mgr.Start(ctx)) })
	s.stop = func() { cancel(); running.Wait() }
	s.T.Cleanup(s.stop)
	s.Eventually(func(c *assert.CollectT) { assert.Greater(c, s.passes.Load(), passes) })
}

func (s *site[T]) reconciler(mgr manager.Manager) reconcile.Reconciler {
	f := func(ctx context.Context, obj T) (reconcile.Result, error) {
		return s.reconcile(ctx, mgr.GetClient(), obj)
	}
	if !s.wrapped {
		return reconcile.AsReconciler(mgr.GetClient(), objectFunc[T](f))
	}
	opts := reconciler.Options[T]{Policy: retry.Policy{Delay: time.Hour, MaxDelay: time.Hour}}
	if s.options != nil {
		opts = *s.options
	}
	passes, err := ctrlruntime.Adopt(mgr, controller, f, opts)
	require.NoError(s.T, err)
	return passes
}

type objectFunc[T client.Object] func(context.Context, T) (reconcile.Result, error)

func (f objectFunc[T]) Reconcile(ctx context.Context, obj T) (reconcile.Result, error) {
	return f(ctx, obj)
}

// settles waits until the object has stayed the same for longer than the brake's delay.
func (s *site[T]) settles() {
	s.T.Helper()
	if s.braked && s.wrapped {
		s.AwaitEvent(s.obj, "passes are slowed", "keeps removing or replacing the conditions")
		before, began := len(s.verdicts.all()), time.Now()
		s.Eventually(func(c *assert.CollectT) { assert.Greater(c, len(s.verdicts.all()), before+3) })
		assert.Less(s.T, len(s.verdicts.all())-before, 30+int(time.Since(began)/time.Second)*2, "writes under the brake")
		return
	}
	versions, since := -1, time.Now()
	s.Eventually(func(c *assert.CollectT) {
		if n := len(s.verdicts.all()); n != versions {
			versions, since = n, time.Now()
		}
		assert.Greater(c, time.Since(since), 1300*time.Millisecond, "still writing after %d versions", versions)
	})
}

// reaches waits for the verdict on a wrapped object, with the words in the message of its Ready.
func (s *site[T]) reaches(verdict kstatus.Status, words ...string) {
	s.T.Helper()
	if s.wrapped {
		s.AwaitCondition(s.obj, "Ready", map[bool]metav1.ConditionStatus{true: "True", false: "False"}[verdict == kstatus.Current], words...)
		s.Await(s.obj, verdict)
	}
}

// paints waits until the child has the color.
func (s *site[T]) paints(color string) {
	s.T.Helper()
	child := s.configMap("child")
	s.AwaitThat(child, func(c *assert.CollectT) { assert.Equal(c, color, child.Data["color"]) })
}

// journal has a line for each version of one object.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func follow(t *testing.T, kind schema.GroupVersionKind, obj client.Object, line func(*unstructured.Unstructured) string) *journal {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	watcher, err := env.Client.Watch(t.Context(), list, client.InNamespace(obj.GetNamespace()), client.MatchingFields{"metadata.name": obj.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(t, err)
	j := &journal{}
	var reading sync.WaitGroup
	reading.Go(func() {
		for event := range watcher.ResultChan() {
			if u, ok := event.Object.(*unstructured.Unstructured); ok {
				j.mu.Lock()
				j.lines = append(j.lines, line(u))
				j.mu.Unlock()
			}
		}
	})
	t.Cleanup(reading.Wait)
	return j
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}
