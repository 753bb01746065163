package ctrlruntime_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/storage"
)

func TestAdoptedFunctionThatCopiesItsAnnotationsRollsNothingOut(t *testing.T) {
	// templates returns the annotations of each version of the pod template.
	templates := func(store progress.Store) (all []map[string]string) {
		m, clock := newManager(), clocktesting.NewFakePassiveClock(time.Now())
		require.NoError(t, appsv1.AddToScheme(m.GetScheme()))
		w, _ := m.widget(t)
		w.Annotations = map[string]string{"team": "a"}
		require.NoError(t, m.client.Update(ctx, w))

		var outcome error
		r, err := ctrlruntime.Adopt(m, "widgets.example.com", func(ctx context.Context, w widget) (reconcile.Result, error) {
			d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
			did, err := controllerutil.CreateOrUpdate(ctx, m.client, d, func() error {
				d.Spec.Template.Annotations = maps.Clone(w.Annotations)
				return nil
			})
			if assert.NoError(t, err) && did != controllerutil.OperationResultNone {
				all = append(all, d.Spec.Template.Annotations)
			}
			return reconcile.Result{}, outcome
		}, reconciler.Options[widget]{Store: store, Clock: clock})
		require.NoError(t, err)

		for _, outcome = range []error{nil, errBoom, errBoom, errBoom, nil, nil} {
			clock.SetTime(clock.Now().Add(time.Hour))
			_, err := r.Reconcile(ctx, request)
			require.NoError(t, err)
			_, verdict := m.widget(t)
			require.Equal(t, map[bool]kstatus.Status{true: kstatus.Current, false: kstatus.InProgress}[outcome == nil], verdict.Status)
		}
		return all
	}
	assert.Equal(t, []map[string]string{{"team": "a"}}, templates(nil))
	assert.Greater(t, len(templates(storage.Annotations())), 1, "records in an annotation do reach the template")
}
