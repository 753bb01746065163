package habits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/internal/testapi"
)

type (
	widget   = *testapi.Widget
	function = func(context.Context, client.Client, widget) (reconcile.Result, error)
	writer   = func(context.Context, client.Client, widget, metav1.Condition) error
)

var done, later = reconcile.Result{}, reconcile.Result{RequeueAfter: time.Hour}

// condition is True for no error. Like most in existing controllers, it has no generation.
func condition(conditionType string, err error) metav1.Condition {
	c := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: "Painted", LastTransitionTime: metav1.Unix(1e9, 0)}
	if err != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "NoInput", err.Error()
	}
	return c
}

func onTheObject(ctx context.Context, c client.Client, w widget, cond metav1.Condition) error {
	meta.SetStatusCondition(&w.Status.Conditions, cond)
	return c.Status().Update(ctx, w)
}

func onACopy(ctx context.Context, c client.Client, w widget, cond metav1.Condition) error {
	return onTheObject(ctx, c, w.DeepCopy(), cond)
}

func onAFreshCopy(ctx context.Context, c client.Client, w widget, cond metav1.Condition) error {
	fresh := &testapi.Widget{}
	if err := c.Get(ctx, client.ObjectKeyFromObject(w), fresh); err != nil {
		return err
	}
	return onTheObject(ctx, c, fresh, cond)
}

func byApply(ctx context.Context, c client.Client, w widget, cond metav1.Condition) error {
	data, err := json.Marshal(cond)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"apiVersion":"test.example.com/v1","kind":"Widget","status":{"conditions":[%s]}}`, data)
	return c.Status().Patch(ctx, w.DeepCopy(), client.RawPatch(types.ApplyPatchType, patch), client.FieldOwner("painter"), client.ForceOwnership)
}

func byReplacingTheList(ctx context.Context, c client.Client, w widget, cond metav1.Condition) error {
	patch := client.MergeFrom(w.DeepCopy())
	w.Status.Conditions = []metav1.Condition{cond}
	return c.Status().Patch(ctx, w, patch)
}

// reports records the outcome in a condition, and returns no error of the work's.
func reports(conditionType string, write writer, result reconcile.Result) function {
	return func(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
		return result, write(ctx, c, w, condition(conditionType, work(ctx, c, w)))
	}
}

func TestStatusWrites(t *testing.T) {
	t.Parallel()
	habits := map[string]habit[widget]{}
	for how, write := range map[string]writer{
		"on the object": onTheObject, "on a copy": onACopy, "on a fresh copy": onAFreshCopy, "by apply": byApply, "by replacing the list": byReplacingTheList,
	} {
		for filtered, where := range map[bool]string{false: "", true: " behind a predicate"} {
			braked := how == "by replacing the list" && !filtered
			habits["Synced and nil "+how+where] = habit[widget]{reconcile: reports("Synced", write, done), filtered: filtered, shows: "Synced is False", braked: braked}
			if !braked {
				habits["Ready and a resync "+how+where] = habit[widget]{reconcile: reports("Ready", write, later), filtered: filtered, shows: "no input"}
			}
		}
		habits["Synced and nil "+how+" behind the filter"] = habit[widget]{reconcile: reports("Synced", write, done), sieved: true, shows: "Synced is False"}
	}
	together(t, habits, func(t *testing.T, h habit[widget]) { sideBySide(t, env.Client, h) })
}

func failsUntilAnEvent(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
	return done, work(ctx, c, w)
}

func requeuesWhileWaiting(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
	err := work(ctx, c, w)
	if errors.Is(err, errNoInput) {
		return reconcile.Result{RequeueAfter: time.Hour, Priority: new(7)}, nil
	}
	return done, err
}

func failsAndReports(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
	err := work(ctx, c, w)
	return done, errors.Join(err, onTheObject(ctx, c, w, condition("Available", err)))
}

func writesATimestamp(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
	w.Status.Details = map[string]string{"checked": time.Now().Format(time.RFC3339Nano)}
	return failsAndReports(ctx, c, w)
}

func updatesItself(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
	if w.Spec.Size == "" {
		w.Spec.Size = "small"
		if err := c.Update(ctx, w); err != nil {
			return done, err
		}
	}
	return failsUntilAnEvent(ctx, c, w)
}

func returnsEarly(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
	if w.Status.ObservedGeneration == w.Generation {
		return done, nil
	}
	if err := work(ctx, c, w); err != nil {
		return done, err
	}
	w.Status.ObservedGeneration = w.Generation
	return done, c.Status().Update(ctx, w)
}

func getsAndReturnsEarly(ctx context.Context, c client.Client, given widget) (reconcile.Result, error) {
	w := &testapi.Widget{}
	if err := c.Get(ctx, client.ObjectKeyFromObject(given), w); err != nil {
		return done, client.IgnoreNotFound(err)
	}
	return returnsEarly(ctx, c, w)
}

// finalizes deletes the child, which it can only while the input exists.
func finalizes(finalizer string) function {
	return func(ctx context.Context, c client.Client, w widget) (reconcile.Result, error) {
		if w.DeletionTimestamp == nil {
			if controllerutil.AddFinalizer(w, finalizer) {
				return done, c.Update(ctx, w)
			}
			return failsUntilAnEvent(ctx, c, w)
		}
		if err := findInput(ctx, c, w); err != nil {
			return done, fmt.Errorf("cleaning up: %w", err)
		}
		if err := client.IgnoreNotFound(c.Delete(ctx, childOf(w))); err != nil || !controllerutil.RemoveFinalizer(w, finalizer) {
			return done, err
		}
		return done, c.Update(ctx, w)
	}
}

func TestHabits(t *testing.T) {
	t.Parallel()
	habits := map[string]habit[widget]{
		"writes a timestamp behind a predicate": {reconcile: writesATimestamp, filtered: true, shows: "no input"},
	}
	for name, h := range map[string]habit[widget]{
		"fails until an event":            {reconcile: failsUntilAnEvent, shows: "no input"},
		"fails and writes its status":     {reconcile: failsAndReports, shows: "no input"},
		"requeues while it waits":         {reconcile: requeuesWhileWaiting, shows: "asked to run again"},
		"resyncs and sets Available":      {reconcile: reports("Available", onTheObject, later), shows: "Available is False"},
		"updates its own object":          {reconcile: updatesItself, shows: "no input"},
		"returns early":                   {reconcile: returnsEarly, shows: "no input", guarded: true},
		"gets again and returns early":    {reconcile: getsAndReturnsEarly, shows: "no input", guarded: true},
		"has a finalizer":                 {reconcile: finalizes("example.com/paint"), shows: "no input"},
		"has a finalizer named like ours": {reconcile: finalizes(controller + "/finalizer"), shows: "no input"},
	} {
		habits[name] = h
		h.filtered = true
		habits[name+" behind a predicate"] = h
	}
	together(t, habits, func(t *testing.T, h habit[widget]) {
		s := sideBySide(t, env.Client, h)
		assert.Equal(t, h.shows == "asked to run again", s.priority.Load() == 7)
	})
}
