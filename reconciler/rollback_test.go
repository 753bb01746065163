package reconciler_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

// putBack is "kubectl replace" with an old export.
func putBack(export widget) func(widget) {
	return func(w widget) { w.Spec, w.Annotations = export.Spec, export.Annotations }
}

func TestKnownRecordsWinOverAnOldExport(t *testing.T) {
	backed := func(s *sim) progress.Store { return storage.Backed(inAnnotations(s), inMemory(s)) }
	eachStore(t, map[string]storeMaker{"annotations": inAnnotations, "backed": backed}, func(t *testing.T, f *fixture) {
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return errors.Join(p.Once(ctx, "plain", f.step("plain")), f.provisions(ctx, p, w),
				p.Each(ctx, "keys", []string{w.Spec.Size}, func(ctx context.Context, key string) error { return f.step(key)(ctx) }))
		})
		export := f.Settle()
		f.Edit(resize("large"))
		f.Settle()
		f.Edit(putBack(export))
		assert.Equal(t, "id-small", f.Settle().Status.ID)
		assert.Equal(t, []int{1, 3, 2}, []int{f.calls["plain"], f.calls["create"], f.calls["small"]})
	})
}

// owns says that the manager wrote the annotation.
func owns(manager, key string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "test.example.com/v1", FieldsType: "FieldsV1",
		FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:metadata":{"f:annotations":{"f:` + key + `":{}}}}`)},
	}
}

func TestOldExportAfterARestartIsToldByItsManager(t *testing.T) {
	for manager, tc := range map[string]struct {
		fields []metav1.ManagedFieldsEntry
		runs   int
	}{
		"another":            {[]metav1.ManagedFieldsEntry{owns("kubectl-replace", recordsKey)}, 2},
		"this one":           {[]metav1.ManagedFieldsEntry{owns(name, recordsKey), owns("kubectl", "other")}, 1},
		"both":               {[]metav1.ManagedFieldsEntry{owns(name, recordsKey), owns("argocd", recordsKey)}, 1},
		"before any managed": {[]metav1.ManagedFieldsEntry{owns("before-first-apply", recordsKey)}, 1},
		"stripped":           {nil, 1},
	} {
		f := &fixture{t: t, store: inAnnotations}
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return errors.Join(p.Once(ctx, "plain", f.step("plain")), f.provisions(ctx, p, w))
		}).Settle()
		f.Restart()
		f.Edit(func(w widget) { w.ManagedFields = tc.fields })
		f.Settle()
		assert.Equal(t, []int{1, tc.runs}, []int{f.calls["plain"], f.calls["create"]}, manager)
	}
}

func TestRefusalDoesNotBringBackASuccessThatWasRolledBack(t *testing.T) {
	f := &fixture{t: t, store: inAnnotations}
	export := f.start(f.provisions).Settle()
	f.Edit(resize("large"))
	f.Settle()
	f.Edit(func(w widget) {
		putBack(export)(w)
		w.ManagedFields = []metav1.ManagedFieldsEntry{owns("kubectl-replace", recordsKey)}
	})
	f.Restart()
	f.admit = func(w widget) error {
		if w.Status.ID == "id-small" {
			return invalid("status.id", w.Status.ID)
		}
		return nil
	}
	f.Advance(time.Minute)
	assert.NotEqual(t, progress.Succeeded, f.record("create").State, "a step is not done while its output is lost")

	f.admit = nil
	f.Restart()
	assert.Equal(t, "id-small", f.Settle().Status.ID)
}

func TestOwnWriteThatTimedOutIsNoRollback(t *testing.T) {
	f := &fixture{t: t, store: inAnnotations}
	f.start(f.provisions)
	f.atCall(patchObject, 2, func() error { return reconcilertest.Timeout })
	f.Settle()
	f.poke()
	assert.Equal(t, []int{1, 1}, []int{f.calls["create"], f.calls["paint"]})
}

func TestCheckpointAgreesWithItsRecords(t *testing.T) {
	upgraded := false
	f := newFixture(t).failing("new", errBoom)
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		if !upgraded {
			return nil
		}
		return errors.Join(p.Once(ctx, "new", f.step("new")), p.Once(ctx, "slow", func(ctx context.Context) error {
			f.expect(kstatus.InProgress, `step "new" failed`)
			return f.step("slow")(ctx)
		}, progress.Slow()))
	}).Settle()
	upgraded = true
	f.poke()
	assert.Equal(t, 1, f.calls["slow"])
}

func TestStalledEndsWhileItsOnlyStepRunsAgain(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.failing("slow", retry.Terminal(errBoom)).start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return p.Once(ctx, "slow", func(ctx context.Context) error {
				f.expect(kstatus.InProgress, `step "slow" is running`)
				return f.step("slow")(ctx)
			}, progress.Slow())
		}).Advance(time.Minute)
		f.expect(kstatus.Failed)
		f.Edit(annotate(retryKey, "1"))
		f.Advance(0)
		assert.Equal(t, 2, f.calls["slow"])
	})
}

func TestPassStopsOnceAnotherProcessHasJudgedALaterGeneration(t *testing.T) {
	var applied []string
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(p.Once(ctx, "first", f.step("first")), p.Ensure(ctx, "apply", func(context.Context) error {
			applied = append(applied, w.Spec.Size)
			return nil
		}))
	})
	f.atCall(patchStatus, 1, func() error {
		f.Edit(resize("large"))
		f.Edit(func(w widget) { _, _ = conditions.Conclude(w, nil) })
		return nil
	})
	f.Settle()
	assert.NotContains(t, applied, "small")
	assert.Contains(t, applied, "large")
}
