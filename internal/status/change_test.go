package status_test

import (
	"cmp"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/headway/headway/internal/status"
)

func with(t require.TestingT, fields string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	require.NoError(t, utiljson.Unmarshal([]byte(`{"status":`+cmp.Or(fields, "null")+`}`), &u.Object))
	return u
}

func marshal[V any](t require.TestingT, value V) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func between(t require.TestingT, before, after string) status.Change {
	c, err := status.Between(with(t, before), with(t, after), status.Ignore{})
	require.NoError(t, err)
	return c
}

func apply(t require.TestingT, c status.Change, fields string, yield bool) string {
	u := with(t, fields)
	require.NoError(t, c.Apply(u, yield))
	return marshal(t, u.Object["status"])
}

func patchBetween(t require.TestingT, before, after string, opts status.PatchOptions) status.Patch {
	patch, err := status.PatchBetween(with(t, before), with(t, after), opts)
	require.NoError(t, err)
	return patch
}

func listOf(conditions string) string { return `{"conditions":[` + conditions + `]}` }

const (
	a1, a2, a3 = `{"type":"A","status":"1"}`, `{"type":"A","status":"2"}`, `{"type":"A","status":"3"}`
	b1, c1     = `{"type":"B","status":"1"}`, `{"type":"C","severity":"Info"}`
)

func TestChangesAreMadeBesideAnotherWritersOwn(t *testing.T) {
	for name, tc := range map[string]struct{ before, after, theirs, want string }{
		"field":                 {`{"a":1}`, `{"a":2}`, `{"a":1,"b":1}`, `{"a":2,"b":1}`},
		"removal":               {`{"a":1}`, `null`, `{"a":5,"b":1}`, `{"b":1}`},
		"first status":          {`null`, `{"a":{"x":1}}`, ``, `{"a":{"x":1}}`},
		"unchanged field":       {`{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"a":1,"b":9}`, `{"a":2,"b":9}`},
		"key of a map":          {`{"m":{"x":1,"y":1}}`, `{"m":{"x":2}}`, `{"m":{"x":1,"y":1,"z":1}}`, `{"m":{"x":2,"z":1}}`},
		"map that they removed": {`{"m":{"x":1,"y":1}}`, `{"m":{"x":2}}`, `{}`, `{"m":{"x":2}}`},
		"list is whole":         {`{"l":[1]}`, `{"l":[1,2]}`, `{"l":[3]}`, `{"l":[1,2]}`},
		"condition in place":    {listOf(a1), listOf(a2), listOf(c1 + "," + a3 + "," + b1), listOf(c1 + "," + a2 + "," + b1)},
		"condition added":       {`{}`, listOf(a1), listOf(c1), listOf(c1 + "," + a1)},
		"condition removed":     {listOf(a1), `{}`, listOf(a1 + "," + c1), listOf(c1)},
		"condition appended":    {listOf(a1), listOf(a1 + "," + a2), listOf(a1), listOf(a2)},
		"conditions are text":   {`{"conditions":["x"]}`, `{"conditions":["y"]}`, `{}`, `{"conditions":["y"]}`},
		"conditions are a map":  {`{"conditions":{"x":1}}`, `{"conditions":{"x":2}}`, `{}`, `{"conditions":{"x":2}}`},
	} {
		assert.JSONEq(t, tc.want, apply(t, between(t, tc.before, tc.after), tc.theirs, false), name)
	}
}

func TestYieldKeepsAConditionThatBothChanged(t *testing.T) {
	d := between(t, listOf(a1), listOf(a2+","+b1))
	assert.JSONEq(t, listOf(a3+","+b1), apply(t, d, listOf(a3), true))
	assert.JSONEq(t, listOf(a2+","+b1), apply(t, d, listOf(a1), true))
}

func TestWhatIsNoChange(t *testing.T) {
	for before, after := range map[string]string{
		`null`: `{}`, `{"a":null}`: `{}`, `{}`: listOf(""), `{"m":{"x":1,"y":2}}`: `{"m":{"y":2,"x":1}}`, listOf(a1 + "," + b1): listOf(b1 + "," + a1),
	} {
		assert.True(t, between(t, before, after).Empty(), "%s to %s", before, after)
	}
}

func TestIgnoreAndWithoutLeaveChangesOut(t *testing.T) {
	after := `{"id":"x","observedGeneration":2,"conditions":[` + a1 + "," + b1 + `]}`
	d, err := status.Between(with(t, ""), with(t, after), status.Ignore{Conditions: []string{"A"}, Fields: []string{"observedGeneration"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"B"}, d.Conditions())
	assert.Equal(t, []string{"id"}, d.Without([]string{"conditions"}).Fields())
	assert.Equal(t, []string{"conditions"}, d.Without([]string{"id"}).Fields())
	assert.Empty(t, d.WithoutConditions(func(conditionType string) bool { return conditionType == "B" }).Conditions())
	assert.ElementsMatch(t, []string{"id", "conditions"}, d.Fields())
}

func TestOnlyMessages(t *testing.T) {
	for after, want := range map[string]bool{
		listOf(`{"type":"A","status":"1","message":"new"}`):                          true,
		listOf(`{"type":"A","status":"1","message":"new","lastTransitionTime":"t"}`): true,
		listOf(`{"type":"A","status":"1","message":"new","reason":"R"}`):             false,
		listOf(a1 + "," + b1):                  false,
		listOf(""):                             false,
		`{"id":"x","conditions":[` + a1 + `]}`: false,
	} {
		assert.Equal(t, want, between(t, listOf(a1), after).OnlyMessages(), after)
	}
}

func TestPatchSendsWholeFieldsInFull(t *testing.T) {
	patch := patchBetween(t,
		`{"m":{"same":1,"gone":1},"whole":{"same":1,"gone":1},"n":1,"other":1,"gone":1}`,
		`{"m":{"same":1},"whole":{"same":1},"n":1,"other":1}`, status.PatchOptions{Whole: []string{"whole", "n", "gone", "unknown"}})
	assert.JSONEq(t, `{"m":{"gone":null},"whole":{"same":1,"gone":null},"n":1,"gone":null}`, marshal(t, patch.Merge))
}

func TestStatusThatIsNoObjectIsAnError(t *testing.T) {
	good, bad := with(t, `{"a":1}`), with(t, `[]`)
	for _, pair := range [][2]*unstructured.Unstructured{{good, bad}, {bad, good}} {
		_, err := status.Between(pair[0], pair[1], status.Ignore{})
		assert.Error(t, err)
		_, err = status.PatchBetween(pair[0], pair[1], status.PatchOptions{})
		assert.Error(t, err)
	}
	assert.Error(t, between(t, `{}`, `{"a":1}`).Apply(bad, false))
}
