package progress_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

func TestFirstConflictsAreRetriedSoonAndWriteNothing(t *testing.T) {
	var id string
	for name, body := range map[string]func(g *rig) progress.Handler{
		"Once":          func(g *rig) progress.Handler { return g.once("a", errConflict) },
		"Ensure":        func(g *rig) progress.Handler { return g.ensure("a", errConflict) },
		"the body":      func(*rig) progress.Handler { return returning(errConflict) },
		"with a result": func(g *rig) progress.Handler { return g.once("a", errConflict, progress.Result(&id)) },
		"in a parent": func(g *rig) progress.Handler {
			return g.step(kinds["Ensure"], "parent", g.ensure("a", errConflict))
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			for range 3 {
				outcome := g.pass(body(g))
				require.True(t, outcome.Inconclusive)
				require.Positive(t, outcome.RequeueAfter)
				require.Less(t, outcome.RequeueAfter, time.Second)
				require.Empty(t, g.names())
				require.Empty(t, g.reports)
			}
			for _, want := range []time.Duration{time.Second, 2 * time.Second} {
				outcome := g.pass(body(g))
				require.False(t, outcome.Inconclusive, "conflicts without end are failures")
				require.Equal(t, want, outcome.RequeueAfter)
				g.pass(body(g))
				g.advance(want)
			}
		})
	}
}

func TestStreakOfConflictsEnds(t *testing.T) {
	for name, end := range map[string]func(g *rig){
		"with a success": func(g *rig) { g.pass(g.ensure("a", nil)) },
		"with the object": func(g *rig) {
			require.NoError(t, g.tracker.Release(t.Context(), types.NamespacedName{Namespace: "ns", Name: "w"}))
		},
		"at another object": func(g *rig) { g.obj.SetName(g.obj.GetName() + "x") },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			for i := range 9 {
				require.True(t, g.pass(g.ensure("a", errConflict)).Inconclusive)
				if i%3 == 2 {
					end(g)
				}
			}
		})
	}
}

// shutDown runs a pass in which the handler given to body meets a shutdown.
func (g *rig) shutDown(body func(stop progress.Handler) progress.Handler) progress.Outcome {
	ctx, cancel := context.WithCancel(g.t.Context())
	defer cancel()
	return g.enter(ctx, (*progress.Run).Do, body(func(context.Context) error {
		cancel()
		return errors.New("an SDK's own word for a cancelled request")
	}))
}

func TestShutdownIsNoAttempt(t *testing.T) {
	g := newRig(t)
	g.advance(g.pass(g.once("a", errBoom)).RequeueAfter)
	outcome := g.shutDown(func(stop progress.Handler) progress.Handler {
		return all(g.step(kinds["Once"], "a", stop), g.once("b", nil))
	})
	assert.True(t, outcome.Inconclusive)
	requireClass(t, retry.ClassWaiting, outcome)
	assert.Equal(t, []string{"a"}, g.trace)
	assert.False(t, g.changed)
	assert.Empty(t, g.reports)
}

func TestSuccessDuringShutdownIsKept(t *testing.T) {
	g := newRig(t)
	g.shutDown(func(stop progress.Handler) progress.Handler { return g.step(kinds["Once"], "a", swallow(stop)) })
	assert.Equal(t, progress.Succeeded, g.record("a").State)
}

func TestCancelledErrorWithoutShutdownIsAFailure(t *testing.T) {
	g := newRig(t)
	g.pass(g.once("a", context.Canceled))
	assert.Equal(t, 1, g.record("a").Attempts)
}

func TestPanicIsTransientAndItsStackIsOnlyReported(t *testing.T) {
	g := newRig(t)
	panics := func(context.Context) error { panic(errTerminal) }
	outcome := g.pass(all(g.step(kinds["Once"], "a", panics), g.once("b", nil), panics))
	requireClass(t, retry.ClassTransient, outcome)
	assert.Equal(t, []string{"(reconcile)", "a", "b"}, g.names())
	assert.Equal(t, "Panic", g.record("a").Reason)
	assert.Equal(t, "panic: refused", g.record("a").Message)
	assert.NotContains(t, outcome.Err.Error()+string(g.stored), "goroutine")
	assert.Contains(t, g.reports[0].Stack, "interrupt_test.go")
}

func TestNilPointerAsErrorIsNamed(t *testing.T) {
	g := newRig(t)
	var err *fs.PathError
	assert.ErrorContains(t, g.pass(g.once("a", err)).Err, "a nil *fs.PathError was returned")
}

