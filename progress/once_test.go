package progress_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

func TestOnceRunsAgainOnlyForADifferentInput(t *testing.T) {
	one := 1
	type node struct{ Next *node }
	in := progress.Input
	for name, tc := range map[string]struct {
		first, second progress.Option
		differ        bool
	}{
		"no input":            {nil, in(), false},
		"map order":           {in(map[string]int{"a": 1, "b": 2, "c": 3}), in(map[string]int{"c": 3, "b": 2, "a": 1}), false},
		"pointer and value":   {in(&one), in(1), false},
		"type with its JSON":  {in(resource.MustParse("1Gi"), epoch), in(resource.MustParse("1024Mi"), epoch), false},
		"recursive type":      {in(node{}), in(node{Next: &node{}}), true},
		"first input":         {nil, in(nil), true},
		"boundary of values":  {in("ab", "c"), in("a", "bc"), true},
		"order of values":     {in(1, 2), in(2, 1), true},
		"number and text":     {in(1), in("1"), true},
		"large numbers":       {in(int64(1) << 60), in(int64(1)<<60 + 1), true},
		"binary":              {in([]byte{0xff}), in([]byte{0xfe}), true},
		"replacement, spelt":  {in("\uFFFD"), in(`\ufffd`), true},
		"set of empty struct": {in(map[string]struct{}{"a": {}}), in(map[string]struct{}{"b": {}}), true},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			require.NoError(t, g.pass(g.once("a", nil, tc.first)).Err)
			require.NoError(t, g.pass(g.once("a", nil, tc.second)).Err)
			assert.Equal(t, tc.differ, len(g.trace) > 0)
		})
	}
}

func TestInputOptionsAddUpAndLeaveTheCallersSliceAlone(t *testing.T) {
	g := newRig(t)
	values := []any{1, "kept"}
	g.pass(g.once("a", nil, progress.Input(values[:1]...), progress.Input(2)))
	g.pass(g.once("a", nil, progress.Input(1, 2)))
	assert.Empty(t, g.trace)
	assert.Equal(t, []any{1, "kept"}, values)
}

func TestRecordsRevealNoInput(t *testing.T) {
	g := newRig(t)
	g.editSpec("hunter2")
	g.askRetry("hunter2")
	g.pass(all(g.once("a", nil, progress.Input("hunter2")), g.once("b", errBoom, progress.Input("hunter2"))))
	assert.NotContains(t, string(g.stored), "hunter2")
	assert.NotEqual(t, g.record("a").InputDigest, g.record("b").InputDigest)
}

func TestHandlerKnowsItsAttempt(t *testing.T) {
	assert.Zero(t, progress.AttemptFrom(t.Context()))
	g := newRig(t)
	g.advance(g.pass(g.once("a", errBoom)).RequeueAfter)
	assert.Equal(t, progress.Attempt{Number: 1, Started: epoch, Cause: progress.FirstRun}, g.attempts["a"])
	g.pass(g.once("a", nil))
	assert.Equal(t, progress.Attempt{Number: 2, Started: epoch, Cause: progress.Retry}, g.attempts["a"])
}

func TestHandlerSeesTheValuesOfTheCallersContext(t *testing.T) {
	type key struct{}
	g := newRig(t)
	var got any
	g.enter(context.WithValue(t.Context(), key{}, "v"), (*progress.Run).Do,
		g.parent(func(ctx context.Context) error { got = ctx.Value(key{}); return nil }))
	assert.Equal(t, "v", got)
}

func TestPreviousInputIsThatOfTheLastSuccess(t *testing.T) {
	g := newRig(t)
	var region string
	var size int
	g.pass(g.once("a", nil, progress.Input("eu", 1), progress.KeepInput()))
	found, err := g.attempts["a"].PreviousInput(&region)
	require.NoError(t, err)
	assert.False(t, found)

	g.advance(g.pass(g.once("a", errBoom, progress.Input("ap", 3), progress.KeepInput())).RequeueAfter)
	g.pass(g.once("a", nil, progress.Input("ap", 3), progress.KeepInput()))
	found, err = g.attempts["a"].PreviousInput(&region, &size)
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, "eu", region)
	assert.Equal(t, 1, size)
	_, err = g.attempts["a"].PreviousInput(&size)
	assert.ErrorContains(t, err, "decoding the previous input")

	g.pass(g.once("a", nil, progress.Input("ap", 3)))
	assert.Empty(t, g.record("a").KeptInput, "without the option the input is no longer kept")
}

