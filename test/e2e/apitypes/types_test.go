package apitypes

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	ackv1alpha1 "github.com/aws-controllers-k8s/runtime/apis/core/v1alpha1"
	certmanagerutil "github.com/cert-manager/cert-manager/pkg/api/util"
	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	crossplanev2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	knativeapis "knative.dev/pkg/apis"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Providers still have its conditions.
	clusterv1beta2 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterconditions "sigs.k8s.io/cluster-api/util/conditions"
	oldclusterconditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions" //nolint:staticcheck // The helpers of v1beta1.
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/foreign"
	"github.com/headway/headway/test/internal/rig"
)

func TestKnative(t *testing.T) {
	reachesEachVerdict(t, func(o *foreign.Knative, name string) bool {
		return o.Status.GetCondition(knativeapis.ConditionType(name)).IsTrue()
	})
}

func TestCrossplane(t *testing.T) {
	reachesEachVerdict(t, func(o *foreign.Crossplane, name string) bool {
		c := o.Status.GetCondition(crossplanev2.ConditionType(name))
		return c.Status == "True" && c.ObservedGeneration == o.Status.GetObservedGeneration()
	})
}

func TestCertManager(t *testing.T) {
	reachesEachVerdict(t, func(o *foreign.CertManager, name string) bool {
		return certmanagerutil.CertificateHasConditionWithObservedGeneration(&certmanagerv1.Certificate{Status: o.Status.CertificateStatus},
			certmanagerv1.CertificateCondition{Type: certmanagerv1.CertificateConditionType(name), Status: "True", ObservedGeneration: o.Generation})
	})
}

// ACK's helpers would bring in the AWS SDK, so this reads the fields as they do.
func TestACK(t *testing.T) {
	reachesEachVerdict(t, func(o *foreign.ACK, name string) bool {
		return slices.ContainsFunc(o.Status.Conditions, func(c *ackv1alpha1.Condition) bool { return string(c.Type) == name && c.Status == "True" })
	})
}

func TestClusterAPIV1Beta1(t *testing.T) {
	reachesEachVerdict(t, func(o *foreign.OldClusterAPI, name string) bool {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		return err == nil && oldclusterconditions.IsTrue(oldclusterconditions.UnstructuredGetter(&unstructured.Unstructured{Object: fields}), clusterv1beta1.ConditionType(name))
	})
}

func TestClusterAPIV1Beta2(t *testing.T) {
	reachesEachVerdict(t, func(o *foreign.ClusterAPI, name string) bool {
		return clusterconditions.IsTrue(&clusterv1beta2.MachineSet{Status: o.Status}, name)
	})
}

// reachesEachVerdict takes an object through the pass from new to Ready, Stalled,
// Reconciling and back. isTrue reads a condition in the way of the type's own project.
func reachesEachVerdict[O any, T pointerTo[O]](t *testing.T, isTrue func(T, string) bool) {
	t.Parallel()
	s := rig.NewVariant(t, env, rig.Variant{Object: shape.New[T](), List: &list[O, T]{}, Status: func(status *schemaProps) {
		*status = generatedStatus(t, reflect.TypeFor[O]().Name())
		followAdvice(t, status)
	}})
	u := unstructuredWidget(s)
	s.Create(u)
	s.Await(u, kstatus.InProgress)

	p := s.Process(rig.ControllerRuntime)
	rig.Run(p, reconciler.Options[T]{
		Store: storage.Annotations(),
		Ready: []conditions.Requirement{{Type: "Built"}},
		Reconcile: func(ctx context.Context, p *reconciler.Pass, obj T) error {
			err := p.Ensure(ctx, "build", func(context.Context) error {
				return map[string]error{
					"bad":  retry.Terminal(errors.New("no such color")),
					"slow": retry.Waiting(errors.New("drying")),
				}[shape.Scalar(obj, "spec", "color")]
			})
			if shape.Scalar(obj, "spec", "color") == "long" { // Cluster API v1beta1 allows 10,240 characters.
				err = retry.Terminal(errors.New("too long " + strings.Repeat("x", 20000)))
			}
			_, setErr := conditions.Set(obj, conditions.FromError("Built", err))
			return errors.Join(err, setErr)
		},
	})
	for _, stage := range []struct {
		color, condition, message string
		verdict                   kstatus.Status
	}{
		{"red", conditions.Ready, "", kstatus.Current},
		{"bad", conditions.Stalled, "no such color", kstatus.Failed},
		{"slow", conditions.Reconciling, "drying", kstatus.InProgress},
		{"long", conditions.Stalled, "too long", kstatus.Failed},
		{"blue", conditions.Ready, "", kstatus.Current},
	} {
		s.Patch(u, `{"spec":{"color":"`+stage.color+`"}}`)
		s.Await(u, stage.verdict, stage.message)
		p.AwaitQuiet()
		obj := shape.New[T]()
		require.NoError(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(u), obj))
		for _, name := range []string{conditions.Ready, conditions.Stalled, conditions.Reconciling} {
			assert.Equal(t, name == stage.condition, isTrue(obj, name), "%s while %s", name, stage.color)
		}
		assert.Empty(t, kstatus.Check(obj))
		assert.Equal(t, stage.verdict == kstatus.Current, kstatus.AllCurrent(obj) == nil)

		writes := len(p.Writes())
		p.Poke(obj)
		assert.Len(t, p.Writes(), writes, "a further pass while %s", stage.color)
	}
}

func generatedStatus(t *testing.T, kind string) schemaProps {
	data, err := os.ReadFile(cluster.Path("test", "internal", "foreign", "crd.yaml"))
	require.NoError(t, err)
	for document := range strings.SplitSeq(string(data), "---\n") {
		var crd apiextensionsv1.CustomResourceDefinition
		require.NoError(t, yaml.Unmarshal([]byte(document), &crd))
		if crd.Spec.Names.Kind == kind {
			return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"]
		}
	}
	require.FailNow(t, "no CRD for "+kind)
	return schemaProps{}
}

type pointerTo[O any] interface {
	*O
	client.Object
}

type list[O any, T pointerTo[O]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []O `json:"items"`
}

func (l *list[O, T]) DeepCopyObject() runtime.Object {
	clone := &list[O, T]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *T(&l.Items[i]).DeepCopyObject().(T))
	}
	return clone
}
