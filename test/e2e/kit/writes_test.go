package kit

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/test/internal/rig"
)

// account collects the answers to requests that no controller reacts to.
type account struct {
	*stage
	text string
}

// try makes a request about obj, and adds how it ended.
func (a *account) try(what string, obj client.Object, request func() error) {
	before := obj.GetResourceVersion()
	if err := request(); err != nil {
		a.text += fmt.Sprintf("%s: %s\n", what, apierrors.ReasonForError(err))
		return
	}
	a.text += fmt.Sprintf("%s: generation %d, written %t, has a UID %t\n", what, obj.GetGeneration(), obj.GetResourceVersion() != before, obj.GetUID() != "")
}

func (a *account) close() { a.note(func() string { return a.text }) }

func writes(s *stage) {
	ctx, a := s.t.Context(), &account{stage: s}
	defer a.close()
	planet := &testapi.Planet{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	// No controller for DaemonSets runs.
	set := &appsv1.DaemonSet{ObjectMeta: s.meta("set"), Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "set"}}, Template: podsOf("set", "v1"),
	}}
	cm := &corev1.ConfigMap{ObjectMeta: s.meta("cm")}
	for _, tc := range []struct {
		obj                  client.Object
		editSpec, editStatus func()
	}{
		{planet, func() { planet.Spec.Color += "red" }, func() { planet.Status.Count++ }},
		{set, func() { set.Spec.MinReadySeconds++ }, func() { set.Status.NumberMisscheduled++ }},
		{cm, func() { cm.Data = map[string]string{"n": cm.ResourceVersion} }, func() {}},
	} {
		obj := tc.obj
		twin := obj.DeepCopyObject().(client.Object)
		a.try("patch before create", obj, func() error { return s.Patch(ctx, obj, rig.Merge(`{}`)) })
		a.try("dry run", twin, func() error { return s.Create(ctx, twin.DeepCopyObject().(client.Object), client.DryRunAll) })
		a.try("create", obj, func() error { return s.Create(ctx, obj) })
		a.try("create again", twin, func() error { return s.Create(ctx, twin) })
		stale := obj.DeepCopyObject().(client.Object)
		a.try("label", obj, func() error { obj.SetLabels(map[string]string{"a": "b"}); return s.Update(ctx, obj) })
		a.try("update of nothing", obj, func() error { return s.Update(ctx, obj) })
		a.try("spec", obj, func() error { tc.editSpec(); return s.Update(ctx, obj) })
		a.try("status through the object", obj, func() error { tc.editStatus(); return s.Update(ctx, obj) })
		a.try("status", obj, func() error { tc.editStatus(); return s.Status().Update(ctx, obj) })
		a.try("spec through the status", obj, func() error { tc.editSpec(); return s.Status().Update(ctx, obj) })
		a.try("stale update", stale, func() error { return s.Update(ctx, stale) })
		a.try("stale patch", stale, func() error {
			return s.Patch(ctx, stale, client.MergeFromWithOptions(stale, client.MergeFromWithOptimisticLock{}))
		})
		a.try("strategic patch", obj, func() error {
			return s.Patch(ctx, obj, client.RawPatch(types.StrategicMergePatchType, []byte(`{"metadata":{"labels":{"c":"d"}}}`)))
		})
		a.try("failing test", obj, func() error {
			return s.Patch(ctx, obj, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"test","path":"/metadata/name","value":"other"}]`)))
		})
		a.try("finalizer", obj, func() error { return s.Patch(ctx, obj, rig.Merge(`{"metadata":{"finalizers":["example.com/a"]}}`)) })
		a.try("delete another UID", obj, func() error { return s.Delete(ctx, obj, client.Preconditions{UID: new(types.UID("other"))}) })
		s.must(s.Delete(ctx, obj))
		a.try("get while deleting", obj, func() error { return s.Get(ctx, client.ObjectKeyFromObject(obj), obj) })
		a.try("new finalizer", obj, func() error { return s.Patch(ctx, obj, rig.Merge(`{"metadata":{"finalizers":["example.com/b"]}}`)) })
		a.try("last finalizer", obj, func() error { return s.Patch(ctx, obj, rig.Merge(`{"metadata":{"finalizers":null}}`)) })
		a.try("delete when gone", obj, func() error { return s.Delete(ctx, obj) })
	}
}

// applier applies pieces of one object, and adds what describe says after each.
func (a *account) applier(obj *unstructured.Unstructured, describe func() string) func(manager, piece string, status bool, force ...client.ApplyOption) {
	return func(manager, piece string, status bool, force ...client.ApplyOption) {
		u := &unstructured.Unstructured{}
		a.must(yaml.Unmarshal([]byte(piece), &u.Object))
		u.SetGroupVersionKind(obj.GroupVersionKind())
		u.SetNamespace(obj.GetNamespace())
		u.SetName(obj.GetName())
		opts := new(client.ApplyOptions).ApplyOptions(append(force, client.FieldOwner(manager)))
		a.try(manager+" applies "+piece, obj, func() (err error) {
			if config := client.ApplyConfigurationFromUnstructured(u); status {
				err = a.Status().Apply(a.t.Context(), config, &client.SubResourceApplyOptions{ApplyOptions: *opts})
			} else {
				err = a.Apply(a.t.Context(), config, opts)
			}
			a.must(client.IgnoreNotFound(a.Get(a.t.Context(), client.ObjectKeyFromObject(obj), obj)))
			return err
		})
		a.text += "  " + describe() + "\n"
	}
}

// column returns one field of each item in a list.
func column(u *unstructured.Unstructured, field string, path ...string) (values []string) {
	items, _, _ := unstructured.NestedSlice(u.Object, path...)
	for _, item := range items {
		values = append(values, fmt.Sprint(item.(map[string]any)[field]))
	}
	return values
}

func appliesToBuiltIn(s *stage) {
	a, set := &account{stage: s}, &unstructured.Unstructured{}
	defer a.close()
	set.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	set.SetNamespace(s.namespace)
	set.SetName("set")
	apply := a.applier(set, func() string {
		return fmt.Sprint(set.GetLabels(), column(set, "image", "spec", "template", "spec", "containers"))
	})
	whole := func(labels, image string) string {
		return `{metadata: {labels: ` + labels + `}, spec: {selector: {matchLabels: {app: set}}, template: {metadata: {labels: {app: set}}, spec: {containers: [{name: main, image: ` + image + `}]}}}}`
	}
	apply("", whole("{a: b}", "v1"), false)
	apply("operator", whole("{a: b}", "v1"), false)
	apply("operator", whole("{a: b}", "v1"), false)
	apply("mesh", `{spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}}`, false)
	apply("operator", whole("{c: d}", "v2"), false)
	apply("mesh", `{metadata: {labels: {c: other}}}`, false)
	apply("mesh", `{metadata: {labels: {c: other}}}`, false, client.ForceOwnership)
	a.try("a patch takes a field", set, func() error {
		return s.Patch(s.t.Context(), set, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"hotfix"}]}}}}`)))
	})
	apply("operator", whole("{}", "v2"), false)
	apply("operator", whole("{}", "v2"), false, client.ForceOwnership)
}

