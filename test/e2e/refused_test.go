package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/test/internal/rig"
)

func TestRefusedStatusFieldCostsAnUnrelatedOnceNothing(t *testing.T) {
	t.Parallel()
	forEach(t, durableStores, func(t *testing.T, store rig.Store) {
		forEach(t, []string{"the function", "a step"}, func(t *testing.T, setter string) {
			s := rig.New(t, env)
			start := func() *rig.Process {
				p := s.Process(rig.ControllerRuntime)
				rig.Run(p, widgetOptions{Store: p.Store(store), Reconcile: func(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) (err error) {
					if setter == "a step" {
						err = p.Once(ctx, "size", func(context.Context) error { w.Status.Size = w.Spec.Size; return nil }, progress.Input(w.Spec.Size))
					} else {
						w.Status.Size = w.Spec.Size
					}
					return errors.Join(err, p.Once(ctx, "volume", func(ctx context.Context) error {
						w.Status.ID = fmt.Sprint("vol-", s.Steps.Count("volume")+1)
						return s.Steps.Do(ctx, "volume")
					}))
				}})
				return p
			}
			w, p := s.Widget("w", testapi.Spec{Size: "huge"}), start() // The CRD's enum for status.size lacks it.
			s.Await(w, kstatus.Failed, "status.size")
			s.AwaitThat(w, func(c *assert.CollectT) { assert.Equal(c, "vol-1", w.Status.ID) })
			s.Patch(w, `{"spec":{"color":"blue"}}`)
			s.Await(w, kstatus.Failed, "status.size")
			p.Stop()

			start().AwaitPasses(1)
			s.Patch(w, `{"spec":{"size":"large"}}`)
			s.Await(w, kstatus.Current)
			assert.Equal(t, []string{"vol-1", "large"}, []string{w.Status.ID, w.Status.Size})
			assert.Equal(t, 1, s.Steps.Count("volume"))
		})
	})
}