func TestSuccessIsSavedBeforeTheNextStepRuns(t *testing.T) {
	g := newRig(t)
	g.pass(all(g.once("a", nil), g.ensure("b", nil), g.once("c", nil, progress.Batched()), g.once("d", errBoom), g.once("e", nil)))
	assert.Equal(t, []string{"a", "save", "b", "c", "d", "e"}, g.trace)

	g = newRig(t)
	g.crash(func(ctx context.Context, die progress.Handler) error {
		return all(g.once("a", nil), g.step(kinds["Once"], "b", die))(ctx)
	})
	g.pass(all(g.once("a", nil), g.once("b", nil)))
	assert.Equal(t, []string{"b"}, g.trace)
}

func TestInputThatReturnsAfterACrashRunsAgain(t *testing.T) {
	g := newRig(t)
	g.pass(g.once("a", nil, progress.Input("A")))
	g.crash(func(ctx context.Context, die progress.Handler) error {
		return g.run.Once(ctx, "a", die, progress.Input("B"), progress.Batched())
	})
	g.pass(g.once("a", nil, progress.Input("A")))
	assert.Equal(t, []string{"a"}, g.trace)
}

func TestNoStepRunsAfterTheHookFails(t *testing.T) {
	for name, fail := range map[string]func(g *rig){
		"to confirm": func(g *rig) { g.confirmErr = errBoom },
		"to save":    func(g *rig) { g.checkpointErr = errBoom },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.pass(all(g.once("a", nil, progress.Input(1)), g.ensure("uncalled", errBoom)))
			fail(g)
			outcome := g.pass(swallow(all(g.once("a", nil, progress.Input(2)), g.ensure("b", nil))))
			assert.True(t, outcome.Inconclusive)
			assert.Positive(t, outcome.RequeueAfter)
			assert.Empty(t, g.trace)
			assert.False(t, g.changed)
		})
	}
}

func TestSettledPassNeedsNoHook(t *testing.T) {
	g := newRig(t)
	body := all(g.once("a", nil), g.ensure("b", nil, progress.Slow()))
	g.pass(body)
	g.confirmErr, g.checkpointErr = errBoom, errBoom
	assert.Equal(t, progress.Outcome{}, g.pass(body))
	assert.Equal(t, []string{"b"}, g.trace)
	assert.Empty(t, g.reports)
}

func TestCrashInsideASlowStepIsAnAttempt(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{MaxAttempts: 2}))
	slow := func(ctx context.Context, h progress.Handler) error {
		return g.step(kinds["Once"], "a", h, progress.Slow())(ctx)
	}
	g.crash(slow)
	assert.Equal(t, progress.Running, g.record("a").State)

	held := g.pass(g.once("a", nil, progress.Slow()))
	assert.Empty(t, g.trace)
	assert.EqualError(t, held.Err, `step "a" failed on attempt 1 and will retry: the controller stopped during the attempt`)

	g.advance(held.RequeueAfter)
	g.crash(slow)
	assert.True(t, g.attempts["a"].Interrupted)
	assert.Equal(t, 2, g.attempts["a"].Number)

	g.advance(time.Hour)
	requireClass(t, retry.ClassTerminal, g.pass(g.once("a", nil, progress.Slow())))
	g.askRetry("1")
	g.pass(g.once("a", nil, progress.Slow()))
	assert.True(t, g.attempts["a"].Interrupted, "reopening does not undo half-done work")
}

func TestSlowStepThatFailsCountsOnce(t *testing.T) {
	g := newRig(t)
	g.advance(g.pass(g.once("a", errBoom, progress.Slow())).RequeueAfter)
	assert.Equal(t, []string{"save", "a"}, g.trace)
	g.pass(g.once("a", errBoom, progress.Slow()))
	assert.Equal(t, 2, g.record("a").Attempts)
	assert.False(t, g.attempts["a"].Interrupted)
}

func TestShutdownInsideASlowStepIsToldButNotCounted(t *testing.T) {
	g := newRig(t)
	g.shutDown(func(stop progress.Handler) progress.Handler { return g.step(kinds["Once"], "a", stop, progress.Slow()) })
	require.NoError(t, g.pass(g.once("a", nil, progress.Slow())).Err)
	assert.Equal(t, 1, g.attempts["a"].Number)
	assert.True(t, g.attempts["a"].Interrupted)
}

func TestSlowEnsureIsAnnouncedForANewGenerationButNotForPolls(t *testing.T) {
	g := newRig(t)
	g.fresh = true
	g.pass(g.ensure("a", errWaiting, progress.Slow()))
	assert.Equal(t, []string{"save", "a"}, g.trace)
	g.fresh = false
	g.pass(g.ensure("a", nil, progress.Slow()))
	assert.Equal(t, []string{"a"}, g.trace)
	assert.Empty(t, g.names())
}
