package reconcilertest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

// How writes, deletions and server-side apply compare with a real server is in test/e2e/kit.

func TestParentFollowsItsDeploymentThroughAnImageChange(t *testing.T) {
	s := start(t, config(rollsOut))
	assert.Equal(t, kstatus.InProgress, verdictOf(s.Advance(0)))
	s.Play(kstatus.Current)
	assert.Equal(t, kstatus.Current, verdictOf(s.Advance(0)))

	s.Edit(resize("large"))
	assert.Equal(t, kstatus.InProgress, verdictOf(s.Advance(time.Minute)), "nothing has rolled out")
	s.Play(kstatus.Failed)
	assert.Equal(t, kstatus.Failed, verdictOf(s.Advance(0)))
	s.Edit(resize("medium"))
	s.Advance(0)
	s.Play(kstatus.Current)
	assert.Equal(t, kstatus.Current, verdictOf(s.Advance(0)))

	s.Delete()
	assert.False(t, exists(s, &appsv1.Deployment{ObjectMeta: named("w")}))
}

func foreign() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "other.example.com/v1", "kind": "Gadget", "metadata": map[string]any{"namespace": "default", "name": "c"},
	}}
}

func TestPlayGivesEachKindItsVerdict(t *testing.T) {
	type verdicts = [3]kstatus.Status
	usual := verdicts{kstatus.InProgress, kstatus.Current, kstatus.Failed}
	for name, tc := range map[string]struct {
		child client.Object
		want  verdicts
	}{
		"Deployment":   {&appsv1.Deployment{ObjectMeta: named("c")}, usual},
		"StatefulSet":  {&appsv1.StatefulSet{ObjectMeta: named("c")}, verdicts{kstatus.InProgress, kstatus.Current, kstatus.InProgress}},
		"Job":          {&batchv1.Job{ObjectMeta: named("c")}, verdicts{kstatus.Current, kstatus.Current, kstatus.Failed}}, // cli-utils calls a running Job Current.
		"typed":        {&testapi.Planet{ObjectMeta: metav1.ObjectMeta{Name: "c"}}, usual},
		"unstructured": {foreign(), usual},
	} {
		for i, to := range usual {
			t.Run(name+" "+string(to), func(t *testing.T) {
				s, child := start(t, config(idle)), tc.child.DeepCopyObject().(client.Object)
				require.NoError(t, s.Client().Create(background, child))
				s.Play(kstatus.InProgress)
				s.Play(to, child)
				require.True(t, exists(s, child))
				assert.Equal(t, tc.want[i], verdictOf(child))

				version := child.GetResourceVersion()
				s.Advance(time.Minute)
				s.Play(to, child)
				require.True(t, exists(s, child))
				assert.Equal(t, version, child.GetResourceVersion(), "playing the same again writes nothing")
			})
		}
	}
}

func TestOldPodsStayReadyDuringARollout(t *testing.T) {
	s, d := start(t, config(idle)), &appsv1.Deployment{ObjectMeta: named("c")}
	require.NoError(t, s.Client().Create(background, d))
	s.Play(kstatus.Current)
	require.True(t, exists(s, d))
	d.Spec.Template.Spec.ServiceAccountName = "other"
	require.NoError(t, s.Client().Update(background, d))
	for _, to := range []kstatus.Status{kstatus.InProgress, kstatus.Failed, kstatus.Current} {
		s.Play(to)
		require.True(t, exists(s, d))
		assert.Equal(t, to, verdictOf(d))
		assert.EqualValues(t, 1, d.Status.ReadyReplicas)
	}
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	require.NoError(t, s.Client().Update(background, d))
	s.Play(kstatus.InProgress)
	require.True(t, exists(s, d))
	assert.Zero(t, d.Status.ReadyReplicas)
}

func TestMisuseWithChildrenIsNamed(t *testing.T) {
	with := func(child client.Object, then func(s *sim)) func(t reconcilertest.TB) {
		return func(t reconcilertest.TB) {
			s := start(t, config(idle))
			require.NoError(t, s.Client().Create(background, child))
			then(s)
		}
	}
	job, service := &batchv1.Job{ObjectMeta: named("c")}, &corev1.Service{ObjectMeta: named("c")}
	for want, test := range map[string]func(t reconcilertest.TB){
		"Job default/c Current: it does not exist": with(foreign(), func(s *sim) { s.Play(kstatus.Current, job) }),
		"it has finished":                          with(job, func(s *sim) { s.Play(kstatus.Failed); s.Play(kstatus.Current); s.Play(kstatus.Current, job) }),
		"write its status with Client().Status()":  with(service, func(s *sim) { s.Play(kstatus.Current, service) }),
		"the controller under test reconciles it":  with(foreign(), func(s *sim) { s.Play(kstatus.Current, s.Object()) }),
		"use kstatus.InProgress":                   with(foreign(), func(s *sim) { s.Play(kstatus.Terminating) }),
		"must be called in Config.Options":         with(foreign(), func(s *sim) { s.Watch(service, usersOf(s)) }),
		"call Sim.Play in Config.Others":           func(t reconcilertest.TB) { start(t, config(rollsOut)).Settle() },
	} {
		assert.Contains(t, failuresOf(test), want)
	}
}

