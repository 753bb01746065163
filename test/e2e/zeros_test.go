package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/test/internal/rig"
)

// tally has no omitempty on its own fields.
type tally struct {
	Common `json:",inline"`
	Count  int64 `json:"count"`
	Open   bool  `json:"open"`
	Usage  struct {
		Used int64  `json:"used"`
		Unit string `json:"unit"`
	} `json:"usage"`
}

const tallySchema = `{default: null, properties: {open: {type: boolean},
  usage: {type: object, properties: {used: {type: integer}, unit: {type: string}}}}}`

func TestZerosAreWrittenUnlessTheServerRefusesThem(t *testing.T) {
	t.Parallel()
	const usage = `{"unit":"","used":0}`
	for name, tc := range map[string]struct {
		schema string
		want   [3]string // Of count, open and usage.
	}{
		"optional": {`{}`, [3]string{"0", "false", usage}},
		"required": {`{required: [count, usage], properties: {usage: {type: object, required: [used],
      properties: {used: {type: integer}, unit: {type: string}}}}}`, [3]string{"0", "false", usage}},
		"minimum": {`{required: [open], properties: {count: {type: integer, minimum: 1}}}`, [3]string{"null", "false", usage}},
		"enum beside a required field": {`properties: {usage: {type: object, required: [used],
      properties: {used: {type: integer}, unit: {type: string, enum: [GB]}}}}`, [3]string{"0", "false", `{"used":0}`}},
		"not in the CRD": {`properties: {usage: {type: object, properties: {used: {type: integer}}}}`, [3]string{"0", "false", `{"used":0}`}},
		"beside a required field that is unset": {`properties: {usage: {type: object, required: [disk],
      properties: {used: {type: integer}, unit: {type: string}, disk: {type: string}}}}`, [3]string{"0", "false", "null"}},
		"rule on the field":  {`properties: {count: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}`, [3]string{"null", "false", usage}},
		"rule on the status": {`x-kubernetes-validations: [{rule: "!has(self.count) || self.count > 0"}]`, [3]string{"null", "false", usage}},
		"rule on an object": {`properties: {usage: {type: object, x-kubernetes-validations: [{rule: self.used > 0}],
      properties: {used: {type: integer}, unit: {type: string}}}}`, [3]string{"0", "false", "null"}},
		"rule that names no field": {`{required: [open, usage], x-kubernetes-validations: [{rule: "!has(self.count) || self.count > 0", message: none}]}`,
			[3]string{"null", "false", usage}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewVariant(t, env, rig.Variant{Object: &custom[tally]{}, List: &customList[tally]{}, Unwatched: true, Status: func(status *schemaProps) {
				adding(t, tallySchema)(status)
				adding(t, tc.schema)(status)
			}})
			p := s.Process(rig.ControllerRuntime)
			rig.Run(p, reconciler.Options[*custom[tally]]{Reconcile: func(ctx context.Context, p *reconciler.Pass, _ *custom[tally]) error {
				return p.Once(ctx, "build", s.Steps.Handler("build"))
			}})
			for _, name := range []string{"first", "second"} {
				p.Reset()
				u := createUnstructured(s, name)
				s.AwaitCondition(u, conditions.Ready, metav1.ConditionTrue)
				assert.Equal(t, tc.want, [3]string{statusField(t, u, "count"), statusField(t, u, "open"), statusField(t, u, "usage")})
				assert.Empty(t, kstatus.Check(u))
			}
			assert.Equal(t, []rig.Request{{Verb: "PATCH", Resource: "widgets/status", Code: 200}}, awaitAnswers(s, p), "the writes for the second object")
			assert.Equal(t, 2, s.Steps.Count("build"))
			assert.Empty(t, p.Errors())
		})
	}
}

// awaitAnswers returns the process's writes once the server has answered them all.
func awaitAnswers(s *rig.Scene, p *rig.Process) (writes []rig.Request) {
	s.Eventually(func(c *assert.CollectT) {
		writes = p.Writes()
		for _, r := range writes {
			assert.NotZero(c, r.Code)
		}
	})
	return writes
}
