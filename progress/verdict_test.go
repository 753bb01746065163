package progress_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

func TestSiblingsKeepTheirOwnRecordsAndDueTimes(t *testing.T) {
	g := newRig(t)
	slow := g.ensure("slow", errBoom, progress.Policy(retry.Policy{Delay: time.Minute}))
	assert.Equal(t, time.Second, g.pass(all(slow, g.ensure("quick", errBoom))).RequeueAfter)
	before := g.record("slow")
	g.advance(time.Second)
	assert.Equal(t, 59*time.Second, g.pass(all(slow, g.ensure("quick", nil))).RequeueAfter)
	assert.Equal(t, []string{"quick"}, g.trace)
	assert.Equal(t, []progress.Record{before}, g.ledger().Steps)
}

func TestOneStalledStepStallsWhileSiblingsRetry(t *testing.T) {
	g := newRig(t)
	outcome := g.pass(all(g.ensure("w", errWaiting), g.ensure("r", errBoom), g.once("t", errTerminal), g.ensure("w2", errWaiting)))
	requireClass(t, retry.ClassTerminal, outcome)
	assert.Equal(t, time.Second, outcome.RequeueAfter)
	assert.ErrorIs(t, outcome.Err, errBoom)
	assert.EqualError(t, outcome.Err, `step "t" failed on attempt 1 and needs a fix: refused; `+
		`step "r" failed on attempt 1 and will retry: boom; step "w" is waiting: not yet; and 1 more`)
}

func TestStepErrorCountsOnceWhateverTheBodyDoesWithIt(t *testing.T) {
	for name, treat := range map[string]func(error) error{
		"returned":   func(err error) error { return err },
		"swallowed":  func(error) error { return nil },
		"wrapped":    func(err error) error { return fmt.Errorf("context: %w", err) },
		"joined":     func(err error) error { return errors.Join(nil, err, err) },
		"aggregated": func(err error) error { return utilerrors.NewAggregate([]error{err}) },
		"marked":     func(err error) error { return retry.Transient(err) },
		"quoted":     func(err error) error { return fmt.Errorf("context: %q", err.Error()) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			outcome := g.pass(func(ctx context.Context) error { return treat(g.once("a", errBoom)(ctx)) })
			requireClass(t, retry.ClassTransient, outcome)
			assert.EqualError(t, outcome.Err, `step "a" failed on attempt 1 and will retry: boom`)
			assert.Equal(t, time.Second, outcome.RequeueAfter)
			assert.Equal(t, []string{"a"}, g.names())
		})
	}
}

func TestHandlerThatReturnsASiblingsErrorHasNotSucceeded(t *testing.T) {
	g := newRig(t)
	body := func(created error) progress.Handler {
		return func(ctx context.Context) error {
			err := g.once("create", created)(ctx)
			return g.once("policy", err)(ctx)
		}
	}
	g.pass(body(errBoom))
	assert.NotEqual(t, progress.Succeeded, g.record("policy").State)
	g.advance(time.Minute)
	require.NoError(t, g.pass(body(nil)).Err)
	assert.Contains(t, g.trace, "policy")
}

func TestOptionalStepKeepsItsRetry(t *testing.T) {
	g := newRig(t)
	optional := g.once("a", errBoom, progress.Optional())
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Second}, g.pass(swallow(optional)))
	assert.True(t, g.reports[0].Optional)
	assert.Error(t, g.pass(optional).Err, "a body that returns the error may have stopped early")
}

func TestFingerprintIgnoresOnlyTheTextOfErrors(t *testing.T) {
	gist := func(name string, err error) uint64 {
		g := newRig(t)
		return g.pass(g.once(name, err)).Fingerprint
	}
	base := gist("a", errBoom)
	assert.Equal(t, base, gist("a", errors.New("request 42")))
	assert.NotEqual(t, base, gist("b", errBoom))
	assert.NotEqual(t, base, gist("a", errWaiting))
	assert.NotEqual(t, base, gist("a", retry.Transient(errBoom, retry.Reason("Other"))))
}

func TestRedactorSeesTheWholeTextBeforeAnythingElse(t *testing.T) {
	secret := "s3cret" + strings.Repeat("x", 600)
	g := newRig(t, func(o *progress.Options) {
		o.Redact = func(s string) string { return strings.ReplaceAll(s, secret, "***") }
	})
	leak := errors.New("token " + secret)
	outcome := g.pass(all(g.once("a", leak), g.once("b", retry.Waiting(leak)), func(context.Context) error { panic(leak) }))
	everything := fmt.Sprint(outcome.Err, string(g.stored), g.reports)
	assert.NotContains(t, everything, "s3cret")
	assert.Contains(t, everything, "token ***")
}

func TestBodyThatCalledNoStepIsHeldBack(t *testing.T) {
	g := newRig(t)
	outcome := g.pass(returning(errBoom))
	assert.EqualError(t, outcome.Err, "reconcile failed on attempt 1 and will retry: boom")
	assert.EqualError(t, g.pass(g.traced("body", returning(nil))).Err, outcome.Err.Error())
	assert.Empty(t, g.trace)
	g.advance(outcome.RequeueAfter)
	assert.NoError(t, g.pass(returning(nil)).Err)
	assert.Empty(t, g.names())
}

