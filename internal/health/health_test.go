package health_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/testapi"
)

// object has generation 2. Each condition is written as Type=Status, or with more
// fields after commas.
func object(t *testing.T, fields string, conditions ...string) *unstructured.Unstructured {
	var list []string
	for _, c := range conditions {
		name, rest, _ := strings.Cut(c, "=")
		status, more, _ := strings.Cut(rest, ",")
		list = append(list, "{type: "+name+", status: '"+status+"', "+more+"}")
	}
	u := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{kind: K, metadata: {generation: 2}, status: {conditions: ["+strings.Join(list, ",")+"], "+fields+"}}"), u))
	return u
}

func TestWhatAStatusSays(t *testing.T) {
	type list = []string
	for _, tc := range []struct {
		fields     string
		conditions list
		sign       health.Sign
		message    string
	}{
		{"", nil, health.Unknown, ""},
		{"phase: Running", list{"DatabaseReady=True", "Degraded=False", "NotReady=False", "NoError=True"}, health.Unknown, ""},
		{"state: 3, status: {phase: Ready}", nil, health.Unknown, ""},
		{"status: finished the backup and met no error", nil, health.Unknown, ""},
		{"", list{"Synced=True", "Ready=True"}, health.Positive, "Ready is True"},
		{"phase: Running", list{"Available=true", "UpdateAvailable=False"}, health.Positive, "Available is true"},
		{"", list{"Ready=True", "BackupReady=False"}, health.Positive, "Ready is True"},
		{"", list{"Available=True", "Progressing=True,reason: NewReplicaSetAvailable"}, health.Positive, "Available is True"},
		{"state: HEALTHY", nil, health.Positive, "status.state is HEALTHY"},
		{"succeeded: false", nil, health.Negative, "status.succeeded is false"},
		{"succeeded: 0", nil, health.Unknown, ""},
		{"ready: true", nil, health.Positive, "status.ready is true"},
		{"", list{"Ready=True", "Synced=False,message: no such secret"}, health.Negative, "Synced is False: no such secret"},
		{"", list{"Available=True", "DatabaseReady=Unknown"}, health.Negative, "DatabaseReady is Unknown"},
		{"", list{"Available=True", "Degraded=True"}, health.Negative, "Degraded is True"},
		{"", list{"Available=True", "Progressing=True"}, health.Negative, "Progressing is True"},
		{"", list{"Available=True", "Progressing=False,reason: ProgressDeadlineExceeded"}, health.Negative, "Progressing is False"},
		{"", list{"Available=True", "InvalidSpec=True"}, health.Negative, "InvalidSpec is True"},
		{"", list{"AllReplicasReady=True", "ReconcileSuccess=False"}, health.Negative, "ReconcileSuccess is False"},
		{"state: ready", list{"ClusterProvisioned=False"}, health.Negative, "ClusterProvisioned is False"},
		{"", list{"Completed=True,reason: Failed"}, health.Negative, "Completed is True with the reason Failed"},
		{"", list{"Ready=True,reason: BackupFailed"}, health.Negative, "Ready is True with the reason BackupFailed"},
		{"", list{"Available=True", "DatabaseCreated=False"}, health.Negative, "DatabaseCreated is False"},
		{"", list{"Available=True", "SecretFound=False"}, health.Negative, "SecretFound is False"},
		{"", list{"Available=True", "DriftFound=False", "IngressCreated=False,reason: Disabled", "Suspended=False,reason: AnnotationNotFound"}, health.Positive, "Available is True"},
		{"synced: false", nil, health.Negative, "status.synced is false"},
		{"phase: Running, errorMessage: no route", nil, health.Negative, "status.errorMessage is no route"},
		{"phase: Ready, synced: false, lastError: no route", nil, health.Positive, "status.phase is Ready"},
		{"phase: Cloning, synced: true", nil, health.Unknown, ""},
		{"ready: true, error: no route", nil, health.Negative, "status.error is no route"},
		{"", list{"Available=True", "Migrated=False,reason: APIError"}, health.Negative, "Migrated is False"},
		{"", list{"Available=True", "Blocked=False,reason: NoError", "Paused=False"}, health.Positive, "Available is True"},
		{"", list{"Completed=True,reason: NotFailed"}, health.Positive, "Completed is True"},
		{"", list{"NotReady=True"}, health.Negative, "NotReady is True"},
		{"phase: Failed", list{"Ready=False", "Stalled=True"}, health.Negative, "Stalled is True"},
		{"phase: Pending", list{"Ready=True"}, health.Negative, "status.phase is Pending"},
		{"phase: Ready, health: red", nil, health.Negative, "status.health is red"},
		{"phase: RollingUpdate", nil, health.Negative, "status.phase is RollingUpdate"},
		{"phase: waiting-for-volume", nil, health.Negative, "status.phase is waiting-for-volume"},
		{"phase: ProvisioningSucceeded, state: Controlling", nil, health.Unknown, ""},
		{"phase: Cancelled", nil, health.Negative, "status.phase is Cancelled"},
		{"", list{"StartupInProgress=True"}, health.Negative, "StartupInProgress is True"},
		{"", list{"RestartingPods=True"}, health.Negative, "RestartingPods is True"},
		{"state: in-progress", nil, health.Negative, "status.state is in-progress"},
		{"state: ConfigError", nil, health.Negative, "status.state is ConfigError"},
	} {
		e := health.Read(object(t, tc.fields, tc.conditions...), health.Ignore{})
		if assert.Equal(t, tc.sign, e.Sign, "%+v", tc) && e.Sign != health.Unknown {
			assert.Equal(t, tc.message, e.Message())
		}
	}
}

