package progress_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

func TestBackoffDoublesAndHoldsAcrossRestarts(t *testing.T) {
	forBothKinds(t, func(t *testing.T, by kind) {
		g := newRig(t)
		body := g.step(by, "a", returning(errBoom))
		for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
			ran := g.pass(body)
			require.Equal(t, []string{"a"}, g.trace)
			require.Equal(t, seconds*time.Second, ran.RequeueAfter)
			require.EqualError(t, ran.Err, fmt.Sprintf(`step "a" failed on attempt %d and will retry: boom`, i+1))
			require.ErrorIs(t, ran.Err, errBoom)

			g.restart()
			g.advance(ran.RequeueAfter - time.Millisecond)
			held := g.pass(body)
			require.Empty(t, g.trace)
			require.Empty(t, g.reports)
			require.False(t, g.changed)
			requireClass(t, retry.ClassTransient, held)
			require.EqualError(t, held.Err, ran.Err.Error())
			require.Equal(t, ran.Fingerprint, held.Fingerprint)
			require.Equal(t, time.Millisecond, held.RequeueAfter)
			g.advance(time.Millisecond)
		}
	})
}

func TestDueTimeIsNeverRoundedDown(t *testing.T) {
	g := newRig(t)
	g.advance(999 * time.Microsecond)
	g.pass(g.once("a", errBoom))
	g.advance(time.Second - time.Nanosecond)
	assert.Positive(t, g.pass(g.once("a", errBoom)).RequeueAfter)
	assert.Empty(t, g.trace)
}

func TestSuccessResetsTheCount(t *testing.T) {
	g := newRig(t)
	for _, err := range []error{errBoom, errBoom, nil} {
		g.advance(g.pass(g.ensure("a", err)).RequeueAfter)
	}
	assert.Empty(t, g.names())
	assert.Equal(t, time.Second, g.pass(g.ensure("a", errBoom)).RequeueAfter)
}

func TestDelayOfAnErrorIsAFloor(t *testing.T) {
	for name, tc := range map[string]struct {
		err  error
		want time.Duration
	}{
		"Retry-After":       {apierrors.NewTooManyRequests("slow down", 30), 30 * time.Second},
		"beyond the cap":    {retry.Transient(errBoom, retry.After(time.Hour)), time.Hour},
		"below the backoff": {retry.Transient(errBoom, retry.After(time.Millisecond)), 800 * time.Millisecond},
		"the longest":       {retry.Transient(errBoom, retry.After(math.MaxInt64)), math.MaxInt64},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, func(o *progress.Options) { o.Random = func() float64 { return 0 } })
			assert.Equal(t, tc.want, g.pass(g.once("a", tc.err)).RequeueAfter)
		})
	}
}

func TestDefaultJitterSpreadsDueTimes(t *testing.T) {
	delays := map[time.Duration]bool{}
	for range 100 {
		g := newRig(t, func(o *progress.Options) { o.Random = nil })
		delay := g.pass(g.once("a", errBoom)).RequeueAfter
		require.InDelta(t, time.Second, delay, float64(200*time.Millisecond))
		delays[delay] = true
	}
	assert.Greater(t, len(delays), 40)
}

func TestStepPolicyIsLaidOverTheControllers(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{Delay: time.Minute, MaxAttempts: 3}))
	body := g.once("a", errBoom, progress.Policy(retry.Policy{Delay: 5 * time.Second, MaxDelay: 5 * time.Second}))
	for _, want := range []time.Duration{5 * time.Second, 5 * time.Second, 0} {
		require.Equal(t, want, g.pass(body).RequeueAfter)
		g.advance(want)
	}
}

func TestStepOutOfAttemptsStaysStalled(t *testing.T) {
	forBothKinds(t, func(t *testing.T, by kind) {
		g := newRig(t, withPolicy(retry.Policy{MaxAttempts: 2}))
		body := g.step(by, "a", returning(errBoom))
		g.advance(g.pass(body).RequeueAfter)
		for _, wantTrace := range [][]string{{"a"}, nil} {
			outcome := g.pass(body)
			assert.Equal(t, wantTrace, g.trace)
			requireClass(t, retry.ClassTerminal, outcome)
			assert.EqualError(t, outcome.Err, `step "a" gave up after attempt 2: boom`)
			assert.Equal(t, "AttemptsExhausted", retry.Classify(outcome.Err).Reason)
			assert.Zero(t, outcome.RequeueAfter)
			g.advance(time.Hour)
			g.woken = true
		}
	})
}

func TestDeadlineStallsOnTime(t *testing.T) {
	for name, err := range map[string]error{
		"transient":        errBoom,
		"long Retry-After": retry.Transient(errBoom, retry.After(time.Hour)),
		"waiting":          retry.Waiting(errBoom),
		"long poll":        retry.Waiting(errBoom, retry.After(time.Hour)),
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, withPolicy(retry.Policy{Deadline: 100 * time.Second}))
			outcome := g.pass(g.ensure("a", err))
			for i := 0; outcome.RequeueAfter > 0 && i < 100; i++ {
				g.advance(outcome.RequeueAfter)
				outcome = g.pass(g.ensure("a", err))
			}
			assert.Equal(t, epoch.Add(100*time.Second), g.clock.Now())
			requireClass(t, retry.ClassTerminal, outcome)
			assert.EqualError(t, outcome.Err, `step "a" ran out of time: boom`)
			assert.EqualError(t, g.pass(g.ensure("a", nil)).Err, outcome.Err.Error())
		})
	}
}

