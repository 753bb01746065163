package reconciler_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func TestStepsFunctionThatDoesOnePhasePerPassIsReadyOnlyAtItsEnd(t *testing.T) {
	for _, last := range []string{"Running", "Pending"} { // A phase that stays says nothing.
		s := phasedWith(t, func(client.Client) reconciler.Func[*databasev1.Database] {
			return func(_ context.Context, _ *reconciler.Pass, db *databasev1.Database) error {
				db.Status.Phase = cmp.Or(map[string]string{"": "Creating", "Creating": "Configuring"}[db.Status.Phase], last)
				assert.False(t, db.Status.Phase == "Configuring" && conditions.IsReady(db))
				return nil
			}
		})
		assert.True(t, conditions.IsReady(s.Settle()))
		assert.Equal(t, last, s.Object().Status.Phase)
	}
}

func TestBusyPhaseHoldsBackNeitherAnOwnTrueNorAResync(t *testing.T) {
	for delay, own := range map[time.Duration]bool{10 * time.Second: true, 10 * time.Minute: false} {
		s := phasedWith(t, func(client.Client) reconciler.Func[*databasev1.Database] {
			return func(_ context.Context, p *reconciler.Pass, db *databasev1.Database) error {
				if db.Status.Phase = "WaitingForSchedule"; own {
					meta.SetStatusCondition(&db.Status.Conditions, metav1.Condition{Type: "Ready", Status: "True", Reason: "Scheduled", ObservedGeneration: db.Generation})
				}
				p.RequeueAfter(delay)
				return nil
			}
		})
		version := s.Advance(time.Second).ResourceVersion
		assert.True(t, conditions.IsReady(s.Object()))
		assert.Equal(t, version, s.Advance(time.Hour).ResourceVersion)
	}
}
