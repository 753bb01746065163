package progress_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// An Ensure without options takes a shorter way, which an option that changes nothing closes.
func TestRecheckEndsTheSameWithAndWithoutAnOption(t *testing.T) {
	for name, handler := range map[string]func(g *rig) progress.Handler{
		"it succeeds":        func(*rig) progress.Handler { return returning(nil) },
		"it fails":           func(*rig) progress.Handler { return returning(errBoom) },
		"it waits":           func(*rig) progress.Handler { return returning(errWaiting) },
		"it meets a refusal": func(*rig) progress.Handler { return returning(errTerminal) },
		"it has a conflict":  func(*rig) progress.Handler { return returning(errConflict) },
		"it panics":          func(*rig) progress.Handler { return func(context.Context) error { panic("no") } },
		"it has children":    func(g *rig) progress.Handler { return all(g.once("x", nil), g.once("y", errBoom)) },
		"it forgets a step": func(g *rig) progress.Handler {
			return func(context.Context) error { g.run.Forget("first"); return nil }
		},
	} {
		history := func(opts ...progress.Option) (seen []string) {
			g := newRig(t)
			g.pass(g.once("first", nil))
			slow := func(ctx context.Context) error { g.advance(time.Second); return handler(g)(ctx) }
			for range 3 {
				outcome := g.pass(all(g.once("first", nil), g.step(kinds["Ensure"], "a", slow, opts...), g.ensure("b", nil, opts...),
					g.ensure("b", nil, opts...), g.once("last", errBoom)))
				for i := range g.reports {
					g.reports[i].Stack = fmt.Sprint(g.reports[i].Stack != "")
				}
				seen = append(seen, fmt.Sprint(outcome, g.trace, g.reports, g.attempts, string(g.stored)))
			}
			return seen
		}
		assert.Equal(t, history(progress.Policy(retry.Policy{})), history(), name)
	}
}

func TestRunIsForOnePass(t *testing.T) {
	g := newRig(t)
	run := g.start(g.obj, progress.Ledger{})
	assert.PanicsWithValue(t, "progress: a Run is for one pass: call Start on a new one", func() {
		run.Start(g.tracker, g.obj, progress.Ledger{}, progress.RunOptions{})
	})
}

func TestHandlerThatEndsItsGoroutineIsANamedError(t *testing.T) {
	for _, by := range kinds {
		g := newRig(t)
		outcome := g.pass(func(ctx context.Context) error {
			var other sync.WaitGroup
			other.Go(func() { _ = by(g.run, ctx, "a", func(context.Context) error { runtime.Goexit(); return nil }) })
			other.Wait()
			return nil
		})
		assert.ErrorContains(t, outcome.Err, `step "a" is invalid: the handler ended its goroutine`)
	}
}
