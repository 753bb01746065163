package status_test

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/status"
)

// send returns what the server's status becomes. Like a pass, it falls back on the
// merge patch.
func send(t require.TestingT, server, before, after string, owned ...string) string {
	patch := patchBetween(t, before, after, status.PatchOptions{Own: owned})
	if patch.Operations != nil {
		if data, err := operate(t, patch, `{"status":`+server+`}`); err == nil {
			var obj struct{ Status json.RawMessage }
			require.NoError(t, json.Unmarshal(data, &obj))
			return string(obj.Status)
		}
	}
	if patch.Merge == nil {
		return server
	}
	data, err := jsonpatch.MergePatch([]byte(server), []byte(marshal(t, patch.Merge)))
	require.NoError(t, err)
	return string(data)
}

func operate(t require.TestingT, patch status.Patch, obj string) ([]byte, error) {
	ops, err := jsonpatch.DecodePatch([]byte(marshal(t, patch.Operations)))
	require.NoError(t, err)
	return ops.Apply([]byte(obj))
}

func TestOperationsSpareWhatTheGoTypeLacks(t *testing.T) {
	const (
		other, mine = `"other":{"version":2,"uid":"u"}`, `"mine":{"version":1,"uid":"u"}`

		server = `{"status":{"conditions":[{"type":"Stalled"},{"type":"Theirs","severity":"low"},{"type":"Ready","status":"False"}],
			"old":1,"map":{"a/~b":"1","gone":"2","unknown":"3"},"progress":{` + other + `}}}`
		before = `{"conditions":[{"type":"Stalled"},{"type":"Theirs"},{"type":"Ready","status":"False"}],"old":1,"map":{"a/~b":"1","gone":"2"},"progress":{` + other + `}}`
		after  = `{"conditions":[{"type":"Theirs"},{"type":"Ready","status":"True"},{"type":"New"}],"new":{"a":1},"map":{"a/~b":"4"},"progress":{` + mine + `}}`
		want   = `{"status":{"conditions":[{"type":"Theirs","severity":"low"},{"type":"Ready","status":"True"},{"type":"New"}],
			"new":{"a":1},"map":{"a/~b":"4","unknown":"3"},"progress":{` + other + `,` + mine + `}}}`
	)
	assert.Nil(t, patchBetween(t, before, after, status.PatchOptions{Controller: "mine", Own: []string{"Theirs"}}).Operations, "a merge patch does for one's own")

	patch := patchBetween(t, before, after, status.PatchOptions{Controller: "mine", Own: []string{"Ready", "Stalled"}})
	got, err := operate(t, patch, server)
	require.NoError(t, err)
	assert.JSONEq(t, want, string(got))

	_, err = operate(t, patch, `{"status":{"conditions":[{"type":"Theirs"},{"type":"Stalled"},{"type":"Ready"}]}}`)
	assert.ErrorIs(t, err, jsonpatch.ErrTestFailed, "it never changes a condition by its place alone")
}

func TestFieldsThatTheGoTypeLacksSurvive(t *testing.T) {
	const seen = `{"type":"C"}` // What the Go type knows of c1.
	status := func(endpoint, own, foreign string) string {
		return `{"endpoint":` + endpoint + `,"conditions":[` + own + "," + foreign + `]}`
	}
	for name, tc := range map[string]struct{ server, before, after, want string }{
		"beside known ones":  {`{"host":"a","extra":1}`, `{"host":"a"}`, `{"host":"b"}`, `{"host":"b","extra":1}`},
		"in an empty struct": {`{"extra":1}`, `{}`, `{"host":"b"}`, `{"host":"b","extra":1}`},
	} {
		got := send(t, status(tc.server, a1, c1), status(tc.before, a1, seen), status(tc.after, a2, seen), "A")
		assert.JSONEq(t, status(tc.want, a2, c1), got, name)
	}
}

func TestOperationsTurnOneStatusIntoTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to := conditionModels.Draw(t, "from"), conditionModels.Draw(t, "to")
		from["C"], to["C"] = 0, 0 // Another writer's, to be spared.
		want := authorsFields.Draw(t, "after")
		before := encode(t, authorsFields.Draw(t, "before"), from)
		got := send(t, before, before, encode(t, want, to))
		fields, conditions := decode(t, got)
		require.Equal(t, want, fields)
		require.Equal(t, to, conditions)
	})
}