// usersOf maps an object to the Widgets whose color is its name.
func usersOf(s *sim) func(context.Context, client.Object) []reconcile.Request {
	return func(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
		var users testapi.WidgetList
		_ = s.Client().List(ctx, &users, client.MatchingFields{"color": obj.GetName()}) // A failure brings no pass, which the test sees.
		for _, w := range users.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&w)})
		}
		return requests
	}
}

func TestEventsReachOnlyOwnersAndWatchers(t *testing.T) {
	var passes []string
	s := reconcilertest.New(t, changed(config(func(_ context.Context, _ *sim, _ *reconciler.Pass, w widget) error {
		passes = append(passes, w.Name)
		return nil
	}), func(s *sim, _ *reconciler.Options[widget]) {
		require.NoError(t, s.IndexField(background, &testapi.Widget{}, "color", func(obj client.Object) []string { return []string{obj.(widget).Spec.Color} }))
		s.Watch(&corev1.Secret{}, usersOf(s))
	}))
	for name, color := range map[string]string{"a": "red", "b": "red", "c": "blue"} {
		s.Create(&testapi.Widget{ObjectMeta: named(name), Spec: testapi.Spec{Color: color}})
	}
	s.Restart()
	s.Settle()
	c := s.For(&testapi.Widget{ObjectMeta: named("c")}).Object()
	for _, tc := range []struct {
		obj  client.Object
		want []string
	}{
		{&corev1.Secret{ObjectMeta: named("red")}, []string{"a", "b"}},
		{&corev1.Secret{ObjectMeta: named("green")}, nil},
		{&corev1.ConfigMap{ObjectMeta: named("red")}, nil},
		{&corev1.ConfigMap{ObjectMeta: ownedBy(c, "child")}, []string{"c"}},
	} {
		for _, write := range []func() error{
			func() error { return s.Client().Create(background, tc.obj) },
			func() error { return s.Client().Delete(background, tc.obj) },
		} {
			passes = nil
			require.NoError(t, write())
			s.Settle()
			assert.Equal(t, tc.want, passes)
		}
	}
}

func TestEachObjectHasItsOwnRecordsAndChildren(t *testing.T) {
	c := changed(config(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
		var all testapi.WidgetList
		if err := s.Client().List(ctx, &all, client.InNamespace("default")); err != nil {
			return err
		}
		w.Status.Count = int64(len(all.Items))
		return p.Ensure(ctx, "rollout", func(ctx context.Context) error { return rollsOut(ctx, s, p, w) })
	}), func(s *sim, opts *reconciler.Options[widget]) {
		opts.Store = storage.ConfigMap(s.ConfigMaps, storage.ConfigMapOptions{})
	})
	a, other := start(t, c), &testapi.Widget{ObjectMeta: named("b"), Spec: testapi.Spec{Size: "small"}}
	a.Create(other)
	b := a.For(other)
	a.Advance(0)
	a.Play(kstatus.Current, &appsv1.Deployment{ObjectMeta: named("w")})
	assert.Equal(t, kstatus.Current, verdictOf(a.Advance(0)))
	assert.Equal(t, kstatus.InProgress, verdictOf(b.Object()))
	assert.Equal(t, int64(2), b.Object().Status.Count)
	assert.NotContains(t, b.Timeline().String(), "Current")

	a.Delete()
	assert.Nil(t, a.Advance(0))
	assert.False(t, exists(a, &appsv1.Deployment{ObjectMeta: named("w")}))
	assert.NotEmpty(t, b.Records().Steps)
	a.Play(kstatus.Current)
	assert.Equal(t, kstatus.Current, verdictOf(b.Settle()))
}

func TestSettleNamesTheObjectThatDoesNot(t *testing.T) {
	assert.Contains(t, failuresOf(func(t reconcilertest.TB) {
		s := start(t, config(rollsOut))
		s.Create(&testapi.Widget{ObjectMeta: named("b")})
		s.Advance(0)
		s.Play(kstatus.Current, &appsv1.Deployment{ObjectMeta: named("w")})
		s.Settle()
	}), "(Widget default/b)")
}

