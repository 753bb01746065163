package conditions_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/retry"
)

type statusWith[C any] struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Conditions         []C   `json:"conditions,omitempty"`
}

type word string

type bareCondition struct {
	Kind  word `json:"type"`
	State word `json:"status"`
}

type pointerCondition struct {
	Type       *word        `json:"type"`
	Status     *string      `json:"status"`
	Reason     *string      `json:"reason"`
	Message    *string      `json:"message"`
	Generation *int32       `json:"observedGeneration"`
	Since      *metav1.Time `json:"lastTransitionTime"`
}

type timedCondition[T any] struct {
	bareCondition `json:",inline"`
	Since         T `json:"lastTransitionTime"`
}

func holding[C any](list ...C) *kind[statusWith[C]] {
	return &kind[statusWith[C]]{ObjectMeta: metav1.ObjectMeta{Generation: 3}, State: statusWith[C]{Conditions: list}}
}

func TestAnyConditionTypeGetsTheFieldsThatItHas(t *testing.T) {
	const ready = `"type":"Ready","status":"True"`
	for name, tc := range map[string]struct {
		obj  conditions.Object
		want string
	}{
		"type and status": {holding[bareCondition](), ready},
		"pointers":        {holding[*bareCondition](), ready},
		"pointer fields": {holding[*pointerCondition](),
			ready + `,"reason":"Succeeded","message":"","observedGeneration":3,"lastTransitionTime":"2030-01-01T00:00:00Z"`},
		"MicroTime":        {holding[timedCondition[metav1.MicroTime]](), ready + `,"lastTransitionTime":"2030-01-01T00:00:00.000000Z"`},
		"time.Time":        {holding[timedCondition[*time.Time]](), ready + `,"lastTransitionTime":"2030-01-01T00:00:00Z"`},
		"time as text":     {holding[timedCondition[word]](), ready + `,"lastTransitionTime":"2030-01-01T00:00:00Z"`},
		"time as a number": {holding[timedCondition[int]](), ready + `,"lastTransitionTime":0`},
		"borrowed type": {holding[appsv1.DeploymentCondition](),
			ready + `,"reason":"Succeeded","lastUpdateTime":null,"lastTransitionTime":"2030-01-01T00:00:00Z"`},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Date(2030, 1, 1, 0, 0, 0, 5, time.UTC)
			for _, outcome := range []error{errors.New("slow"), retry.Terminal(errors.New("refused")), nil} {
				changed, err := conditions.ConcludeAt(tc.obj, outcome, now)
				require.NoError(t, err)
				assert.True(t, changed)
				assert.Equal(t, outcome == nil, conditions.IsReady(tc.obj))
				assert.Equal(t, retry.IsTerminal(outcome), conditions.IsTrue(tc.obj, conditions.Stalled))

				changed, err = conditions.ConcludeAt(tc.obj, outcome, now.Add(time.Hour))
				require.NoError(t, err)
				assert.False(t, changed, "the same outcome again")
			}
			var stored struct{ Status json.RawMessage }
			data, err := json.Marshal(tc.obj)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &stored))
			assert.JSONEq(t, `{"observedGeneration":3,"conditions":[{`+tc.want+`}]}`, string(stored.Status))

			assert.True(t, set(t, tc.obj, condition("Mine", "True")))
			assert.False(t, set(t, tc.obj, condition("Mine", "True")))
			assert.NoError(t, conditions.Summary(tc.obj, conditions.Requirement{Type: "Mine"}))
			tc.obj.SetGeneration(4)
			assert.False(t, conditions.IsReady(tc.obj))
		})
	}
}

func TestOtherFieldsOfAConditionAreKept(t *testing.T) {
	obj := holding(appsv1.DeploymentCondition{Type: "A", Status: "False", LastUpdateTime: minute(7)})
	set(t, obj, condition("A", "True"))
	assert.Equal(t, minute(7), obj.State.Conditions[0].LastUpdateTime)
	assert.EqualValues(t, "True", obj.State.Conditions[0].Status)
}

func TestNothingIsWrittenThroughASharedPointer(t *testing.T) {
	shared := "False"
	name := word("A")
	obj := holding(nil, &pointerCondition{Type: &name, Status: &shared})
	set(t, obj, condition("A", "True"))
	assert.Equal(t, "False", shared)
	assert.True(t, conditions.IsTrue(obj, "A"))
}

func TestRemovingFromAnotherTypeKeepsTheOrder(t *testing.T) {
	obj := holding(bareCondition{"A", "True"}, bareCondition{"B", "True"}, bareCondition{"A", "False"}, bareCondition{"C", "True"})
	removed, err := conditions.Remove(obj, "A")
	require.NoError(t, err)
	assert.True(t, removed)
	assert.Equal(t, []bareCondition{{"B", "True"}, {"C", "True"}}, obj.State.Conditions)
}
