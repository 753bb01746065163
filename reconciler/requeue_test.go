package reconciler_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	databasev1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/reconciler"
)

func TestRequeueAfterBesideABusyPhaseIsAWait(t *testing.T) {
	phase := "Provisioning"
	s := phasedWith(t, func(client.Client) reconciler.Func[*databasev1.Database] {
		return func(_ context.Context, p *reconciler.Pass, db *databasev1.Database) error {
			db.Status.Phase = phase
			p.RequeueAfter(10 * time.Second)
			return nil
		}
	})
	ready, _ := conditions.Get(s.Advance(time.Minute), conditions.Ready)
	assert.Contains(t, ready.Message, "status.phase is Provisioning")
	assert.False(t, conditions.IsReady(s.Object()))
	for _, phase = range []string{"Running", "ProvisioningDone", "Degraded"} {
		assert.True(t, conditions.IsReady(s.Advance(10*time.Second)), phase)
	}
}
