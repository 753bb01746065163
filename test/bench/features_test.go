package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
)

// overAdapters runs a benchmark through each adapter, for each count.
func overAdapters(b *testing.B, prefix string, counts []int, run func(b *testing.B, g *rig, n int)) {
	for _, adapter := range []string{"ctrlruntime", "clientgo"} {
		for _, n := range counts {
			b.Run(fmt.Sprintf("%s%s/%d", prefix, adapter, n), func(b *testing.B) { run(b, &rig{clientGo: adapter == "clientgo"}, n) })
		}
	}
}

// BenchmarkFirstOnce is the first pass by number of Once steps.
func BenchmarkFirstOnce(b *testing.B) {
	overAdapters(b, "", []int{100, 1000}, func(b *testing.B, g *rig, n int) {
		g.timeFirst(b, forSteps(n, func(ctx context.Context, p *reconciler.Pass, name string) error {
			return p.Once(ctx, name, g.succeed, progress.Input(name))
		}), copyAll, n)
	})
}

// features are bodies that use one feature on a list of keys. Each unit of work is a call of g.succeed.
var features = []struct {
	name string
	// once is set if a settled pass skips the work, and perKey if there is a unit for each key.
	once, perKey bool
	body         func(g *rig, keys []string) body
}{
	{"OnRemove", true, true, func(g *rig, keys []string) body {
		g.cleanup = true
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.Each(ctx, "users", keys, g.succeedFor, progress.OnRemove(g.succeedFor))
		}
	}},
	{"EnsureEach", false, true, func(g *rig, keys []string) body {
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.EnsureEach(ctx, "users", keys, g.succeedFor)
		}
	}},
	{"Results", true, true, func(g *rig, keys []string) body {
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			ids := map[string]*string{}
			return p.Each(ctx, "users", keys, func(ctx context.Context, key string) error { *ids[key] = key; return g.succeed(ctx) }, progress.Results(ids))
		}
	}},
	{"IdempotencyKey", true, true, func(g *rig, keys []string) body {
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.Each(ctx, "users", keys, func(ctx context.Context, _ string) error { return g.succeedFor(ctx, progress.IdempotencyKey(ctx)) })
		}
	}},
	{"Phase", true, false, func(g *rig, keys []string) body { // The keys are a list in the status.
		g.phase = func(obj client.Object, state reconciler.State) { obj.(*Widget).Status.ID = fmt.Sprint(state) }
		return func(ctx context.Context, p *reconciler.Pass, obj client.Object) error {
			return p.Once(ctx, "create", func(ctx context.Context) error { obj.(*Widget).Status.Items = keys; return g.succeed(ctx) })
		}
	}},
	{"SetLabel", false, true, func(g *rig, keys []string) body {
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.Ensure(ctx, "label", func(ctx context.Context) (err error) {
				for _, key := range keys {
					err = errors.Join(err, p.SetLabel(key, "set"), g.succeed(ctx))
				}
				return err
			})
		}
	}},
	{"SecretInput", true, false, func(g *rig, keys []string) body {
		data := map[string][]byte{}
		for _, key := range keys {
			data[key] = bytes.Repeat([]byte("x"), 64)
		}
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.Once(ctx, "password", g.succeed, progress.SecretInput("uid", data))
		}
	}},
	{"Operate", true, false, func(g *rig, keys []string) body { // The keys are its input.
		op := progress.Operation[string]{
			Start: func(ctx context.Context, _ progress.Tokens[string]) (string, error) { return "op-1", g.succeed(ctx) },
			Poll:  func(context.Context, string) (bool, error) { return true, nil },
		}
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			_, err := reconciler.Operate(ctx, p, "create", op, progress.Input(keys))
			return err
		}
	}},
}

func (g *rig) succeedFor(ctx context.Context, _ string) error { return g.succeed(ctx) }

// BenchmarkFeature is a settled and a first pass for each feature. Both adapters pay for a copy of the object.
func BenchmarkFeature(b *testing.B) {
	for _, f := range features {
		work := func(n int) int { return map[bool]int{true: n, false: 1}[f.perKey] }
		overAdapters(b, f.name+"/settled/", []int{10, 1000}, func(b *testing.B, g *rig, n int) {
			g.timeIdle(b, f.body(g, names("key", n)), copyAll, map[bool]int{false: work(n)}[f.once])
		})
		overAdapters(b, f.name+"/writing/", []int{10, 1000}, func(b *testing.B, g *rig, n int) {
			g.timeFirst(b, f.body(g, names("key", n)), copyAll, work(n))
		})
	}
}

// BenchmarkRemoval is the pass in which all keys have left. Two objects take turns, as in timeFirst.
func BenchmarkRemoval(b *testing.B) {
	overAdapters(b, "", []int{10, 1000}, func(b *testing.B, g *rig, n int) {
		keys := names("key", n)
		g.cleanup = true
		r := g.start(b, func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.Each(ctx, "users", keys, g.succeedFor, progress.OnRemove(g.succeedFor))
		})
		var twins [2]client.Object
		for i := range twins {
			twins[i] = g.stub.objects[g.settle(b, r, 0)]
		}
		keys = nil
		g.freeze(copyAll)
		for i := 0; b.Loop(); i++ {
			pass(b, r, g.stub.put(twins[i%2]))
		}
		require.Equal(b, n*b.N, g.runs, "removals")
		reportPer(b, float64(g.stub.writes.Load()), 1, "writes/op")
	})
}

// overtaken is a client whose cached object lacks an item that another writer has added.
type overtaken struct {
	cached, live *Widget
	merges       int
}

func (o *overtaken) Cached(context.Context, types.NamespacedName) (*Widget, error) {
	return o.cached.DeepCopy(), nil
}

func (o *overtaken) Live(context.Context, types.NamespacedName) (*Widget, error) {
	return o.live.DeepCopy(), nil
}

func (o *overtaken) Patch(_ context.Context, key types.NamespacedName, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (metav1.Object, error) {
	if !bytes.Contains(patch, []byte(o.live.ResourceVersion)) {
		return nil, apierrors.NewConflict(schema.GroupResource{}, key.Name, errors.New("modified"))
	}
	if bytes.Contains(patch, []byte(`"ours"`)) && bytes.Contains(patch, []byte(`"theirs"`)) {
		o.merges++
	}
	return o.live, nil
}

// BenchmarkListMerge is a pass that adds an item to a list in the status, and merges it after a conflict.
func BenchmarkListMerge(b *testing.B) {
	for _, n := range []int{10, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			o := &overtaken{}
			r, err := reconciler.New[*Widget](o, reconciler.Options[*Widget]{
				Name: controllerName, Kind: testapi.WidgetKind, Store: storage.Status(),
				Reconcile: func(_ context.Context, _ *reconciler.Pass, w *Widget) error {
					w.Status.Items = append(w.Status.Items, "ours")
					return nil
				},
			})
			require.NoError(b, err)
			var cached, live [2]*Widget // Two objects take turns, as in timeFirst.
			for i := range cached {
				cached[i] = newWidget(0, 0)
				cached[i].Status.Items = names("item", n)
				live[i] = cached[i].DeepCopy()
				live[i].ResourceVersion, live[i].Status.Items = "20000000", append(live[i].Status.Items, "theirs")
			}
			for i := 0; b.Loop(); i++ {
				o.cached, o.live = cached[i%2], live[i%2]
				if _, err := r.Reconcile(quiet, client.ObjectKeyFromObject(o.cached)); err != nil {
					b.Fatal(err)
				}
			}
			require.Equal(b, b.N, o.merges, "writes with both items")
		})
	}
}
