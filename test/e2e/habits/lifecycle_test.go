package habits

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/test/internal/rig"
)

func TestFailingFinalizerShowsAndAnEventRepairsIt(t *testing.T) {
	t.Parallel()
	together(t, map[string]string{"any name": "example.com/paint", "named like ours": controller + "/finalizer"}, func(t *testing.T, finalizer string) {
		s := newSite(t, env.Client, habit[widget]{reconcile: finalizes(finalizer)}, true)
		s.Create(s.configMap("input"))
		s.Create(s.obj)
		s.start()
		s.paints("")
		s.reaches(kstatus.Current)
		s.stop()
		s.Delete(s.configMap("input"))
		s.Delete(s.obj)
		s.start()
		s.AwaitCondition(s.obj, "Ready", "False", "cleaning up: there is no input")
		s.settles()
		s.Create(s.configMap("input"))
		s.AwaitGone(s.obj)
		s.AwaitGone(s.configMap("child"))
	})
}

func TestFunctionIsNotCalledForTheLibrarysFinalizer(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := newSite(t, env.Client, habit[widget]{
		reconcile: func(context.Context, client.Client, widget) (reconcile.Result, error) { calls.Add(1); return done, nil },
		options:   &reconciler.Options[widget]{Cleanup: func(context.Context, *reconciler.Pass, widget) error { return nil }},
	}, true)
	s.Create(s.obj)
	s.start()
	s.reaches(kstatus.Current)
	require.NotEmpty(t, s.obj.Finalizers)
	s.stop()
	s.Delete(s.obj)
	s.options = nil
	calls.Store(0)
	s.start()
	s.AwaitGone(s.obj)
	assert.Zero(t, calls.Load())
}

func TestTerminalErrorBehindAnEarlyReturnIsNeverReady(t *testing.T) {
	t.Parallel()
	s := newSite(t, env.Client, habit[widget]{reconcile: func(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
		result, err := getsAndReturnsEarly(ctx, c, w)
		if errors.Is(err, errNoInput) {
			err = reconcile.TerminalError(err)
		}
		return result, err
	}}, true)
	s.Create(s.obj)
	s.start()
	s.AwaitCondition(s.obj, "Stalled", "True", "no input")
	s.settles()
	s.AwaitCondition(s.obj, "Stalled", "True", "no input")
	assert.NotContains(t, s.verdicts.all(), "Current")
	s.Create(s.configMap("input"))
	s.reaches(kstatus.Current)
}

// The annotation and the status are as version 1 of the format has them.
func TestAdoptTakesOverARecordFromTheAnnotation(t *testing.T) {
	t.Parallel()
	type stored struct{ record, cause, shows string }
	together(t, map[string]stored{
		"backing off": {`"state":"Retrying","attempts":9,"nextAttempt":"2999-01-01T00:00:00.000Z"`, "Reconciling", "attempt 9"},
		"waiting":     {`"state":"Waiting","waitingSince":"2020-01-01T00:00:00.000Z"`, "Reconciling", "no input"},
		"failed":      {`"state":"Failed","attempts":1`, "Stalled", "no input"},
	}, func(t *testing.T, old stored) {
		for _, mended := range []bool{false, true} {
			s := newSite(t, env.Client, habit[widget]{reconcile: returnsEarly, options: &reconciler.Options[widget]{}}, true)
			s.Create(s.obj)
			s.Annotate(s.obj, "widget-progress", fmt.Sprintf(`{"version":1,"object":"Widget.test.example.com/%s/w","uid":%q,"steps":[`+"\n"+
				` {"name":"(reconcile)",%s,"reason":"Old","message":"old","started":"2020-01-01T00:00:00.000Z","generation":1}`+"\n]}", s.Namespace, s.obj.UID, old.record))
			rest := `,"reason":"Old","message":"old","observedGeneration":1,"lastTransitionTime":"2020-01-01T00:00:00Z"}`
			status := `{"status":{"observedGeneration":1,"conditions":[{"type":"Ready","status":"False"` + rest + `,{"type":` + strconv.Quote(old.cause) + `,"status":"True"` + rest + `]}}`
			require.NoError(t, s.Client.Status().Patch(t.Context(), s.obj, rig.Merge(status), client.FieldOwner(s.Controller)))
			if mended {
				s.Create(s.configMap("input"))
			}
			if s.start(); !mended {
				s.reaches(kstatus.InProgress, old.shows)
				s.AwaitThat(s.obj, func(c *assert.CollectT) { assert.Empty(c, s.obj.Annotations) })
				s.settles()
				assert.NotContains(t, s.verdicts.all(), "Current")
				s.Create(s.configMap("input"))
			}
			s.reaches(kstatus.Current)
			s.paints("")
			s.AwaitThat(s.obj, func(c *assert.CollectT) { assert.Empty(c, s.obj.Annotations) })
		}
	})
}
