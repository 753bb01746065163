package readers

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/examples/bucket/controller"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/cloud"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/shell"
)

func TestKubectlWaitIsNeverSatisfiedByOldGeneration(t *testing.T) {
	s := newScene(t)
	wait := func(timeout string) *shell.Job {
		return s.Start(cluster.Program(t, "kubectl"), "wait", "--for=condition=Ready", "bucket/photos", "-n", s.namespace, "--timeout="+timeout)
	}
	// With a timeout of zero kubectl looks once, so a slow start cannot pass for a refusal.
	refuses := func() { assert.Contains(t, wait("0").Exits(1), "condition not met") }

	s.create()
	refuses()
	operator := s.startOperator()
	wait("1h").Exits(0)
	wait("0").Exits(0)

	operator.Kill()
	s.editSpec()
	s.reaches(kstatus.InProgress, "status:True type:Ready")
	refuses()
	waiting := wait("1h")

	t.Log("A pause writes the status, but does not restamp the old Ready.")
	s.patch(`{"metadata":{"annotations":{"` + controller.Name + `/paused":"true"}}}`)
	s.answer("policy", outage)
	s.startOperator()
	s.reaches(kstatus.InProgress, "paused by the annotation")
	refuses()

	s.patch(`{"metadata":{"annotations":{"` + controller.Name + `/paused":null}}}`)
	s.reaches(kstatus.InProgress, outage.Message)
	refuses()
	waiting.IsRunning()
	s.answer("policy", accepted)
	waiting.Exits(0)
}

func TestKubectlGetShowsCauseAndSteps(t *testing.T) {
	s := newScene(t)
	s.answer("policy", cloud.Answer{Code: http.StatusTooManyRequests, Message: "slow down", RetryAfter: "3600"})
	s.create()
	s.startOperator()
	s.reaches(kstatus.InProgress, "slow down")

	table := s.Kubectl("get", "buckets", "-n", s.namespace)
	assert.Regexp(t, `^NAME +READY +REASON +AGE +MESSAGE\nphotos +False +Throttled +\w+ +step "policy" failed on attempt 1 and will retry: slow down\n$`, table)

	// Not the library's types: these names are what people and their scripts rely on.
	type step struct {
		Name, State, Reason, Message string
		Attempts                     int
		NextAttempt                  time.Time
	}
	var shown struct {
		Status struct {
			Progress map[string]struct{ Steps []step }
		}
	}
	document := s.Kubectl("get", "bucket/photos", "-n", s.namespace, "-o", "yaml")
	t.Log("\n" + table + document)
	require.NoError(t, yaml.Unmarshal([]byte(document), &shown))
	steps := shown.Status.Progress[controller.Name].Steps
	require.Len(t, steps, 3)
	assert.Equal(t, "(after)/policy", steps[0].Name)
	steps = steps[1:]
	assert.Equal(t, step{Name: "create", State: "Succeeded"}, steps[0])
	assert.Equal(t, step{Name: "policy", State: "Retrying", Reason: "Throttled", Message: "slow down", Attempts: 1, NextAttempt: steps[1].NextAttempt}, steps[1])
	assert.WithinDuration(t, time.Now().Add(time.Hour), steps[1].NextAttempt, 10*time.Minute)

	s.answer("policy", accepted)
	s.editSpec()
	s.reaches(kstatus.Current, "Ready")
	assert.Regexp(t, `\nphotos +True +Succeeded `, s.Kubectl("get", "buckets", "-n", s.namespace))
}
