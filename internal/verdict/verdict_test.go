package verdict_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

type widget = *testapi.Widget

var (
	failing = retry.Transient(errors.New("boom"), retry.Reason("Failing"))
	broken  = retry.Terminal(errors.New("boom"), retry.Reason("Broken"))
	second  = verdict.Mode{Role: verdict.Second, Condition: "Mine"}
	atWork  = verdict.Before("a", progress.Outcome{}, progress.Ledger{}, progress.Ledger{})
	paused  = verdict.Verdict{Scope: verdict.Paused, Outcome: retry.Waiting(errors.New("wait"), retry.Reason(verdict.ReasonPausedByAnnotation))}
)

func final(err error) verdict.Verdict   { return verdict.Verdict{Outcome: err} }
func partial(err error) verdict.Verdict { return verdict.Verdict{Scope: verdict.Partial, Outcome: err} }

func rules(mode verdict.Mode) *verdict.Rules {
	return &verdict.Rules{Mode: mode, Redact: strings.TrimSpace}
}

// after returns an object of generation 1 with the verdicts written in turn.
func after(t *testing.T, mode verdict.Mode, verdicts ...verdict.Verdict) widget {
	w := &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Generation: 1}}
	for _, v := range verdicts {
		_, err := rules(mode).Write(w, v, time.Unix(1, 0))
		require.NoError(t, err)
	}
	return w
}

func summary(w widget) string {
	var parts []string
	for _, c := range w.Status.Conditions {
		parts = append(parts, c.Type+"="+string(c.Status)+":"+c.Reason)
	}
	return strings.Join(parts, " ")
}

func TestConditionsToWrite(t *testing.T) {
	const ready, retrying, stalled = "Ready=True:Succeeded", "Ready=False:Failing Reconciling=True:Failing", "Ready=False:Broken Stalled=True:Broken"
	worded := verdict.Verdict{Wording: &metav1.Condition{Type: "Ready", Status: "True", Reason: "Applied"}}
	none, failed := progress.Ledger{}, progress.Ledger{Steps: []progress.Record{{Name: "a", State: progress.Failed, Reason: "Broken"}}}
	type verdicts = []verdict.Verdict
	for name, tc := range map[string]struct {
		mode     verdict.Mode
		verdicts verdicts
		want     string
	}{
		"success":                           {verdicts: verdicts{final(broken), final(nil)}, want: ready},
		"failure":                           {verdicts: verdicts{final(nil), final(failing)}, want: retrying},
		"the author's words":                {verdicts: verdicts{worded}, want: "Ready=True:Applied"},
		"first checkpoint":                  {verdicts: verdicts{atWork}, want: "Ready=False:Progressing Reconciling=True:Progressing"},
		"checkpoint in a recheck":           {verdicts: verdicts{final(nil), atWork}, want: ready},
		"checkpoint in a retry":             {verdicts: verdicts{final(failing), atWork}, want: retrying},
		"partial failure after Ready":       {verdicts: verdicts{final(nil), partial(failing)}, want: retrying},
		"partial failure after a worse one": {verdicts: verdicts{final(broken), partial(failing)}, want: stalled},
		"checkpoint beside a failure":       {verdicts: verdicts{final(nil), verdict.Before("a", progress.Outcome{Err: failing}, none, none)}, want: retrying},
		"checkpoint of a stalled step":      {verdicts: verdicts{final(broken), verdict.Before("b", progress.Outcome{}, failed, failed)}, want: stalled},
		"checkpoint of a reopened step":     {verdicts: verdicts{final(broken), verdict.Before("a", progress.Outcome{}, failed, none)}, want: "Ready=False:Progressing Reconciling=True:Progressing"},
		"pause":                             {verdicts: verdicts{final(nil), paused}, want: ready + " Paused=True:PausedByAnnotation"},
		"end of a pause":                    {verdicts: verdicts{paused, final(nil)}, want: ready},
		"second controller":                 {second, verdicts{final(broken), paused}, "Mine=False:Broken MinePaused=True:PausedByAnnotation"},
		"silent controller":                 {verdict.Mode{Role: verdict.Silent}, verdicts{final(broken), paused}, ""},
	} {
		assert.Equal(t, tc.want, summary(after(t, tc.mode, tc.verdicts...)), name)
	}
}

func TestCheckpointReplacesTheVerdictOfAnOlderGeneration(t *testing.T) {
	w := after(t, verdict.Mode{}, final(nil))
	w.Generation++
	written, err := rules(verdict.Mode{}).Write(w, atWork, time.Time{})
	require.NoError(t, err)
	assert.True(t, written.Changed)
	assert.False(t, conditions.IsReady(w))
}

func TestWhatTheFunctionSaid(t *testing.T) {
	set := func(conditionType string, status metav1.ConditionStatus) func(widget) {
		return func(w widget) {
			_, _ = conditions.Set(w, metav1.Condition{Type: conditionType, Status: status, Reason: "Mine"})
		}
	}
	for name, tc := range map[string]struct {
		stored verdict.Verdict
		edits  []func(widget)
		want   string
	}{
		"nothing, after a success": {final(nil), nil, ""},
		"nothing, after a failure": {final(failing), nil, ""},
		"Ready":                    {final(failing), []func(widget){set("Ready", "True")}, "worded"},
		"not Ready":                {final(nil), []func(widget){set("Ready", "False")}, "waiting"},
		"Stalled":                  {final(nil), []func(widget){set("Ready", "False"), set("Stalled", "True")}, "terminal"},
	} {
		start := after(t, verdict.Mode{}, tc.stored)
		obj, got := start.DeepCopy(), ""
		for _, edit := range tc.edits {
			edit(obj)
		}
		if wording, err := rules(verdict.Mode{}).Said(obj, start, start); err != nil {
			got = retry.Classify(err).Class.String()
		} else if wording != nil {
			got = "worded"
		}
		assert.Equal(t, tc.want, got, name)
	}
}
