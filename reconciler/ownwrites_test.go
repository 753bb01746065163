package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

// appliesSize notes a size in the status before it does the work, and saves that last. The
// work after the save is counted as "announce".
func (f *fixture) appliesSize(onConflict func(error) (time.Duration, error)) legacy {
	return func(ctx context.Context, w widget) (time.Duration, error) {
		if w.Status.Size == w.Spec.Size {
			return 0, nil
		}
		w.Status.Size = w.Spec.Size
		if err := f.step("apply")(ctx); err != nil {
			return 0, err
		}
		if err := f.Client().Status().Update(ctx, w); err != nil {
			return onConflict(err)
		}
		return 0, f.step("announce")(ctx)
	}
}

func returned(err error) (time.Duration, error) { return 0, err }

func TestWhatAFunctionDoesNotSaveAfterAnErrorStaysUnsaved(t *testing.T) {
	f := newFixture(t)
	f.adopt(f.appliesSize(returned)).Settle()
	f.failing("apply", errBoom).Edit(resize("large"))
	assert.Equal(t, "small", f.Advance(time.Minute).Status.Size)
	f.expect(kstatus.InProgress, "boom")
	assert.Equal(t, "large", f.failing("apply", nil).Settle().Status.Size)
	assert.Equal(t, 2, f.calls["announce"])
}

func TestFunctionsRefusedWriteIsNotMadeForIt(t *testing.T) {
	for name, onConflict := range map[string]func(error) (time.Duration, error){
		"returned":  returned,
		"as text":   func(err error) (time.Duration, error) { return 0, fmt.Errorf("saving: %s", err.Error()) },
		"a requeue": func(error) (time.Duration, error) { return time.Second, nil },
		"ignored":   func(error) (time.Duration, error) { return 0, nil },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(f.appliesSize(onConflict)).Settle()
			f.atCall(call{Verb: "update", Target: "Widget/status"}, 1, func() error { f.Edit(relabel); return nil })
			f.Edit(resize("large"))
			assert.Equal(t, "large", f.Settle().Status.Size)
			assert.Equal(t, map[string]int{"apply": 3, "announce": 2, "body": f.calls["body"]}, f.calls)
		})
	}
}

func TestReturnedConflictOverwritesNothingInAFirstCall(t *testing.T) {
	f := newFixture(t)
	f.adopt(f.appliesSize(returned))
	f.atCall(call{Verb: "update", Target: "Widget/status"}, 1, func() error { f.Edit(relabel); return nil })
	f.Settle()
	assert.Equal(t, 1, f.calls["announce"])
}

func TestFunctionThatLeavesAnyWriteToThePassLosesNothing(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if w.Status.Count == 0 {
			w.Status.Count = 1
			return 0, f.Client().Status().Update(ctx, w)
		}
		w.Status.ID = w.Spec.Size
		return 0, f.step("later")(ctx)
	}).Settle()
	f.failing("later", errBoom).Edit(resize("large"))
	assert.Equal(t, "large", f.Advance(time.Second).Status.ID)
}

func TestErasingForOneObjectHidesNoOthersFailure(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if w.Name == "w" {
			other := w.DeepCopy()
			other.Status.ID = "id-" + w.Spec.Color
			require.NoError(t, f.Client().Status().Patch(ctx, other, client.MergeFrom(w)))
			return 0, retry.Terminal(errBoom)
		}
		w.Status.Conditions = nil
		say(w, "Available", "False")
		return 0, f.Client().Status().Update(ctx, w)
	})
	f.Create(newWidget(func(w widget) { w.Name = "other" }))
	f.Advance(time.Minute)
	f.Edit(recolor)
	f.Advance(time.Minute)
	f.expect(kstatus.Failed, "boom")
}

// writtenBefore gives the object a status whose fields another manager owns.
func writtenBefore(w widget) {
	w.Status = testapi.Status{ID: "w-tiny", Size: "large", Items: []string{"ann", "bob"}, Details: map[string]string{"error": "none"}}
	w.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "manager", Operation: metav1.ManagedFieldsOperationUpdate, Subresource: "status", APIVersion: testapi.GroupVersion.String(),
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:status":{"f:size":{},"f:id":{},"f:items":{},"f:details":{".":{},"f:error":{}}}}`)},
	}}
}

func TestUntilAFunctionHasShownItsWaysEachFieldDecides(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(s *testapi.Status)
		saved bool
	}{
		"a value of the spec":        {func(s *testapi.Status) { s.Size = "small" }, false},
		"a name made from the spec":  {func(s *testapi.Status) { s.ID = "w-disk-small" }, false},
		"the spec's list":            {func(s *testapi.Status) { s.Items = []string{"ann", "cy2"} }, false},
		"a list that has shrunk":     {func(s *testapi.Status) { s.Items = s.Items[:1] }, false},
		"a list that is emptied":     {func(s *testapi.Status) { s.Items = nil }, false},
		"a list that has grown":      {func(s *testapi.Status) { s.Items = append(s.Items[:2:2], "cy2") }, true},
		"a word of its own":          {func(s *testapi.Status) { s.ID = "made" }, true},
		"an ID":                      {func(s *testapi.Status) { s.ID = "small-7f3a" }, true},
		"a list with an ID":          {func(s *testapi.Status) { s.Items = []string{"ann", "cy2=41"} }, true},
		"a message":                  {func(s *testapi.Status) { s.Details["error"] = "boom" }, true},
		"a value that it clears":     {func(s *testapi.Status) { s.ID = "" }, true},
		"a field that no other owns": {func(s *testapi.Status) { s.Count = 3 }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
				c.edit(&w.Status)
				return 0, errBoom
			}, writtenBefore, withKeys("ann", "cy2", "3"))
			want, got := newWidget(writtenBefore).Status, f.Advance(time.Minute).Status
			if got.Conditions, got.ObservedGeneration = nil, 0; c.saved {
				c.edit(&want)
			}
			assert.Equal(t, want, got)
		})
	}
}

