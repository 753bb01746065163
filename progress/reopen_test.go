package progress_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

func TestWhatReopensAFailedStep(t *testing.T) {
	failures := map[string]struct {
		err    error
		policy retry.Policy
	}{
		"backing off": {err: errBoom},
		"terminal":    {err: errTerminal},
		"exhausted":   {errBoom, retry.Policy{MaxAttempts: 1}},
	}
	changes := map[string]struct {
		apply func(g *rig, input *int)
		want  progress.Cause // Empty if the step stays closed.
	}{
		"input":                {func(_ *rig, input *int) { *input++ }, progress.InputChanged},
		"spec":                 {func(g *rig, _ *int) { g.editSpec("large") }, progress.Retry},
		"new retry value":      {func(g *rig, _ *int) { g.askRetry("second") }, progress.Retry},
		"removed retry value":  {func(g *rig, _ *int) { g.obj.SetAnnotations(nil) }, ""},
		"padded retry value":   {func(g *rig, _ *int) { g.askRetry(" first\n") }, ""},
		"another's retry":      {func(g *rig, _ *int) { g.obj.GetAnnotations()["other.example.com/retry"] = "x" }, ""},
		"label":                {func(g *rig, _ *int) { g.obj.SetLabels(map[string]string{"a": "b"}) }, ""},
		"status":               {func(g *rig, _ *int) { g.obj.(*testapi.Widget).Status.Count++ }, ""},
		"the generation alone": {func(g *rig, _ *int) { g.obj.SetGeneration(9) }, ""},
	}
	for failureName, failure := range failures {
		for changeName, change := range changes {
			t.Run(failureName+"/"+changeName, func(t *testing.T) {
				g, input := newRig(t, withPolicy(failure.policy)), 0
				pass := func() { g.pass(g.once("a", failure.err, progress.Input(input))) }
				g.askRetry("first")
				pass()
				g.advance(time.Millisecond)
				change.apply(g, &input)
				pass()
				if change.want == "" {
					assert.Empty(t, g.trace)
					assert.False(t, g.changed)
					return
				}
				assert.Equal(t, progress.Attempt{Number: 1, Started: g.clock.Now(), Cause: change.want}, g.attempts["a"])
				assert.Equal(t, 1, g.record("a").Attempts)
				pass()
				assert.Empty(t, g.trace, "one change reopens once")
			})
		}
	}
}

func TestReopeningRerunsNoSuccess(t *testing.T) {
	g := newRig(t)
	g.pass(g.once("a", nil))
	g.editSpec("large")
	g.askRetry("now")
	g.pass(g.once("a", nil))
	assert.Empty(t, g.trace)
	assert.False(t, g.changed)
}

func TestStepThatAPassDoesNotReachIsReopenedLater(t *testing.T) {
	g := newRig(t)
	g.pass(g.once("late", errTerminal))
	g.askRetry("now")
	g.pass(g.ensure("early", errWaiting))
	g.restart()
	assert.NoError(t, g.pass(all(g.ensure("early", nil), g.once("late", nil))).Err)
}

func TestKindsWithNoGenerationReopenOnTheirContent(t *testing.T) {
	typed := &corev1.ConfigMap{Data: map[string]string{"k": "1"}}
	loose := &unstructured.Unstructured{Object: map[string]any{"kind": "ConfigMap", "data": "1"}}
	for name, tc := range map[string]struct {
		obj  progress.Object
		edit func()
	}{
		"typed":        {typed, func() { typed.Data["k"] = "2" }},
		"unstructured": {loose, func() { loose.Object["data"] = "2" }},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.obj = tc.obj
			g.pass(g.once("a", errTerminal))
			g.obj.SetResourceVersion("2")
			require.Error(t, g.pass(g.once("a", nil)).Err)
			tc.edit()
			require.NoError(t, g.pass(g.once("a", nil)).Err)
		})
	}
}

func TestSpecThatArrivesDuringAFailingStepStillReopensIt(t *testing.T) {
	g := newRig(t)
	run := g.start(g.obj, progress.Ledger{})
	run.Do(t.Context(), func(ctx context.Context) error {
		return run.Once(ctx, "a", func(context.Context) error { g.editSpec("fetched again"); return errTerminal })
	})
	g.run = run
	g.save()
	assert.NoError(t, g.pass(g.once("a", nil)).Err)
}

func TestRecreatedObjectKeepsSuccessesAndRetriesFailures(t *testing.T) {
	g := newRig(t, func(o *progress.Options) { o.ByName = true })
	body := func(size string, err error) progress.Handler {
		return all(g.once("same", nil), g.once("failed", err), g.once("sized", nil, progress.Input(size), progress.KeepInput()))
	}
	g.pass(body("small", errTerminal))
	g.obj.SetUID("uid-2")
	require.NoError(t, g.pass(body("large", nil)).Err)
	assert.NotContains(t, g.trace, "same")
	assert.Equal(t, progress.Recreated, g.attempts["failed"].Cause)
	assert.Equal(t, progress.Recreated, g.attempts["sized"].Cause)
	assert.Equal(t, "uid-2", g.ledger().UID)
	var previous string
	_, err := g.attempts["sized"].PreviousInput(&previous)
	require.NoError(t, err)
	assert.Equal(t, "small", previous)

	g.pass(g.once("same", nil, progress.Input("new")))
	assert.Equal(t, progress.InputChanged, g.attempts["same"].Cause)
}
