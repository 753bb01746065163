package shape_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/internal/shape"
	snapshots "github.com/headway/headway/internal/status"
)

func TestSnapshotHasTheMetadataAndItsOwnStatus(t *testing.T) {
	forEachForm(t, func(t *testing.T, parse func(string) shape.Object) {
		obj := parse(full)
		snapshot := snapshots.Snapshot(obj)
		assert.JSONEq(t, metadata, part(t, snapshot, "metadata"))
		assert.JSONEq(t, part(t, obj, "status"), part(t, snapshot, "status"))
		assert.JSONEq(t, `{}`, part(t, snapshot, "spec"))

		view(t, snapshot).PutCondition(ready("False"))
		view(t, snapshot).SetObservedGeneration(9)
		snapshot.GetFinalizers()[0] = "edited"
		snapshot.SetAnnotations(nil)
		snapshots.ShareLedgers(snapshot, parse(bare))
		assert.Equal(t, parse(full), obj)

		assert.JSONEq(t, `{}`, part(t, snapshots.Snapshot(parse(bare)), "status"), "nothing is left from the last object")
	})
}

func TestKindWithNoStatusHasASnapshotToo(t *testing.T) {
	secret := shape.New[*corev1.Secret]()
	secret.Name, secret.Data = "s", map[string][]byte{"k": {1}}
	snapshot := snapshots.Snapshot(secret)
	assert.Equal(t, &corev1.Secret{ObjectMeta: secret.ObjectMeta}, snapshot)
	assert.Empty(t, snapshots.Differing(secret, snapshot))
	data, err := shape.StatusJSON(secret, nil)
	require.NoError(t, err)
	assert.JSONEq(t, `{}`, string(data))
	assert.Nil(t, shape.StatusType(secret))
}

func TestWithStatusOfCombinesTwoSnapshots(t *testing.T) {
	for _, combine := range []func(metadata, status string) shape.Object{combiner[widget](t), combiner[pointed](t), combiner[unstructured.Unstructured](t)} {
		assert.JSONEq(t, status, part(t, combine(bare, full), "status"))
		assert.JSONEq(t, metadata, part(t, combine(full, bare), "metadata"))
		assert.JSONEq(t, `{}`, part(t, combine(full, bare), "status"))
	}
}

func combiner[S any, T pointerTo[S]](t *testing.T) func(metadata, status string) shape.Object {
	return func(metadata, status string) shape.Object {
		return shape.WithStatusOf(parseAs[S, T](t, metadata), parseAs[S, T](t, status))
	}
}

func TestDifferingNamesFieldsButNeverLedgers(t *testing.T) {
	forEachForm(t, func(t *testing.T, parse func(string) shape.Object) {
		for other, want := range map[string][]string{
			full: nil,
			bare: {"conditions", "details", "items", "observedGeneration"},
			withStatus(`{"observedGeneration":1,"id":"x","details":{"k":"w"},"items":["a"],"conditions":[{"type":"Ready","status":"False"}]}`): {"conditions", "details", "id"},
		} {
			assert.ElementsMatch(t, want, snapshots.Differing(parse(full), parse(other)))
			assert.ElementsMatch(t, want, snapshots.Differing(parse(other), parse(full)))
		}
	})
}

func TestStatusJSONTouchesOnlyTheNamedFields(t *testing.T) {
	forEachForm(t, func(t *testing.T, parse func(string) shape.Object) {
		obj := parse(withStatus(`{"id":"x","count":1,"details":{"old":"v"},"items":["a"]}`))
		data, err := shape.StatusJSON(obj, []string{"id", "items", "size"})
		require.NoError(t, err)
		assert.JSONEq(t, `{"id":"x","items":["a"]}`, string(data))

		require.NoError(t, shape.SetStatusJSON(obj, []string{"count", "details", "items"}, []byte(`{"id":"ignored","count":9007199254740993,"details":{"new":"v"}}`)))
		assert.JSONEq(t, `{"id":"x","count":9007199254740993,"details":{"new":"v"}}`, part(t, obj, "status"))
		assert.Contains(t, part(t, obj, "status"), "9007199254740993")
		assert.ErrorContains(t, shape.SetStatusJSON(obj, []string{"id"}, []byte(`[]`)), "decoding the status")

		require.NoError(t, shape.SetStatusJSON(obj, []string{"id"}, []byte(`null`)))
		assert.NotContains(t, part(t, obj, "status"), `"id"`)
	})
}

func TestLedgersAreSharedAndPatchedByController(t *testing.T) {
	forEachForm(t, func(t *testing.T, parse func(string) shape.Object) {
		patch := func(before, after shape.Object, controller string) string {
			patch, err := snapshots.PatchBetween(before, after, snapshots.PatchOptions{Controller: controller})
			require.NoError(t, err)
			data, err := json.Marshal(patch.Merge)
			require.NoError(t, err)
			return string(data)
		}
		obj := parse(bare)
		assert.Equal(t, "null", patch(parse(bare), obj, "mine"))
		snapshots.ShareLedgers(obj, parse(full))
		assert.JSONEq(t, `{"progress":{"mine":`+ledger+`}}`, patch(parse(bare), obj, "mine"))
		assert.JSONEq(t, `{"progress":{"gone":null}}`, patch(parse(bare), obj, "gone"))
		assert.JSONEq(t, `{"progress":null}`, patch(obj, parse(bare), "mine"))
		snapshots.ShareLedgers(obj, parse(bare))
		assert.JSONEq(t, `{}`, part(t, obj, "status"))
	})
}

func TestAuthorsOwnProgressFieldIsNoLedger(t *testing.T) {
	at := func(percent string) *unstructured.Unstructured {
		return parseAs[unstructured.Unstructured](t, withStatus(`{"progress":{"copy":{"percent":`+percent+`}}}`))
	}
	assert.Equal(t, part(t, at("0.5"), "status"), part(t, snapshots.Snapshot(at("0.5")), "status"))
	assert.Equal(t, []string{"progress"}, snapshots.Differing(at("0.5"), at("1.5")))
}

func TestDesiredStateIsAllButTypeMetadataAndStatus(t *testing.T) {
	forEachForm(t, func(t *testing.T, parse func(string) shape.Object) {
		data, err := shape.DesiredJSON(parse(full))
		require.NoError(t, err)
		assert.JSONEq(t, `{"spec":{"size":"small"}}`, string(data))
	})
	data, err := shape.DesiredJSON(&corev1.ConfigMap{Data: map[string]string{"k": "v"}})
	require.NoError(t, err)
	assert.JSONEq(t, `{"data":{"k":"v"}}`, string(data))
}
