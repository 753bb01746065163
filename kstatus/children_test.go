package kstatus_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/retry"
)

// child has generation 2, and was created long ago.
func child(t *testing.T, apiVersion, kind, body string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+
		", metadata: {name: x, generation: 2, creationTimestamp: '2020-01-01T00:00:00Z'}, "+body+"}"), u))
	return u
}

func outcomeOf(child runtime.Object) string {
	switch err := kstatus.AllCurrent(child); {
	case err == nil:
		return "done"
	case retry.IsTerminal(err):
		return "failed: " + err.Error()
	default:
		return retry.Classify(err).Class.String() + ": " + err.Error()
	}
}

func TestBuiltInChildrenNeedEvidence(t *testing.T) {
	const (
		onDelete = "spec: {replicas: 3, updateStrategy: {type: OnDelete}}, "
		balancer = "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}, "
		readyPod = "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}"
		slowSet  = "spec: {replicas: 1, minReadySeconds: 60}, status: {observedGeneration: 2, replicas: 1, currentReplicas: 1, readyReplicas: 1, "
		address  = "status: {loadBalancer: {ingress: [{hostname: a.example.com}]}}"
	)
	for _, tc := range []struct{ apiVersion, kind, body, want string }{
		{"batch/v1", "Job", "status: {startTime: '2020-01-01T00:00:00Z', active: 1}", "^waiting.*active: 1"},
		{"batch/v1", "Job", "status: {conditions: [{type: Complete, status: 'True'}]}", "^done"},
		{"batch/v1", "Job", "status: {conditions: [{type: Failed, status: 'True'}]}", "^failed"},
		{"v1", "Pod", "status: {phase: Failed, message: evicted}", "^failed.*evicted"},
		{"v1", "Pod", "status: {phase: Succeeded}", "^done"},
		{"v1", "Pod", "spec: {restartPolicy: Always}, " + readyPod, "^done"},
		{"v1", "Pod", "spec: {restartPolicy: Never}, " + readyPod, "^waiting.*not finished"},
		{"v1", "Pod", "spec: {restartPolicy: OnFailure}, " + readyPod, "^waiting.*not finished"},
		{"v1", "Pod", "spec: {restartPolicy: Never}, status: {phase: Succeeded}", "^done"},
		{"apps/v1", "StatefulSet", slowSet + "availableReplicas: 0}", "^waiting.*0/1"},
		{"apps/v1", "StatefulSet", slowSet + "availableReplicas: 1}", "^done"},
		{"v1", "Pod", "status: {phase: Unknown}", "^waiting"},
		{"v1", "Pod", "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}", "^waiting"},
		{"apps/v1", "StatefulSet", onDelete + "status: {}", "^waiting.*0/3"},
		{"apps/v1", "StatefulSet", onDelete + "status: {observedGeneration: 2, readyReplicas: 3}", "^done"},
		{"v1", "ReplicationController", "status: {observedGeneration: 2}", "^waiting.*0/1"},
		{"v1", "Service", balancer + "status: {loadBalancer: {}}", "^waiting.*no address"},
		{"v1", "Service", balancer + address, "^done"},
		{"v1", "Service", "spec: {type: ClusterIP}", "^done"},
		{"networking.k8s.io/v1", "Ingress", "", "^waiting.*no address"},
		{"networking.k8s.io/v1", "Ingress", address, "^done"},
		{"v1", "Node", "status: {}", "^waiting"},
		{"v1", "PersistentVolume", "status: {phase: Pending}", "^waiting"},
		{"v1", "PersistentVolume", "status: {phase: Bound}", "^done"},
		{"certificates.k8s.io/v1", "CertificateSigningRequest", "status: {}", "^waiting"},
		{"certificates.k8s.io/v1", "CertificateSigningRequest", "status: {certificate: YQ==}", "^done"},
		{"certificates.k8s.io/v1", "CertificateSigningRequest", "status: {conditions: [{type: Denied, status: 'True'}]}", "^failed"},
		{"storage.k8s.io/v1", "VolumeAttachment", "status: {attached: false}", "^waiting"},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "status: {}", "^done"},
		{"batch/v1", "CronJob", "status: {}", "^done"},
	} {
		u := child(t, tc.apiVersion, tc.kind, tc.body)
		assert.Regexp(t, tc.want, outcomeOf(u), "%+v", tc)

		typed, err := scheme.Scheme.New(u.GroupVersionKind())
		require.NoError(t, err)
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed))
		typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		assert.Regexp(t, tc.want, outcomeOf(typed), "typed: %+v", tc)
	}
}

func TestEveryBuiltInKindWithNoStatusIsDoneWhenItExists(t *testing.T) {
	checked := 0
	for kind := range scheme.Scheme.AllKnownTypes() {
		typed, err := scheme.Scheme.New(kind)
		require.NoError(t, err)
		data, err := json.Marshal(typed)
		require.NoError(t, err)
		u := &unstructured.Unstructured{}
		require.NoError(t, json.Unmarshal(data, &u.Object))
		if _, single := typed.(metav1.Object); single && u.Object["status"] == nil {
			u.SetGroupVersionKind(kind)
			assert.NoError(t, kstatus.AllCurrent(typed, u), kind)
			checked++
		}
	}
	assert.Greater(t, checked, 30)
}