func TestEveryRepeatsAcrossRestarts(t *testing.T) {
	g := newRig(t)
	hourly := progress.Every(time.Hour)
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Hour}, g.pass(g.once("a", nil, hourly)))
	g.restart()
	g.advance(59 * time.Minute)
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Minute}, g.pass(g.once("a", nil, hourly)))
	assert.Empty(t, g.trace)

	g.advance(time.Minute)
	assert.Equal(t, time.Second, g.pass(g.once("a", errBoom, hourly)).RequeueAfter)
	assert.Equal(t, progress.Interval, g.attempts["a"].Cause)
	g.advance(time.Second)
	assert.Equal(t, progress.Outcome{RequeueAfter: time.Hour}, g.pass(g.once("a", nil, hourly)))
}

// produce runs a pass with a Once step that leaves value in *result.
func produce[V any](g *rig, result *V, value V) progress.Outcome {
	return g.pass(g.step(kinds["Once"], "a", func(context.Context) error { *result = value; return nil }, progress.Result(result)))
}

func TestResultIsHandedBackWhenTheStepIsSkipped(t *testing.T) {
	type bucket struct {
		ID   int64
		Tags map[string]string
		Zone string `json:",omitempty"`
	}
	want := bucket{ID: 1<<60 + 1, Tags: map[string]string{"a": "<b>"}}
	for name, got := range map[string]bucket{
		"into a new variable":  {},
		"over what was in one": {Tags: map[string]string{"stale": "x"}, Zone: "stale"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			require.NoError(t, produce(g, new(bucket), want).Err)
			require.NoError(t, produce(g, &got, bucket{}).Err)
			assert.Equal(t, want, got)
		})
	}
}

func TestUnusableResultStalls(t *testing.T) {
	g := newRig(t)
	outcome := produce(g, new(string), strings.Repeat("x", 5000))
	requireClass(t, retry.ClassTerminal, outcome)
	assert.ErrorContains(t, outcome.Err, "over the limit of 4096: keep less")

	g = newRig(t)
	produce(g, new(string), "text")
	outcome = produce(g, new(int), 1)
	requireClass(t, retry.ClassTerminal, outcome)
	assert.ErrorContains(t, outcome.Err, "its stored result does not fit a *int")
	assert.False(t, g.changed)
}

func TestAlreadyDoneAppliesOnlyToAStepWithNoRecord(t *testing.T) {
	g := newRig(t)
	done := progress.AlreadyDone(true)
	g.pass(all(g.once("old", errBoom, done, progress.Input(1)), g.once("failed", errBoom), g.once("cut", errConflict, progress.AlreadyDone(false))))
	assert.Equal(t, progress.Succeeded, g.record("old").State)
	g.advance(time.Second)
	g.pass(all(g.once("old", errBoom, done, progress.Input(2)), g.once("failed", errBoom, done), g.once("cut", errBoom, done)))
	assert.Equal(t, []string{"save", "old", "failed", "cut"}, g.trace)
}

func (g *rig) forget(name string) progress.Handler {
	return func(context.Context) error { g.run.Forget(name); return nil }
}

func TestForgetDropsAStepAndThoseInsideIt(t *testing.T) {
	g := newRig(t)
	family := g.parent(g.once("child", nil))
	g.pass(all(family, g.once("parent2", nil), g.forget("parent")))
	assert.Equal(t, []string{"parent2"}, g.names())

	g.pass(family)
	g.pass(all(g.forget("parent"), g.forget("unknown"), family))
	assert.Equal(t, []string{"save", "parent", "child"}, g.trace)
	assert.Equal(t, progress.FirstRun, g.attempts["child"].Cause)

	g.run.Forget("parent")
	assert.Len(t, g.run.Ledger().Steps, 3, "outside a pass it does nothing")
}

func TestForgetOnAStaleCopyDropsNothingAndGivesNoVerdict(t *testing.T) {
	g := newRig(t)
	g.pass(g.once("a", nil))
	g.confirmErr = errBoom
	outcome := g.pass(all(g.forget("a"), g.once("a", nil)))
	assert.False(t, g.changed)
	assert.True(t, outcome.Inconclusive, "the step was to run again, and has not")
}

func TestStepCanChangeItsKind(t *testing.T) {
	g := newRig(t)
	g.pass(g.once("a", nil))
	g.pass(g.ensure("a", nil))
	assert.Equal(t, []string{"a"}, g.trace)
	assert.Empty(t, g.names())

	g.pass(g.once("a", errTerminal))
	require.NoError(t, g.pass(g.each([]string{"k"}, nil)).Err)
	assert.Equal(t, []string{"a/k"}, g.names(), "nothing would ever finish the record of the single step")
}
