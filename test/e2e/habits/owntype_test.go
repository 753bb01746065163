package habits

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/rig"
)

// gadget has a condition type of its own, a phase and a required field.
type gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec `json:"spec"`
	Status struct {
		ObservedGeneration int64             `json:"observedGeneration,omitempty"`
		Conditions         []gadgetCondition `json:"conditions,omitempty"`
		Phase              string            `json:"phase,omitempty"`
		Count              int64             `json:"count"`
	} `json:"status,omitzero"`
}

type gadgetCondition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
}

func (g *gadget) DeepCopyObject() runtime.Object {
	clone := *g
	g.DeepCopyInto(&clone.ObjectMeta)
	clone.Spec, clone.Status.Conditions = *g.Spec.DeepCopy(), slices.Clone(g.Status.Conditions)
	return &clone
}

type gadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []gadget `json:"items"`
}

func (l *gadgetList) DeepCopyObject() runtime.Object {
	clone := &gadgetList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopyObject().(*gadget))
	}
	return clone
}

func setsAPhase(ctx context.Context, c client.Client, g *gadget) (reconcile.Result, error) {
	if g.Status.Phase = "Ready"; work(ctx, c, g) != nil {
		g.Status.Phase = "Pending"
	}
	return later, c.Status().Update(ctx, g)
}

func setsItsOwnKindOfReady(ctx context.Context, c client.Client, g *gadget) (reconcile.Result, error) {
	cond := condition("Ready", work(ctx, c, g))
	ready := gadgetCondition{cond.Type, corev1.ConditionStatus(cond.Status), cond.Reason, cond.Message}
	if i := slices.IndexFunc(g.Status.Conditions, func(c gadgetCondition) bool { return c.Type == "Ready" }); i >= 0 {
		g.Status.Conditions[i] = ready
	} else {
		g.Status.Conditions = append(g.Status.Conditions, ready)
	}
	return later, c.Status().Update(ctx, g)
}

func TestStatusOfItsOwn(t *testing.T) {
	t.Parallel()
	type schema = apiextensionsv1.JSONSchemaProps
	text := schema{Type: "string"}
	s := rig.NewVariant(t, env, rig.Variant{Object: &gadget{}, List: &gadgetList{}, Unwatched: true, Status: func(status *schema) {
		status.Required, status.Default = []string{"count"}, &apiextensionsv1.JSON{Raw: []byte(`{"observedGeneration":-1,"count":0}`)}
		status.Properties["phase"] = text
		status.Properties["conditions"] = schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &schema{
			Type: "object", Properties: map[string]schema{"type": text, "status": text, "reason": text, "message": text},
		}}}
	}})
	together(t, map[string]habit[*gadget]{
		"a phase":                    {reconcile: setsAPhase, shows: "status.phase is Pending"},
		"a phase behind a predicate": {reconcile: setsAPhase, shows: "status.phase is Pending", filtered: true},
		"Ready":                      {reconcile: setsItsOwnKindOfReady, shows: "no input"},
		"Ready behind a predicate":   {reconcile: setsItsOwnKindOfReady, shows: "no input", filtered: true},
	}, func(t *testing.T, h habit[*gadget]) { sideBySide(t, s.Client, h) })
}

func TestSchemaThatRefusesMinusOneOutlivesARestart(t *testing.T) {
	t.Parallel()
	variant := rig.NewVariant(t, env, rig.Variant{Object: &testapi.Widget{}, List: &testapi.WidgetList{}, Unwatched: true, Status: func(status *apiextensionsv1.JSONSchemaProps) {
		status.Default = nil
		status.Properties["observedGeneration"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Minimum: new(1.0)}
	}})
	s := newSite(t, variant.Client, habit[widget]{reconcile: func(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
		if err := work(ctx, c, w); w.Labels["writes"] == "" || err == nil {
			return done, err
		}
		return done, cmp.Or(c.Status().Update(ctx, w), errors.New("it has written"))
	}}, true)
	require.NoError(t, s.Client.Create(t.Context(), s.obj))
	s.start()
	s.reaches(kstatus.InProgress, "no input")
	s.stop()
	s.Patch(s.obj, `{"metadata":{"labels":{"writes":"yes"}}}`)
	s.start()
	s.reaches(kstatus.InProgress, "it has written")
	assert.NotContains(t, s.verdicts.all(), string(kstatus.Failed))
}
