package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

func TestTimestampOnEveryPassFeedsNoLoop(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		f.elapse(time.Millisecond)
		w.Status.Details = map[string]string{"checked": f.Clock().Now().Format(time.RFC3339Nano)}
		return f.plain(ctx, p, w)
	}).Advance(time.Hour)
	assert.Equal(t, 1, f.writes())
	assert.LessOrEqual(t, f.calls["body"], 3)

	first := f.Object().Status.Details["checked"]
	f.poke()
	assert.NotEqual(t, first, f.Advance(time.Hour).Status.Details["checked"], "an event is worth a write")
	assert.Equal(t, 1, f.writes())
}

func TestTimeThatChangesOnceIsWrittenALittleLater(t *testing.T) {
	f := newFixture(t)
	f.start(func(_ context.Context, _ *reconciler.Pass, w widget) error {
		if w.Status.ID == "" {
			w.Status.ID = "2030-01-01T00:00:00Z"
		} else {
			w.Status.ID = "2031-01-01T00:00:00Z"
		}
		return nil
	})
	assert.Equal(t, "2031-01-01T00:00:00Z", f.Advance(6*time.Second).Status.ID)
}

func TestNewTextOfATerminalErrorIsWrittenALittleLater(t *testing.T) {
	f := newFixture(t).failing("a", retry.Terminal(errBoom))
	f.start(f.ensures).Advance(time.Second)
	f.failing("a", retry.Terminal(errors.New("another cause"))).poke()
	f.Advance(6 * time.Second)
	f.expect(kstatus.Failed, "another cause")
}

func TestEveryOtherLoopIsSlowedAndNamed(t *testing.T) {
	for cause, write := range map[string]func(ctx context.Context, c client.Client, w widget) error{
		"status.count": func(_ context.Context, _ client.Client, w widget) error { w.Status.Count++; return nil }, //nolint:unparam // The table sets its type.
		"status.id": func(ctx context.Context, c client.Client, w widget) error {
			w.Status.ID += "x"
			return c.Status().Update(ctx, w)
		},
		"the annotation seen": func(ctx context.Context, c client.Client, w widget) error {
			other := w.DeepCopy()
			annotate("seen", w.ResourceVersion)(other)
			return c.Patch(ctx, other, client.MergeFrom(w))
		},
		"removing or replacing the conditions": func(ctx context.Context, c client.Client, w widget) error {
			w.Status.Conditions = nil
			return c.Status().Update(ctx, w)
		},
	} {
		t.Run(cause, func(t *testing.T) {
			f := newFixture(t)
			f.start(func(ctx context.Context, _ *reconciler.Pass, w widget) error {
				f.calls["body"]++
				return write(ctx, f.Client(), w)
			}).Advance(time.Minute)
			assert.InDelta(t, 72, f.calls["body"], 3)
			require.Len(t, f.events, 1)
			assert.True(t, strings.HasPrefix(f.events[0], "Warning WriteLoop "), f.events[0])
			assert.Contains(t, f.events[0], cause)

			before := f.calls["body"]
			f.Edit(recolor)
			f.Advance(0)
			assert.Greater(t, f.calls["body"], before, "an edit does not wait for the brake")
		})
	}
}

func TestCursorFinishesUnderTheBrake(t *testing.T) {
	f := newFixture(t)
	f.start(func(_ context.Context, _ *reconciler.Pass, w widget) error {
		w.Status.Count = min(w.Status.Count+1, 40)
		return nil
	})
	assert.Equal(t, int64(40), f.Advance(40*time.Second).Status.Count)
	assert.Equal(t, "0 + 0", f.cost(func() { f.Advance(time.Hour) }))
}

func TestWritesForOutsideChangesAreNeverSlowed(t *testing.T) {
	f := newFixture(t)
	f.start(func(_ context.Context, _ *reconciler.Pass, w widget) error { w.Status.ID = w.Labels["n"]; return nil })
	for i := range 50 {
		f.Edit(func(w widget) { w.Labels = map[string]string{"n": fmt.Sprint(i)} })
		require.Equal(t, fmt.Sprint(i), f.Advance(0).Status.ID)
	}
	assert.Empty(t, f.events)
}