func TestDueAttemptIsMadeAfterAnOutageThatOutlastedTheDeadline(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{Deadline: time.Minute}))
	g.pass(g.once("a", errBoom))
	g.advance(time.Hour)
	assert.NoError(t, g.pass(g.once("a", nil)).Err)
}

func TestTimeSpentStalledIsNotHeldAgainstTheDeadline(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{Deadline: time.Minute}))
	g.pass(g.ensure("a", errTerminal))
	g.advance(time.Hour)
	requireClass(t, retry.ClassWaiting, g.pass(g.ensure("a", errWaiting)))
}

func TestWaitingPollsGrowAndWriteNothing(t *testing.T) {
	forBothKinds(t, func(t *testing.T, by kind) {
		g := newRig(t, withPolicy(retry.Policy{MaxAttempts: 1}))
		assert.Equal(t, time.Second, g.pass(g.step(by, "a", returning(errWaiting))).RequeueAfter)
		for waited, want := range map[time.Duration]time.Duration{0: time.Second, time.Minute: 30 * time.Second, time.Hour: 5 * time.Minute} {
			g.clock.SetTime(epoch.Add(waited))
			outcome := g.pass(g.step(by, "a", returning(retry.Waiting(fmt.Errorf("after %v", waited)))))
			requireClass(t, retry.ClassWaiting, outcome)
			assert.EqualError(t, outcome.Err, fmt.Sprintf(`step "a" is waiting: after %v`, waited))
			assert.Equal(t, want, outcome.RequeueAfter)
			assert.False(t, g.changed)
			assert.Empty(t, g.reports)
		}
		assert.Zero(t, g.record("a").Attempts)
		assert.Equal(t, 7*time.Second, g.pass(g.step(by, "a", returning(retry.Waiting(errBoom, retry.After(7*time.Second))))).RequeueAfter)
	})
}

func TestWaitingBetweenFailuresDoesNotRefillTheBudget(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{MaxAttempts: 2}))
	g.advance(g.pass(g.once("a", errBoom)).RequeueAfter)
	g.pass(g.once("a", errWaiting))
	requireClass(t, retry.ClassTerminal, g.pass(g.once("a", errBoom)))
}

func TestTerminalEnsureRecoversByItselfAndOnceDoesNot(t *testing.T) {
	g := newRig(t)
	for range 3 {
		outcome := g.pass(all(g.ensure("e", errTerminal), g.once("o", errTerminal)))
		requireClass(t, retry.ClassTerminal, outcome)
		assert.ErrorContains(t, outcome.Err, `step "e" failed on attempt 1 and needs a fix: refused`)
		assert.Zero(t, outcome.RequeueAfter)
	}
	assert.False(t, g.changed)
	assert.Empty(t, g.reports)
	g.pass(all(g.ensure("e", nil), g.once("o", nil)))
	assert.Equal(t, []string{"e"}, g.trace)
	assert.Equal(t, []string{"o"}, g.names())
}

func TestWakeTriesEarlyAtNoCost(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{Delay: time.Minute, MaxAttempts: 2}))
	g.pass(g.once("a", errBoom))
	g.advance(time.Second)
	g.woken = true
	assert.Equal(t, 59*time.Second, g.pass(g.once("a", errBoom)).RequeueAfter)
	assert.Equal(t, []string{"a"}, g.trace)
	assert.False(t, g.changed)
	assert.NoError(t, g.pass(g.once("a", nil)).Err)
	g.pass(g.once("a", nil))
	assert.Empty(t, g.trace, "waking reruns no finished step")
}

func TestClassifiersJudgeUnmarkedErrors(t *testing.T) {
	g := newRig(t, func(o *progress.Options) {
		o.Classifiers = []retry.Classifier{func(error) (retry.Mark, bool) {
			return retry.Mark{Class: retry.ClassTerminal, Reason: "Quota"}, true
		}}
	})
	assert.Equal(t, retry.Mark{Class: retry.ClassTerminal, Reason: "Quota"}, retry.Classify(g.pass(g.once("a", errBoom)).Err))
}

func TestTimestampReadsAsPeopleTypeIt(t *testing.T) {
	want := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, typed := range []progress.Timestamp{"2030-01-02T03:04:05Z", " 2030-01-02 03:04:05z\n", "2030-01-02t04:04:05.000+01:00"} {
		assert.True(t, want.Equal(typed.Time()), "%q", typed)
	}
	assert.Zero(t, progress.Timestamp("2030-01-02 03:04:05").Time(), "without a zone it is ambiguous")
}
