package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/test/internal/rig"
)

func startEditing(s *rig.Scene, adapter rig.Adapter, edit func(*testapi.Status)) *rig.Process {
	p := s.Process(adapter)
	rig.Run(p, widgetOptions{Reconcile: func(ctx context.Context, _ *reconciler.Pass, w *testapi.Widget) error {
		edit(&w.Status)
		return s.Steps.Do(ctx, "edit")
	}})
	return p
}

func TestTimestampOnEveryPassIsWrittenOnce(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Adapters, func(t *testing.T, adapter rig.Adapter) {
		s := rig.New(t, env)
		p := startEditing(s, adapter, func(status *testapi.Status) { status.ID = time.Now().Format(time.RFC3339Nano) })
		w := s.Widget("w", smallRed)
		s.AwaitCalls("edit", 3) // The first, the one that its write brings, and one when the new time is due.
		p.AwaitQuiet()
		assert.Len(t, p.Writes(), 1)
		assert.Equal(t, 3, s.Steps.Count("edit"))

		s.Await(w, kstatus.Current)
		first := w.Status.ID
		p.Poke(w)
		s.AwaitThat(w, func(c *assert.CollectT) { assert.NotEqual(c, first, w.Status.ID, "an event is worth a write") })
	})
}

func TestCounterOnEveryPassIsSlowedAndNamed(t *testing.T) {
	t.Parallel()
	forEach(t, rig.Adapters, func(t *testing.T, adapter rig.Adapter) {
		s := rig.New(t, env)
		p := startEditing(s, adapter, func(status *testapi.Status) { status.Count = min(status.Count+1, 16) })
		w := s.Widget("w", smallRed)
		assert.Equal(t, "WriteLoop", s.AwaitEvent(w, "status.count").Reason)
		s.AwaitThat(w, func(c *assert.CollectT) { assert.Equal(c, int64(16), w.Status.Count) })
		p.AwaitQuiet()

		calls := s.Steps.Calls("edit")
		assert.GreaterOrEqual(t, calls[15].At.Sub(calls[12].At), 3*time.Second)
		assert.Len(t, eventRequests(p), 1)
	})
}