func TestCustomChildrenNeedEvidence(t *testing.T) {
	const giveRule = "^waiting.*give a rule with kstatus.ByCondition, ByField, ByExistence or ByFunc$"
	for body, want := range map[string]string{
		"":                         giveRule,
		"status: {}":               giveRule,
		"status: {phase: Running}": giveRule,
		"status: {phase: Failed}":  "^waiting.*status.phase is Failed",
		"status: {conditions: [{type: Ready, status: 'True'}]}":                              "^done",
		"status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}":       "^waiting.*older generation",
		"status: {conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]}":     "^waiting.*older generation",
		"status: {conditions: [{type: Stalled, status: 'True', message: refused}]}":          "^failed.*refused",
		"status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}":  "^waiting.*Available is False: no endpoints",
		"status: {observedGeneration: '2', phase: Healthy}":                                  "^done",
		"status: {observedGeneration: '1', phase: Healthy}":                                  "^waiting.*current generation",
		"status: {observedGeneration: 6bd9c, conditions: [{type: Healthy, status: 'True'}]}": "^done",
	} {
		// The last two groups end like those that Kubernetes defines.
		for _, group := range []string{"example.com", "gateway.networking.k8s.io", "apiregistration.k8s.io"} {
			u := child(t, group+"/v1", "Service", body)
			assert.Regexp(t, want, outcomeOf(u), body)
			assert.Regexp(t, want, outcomeOf(&struct{ unstructured.Unstructured }{*u}), "embedded: %s", body)
		}
	}
}

func TestReadyChildThatIsChangingOrBrokenIsNotDone(t *testing.T) {
	const ready = "conditions: [{type: Ready, status: 'True'}, "
	for status, want := range map[string]string{
		ready + "{type: RollingUpdate, status: 'True'}]":                                  "^waiting.*RollingUpdate is True",
		ready + "{type: Updating, status: 'False'}]":                                      "^done",
		ready + "{type: BackupInProgress, status: 'True'}]":                               "^done",
		"conditions: [{type: Updating, status: 'True'}, {type: Stalled, status: 'True'}]": "^failed",
		"ready: true, failureReason: UpdateError":                                         "^waiting.*status.failureReason is UpdateError",
		"ready: true, failureMessage: ''":                                                 "^done",
	} {
		assert.Regexp(t, want, outcomeOf(child(t, "example.com/v1", "K", "status: {"+status+"}")), status)
	}
}

type typed[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status S `json:"status"`
}

func (*typed[S]) DeepCopyObject() runtime.Object { panic("AllCurrent copies no object") }

func TestTypedChildrenThatSayNothing(t *testing.T) {
	assert.Equal(t, "done", outcomeOf(&typed[struct{}]{}))
	assert.Contains(t, outcomeOf(&typed[*struct{ URL string }]{}), "give a rule")
	assert.Contains(t, outcomeOf(&testapi.Widget{Status: testapi.Status{ID: "a"}}), "give a rule")
}

func TestRuleOfTheAuthor(t *testing.T) {
	running := child(t, "example.com/v1", "K", "status: {phase: Running, nodes: {ready: 3}, conditions: [{type: Issued, status: 'True'}, "+
		"{type: Old, status: 'True', observedGeneration: 1}, {type: Ready, status: 'False'}]}")
	behind := child(t, "example.com/v1", "K", "status: {observedGeneration: 1, phase: Running}")
	failedJob := &batchv1.Job{Status: batchv1.JobStatus{Active: 1, Conditions: []batchv1.JobCondition{{Type: "Failed", Status: "True"}}}}
	leaving := running.DeepCopy()
	leaving.SetDeletionTimestamp(&metav1.Time{Time: metav1.Now().Time})
	says := func(err error) func(*unstructured.Unstructured) error {
		return func(*unstructured.Unstructured) error { return err }
	}
	for i, tc := range []struct {
		child runtime.Object
		want  string
	}{
		{kstatus.ByExistence(behind), "^done"},
		{kstatus.ByExistence(leaving), "^waiting.*Terminating"},
		{kstatus.ByCondition(running, " issued"), "^done"},
		{kstatus.ByCondition(running, "Old"), "^waiting.*older generation"},
		{kstatus.ByCondition(running, "Ready"), "^waiting.*Ready is False"},
		{kstatus.ByCondition(running, "Signed"), "^waiting.*Signed is not reported yet"},
		{kstatus.ByCondition(failedJob, "Complete"), "^failed"},
		{kstatus.ByField(running, "status.phase", "Idle", "running"), "^done"},
		{kstatus.ByField(running, "{.status.nodes.ready}", "3"), "^done"},
		{kstatus.ByField(failedJob, "status.active", "1"), "^done"},
		{kstatus.ByField(running, "status.phase", "Idle", "Done"), "^waiting.*status.phase is Running, and must be Idle or Done"},
		{kstatus.ByField(running, "status.phase.x", "a"), "^waiting.*is not set"},
		{kstatus.ByField(behind, "status.phase", "Running"), "^waiting.*current generation"},
		{kstatus.ByFunc(running, says(nil)), "^done"},
		{kstatus.ByFunc(behind, says(nil)), "^waiting.*current generation"},
		{kstatus.ByFunc(running, says(errTransient)), "^waiting: K x is InProgress: timeout"},
		{kstatus.ByFunc(running, says(errTerminal)), "^failed: K x is Failed: refused"},
		{kstatus.ByFunc(failedJob, func(*batchv1.Job) error { return errors.New("will be replaced") }), "^waiting"},
	} {
		assert.Regexp(t, tc.want, outcomeOf(tc.child), "case %d", i)
	}
}

func TestOfStaysWithCLIUtils(t *testing.T) {
	job := child(t, "batch/v1", "Job", "status: {startTime: '2020-01-01T00:00:00Z', active: 1}")
	v, err := kstatus.Of(job)
	require.NoError(t, err)
	assert.Equal(t, kstatus.Current, v.Status)
}
