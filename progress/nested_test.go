package progress_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

func TestUnfinishedChildKeepsItsParentOpenAtNoCost(t *testing.T) {
	for name, tc := range map[string]struct {
		err   error
		class retry.Class
	}{
		"waiting":  {errWaiting, retry.ClassWaiting},
		"failing":  {errBoom, retry.ClassTransient},
		"terminal": {errTerminal, retry.ClassTerminal},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			strict := progress.Policy(retry.Policy{MaxAttempts: 1})
			for range 3 {
				outcome := g.pass(g.parent(swallow(g.ensure("child", tc.err)), strict))
				requireClass(t, tc.class, outcome)
				require.ErrorContains(t, outcome.Err, `step "parent/child"`)
				require.Zero(t, g.record("parent").Attempts)
				g.advance(time.Minute)
			}
			require.NoError(t, g.pass(g.parent(g.ensure("child", nil), strict)).Err)
			assert.Equal(t, []string{"parent"}, g.names())
		})
	}
}

func TestOptionalChildKeepsItsRetryUnderAOnce(t *testing.T) {
	g := newRig(t)
	body := g.parent(swallow(g.once("child", errBoom, progress.Optional())))
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Second}, g.pass(body))
	g.advance(time.Second)
	assert.Equal(t, progress.Outcome{RequeueAfter: 2 * time.Second}, g.pass(body))
}

func TestOptionalParentCoversItsChildren(t *testing.T) {
	g := newRig(t)
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Second}, g.pass(swallow(g.parent(g.once("child", errBoom), progress.Optional()))))
}

func TestParentsBackoffDoesNotDelayItsChild(t *testing.T) {
	g := newRig(t)
	body := g.parent(all(g.once("child", errBoom), returning(errBoom)), progress.Policy(retry.Policy{Delay: time.Hour}))
	g.advance(g.pass(body).RequeueAfter)
	g.pass(body)
	assert.Equal(t, 2, g.record("parent/child").Attempts)
	assert.Equal(t, 1, g.record("parent").Attempts)
}

func TestParentThatRetriesSkipsFinishedChildren(t *testing.T) {
	g := newRig(t)
	g.advance(g.pass(g.parent(all(g.once("child", nil), returning(errBoom)))).RequeueAfter)
	g.pass(g.parent(g.once("child", nil)))
	assert.Equal(t, []string{"parent"}, g.trace)
}

func TestParentsInputIsItsChildrensToo(t *testing.T) {
	g := newRig(t)
	children := all(g.once("plain", nil), g.once("own", nil, progress.Input("x")))
	g.pass(g.parent(children, progress.Input(1, "x")))
	g.pass(g.parent(children, progress.Input(2, "x")))
	assert.Subset(t, g.trace, []string{"parent", "plain", "own"})
}

func TestParentsIntervalRepeatsEachChildOnce(t *testing.T) {
	g := newRig(t)
	body := func(first error) progress.Handler {
		return g.parent(all(g.once("first", first), g.once("second", nil, progress.Batched())), progress.Every(time.Hour))
	}
	g.advance(g.pass(body(nil)).RequeueAfter)
	g.pass(body(errTerminal))
	assert.Equal(t, []string{"parent", "first", "second"}, g.trace)
	g.askRetry("now")
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Hour}, g.pass(body(nil)))
	assert.Equal(t, []string{"parent", "first"}, g.trace)
}

func TestParentsOwnDeadlineCoversItsChildren(t *testing.T) {
	g := newRig(t)
	body := g.parent(g.once("child", retry.Waiting(errBoom, retry.After(time.Hour))), progress.Policy(retry.Policy{Deadline: time.Minute}))
	require.Equal(t, time.Minute, g.pass(body).RequeueAfter)
	g.advance(time.Minute)
	for range 2 {
		outcome := g.pass(body)
		requireClass(t, retry.ClassTerminal, outcome)
		assert.ErrorContains(t, outcome.Err, `step "parent" ran out of time`)
	}
	assert.Empty(t, g.trace)
}

func TestChildsLongerDeadlineOutlastsTheControllers(t *testing.T) {
	g := newRig(t, withPolicy(retry.Policy{Deadline: time.Minute}))
	body := g.parent(g.once("child", errWaiting, progress.Policy(retry.Policy{Deadline: time.Hour})))
	g.pass(body)
	g.advance(30 * time.Minute)
	requireClass(t, retry.ClassWaiting, g.pass(body))
}