func TestListsOfAnyFormSelect(t *testing.T) {
	s := start(t, config(idle))
	c := s.Client()
	for _, name := range []string{"b", "a", "c"} {
		gadget := foreign()
		gadget.SetName(name)
		gadget.SetLabels(map[string]string{"last": map[string]string{"c": "yes"}[name]})
		require.NoError(t, c.Create(background, gadget))
	}
	names := func(r client.Reader, opts ...client.ListOption) (names []string) {
		whole, partial := &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{}
		for _, list := range []client.ObjectList{whole, partial} {
			list.GetObjectKind().SetGroupVersionKind(foreign().GroupVersionKind().GroupVersion().WithKind("GadgetList"))
			require.NoError(t, r.List(background, list, opts...))
		}
		require.Len(t, partial.Items, len(whole.Items))
		for _, item := range whole.Items {
			names = append(names, item.GetName())
		}
		return names
	}
	assert.Equal(t, []string{"a", "b", "c"}, names(c))
	assert.Empty(t, names(c, client.InNamespace("other")))
	assert.Equal(t, []string{"b"}, names(s.APIReader(), client.MatchingFields{"metadata.name": "b"}))
	require.NoError(t, c.DeleteAllOf(background, foreign(), client.InNamespace("default"), client.MatchingLabels{"last": "yes"}))
	assert.Equal(t, []string{"a", "b"}, names(c))

	assert.ErrorContains(t, c.List(background, &corev1.PodList{}, client.MatchingFields{"owner": "w"}), "add it with Sim.IndexField")
	assert.False(t, scheme.Recognizes(foreign().GroupVersionKind()), "the test's scheme is left alone")
}

func TestScaleAndEvictionReachTheServer(t *testing.T) {
	s := start(t, config(idle))
	c, d, pod := s.Client(), &appsv1.Deployment{ObjectMeta: named("d")}, &corev1.Pod{ObjectMeta: named("p")}
	require.NoError(t, c.Create(background, d))
	require.NoError(t, c.Create(background, pod))

	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
	require.NoError(t, c.SubResource("scale").Update(background, d, client.WithSubResourceBody(scale)))
	assert.Equal(t, int64(2), d.Generation)
	scale = &autoscalingv1.Scale{}
	require.NoError(t, c.SubResource("scale").Get(background, d, scale))
	assert.Equal(t, int32(3), scale.Spec.Replicas)

	require.NoError(t, c.SubResource("eviction").Create(background, pod, &policyv1.Eviction{}))
	assert.False(t, exists(s, pod))
}

func TestOnlyTheTestCanCreateAChildWithAStatus(t *testing.T) {
	running := func(name string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: named(name), Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	}
	theirs, ours := running("theirs"), running("ours")
	s := start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, _ widget) error {
		return client.IgnoreAlreadyExists(s.Client().Create(ctx, running("theirs")))
	}))
	ours.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "left-out", UID: "made-up"}}
	require.NoError(t, s.Client().Create(background, ours))
	s.Settle()
	require.True(t, exists(s, theirs) && exists(s, ours))
	assert.Empty(t, theirs.Status.Phase)
	assert.Equal(t, corev1.PodRunning, ours.Status.Phase)
}

func TestPlayReachesAnObjectWhoseMainControllerIsAnother(t *testing.T) {
	type deployment = *appsv1.Deployment
	s := reconcilertest.New(t, reconcilertest.Config[deployment]{Scheme: scheme, Options: func(*reconcilertest.Sim[deployment]) reconciler.Options[deployment] {
		return reconciler.Options[deployment]{
			Name: "announcer.example.com", Mode: reconciler.ProgressOnly(), Store: storage.Annotations(),
			Reconcile: func(context.Context, *reconciler.Pass, deployment) error { return nil },
		}
	}})
	s.Create(&appsv1.Deployment{ObjectMeta: named("web")})
	s.Play(kstatus.Current, s.Settle())
	assert.Equal(t, kstatus.Current, verdictOf(s.Settle()))
}

func TestUIDsAreUUIDsThatStartDifferently(t *testing.T) {
	s, starts := start(t, config(idle)), map[string]bool{}
	for _, name := range []string{"a", "b", "c"} {
		cm := &corev1.ConfigMap{ObjectMeta: named(name)}
		require.NoError(t, s.Client().Create(background, cm))
		require.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, string(cm.UID))
		starts[string(cm.UID[:5])] = true
	}
	assert.Len(t, starts, 3)
}
