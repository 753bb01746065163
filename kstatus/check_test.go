package kstatus_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/retry"
)

// assertFindings wants exactly one finding for each text, in order.
func assertFindings(t *testing.T, findings []error, want ...string) {
	t.Helper()
	if assert.Len(t, findings, len(want)) {
		for i, text := range want {
			assert.ErrorContains(t, findings[i], text)
		}
	}
}

func TestEveryConclusionIsConventional(t *testing.T) {
	for _, outcome := range []error{nil, errTransient, errTerminal, retry.Waiting(errors.New(""))} {
		w := concluded(t, "w", outcome)
		assert.Empty(t, kstatus.Check(w))
		w.Generation++
		assert.Empty(t, kstatus.Check(w), "also once the spec has changed")
	}
}

func TestCheckFindsEachBreach(t *testing.T) {
	c := func(conditionType string, status metav1.ConditionStatus, generation int64) metav1.Condition {
		return metav1.Condition{Type: conditionType, Status: status, ObservedGeneration: generation, Reason: "R", LastTransitionTime: metav1.Unix(1, 0)}
	}
	ready, notReady, badReason := c("Ready", "True", 2), c("Ready", "False", 2), c("Own", "True", 1)
	badReason.Reason = "not-valid"
	type list = []metav1.Condition
	for name, tc := range map[string]struct {
		observed   int64
		conditions list
		want       []string
	}{
		"defaulted":                 {-1, nil, nil},
		"own condition is stale":    {2, list{ready, c("Own", "False", 1)}, nil},
		"observed only on success":  {1, list{notReady, c("Reconciling", "True", 2)}, nil},
		"none observed yet":         {0, list{notReady, c("Reconciling", "True", 2)}, nil},
		"Stalled, and not observed": {1, list{notReady, c("Stalled", "True", 2)}, []string{"Ready is stamped", "Stalled is stamped"}},
		"no status":                 {0, nil, []string{"+kubebuilder:default="}},
		"no observedGeneration":     {0, list{ready}, []string{"an old verdict reads as current"}},
		"no Ready":                  {2, nil, []string{"no Ready condition"}},
		"invalid reason":            {2, list{ready, badReason}, []string{"status.conditions[1].reason"}},
		"type twice":                {2, list{ready, ready}, []string{"Duplicate value"}},
		"observed from the future":  {3, list{c("Ready", "True", 3)}, []string{"observedGeneration is 3, beyond", "Ready is stamped with generation 3, beyond"}},
		"Ready left behind":         {2, list{c("Ready", "True", 1)}, []string{"Ready is stamped with generation 1, but"}},
		"cause left behind":         {2, list{notReady, c("Stalled", "True", 1)}, []string{"Stalled is stamped with generation 1, but"}},
		"both causes":               {2, list{notReady, c("Stalled", "True", 2), c("Reconciling", "True", 2)}, []string{"both Reconciling and Stalled"}},
		"cause is False":            {2, list{ready, c("Reconciling", "False", 2)}, []string{"remove it when it is not True"}},
		"Ready beside a cause":      {2, list{ready, c("Stalled", "True", 2)}, []string{"Stalled is True, but Ready is not False"}},
		"not Ready and no cause":    {2, list{notReady}, []string{"whether to keep waiting"}},
		"Unknown, and with a cause": {2, list{c("Ready", "Unknown", 2), c("Reconciling", "True", 2)}, []string{"Ready is not False"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := unseen("w")
			w.Status = testapi.Status{ObservedGeneration: tc.observed, Conditions: tc.conditions}
			assertFindings(t, kstatus.Check(w), tc.want...)
		})
	}
}

func TestCheckOnObjectsOutOfTheOrdinary(t *testing.T) {
	assertFindings(t, kstatus.Check(nil), "non-nil pointer")
	assertFindings(t, kstatus.Check(custom(1, map[string]any{"conditions": "none"})), "the status is malformed")
	assertFindings(t, kstatus.Check(custom(0, nil))) // A kind with no generation has none to observe.
}
