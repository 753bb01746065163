package bench

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/clientgo"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

var quiet = logr.NewContext(context.Background(), logr.Discard())

// errDown backs a step off for longer than any benchmark runs.
var errDown = retry.Transient(errors.New("the service is down"), retry.After(time.Hour))

// pass leaves testify out, because it runs while the clock does.
func pass(b *testing.B, r reconcile.Reconciler, key types.NamespacedName) {
	if _, err := r.Reconcile(quiet, reconcile.Request{NamespacedName: key}); err != nil {
		b.Fatal(err)
	}
}

func requireSilent(b *testing.B, s *stub) {
	b.Helper()
	require.Zero(b, s.writes.Load(), "writes")
	require.Zero(b, s.events.Load(), "events")
}

func reportPer(b *testing.B, total float64, each int, unit string) {
	b.ReportMetric(total/float64(b.N*each), unit)
}

type store struct {
	name string
	open func(*stub) progress.Store
}

var (
	inStatus      = store{"status", func(*stub) progress.Store { return storage.Status() }}
	inAnnotations = store{"annotations", func(*stub) progress.Store { return storage.Annotations() }}
	inConfigMap   = store{"configmap", func(s *stub) progress.Store { return storage.ConfigMap(s.configMapsIn, storage.ConfigMapOptions{}) }}
	inMemory      = store{"memory", func(*stub) progress.Store { return storage.Memory(storage.MemoryOptions{}) }}

	stores = []store{inStatus, inAnnotations, inConfigMap, inMemory}
)

// body is an author's function for either form.
type body func(ctx context.Context, p *reconciler.Pass, obj client.Object) error

// rig is headway on a stub. Its zero fields mean typed objects with no spec to speak
// of, the status store and controller-runtime.
type rig struct {
	form      form
	store     store
	clientGo  bool
	specBytes int
	phase     func(client.Object, reconciler.State)
	cleanup   bool
	// down makes the handler named flaky fail.
	down bool

	stub *stub
	// runs counts the calls of both handlers.
	runs int
}

func (g *rig) succeed(context.Context) error { g.runs++; return nil }

func (g *rig) flaky(context.Context) error {
	if g.runs++; g.down {
		return errDown
	}
	return nil
}

// operator is a usual body: two Once steps with small inputs, and an Ensure.
func (g *rig) operator(ctx context.Context, p *reconciler.Pass, obj client.Object) error {
	if err := p.Once(ctx, "create", g.succeed, progress.Input(obj.GetNamespace())); err != nil {
		return err
	}
	return errors.Join(
		p.Once(ctx, "policy", g.succeed, progress.Input(obj.GetNamespace(), obj.GetName())),
		p.Ensure(ctx, "dns", g.flaky),
	)
}

// start returns a reconciler and a store as a new process has them.
func (g *rig) start(b *testing.B, f body) reconcile.Reconciler {
	if g.stub == nil {
		g.stub = newStub()
	}
	if g.store.open == nil {
		g.store = inStatus
	}
	if g.form == loose {
		return startAs[*unstructured.Unstructured](b, g, f)
	}
	g.form = typed
	return startAs[*Widget](b, g, f)
}

func startAs[T client.Object](b *testing.B, g *rig, f body) reconcile.Reconciler {
	opts := reconciler.Options[T]{
		Name: controllerName, Kind: testapi.WidgetKind, Store: g.store.open(g.stub), Recorder: stubRecorder{s: g.stub},
		Reconcile: func(ctx context.Context, p *reconciler.Pass, obj T) error { return f(ctx, p, obj) },
	}
	if g.cleanup {
		opts.Cleanup = func(context.Context, *reconciler.Pass, T) error { return nil }
	}
	if g.phase != nil {
		opts.Phase = func(obj T, state reconciler.State) { g.phase(obj, state) }
	}
	if !g.clientGo {
		r, err := ctrlruntime.New(g.stub.cluster(), opts)
		require.NoError(b, err)
		return r
	}
	in := func(namespace string) stubResource[T] { return stubResource[T]{g.stub, namespace} }
	r, err := reconciler.New(clientgo.Typed(stubInformer{s: g.stub}, in), opts)
	require.NoError(b, err)
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		delay, err := r.Reconcile(ctx, req.NamespacedName)
		return reconcile.Result{RequeueAfter: delay}, err
	})
}

func (g *rig) newObject(b *testing.B, i int) client.Object {
	return g.form.of(b, newWidget(i, g.specBytes))
}

// settle adds an object and takes it as far as it goes: to Ready, or to its backoff.
// The second pass is the one that the first one's write would bring.
func (g *rig) settle(b *testing.B, r reconcile.Reconciler, i int) types.NamespacedName {
	key := g.stub.put(g.newObject(b, i))
	pass(b, r, key)
	pass(b, r, key)
	want := conditions.Ready
	if g.down {
		want = conditions.Reconciling
	}
	if obj := g.stub.objects[key]; !conditions.IsTrue(obj, want) {
		ready, _ := conditions.Get(obj, conditions.Ready)
		b.Fatalf("%s is not True, and Ready is %+v", want, ready)
	}
	return key
}

// freeze ends the set-up.
func (g *rig) freeze(d depth) {
	g.stub.freeze(d)
	g.runs = 0
}

// timeIdle times passes that write nothing and run the given number of handlers.
func (g *rig) timeIdle(b *testing.B, f body, d depth, runs int) {
	r := g.start(b, f)
	key := g.settle(b, r, 0)
	g.freeze(d)
	for b.Loop() {
		pass(b, r, key)
	}
	requireSilent(b, g.stub)
	require.Equal(b, runs*b.N, g.runs, "runs of handlers")
}

// timeFirst times the pass that takes a new object to Ready. Two objects of one name
// take turns, so that neither the reconciler nor the store knows the one it meets.
func (g *rig) timeFirst(b *testing.B, f body, d depth, runs int) {
	r := g.start(b, f)
	g.settle(b, r, 1)
	writes := g.stub.writes.Load()
	twins := [2]client.Object{g.newObject(b, 0), g.newObject(b, 0)}
	g.freeze(d)
	for i := 0; b.Loop(); i++ {
		pass(b, r, g.stub.put(twins[i%2]))
	}
	require.Equal(b, runs*b.N, g.runs, "runs of handlers")
	require.Equal(b, writes*int64(b.N), g.stub.writes.Load(), "each pass should write as often as the one that ended in Ready")
	b.ReportMetric(float64(writes), "writes/op")
}