// hashing starts a wrapped function that notes a hash of the spec before its work, and creates its object.
func hashing(t *testing.T, work func(context.Context, client.Client, *unstructured.Unstructured) (time.Duration, error)) *reconcilertest.Sim[*unstructured.Unstructured] {
	s := reconcilertest.New(t, reconcilertest.Config[*unstructured.Unstructured]{
		Scheme: scheme,
		Options: func(s *reconcilertest.Sim[*unstructured.Unstructured]) reconciler.Options[*unstructured.Unstructured] {
			return reconciler.Options[*unstructured.Unstructured]{
				Name: name, Kind: schema.GroupVersionKind{Group: "test.example.com", Version: "v1", Kind: "Gadget"}, Store: inMemory(nil),
				Reconcile: reconciler.Wrap(func(ctx context.Context, u *unstructured.Unstructured) (time.Duration, error) {
					want := fmt.Sprint(u.GetGeneration(), "f")
					if hash, _, _ := unstructured.NestedString(u.Object, "status", "specHash"); hash == want {
						return 0, nil
					}
					require.NoError(t, unstructured.SetNestedField(u.Object, want, "status", "specHash"))
					return work(ctx, s.Client(), u)
				}),
			}
		},
	})
	s.Create(&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": "default", "name": "g"}}})
	return s
}

func TestMarkOfDoneWorkIsNotSavedWithAFirstFailure(t *testing.T) {
	calls := 0
	hashing(t, func(context.Context, client.Client, *unstructured.Unstructured) (time.Duration, error) {
		calls++
		return 0, errBoom
	}).Advance(10 * time.Second)
	assert.Equal(t, 4, calls)
}

func TestMarkThatIsSavedBesideAFirstRequeueTeachesNothing(t *testing.T) {
	s := hashing(t, func(ctx context.Context, c client.Client, u *unstructured.Unstructured) (time.Duration, error) {
		if u.GetGeneration() != 2 {
			return time.Minute, nil
		}
		return 0, c.Status().Update(ctx, u)
	})
	for size := range int64(2) {
		s.Advance(time.Hour)
		s.Edit(func(u *unstructured.Unstructured) { u.Object["spec"] = map[string]any{"size": size} })
	}
	assert.False(t, conditions.IsReady(s.Advance(time.Hour)))
}

func TestMarkThatAFunctionDoesNotSaveBesideARequeueStaysUnsaved(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		delay, err := f.appliesSize(returned)(ctx, w)
		if errors.Is(err, errBoom) {
			return 10 * time.Second, nil
		}
		return delay, err
	}).Settle()
	f.failing("apply", errBoom).Edit(resize("large"))
	assert.Equal(t, "small", f.Advance(time.Minute).Status.Size)
	f.expect(kstatus.InProgress)
	f.failing("apply", nil)
	assert.Equal(t, "large", f.Advance(time.Minute).Status.Size)
	assert.Equal(t, 2, f.calls["announce"])
}

func TestFunctionWhoseWritesAreGoneWorksOffAListAfterAWait(t *testing.T) {
	f := newFixture(t).failing("wait", errBoom)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if len(w.Status.Items) == 0 {
			return 0, nil
		}
		if f.fail["wait"] == nil {
			_ = f.step(w.Status.Items[0])(ctx)
			w.Status.Items = w.Status.Items[1:]
		}
		return 10 * time.Second, nil
	}, writtenBefore).Advance(time.Minute)
	f.failing("wait", nil).Settle()
	assert.Equal(t, []int{1, 1}, []int{f.calls["ann"], f.calls["bob"]})
}

func TestHiddenConflictAfterAFailureCostsNoAttempt(t *testing.T) {
	f, disturb := newFixture(t), false
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if err := f.step("work")(ctx); err != nil {
			return 0, err
		}
		if disturb {
			disturb = false
			f.Edit(relabel)
		}
		w.Status.ID = w.Spec.Size
		_ = f.Client().Status().Update(ctx, w)
		return 0, nil
	}).Advance(time.Second)
	f.failing("work", errBoom).Edit(resize("large"))
	f.Advance(20 * time.Second)
	disturb = true
	f.failing("work", nil).Advance(time.Minute)
	f.expect(kstatus.Current)
	assert.False(t, disturb)
	assert.NotContains(t, f.Timeline().String()+f.log.String(), "changed during the pass")
}
