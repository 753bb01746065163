package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

// cost returns "writes + reads" for what the action brings about, the pass that
// follows the last write included.
func (f *fixture) cost(action func()) string {
	f.Requests()
	action()
	reads, writes := 0, 0
	for _, c := range f.Requests() {
		if c.Verb == "get" {
			reads++
		} else {
			writes++
		}
	}
	return fmt.Sprintf("%d + %d", writes, reads)
}

// situations are the rows of the table of requests in docs/performance.md.
var situations = map[string]func(f *fixture) string{
	"new object, `Ensure` steps only": func(f *fixture) string {
		return f.start(f.ensures).cost(func() { f.Settle() })
	},
	"new object, finalizer, two `Once` and an `Ensure`": func(f *fixture) string {
		return f.withCleanup().start(f.provisions).cost(func() { f.Settle() })
	},
	"settled pass": func(f *fixture) string {
		f.start(f.provisions).Settle()
		return f.cost(f.poke)
	},
	"settled pass after a restart": func(f *fixture) string {
		f.start(f.ensures).Settle()
		return f.cost(func() { f.Restart(); f.Settle() })
	},
	"spec edit that reruns no `Once`": func(f *fixture) string {
		f.start(f.provisions).Settle()
		return f.cost(func() { f.Edit(func(w widget) { w.Spec.Keys = []string{"k"} }); f.Settle() })
	},
	"spec edit that reruns one `Once`": func(f *fixture) string {
		f.start(f.provisions).Settle()
		return f.cost(func() { f.Edit(recolor); f.Settle() })
	},
	"failed attempt": func(f *fixture) string {
		f.failing("a", errBoom).start(f.ensures).Advance(0)
		return f.cost(func() { f.Advance(time.Second) })
	},
	"poll while waiting": func(f *fixture) string {
		f.failing("a", retry.Waiting(errBoom)).start(f.ensures).Advance(0)
		return f.cost(func() { f.Advance(time.Second) })
	},
	"deletion with cleanup": func(f *fixture) string {
		f.withCleanup().start(f.provisions).Settle()
		return f.cost(func() { f.Delete(); f.Settle() })
	},
}

func TestRequestsAreAsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../docs/performance.md")
	require.NoError(t, err)
	for situation, measure := range situations {
		row := []string{situation}
		for _, store := range []storeMaker{inStatus, inAnnotations, inConfigMap, inMemory} {
			row = append(row, measure(&fixture{t: t, store: store}))
		}
		line := "| " + strings.Join(row, " | ") + " |"
		assert.True(t, slices.Contains(strings.Split(string(doc), "\n"), line), "the table lacks the row\n%s", line)
	}
}

func TestSettledObjectCostsNothingAsTimePasses(t *testing.T) {
	eachStore(t, map[string]storeMaker{"status": inStatus, "annotations": inAnnotations}, func(t *testing.T, f *fixture) {
		f.opts.Resync = time.Minute
		f.withCleanup().start(f.provisions).Settle()
		assert.Equal(t, "0 + 0", f.cost(func() {
			f.Advance(100 * time.Minute)
			f.Restart()
			f.Edit(relabel)
			f.Advance(time.Hour)
		}))
		assert.Greater(t, f.calls["dns"], 160)
		assert.Equal(t, 1, f.calls["create"])
		assert.Empty(t, f.events)
	})
}

func TestCallsFollowTheBackoffWhateverTheText(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		var at []time.Duration
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return p.Ensure(ctx, "a", func(ctx context.Context) error {
				at = append(at, f.Clock().Now().Sub(progress.AttemptFrom(ctx).Started))
				return fmt.Errorf("request %d failed", len(at))
			})
		})
		for range 100 {
			f.Edit(relabel)
			f.Advance(100 * time.Millisecond)
		}
		assert.Equal(t, []time.Duration{0, time.Second, 3 * time.Second, 7 * time.Second}, at)
	})
}

func TestChangingTextCannotFeedALoop(t *testing.T) {
	for class, mark := range map[string]func(error, ...retry.Option) error{"waiting": retry.Waiting, "terminal": retry.Terminal} {
		t.Run(class, func(t *testing.T) {
			eachStore(t, allStores, func(t *testing.T, f *fixture) {
				n := 0
				f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					err := p.Ensure(ctx, "a", func(context.Context) error { n++; return mark(errors.New("request " + strconv.Itoa(n))) })
					_, _ = conditions.Set(w, conditions.FromError("Available", err))
					return err
				}).Advance(0)
				assert.Equal(t, 2, n)
				assert.Contains(t, f.condition("Available").Message, "request 1")

				f.Requests()
				f.Advance(4 * time.Second)
				f.poke()
				assert.Zero(t, f.writes(), "text alone waits")
				f.Advance(time.Second)
				f.poke()
				assert.NotContains(t, f.condition("Ready").Message, "request 1", "but not for ever")
			})
		})
	}
}

func TestAnotherStepOrReasonIsWrittenAtOnce(t *testing.T) {
	f := newFixture(t).failing("a", retry.Waiting(errBoom))
	f.start(f.ensures).Advance(0)
	f.fail["a"] = retry.Waiting(errBoom, retry.Reason("Booting"))
	f.poke()
	assert.Equal(t, "Booting", f.condition("Ready").Reason)
	f.fail["a"], f.fail["b"] = nil, f.fail["a"]
	f.poke()
	f.expect(kstatus.InProgress, `step "b"`)
}

func TestEachWritesInBatchesAndRetriesOnlyFailures(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "members", w.Spec.Keys, func(ctx context.Context, key string) error { return f.step(key)(ctx) })
	}, func(w widget) {
		for i := range 1000 {
			w.Spec.Keys = append(w.Spec.Keys, strconv.Itoa(i))
		}
	})
	for i := range 10 {
		f.fail[strconv.Itoa(i*100)] = errBoom
	}
	f.Advance(0)
	f.expect(kstatus.InProgress, "990 of 1000 done")
	assert.LessOrEqual(t, f.writes(), 7)
	assert.Len(t, f.events, 1)
	clear(f.fail)
	clear(f.calls)
	f.Settle()
	assert.Len(t, f.calls, 10)
	assert.Equal(t, 1, f.writes())
}
