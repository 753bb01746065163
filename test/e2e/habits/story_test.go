package habits

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/kstatus"
)

var errNoInput = errors.New("there is no input")

// work is every controller's job: once the ConfigMap "input" exists, it keeps the object's color
// and annotations in the ConfigMap "child".
func work(ctx context.Context, c client.Client, obj client.Object) error {
	if err := findInput(ctx, c, obj); err != nil {
		return err
	}
	child := childOf(obj)
	_, err := controllerutil.CreateOrUpdate(ctx, env.Client, child, func() error {
		child.Annotations, child.Data = maps.Clone(obj.GetAnnotations()), map[string]string{"color": shape.Scalar(obj, "spec", "color")}
		return nil
	})
	return err
}

func findInput(ctx context.Context, c client.Client, obj client.Object) error {
	err := c.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: "input"}, &corev1.ConfigMap{})
	if apierrors.IsNotFound(err) {
		return errNoInput
	}
	return err
}

func childOf(obj client.Object) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: "child"}}
}

// sideBySide takes a plain and a wrapped controller through the same story, and returns the wrapped one's site.
func sideBySide[T client.Object](t *testing.T, c client.Client, h habit[T]) *site[T] {
	plain, wrapped := newSite(t, c, h, false), newSite(t, c, h, true)
	both := func(step func(*site[T])) { step(plain); step(wrapped) }
	want := []string{"InProgress"}
	expect := func(more ...string) {
		t.Helper()
		wrapped.settles()
		want = append(want, more...)
		assert.Equal(t, want, slices.Compact(wrapped.verdicts.all()))
	}
	restart := func(s *site[T]) { s.stop(); s.start() }

	both(func(s *site[T]) {
		s.obj.SetAnnotations(map[string]string{"team": "a"})
		s.Create(s.obj)
		s.Patch(s.obj, `{"spec":{"color":"red"}}`)
		s.start()
		s.reaches(kstatus.InProgress, s.shows)
	})
	expect()
	both(restart)
	expect()

	both(func(s *site[T]) { s.Create(s.configMap("input")); s.paints("red"); s.reaches(kstatus.Current) })
	both(restart)
	expect("Current")

	both(func(s *site[T]) {
		s.Patch(s.obj, `{"spec":{"color":"blue"}}`)
		s.paints("blue")
		s.reaches(kstatus.Current)
	})
	expect("InProgress", "Current")

	both(func(s *site[T]) {
		if s.Delete(s.configMap("input")); s.guarded {
			s.stop()
			s.Patch(s.obj, `{"spec":{"size":"large"}}`)
			s.start()
		}
		s.reaches(kstatus.InProgress, s.shows)
	})
	expect("InProgress")
	both(func(s *site[T]) { s.Create(s.configMap("input")); s.reaches(kstatus.Current) })
	if !h.braked {
		expect("Current")
		assert.Less(t, len(wrapped.verdicts.all()), 40, "versions of the object")
	}

	both(func(s *site[T]) { s.Delete(s.obj); s.AwaitGone(s.obj) })
	wrapped.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, plain.effects.all(), wrapped.effects.all(), "the versions of the child")
		assert.GreaterOrEqual(c, len(plain.effects.all()), 2)
	})
	assert.Equal(t, plain.priority.Load(), wrapped.priority.Load())
	return wrapped
}
