package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/test/internal/rig"
)

// member lacks the field "note", which the server's items have.
type member struct {
	Name string `json:"name"`
	Role string `json:"role,omitempty"`
}

type team struct {
	Common  `json:",inline"`
	Members []member `json:"members,omitempty"`
}

const membersSchema = `properties: {members: {type: array, %s, items: {type: object, required: [name],
  properties: {name: {type: string}, role: {type: string}, note: {type: string}}}}}`

var listTypes = map[string]string{
	"atomic": "x-kubernetes-list-type: atomic",
	"map":    "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]",
}

type listCase struct {
	stored string
	// theirs is what another writer stores during the pass, if anything.
	theirs string
	edit   func([]member) []member
	want   string
}

// run returns the number of refused requests.
func (tc listCase) run(s *rig.Scene, name string) int {
	u, p := createUnstructured(s, name), s.Process(rig.ControllerRuntime)
	defer p.Stop()
	s.PatchStatus(u, `{"members":`+tc.stored+`}`)
	rival := u.DeepCopy()
	rig.Run(p, reconciler.Options[*custom[team]]{Reconcile: func(ctx context.Context, p *reconciler.Pass, c *custom[team]) error {
		return p.Once(ctx, "edit", func(ctx context.Context) error {
			if c.Status.Members = tc.edit(c.Status.Members); tc.theirs == "" {
				return nil
			}
			return s.Client.Status().Patch(ctx, rival, rig.Merge(`{"status":{"members":`+tc.theirs+`}}`))
		})
	}})
	s.Await(u, kstatus.Current)
	assert.JSONEq(s.T, tc.want, statusField(s.T, u, "members"), name)
	assert.Equal(s.T, tc.theirs != "", len(p.Conflicts()) > 0, "a conflict in %s", name)
	assert.Empty(s.T, p.Errors(), name)
	return len(refusals(p))
}

func reversed(members []member) []member {
	slices.Reverse(members)
	return members
}

func TestOnlyTheItemsThatAPassChangedAreWritten(t *testing.T) {
	t.Parallel()
	const a, b, c = `{"name":"a","note":"1"}`, `{"name":"b","note":"2"}`, `{"name":"c","note":"3"}`
	list := func(items ...string) string { return "[" + strings.Join(items, ",") + "]" }
	add := func(members []member) []member { return append(members, member{Name: "ours"}) }
	promote := func(members []member) []member {
		members[1].Role = "ours"
		return members
	}
	for listType, marker := range listTypes {
		t.Run(listType, func(t *testing.T) {
			t.Parallel()
			s := newCustom[team](t, fmt.Sprintf(membersSchema, marker))
			for name, tc := range map[string]listCase{
				"both-add-the-first": {"null", list(a), add, list(a, `{"name":"ours"}`)},
				"both-add":           {list(a), list(b, a), add, list(b, a, `{"name":"ours"}`)},
				"both-add-one-item":  {list(a), list(a, `{"name":"ours","role":"theirs"}`), add, list(a, `{"name":"ours"}`)},
				"both-change-one":    {list(a, `{"name":"b"}`), list(`{"name":"b","role":"theirs"}`, c, a), promote, list(`{"name":"b","role":"ours"}`, c, a)},
				"remove-beside-add":  {list(a, b), list(c, a, b), func(members []member) []member { return members[1:] }, list(c, b)},
				"reorder":            {list(a, b, c), "", reversed, list(c, b, a)},
				"reorder-and-add":    {list(a, b, c), "", func(members []member) []member { return reversed(add(members)) }, list(`{"name":"ours"}`, c, b, a)},
			} {
				assert.Zero(t, tc.run(s, name), "refusals in %s", name)
			}
		})
	}
}

func TestListEditOfOverTenThousandOperationsIsAMergePatch(t *testing.T) {
	t.Parallel()
	s := newCustom[team](t, fmt.Sprintf(membersSchema, listTypes["atomic"]))
	members, want := []member{}, `[{"name":"kept"}`
	for i := range 10_001 {
		members, want = append(members, member{Name: fmt.Sprint(i)}), want+fmt.Sprintf(`,{"name":"%d"}`, i)
	}
	tc := listCase{stored: `[{"name":"kept"}]`, edit: func(kept []member) []member { return append(kept, members...) }, want: want + "]"}
	assert.Zero(t, tc.run(s, "w"), "refusals")
}