func TestBodyThatCalledAStepRunsButFailsOnlyWhenDue(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{MaxAttempts: 2}))
	body := all(g.ensure("a", nil), returning(errBoom))
	for _, wantAttempts := range []int{1, 2, 2} {
		for range 3 {
			g.pass(body)
			require.Equal(t, []string{"a"}, g.trace)
			require.Equal(t, wantAttempts, g.record("(reconcile)").Attempts)
		}
		g.advance(time.Minute)
	}
	assert.NoError(t, g.pass(g.ensure("a", nil)).Err)
}

func TestBodysOwnErrorIsKeptApartFromItsSteps(t *testing.T) {
	g := newRig(t)
	g.pass(all(g.once("a", errBoom), returning(errTerminal)))
	assert.Equal(t, progress.Failed, g.record("(reconcile)").State)
	assert.Equal(t, "refused", g.record("(reconcile)").Message)
	assert.EqualError(t, g.pass(returning(errWaiting)).Err, "not yet")
}

func TestOnlyACompletePassRetiresUncalledFailures(t *testing.T) {
	g := newRig(t)
	g.pass(all(g.once("gone", errBoom), g.once("done", nil)))
	gone := g.record("gone")
	for _, incomplete := range []progress.Handler{
		returning(errWaiting), swallow(g.ensure("b", errWaiting)), swallow(g.ensure("b", errWaiting, progress.Optional())),
	} {
		g.pass(incomplete)
		require.Equal(t, gone, g.record("gone"))
	}
	assert.Equal(t, progress.Outcome{}, g.pass(g.ensure("b", nil)))
	assert.Equal(t, []string{"done"}, g.names())
	assert.Contains(t, g.reports, progress.Report{Step: "gone", State: progress.Retrying, Retired: true, Attempt: 1, Reason: "TransientError", Message: "boom"})
}

func TestAttemptsAreReported(t *testing.T) {
	g := newRig(t)
	timed := func(err error) progress.Handler {
		return g.step(kinds["Ensure"], "a", func(context.Context) error { g.advance(time.Minute); return err })
	}
	g.advance(g.pass(timed(errBoom)).RequeueAfter)
	assert.Equal(t, []progress.Report{{Step: "a", Label: "a", State: progress.Retrying, Attempt: 1, Reason: "TransientError", Message: "boom", Duration: time.Minute}}, g.reports)
	g.pass(timed(nil))
	assert.Equal(t, []progress.Report{{Step: "a", Label: "a", State: progress.Succeeded, Attempt: 2, Duration: time.Minute}}, g.reports)
}

func TestCleanupHasRecordsOfItsOwn(t *testing.T) {
	g := newRig(t)
	g.pass(all(g.once("a", errBoom), g.once("b", nil)))
	outcome := g.cleanup(all(g.once("a", nil), g.once("b", errBoom)))
	assert.Equal(t, []string{"a", "save", "b"}, g.trace)
	assert.EqualError(t, outcome.Err, `cleanup step "b" failed on attempt 1 and will retry: boom`)

	g.advance(outcome.RequeueAfter)
	require.NoError(t, g.cleanup(all(g.once("a", nil), g.once("b", nil))).Err)
	assert.Equal(t, []string{"b"}, g.trace)
	assert.NoError(t, g.cleanup(returning(errBoom)).Err, "it does not run again")
}

func TestTerminalCleanupRecoversByItself(t *testing.T) {
	g := newRig(t)
	assert.EqualError(t, g.cleanup(returning(errTerminal)).Err, "cleanup failed on attempt 1 and needs a fix: refused")
	assert.NoError(t, g.cleanup(returning(nil)).Err)
}

func TestCleanupByNameEndsTheHistoryBeforeItUndoesAnything(t *testing.T) {
	g := newRig(t, func(o *progress.Options) { o.ByName = true })
	g.pass(g.once("a", nil))
	g.cleanup(func(context.Context) error {
		assert.Equal(t, []string{"(cleanup)", "a"}, g.names())
		return nil
	})
	assert.Equal(t, []string{"save"}, g.trace)
}

func TestFinalizerWriteBacksOffLikeAStep(t *testing.T) {
	g := newRig(t)
	write := func(h progress.Handler) progress.Outcome { g.finalizer = h; return g.pass(returning(nil)) }
	assert.EqualError(t, write(returning(errBoom)).Err, "writing the finalizer failed on attempt 1 and will retry: boom")
	assert.Equal(t, time.Second, write(returning(nil)).RequeueAfter)
	assert.Equal(t, progress.Outcome{}, write(nil))
	assert.Empty(t, g.names())
}

func TestSentinelIsFoundAlsoWhileItsStepDoesNotRun(t *testing.T) {
	errQuota := errors.New("cloud: over quota")
	for _, err := range []error{errQuota, fmt.Errorf("creating: %w", errQuota), fmt.Errorf("%w: 3 of 3", errQuota), errors.Join(errBoom, errQuota), retry.Terminal(errQuota)} {
		g := newRig(t)
		for _, runs := range []int{1, 0} {
			got := g.pass(g.once("create", err)).Err
			assert.Len(t, g.trace, runs)
			assert.ErrorIs(t, got, errQuota)
			assert.NotErrorIs(t, got, errors.New("quota"))
			assert.NotErrorIs(t, got, context.Canceled)
			g.restart()
		}
	}
}
