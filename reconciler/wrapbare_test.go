package reconciler_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
)

// bare is a kind whose conditions have neither a reason nor a message.
type bare struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		ObservedGeneration int64           `json:"observedGeneration,omitempty"`
		Conditions         []bareCondition `json:"conditions,omitempty"`
	} `json:"status"`
}

type bareCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

func (b *bare) DeepCopyObject() runtime.Object {
	copied := *b
	copied.ObjectMeta, copied.Status.Conditions = *b.DeepCopy(), slices.Clone(b.Status.Conditions)
	return &copied
}

func TestOwnFalseWithoutAMessageStandsAfterAnErrorAndARestart(t *testing.T) {
	failure, own := errBoom, metav1.ConditionStatus("")
	s := reconcilertest.New(t, reconcilertest.Config[*bare]{Options: func(*reconcilertest.Sim[*bare]) reconciler.Options[*bare] {
		return reconciler.Options[*bare]{Name: name, Kind: testapi.WidgetKind, Store: inMemory(nil), Reconcile: reconciler.Wrap(func(_ context.Context, b *bare) (time.Duration, error) {
			if own != "" {
				_, err := conditions.Set(b, metav1.Condition{Type: "Ready", Status: own})
				require.NoError(t, err)
			}
			return 0, failure
		})}
	}})
	s.Create(&bare{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "b"}})
	assert.False(t, conditions.IsReady(s.Advance(time.Minute)))
	s.Restart()
	failure = nil
	assert.True(t, conditions.IsReady(s.Settle()), "the library's own verdict does not stand")

	failure = errBoom
	s.Enqueue()
	s.Advance(time.Minute)
	failure, own = nil, "False"
	assert.False(t, conditions.IsReady(s.Advance(time.Hour)))
	own = ""
	s.Restart()
	assert.False(t, conditions.IsReady(s.Advance(time.Hour)))
	own = "True"
	assert.True(t, conditions.IsReady(s.Settle()))
}
