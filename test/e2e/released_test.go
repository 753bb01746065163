package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	bucketv1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/cluster"
	"github.com/headway/headway/test/internal/rig"
)

func readReleased[V any](t *testing.T, name string) (value V) {
	data, err := os.ReadFile(cluster.Path("testdata", "records", "v1", name))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &value))
	return value
}

// newReleased returns a scene whose Widgets are Buckets with the released schema, and one of them.
func newReleased(t *testing.T) (*rig.Scene, *bucketv1.Bucket) {
	crd := readReleased[apiextensionsv1.CustomResourceDefinition](t, "bucket-crd.yaml")
	s := rig.NewVariant(t, env, rig.Variant{
		Object: &bucketv1.Bucket{}, List: &bucketv1.BucketList{},
		Version: func(v *apiextensionsv1.CustomResourceDefinitionVersion) { *v = crd.Spec.Versions[0] },
	})
	b := &bucketv1.Bucket{ObjectMeta: s.Meta("w"), Spec: bucketv1.BucketSpec{Region: "eu", Policy: "private"}}
	s.Create(b)
	return s, b
}

func TestReleasedRecordsGoOnUnderTheReleasedCRD(t *testing.T) {
	t.Parallel()
	s, b := newReleased(t)
	ledger := readReleased[testapi.Widget](t, "status.yaml").Status.Progress["widgets.example.com"]
	ledger.Object, ledger.UID = s.Kind.GroupKind().String()+"/"+s.Namespace+"/w", string(b.UID)
	// The file has a placeholder. The released digest is of the input, the object's name and the step's.
	ledger.Steps[1].InputDigest = text.Digest([]byte(`["eu",2]` + "\x00" + s.Namespace + "\x00w\x00create\x00"))
	records, err := json.Marshal(progress.Status{s.Controller: ledger})
	require.NoError(t, err)
	s.PatchStatus(b, `{"progress":`+string(records)+`}`)
	require.Equal(t, ledger, b.Status.Progress[s.Controller])

	p, unfinished := s.Process(rig.ControllerRuntime), []string{"dns", "migrate", "policy", "rotate"}
	rig.Run(p, reconciler.Options[*bucketv1.Bucket]{Reconcile: func(ctx context.Context, p *reconciler.Pass, b *bucketv1.Bucket) error {
		var result struct{ ID string }
		errs := []error{p.Once(ctx, "create", s.Steps.Handler("create"), progress.Input(b.Spec.Region, 2), progress.Result(&result))}
		assert.Equal(t, "b-1", result.ID)
		for _, step := range unfinished {
			errs = append(errs, p.Once(ctx, step, s.Steps.Handler(step)))
		}
		return errors.Join(append(errs, p.Each(ctx, "users", []string{"ann/ops"}, s.Steps.Do))...)
	}})
	s.Await(b, kstatus.Current)
	p.AwaitQuiet()

	assert.Zero(t, s.Steps.Count("create"))
	for _, step := range append(unfinished, "ann/ops") {
		assert.Equal(t, 1, s.Steps.Count(step), step)
	}
	assert.NotContains(t, s.History.Statuses(b), kstatus.Failed)
	assert.Empty(t, refusals(p))
}

func TestReleasedCRDTakesAllThatStepsStore(t *testing.T) {
	t.Parallel()
	s, b := newReleased(t)
	start := func() *rig.Process {
		p := s.Process(rig.ControllerRuntime)
		rig.Run(p, reconciler.Options[*bucketv1.Bucket]{
			Policy:    retry.Policy{Delay: rig.Brisk.Delay, MaxDelay: rig.Brisk.MaxDelay, Deadline: time.Hour},
			Reconcile: everyKindOfStep(s),
			Cleanup: func(ctx context.Context, p *reconciler.Pass, _ *bucketv1.Bucket) error {
				return p.Once(ctx, "scrap", s.Steps.Handler("scrap"))
			},
		})
		return p
	}
	s.Steps.Set("mirror", retry.Terminal(errors.New("no mirror")))
	s.Steps.Set("dns", retry.Waiting(errors.New("propagating")))
	s.Steps.Set("policy", retry.Transient(errors.New("throttled"), retry.After(200*time.Millisecond)))
	first := start()
	s.Await(b, kstatus.InProgress, "throttled")
	s.Annotate(b, "paused", "true")
	s.AwaitCondition(b, "Paused", metav1.ConditionTrue)
	s.Steps.Set("policy", nil)
	s.Steps.Set("dns", nil)
	s.Annotate(b, "paused", "false")
	s.Await(b, kstatus.Current)
	s.Steps.Set("create", errors.New("no room"))
	s.Patch(b, `{"spec":{"region":"us"}}`)
	s.Await(b, kstatus.InProgress, "no room")
	s.Steps.Set("create", nil)
	s.Patch(b, `{"spec":{"region":"eu"}}`)
	s.Await(b, kstatus.Current)
	first.AwaitQuiet()
	first.Stop()

	counts := func() []int {
		return []int{s.Steps.Count("create"), s.Steps.Count("disk"), s.Steps.Count("policy"), s.Steps.Count("ann")}
	}
	before, second := counts(), start()
	second.AwaitQuiet()
	assert.Equal(t, before, counts(), "a restart reruns nothing")
	s.Steps.Set("scrap", errors.New("in use"))
	s.Delete(b)
	s.AwaitCalls("scrap", 2)
	s.Get(b)
	assert.NotContains(t, s.History.Statuses(b), kstatus.Failed)
	assert.True(t, slices.ContainsFunc(b.Status.Progress[s.Controller].Steps, progress.Record.IsNote), "no note was stored")
	assert.Empty(t, slices.Concat(refusals(first), refusals(second)))
}

func everyKindOfStep(s *rig.Scene) reconciler.Func[*bucketv1.Bucket] {
	return func(ctx context.Context, p *reconciler.Pass, b *bucketv1.Bucket) error {
		id, region := "b-1", progress.Input(b.Spec.Region)
		_ = p.Once(ctx, "mirror", s.Steps.Handler("mirror"), progress.Optional())
		if err := p.Once(ctx, "create", func(ctx context.Context) error {
			return errors.Join(s.Steps.Do(ctx, "create"), p.Once(ctx, "disk", s.Steps.Handler("disk"), region))
		}, region, progress.Slow(), progress.KeepInput(), progress.Result(&id)); err != nil {
			return err
		}
		return errors.Join(
			p.Once(ctx, "policy", s.Steps.Handler("policy"), progress.Input(b.Spec.Region, b.Spec.Policy), progress.Batched()),
			p.Ensure(ctx, "dns", s.Steps.Handler("dns")),
			p.Once(ctx, "rotate", s.Steps.Handler("rotate"), progress.Every(time.Hour)),
			p.Each(ctx, "users", []string{"ann"}, s.Steps.Do, region),
			p.Each(ctx, "founders", []string{"bob"}, s.Steps.Do, progress.AlreadyDone(true)),
		)
	}
}