func appliesToCustom(s *stage) {
	a, planet := &account{stage: s}, &unstructured.Unstructured{}
	defer a.close()
	planet.SetGroupVersionKind(testapi.PlanetKind)
	planet.SetName(s.namespace + "-applied")
	apply := a.applier(planet, func() string {
		return fmt.Sprint(planet.Object["spec"], planet.GetFinalizers(), column(planet, "type", "status", "conditions"))
	})
	condition := func(name string) string {
		return `{status: {conditions: [{type: ` + name + `, status: "True", reason: Set, message: "", lastTransitionTime: "2030-01-01T00:00:00Z"}]}}`
	}
	apply("one", condition("First"), true)
	planet.Object["spec"] = map[string]any{"size": "small"}
	a.try("create", planet, func() error { return s.Create(s.t.Context(), planet) })
	apply("one", condition("First"), true)
	apply("two", condition("Second"), true)
	apply("one", `{status: {count: 1}, spec: {color: red}}`, true)
	apply("one", `{spec: {size: large}}`, false)
	apply("one", `{metadata: {finalizers: [example.com/a]}, spec: {keys: [a], data: {a: b}}}`, false)
	apply("two", `{metadata: {finalizers: [example.com/b]}, spec: {data: {c: d}}}`, false)
	apply("two", `{spec: {keys: [b]}}`, false)
	apply("one", `{spec: {color: red}}`, false)
}
