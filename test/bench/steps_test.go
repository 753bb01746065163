package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// overCounts runs a benchmark for 1, 10, 100 and 1,000 items, from the given count
// up, and reports the time for each item.
func overCounts(b *testing.B, prefix string, from int, item string, run func(b *testing.B, n int)) {
	for n := from; n <= 1000; n *= 10 {
		b.Run(fmt.Sprint(prefix, n), func(b *testing.B) {
			run(b, n)
			reportPer(b, float64(b.Elapsed()), n, "ns/"+item)
		})
	}
}

// forSteps returns a body that makes n steps. The pass knows of their errors.
func forSteps(n int, step func(ctx context.Context, p *reconciler.Pass, name string) error) body {
	steps := names("step", n)
	return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
		for _, name := range steps {
			_ = step(ctx, p, name)
		}
		return nil
	}
}

// BenchmarkEnsure is a settled pass by number of Ensure steps.
func BenchmarkEnsure(b *testing.B) {
	overCounts(b, "", 1, "step", func(b *testing.B, n int) {
		g := &rig{}
		handler := g.succeed
		g.timeIdle(b, forSteps(n, func(ctx context.Context, p *reconciler.Pass, name string) error {
			return p.Ensure(ctx, name, handler)
		}), copyNothing, n)
	})
}

// BenchmarkSkippedOnce is a settled pass by number of Once steps, each with a small input.
func BenchmarkSkippedOnce(b *testing.B) {
	skip := func(b *testing.B, g *rig, n int) {
		handler := g.succeed
		g.timeIdle(b, forSteps(n, func(ctx context.Context, p *reconciler.Pass, name string) error {
			return p.Once(ctx, name, handler, progress.Input(name), progress.Batched()) // Batched shortens the set-up.
		}), copyNothing, 0)
	}
	overCounts(b, "typed/status/", 1, "step", func(b *testing.B, n int) { skip(b, &rig{}, n) })
	for _, g := range []*rig{
		{form: typed, store: inAnnotations}, {form: typed, store: inConfigMap}, {form: typed, store: inMemory}, {form: loose, store: inStatus},
	} {
		const n = 100
		b.Run(fmt.Sprintf("%s/%s/%d", g.form, g.store.name, n), func(b *testing.B) {
			skip(b, &rig{form: g.form, store: g.store}, n)
			reportPer(b, float64(b.Elapsed()), n, "ns/step")
		})
	}
}

// BenchmarkEach is a pass by number of keys: all done, all backing off, or all new.
func BenchmarkEach(b *testing.B) {
	each := func(g *rig, n int) body {
		keys := names("key", n)
		return func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
			return p.Each(ctx, "users", keys, func(ctx context.Context, _ string) error { return g.flaky(ctx) })
		}
	}
	overCounts(b, "settled/", 1, "key", func(b *testing.B, n int) {
		g := &rig{}
		g.timeIdle(b, each(g, n), copyNothing, 0)
	})
	overCounts(b, "failing/", 10, "key", func(b *testing.B, n int) {
		g := &rig{down: true}
		g.timeIdle(b, each(g, n), copyNothing, 0)
	})
	overCounts(b, "writing/", 10, "key", func(b *testing.B, n int) {
		g := &rig{}
		g.timeFirst(b, each(g, n), copyButSpec, n)
	})
}

// BenchmarkParallelKeys is the first pass over 1,000 keys that each take 50 ms.
func BenchmarkParallelKeys(b *testing.B) {
	keys := names("key", 1000)
	for _, way := range []struct {
		name   string
		option progress.Option
	}{{"in-turn", nil}, {"16-at-a-time", progress.Parallel(16)}} {
		b.Run(way.name, func(b *testing.B) {
			g := &rig{}
			r := g.start(b, func(ctx context.Context, p *reconciler.Pass, _ client.Object) error {
				return p.Each(ctx, "users", keys, func(context.Context, string) error { time.Sleep(50 * time.Millisecond); return nil }, way.option)
			})
			for i := 0; b.Loop(); i++ { // Batches end by the clock here, so the number of writes varies.
				g.settle(b, r, i)
			}
		})
	}
}

// BenchmarkSettledOperation is a settled pass with one operation step.
func BenchmarkSettledOperation(b *testing.B) {
	op := progress.Operation[string]{
		Start: func(context.Context, progress.Tokens[string]) (string, error) { return "op-1", nil },
		Poll:  func(context.Context, string) (bool, error) { return true, nil },
	}
	(&rig{}).timeIdle(b, forSteps(1, func(ctx context.Context, p *reconciler.Pass, name string) error {
		_, err := reconciler.Operate(ctx, p, name, op, progress.Input(name))
		return err
	}), copyNothing, 0)
}

// BenchmarkLargeInput is a settled pass with one Once step, whose input is 100 KB.
func BenchmarkLargeInput(b *testing.B) {
	for _, input := range []struct {
		name   string
		option progress.Option
	}{
		{"string", progress.Input(strings.Repeat("x", large))},
		{"map", progress.Input(filler(large))},
	} {
		b.Run(input.name, func(b *testing.B) {
			g := &rig{}
			b.SetBytes(large)
			g.timeIdle(b, forSteps(1, func(ctx context.Context, p *reconciler.Pass, name string) error {
				return p.Once(ctx, name, g.succeed, input.option)
			}), copyNothing, 0)
		})
	}
}
