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
		"map that we emptied":   {`{"m":{"x":1}}`, `{}`, `{"m":{"x":1,"y":1}}`, `{"m":{"y":1}}`},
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
		listOf(`{"type":"A","status":"1","message":"new","lastTransitionTime":"2030-01-01T00:00:00Z"}`): true,
		listOf(`{"type":"A","status":"1","message":"new","lastTransitionTime":"2031-01-01T00:00:00Z"}`): true,
		listOf(`{"type":"A","status":"1","message":"new","reason":"R"}`):                                false,
		listOf(a1 + "," + b1):                  false,
		listOf(""):                             false,
		`{"id":"x","conditions":[` + a1 + `]}`: false,
	} {
		assert.Equal(t, want, between(t, listOf(`{"type":"A","status":"1","lastTransitionTime":"2030-01-01T00:00:00Z"}`), after).WithoutMessages().Empty(), after)
	}
}

func TestOnlyOurItemsOfAListAreApplied(t *testing.T) {
	for name, tc := range map[string]struct{ before, after, theirs, want string }{
		"values":               {`[1]`, `[1,2]`, `[3]`, `[3,2]`},
		"the same value":       {`[]`, `["a"]`, `["a"]`, `["a"]`},
		"equal values":         {`[1,1]`, `[1]`, `[1,1,2]`, `[1,2]`},
		"the last of ours":     {`["a"]`, `null`, `["a","b"]`, `["b"]`},
		"both add":             {`null`, `[{"name":"a","v":1}]`, `[{"name":"b","v":1}]`, `[{"name":"b","v":1},{"name":"a","v":1}]`},
		"both add one name":    {`null`, `[{"name":"a","v":1}]`, `[{"name":"a","v":2}]`, `[{"name":"a","v":1}]`},
		"one name in two":      {`[]`, `[{"name":"a","namespace":"x"}]`, `[{"name":"a","namespace":"y"}]`, `[{"name":"a","namespace":"y"},{"name":"a","namespace":"x"}]`},
		"both change":          {`[{"id":"a","v":1}]`, `[{"id":"a","v":2}]`, `[{"id":"b"},{"id":"a","v":3}]`, `[{"id":"b"},{"id":"a","v":2}]`},
		"we change, they drop": {`[{"id":"a","v":1}]`, `[{"id":"a","v":2}]`, `[]`, `[{"id":"a","v":2}]`},
		"we drop, they change": {`[{"id":"a","v":1},{"id":"b"}]`, `[{"id":"b"}]`, `[{"id":"a","v":3},{"id":"b"}]`, `[{"id":"b"}]`},
		"by controller":        {`[]`, `[{"controllerName":"a","s":"up"}]`, `[{"controllerName":"a","s":"down"}]`, `[{"controllerName":"a","s":"up"}]`},
		"an unusual key":       {`[{"zone":"a","n":1}]`, `[{"zone":"a","n":2}]`, `[{"zone":"a","n":3},{"zone":"b","n":1}]`, `[{"zone":"a","n":2},{"zone":"b","n":1}]`},
		"alike but for a key":  {`[]`, `[{"zone":"a","s":"up"}]`, `[{"zone":"b","s":"up"}]`, `[{"zone":"b","s":"up"},{"zone":"a","s":"up"}]`},
		"one type twice":       {`[]`, `[{"type":"IP","address":"1"}]`, `[{"type":"IP","address":"2"}]`, `[{"type":"IP","address":"2"},{"type":"IP","address":"1"}]`},
	} {
		in := func(list string) string { return `{"l":` + list + `}` }
		assert.JSONEq(t, in(tc.want), apply(t, between(t, in(tc.before), in(tc.after)), in(tc.theirs), false), name)
	}
}

func TestChangeIsCutByTheServersPaths(t *testing.T) {
	c := between(t, `{"v":{"id":"a","size":1},"l":[1]}`, `{"v":{"id":"b","size":2},"l":[2],"new":{"x":1,"y":1}}`)
	assert.Equal(t, []string{"l", "new.x", "new.y", "v.id", "v.size"}, c.Paths())
	assert.Equal(t, []string{"v.id"}, c.Without([]string{"v.size", "l[0]", "new.x"}).Paths())
	assert.True(t, c.Touches([]string{"v.size"}))
	assert.False(t, c.Touches([]string{"v.other", "vv"}))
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