func TestAgeOfEvidence(t *testing.T) {
	for _, tc := range []struct {
		fields, stamp string
		want          health.Age
	}{
		{"", "", health.Undated},
		{"observedGeneration: 7f9c6b", "", health.Undated},
		{"observedGeneration: 2", "", health.Current},
		{"observedGeneration: '2'", "", health.Current},
		{"observedGeneration: 1", "observedGeneration: 2", health.Current},
		{"observedGeneration: '1'", "", health.Stale},
		{"observedGeneration: -1", "", health.Stale},
		{"observedGeneration: 2", "observedGeneration: 1", health.Stale},
	} {
		assert.Equal(t, tc.want, health.Read(object(t, tc.fields, "Available=True,"+tc.stamp), health.Ignore{}).Age, "%+v", tc)
	}
}

func TestWhatIsIgnoredIsNoEvidence(t *testing.T) {
	ignore := health.Ignore{Conditions: []string{"Ready", "Reconciling"}, Fields: []string{"phase", "observedGeneration"}}
	assert.Equal(t, health.Evidence{}, health.Read(object(t, "phase: Pending", "Ready=False", "Reconciling=True"), ignore))
	assert.Equal(t, health.Negative, health.Read(object(t, "", "Ready=True", "DatabaseReady=False"), ignore).Sign)
	assert.Equal(t, health.Evidence{Sign: health.Positive, Name: "Available", Value: "True"},
		health.Read(object(t, "observedGeneration: 2", "Available=True"), ignore))
}

func TestTypedObjectsAreReadInPlace(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}}
	assert.Equal(t, "status.phase is Pending", health.Read(claim, health.Ignore{}).Message())
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}}}}
	assert.Equal(t, health.Positive, health.Read(node, health.Ignore{}).Sign)

	w := &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
	w.Status.ObservedGeneration, w.Status.Conditions = 2, []metav1.Condition{{Type: "Available", Status: "True"}}
	assert.Zero(t, testing.AllocsPerRun(10, func() { health.Read(w, health.Ignore{}) }))
}

type rollout struct {
	metav1.PartialObjectMetadata
	Status struct {
		Phase          string       `json:"phase"`
		CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	} `json:"status"`
}

type etcdBackup struct {
	metav1.PartialObjectMetadata
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

func TestATypeShowsThatRunningIsUnfinished(t *testing.T) {
	byField, byName := &rollout{}, &etcdBackup{}
	byField.Status.Phase, byName.Status.State = "Running", "running"
	assert.Equal(t, health.Negative, health.Read(byField, health.Ignore{}).Sign)
	assert.Equal(t, health.Negative, health.Read(byName, health.Ignore{}).Sign)
	assert.Equal(t, "status.state is running", health.Busy(byName, health.Ignore{}).Message())
	streaming := object(t, "phase: Running", "Ready=True")
	streaming.SetKind("FlinkJob")
	assert.Equal(t, health.Positive, health.Read(streaming, health.Ignore{}).Sign)
	assert.Zero(t, health.Busy(streaming, health.Ignore{}))
	assert.Zero(t, health.Read(&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}, health.Ignore{}))
}

type loosely struct {
	metav1.PartialObjectMetadata
	Status map[string]string `json:"status"`
}

func TestStatusMayBeAMap(t *testing.T) {
	assert.Equal(t, health.Positive, health.Read(&loosely{Status: map[string]string{"phase": "Ready"}}, health.Ignore{}).Sign)
}
