package reconciler_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/retry"
)

func saysReady(w widget) bool { return meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") }

// keepsStateInReady creates unless its Ready is True, and destroys only if it is. The other
// function is called after each piece of work.
func (f *fixture) keepsStateInReady(after func(context.Context, widget) error) legacy {
	return func(ctx context.Context, w widget) (time.Duration, error) {
		switch {
		case w.DeletionTimestamp != nil:
			if saysReady(w) {
				if err := errors.Join(f.step("destroy")(ctx), after(ctx, w)); err != nil {
					return 0, err
				}
				f.calls["destroyed"]++
			}
			controllerutil.RemoveFinalizer(w, "example.com/own")
			return 0, f.Client().Update(ctx, w)
		case controllerutil.AddFinalizer(w, "example.com/own"):
			return 0, f.Client().Update(ctx, w)
		case !saysReady(w):
			f.calls["create"]++
			say(w, "Ready", "True")
			return 0, f.Client().Status().Update(ctx, w)
		}
		return 0, errors.Join(f.step("sync")(ctx), after(ctx, w))
	}
}

func TestFunctionKeepsSeeingItsOwnReadyThroughErrorsAndDeletion(t *testing.T) {
	for _, updates := range []bool{false, true} {
		f := newFixture(t)
		f.adopt(f.keepsStateInReady(func(ctx context.Context, w widget) error {
			if !updates {
				return nil
			}
			return f.Client().Status().Update(ctx, w)
		})).Settle()
		f.Restart()
		f.failing("sync", errBoom).poke()
		assert.False(t, saysReady(f.Advance(time.Minute)))
		f.expect(kstatus.InProgress, "boom")
		assert.Less(t, f.calls["sync"], 15)
		f.failing("sync", nil).Settle()
		f.expect(kstatus.Current)

		f.failing("destroy", errBoom).Delete()
		assert.False(t, saysReady(f.Advance(time.Minute)))
		require.Nil(t, f.failing("destroy", nil).Settle())
		assert.Equal(t, []int{1, 1}, []int{f.calls["create"], f.calls["destroyed"]})
	}
}

func TestFunctionThatWritesItsOwnReadyBackComesToRest(t *testing.T) {
	for _, err := range []error{retry.Terminal(errBoom), retry.Waiting(errBoom)} {
		f := newFixture(t)
		f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
			if f.fail["body"] == nil {
				say(w, "Ready", "True")
			}
			return 0, errors.Join(f.fail["body"], f.Client().Status().Update(ctx, w))
		}).Settle()
		f.failing("body", err).poke()
		f.requireQuiet()
		assert.False(t, saysReady(f.Object()))
	}
}

func TestReadyThatIsSetBeforeAnErrorIsNotShown(t *testing.T) {
	for how, write := range writers {
		t.Run(how, func(t *testing.T) {
			f := newFixture(t).failing("work", errBoom)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if saysReady(w) {
					return 0, nil
				}
				return 0, errors.Join(write(ctx, f.Client(), w, func(w widget) { say(w, "Ready", "True") }), f.step("work")(ctx))
			}).Advance(time.Minute)
			f.expect(kstatus.InProgress)
			assert.Contains(t, f.condition("Reconciling").Message, "boom")
		})
	}
}

func TestFunctionThatStampsItsWorkAndWaitsInSilenceLosesNoEdit(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if w.Status.ObservedGeneration == w.Generation || f.fail["secret"] != nil {
			return 0, nil
		}
		w.Status.ObservedGeneration, w.Status.Size = w.Generation, w.Spec.Size
		return 0, f.Client().Status().Update(ctx, w)
	}).Settle()
	f.failing("secret", errBoom).Edit(resize("large"))
	f.Advance(time.Minute)
	f.expect(kstatus.InProgress, "has done nothing about this one")
	assert.Equal(t, "large", f.failing("secret", nil).Settle().Status.Size)
	f.expect(kstatus.Current)
}

func TestEditInTheMiddleOfACallIsNotTakenForDone(t *testing.T) {
	for _, stamps := range []string{"Ready", "the field", "Ready and the field"} {
		f, applied := newFixture(t), ""
		f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
			ready := meta.FindStatusCondition(w.Status.Conditions, "Ready")
			if w.Status.ObservedGeneration == w.Generation || saysReady(w) && ready.ObservedGeneration == w.Generation {
				return 0, nil
			}
			if applied = w.Spec.Size; applied == "medium" {
				f.Edit(resize("large"))
			}
			before := w.DeepCopy()
			w.Status.Count++
			require.NoError(t, f.Client().Status().Patch(ctx, w, client.MergeFrom(before))) // The answer has the new spec.
			if strings.Contains(stamps, "Ready") {
				setCondition("Ready", "Mine")(w)
			}
			if strings.Contains(stamps, "field") {
				w.Status.ObservedGeneration = w.Generation
			}
			return 0, f.Client().Status().Update(ctx, w)
		}).Settle()
		f.Edit(resize("medium"))
		f.Settle()
		f.expect(kstatus.Current)
		assert.Equal(t, "large", applied, stamps)
		f.requireQuiet()
	}
}

func TestRequeueWithoutADelayKeepsTheCauseInTheFunctionsReady(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
		say(w, "Ready", "False")
		return 0, verdict.ErrRequeue
	}).requireQuiet()
	f.expect(kstatus.InProgress, "it is False")
	assert.Equal(t, "Mine", f.condition("Reconciling").Reason)
}

func TestStampInACallThatFailsLaterCounts(t *testing.T) {
	for name, writes := range map[string]bool{"writes": true, "leaves": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w.Status.Size != w.Spec.Size {
					f.calls["apply"]++
					w.Status.Size, w.Status.ObservedGeneration = w.Spec.Size, w.Generation
					if writes {
						if err := f.Client().Status().Update(ctx, w); err != nil {
							return 0, err
						}
					}
				}
				return 0, f.step("sync")(ctx)
			}).Settle()
			f.failing("sync", errBoom).Edit(resize("large"))
			f.Advance(10 * time.Second)
			f.failing("sync", nil).Advance(time.Hour)
			assert.Equal(t, "large", f.Object().Status.Size)
			f.expect(kstatus.Current)
		})
	}
}

func TestReadyFromTheSpecBeforeHidesNoRetry(t *testing.T) {
	for name, stamps := range map[string]bool{"stamps": true, "nostamp": false} {
		t.Run(name, func(t *testing.T) {
			f, applied := newFixture(t), ""
			f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
				if w.Status.Size == w.Spec.Size && saysReady(w) {
					return 0, nil
				}
				if w.Status.Size = w.Spec.Size; stamps {
					w.Status.ObservedGeneration = w.Generation
				}
				if err := f.Client().Status().Update(ctx, w); err != nil {
					return 0, err
				}
				if err := f.step("work")(ctx); err != nil {
					return 0, err
				}
				applied = w.Spec.Size
				say(w, "Ready", "True")
				return 0, f.Client().Status().Update(ctx, w)
			}).Settle()
			f.failing("work", errBoom).Edit(resize("large"))
			f.Advance(10 * time.Second)
			f.failing("work", nil).Advance(time.Hour)
			assert.Equal(t, "large", applied)
			f.expect(kstatus.Current)
		})
	}
}

func TestFunctionThatUpdatesItsStatusDuringDeletionComesToRest(t *testing.T) {
	f := newFixture(t)
	f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
		if w.DeletionTimestamp != nil {
			w.Status.ID = "deleting"
			return 30 * time.Second, f.Client().Status().Update(ctx, w)
		}
		if controllerutil.AddFinalizer(w, "example.com/own") {
			return 0, f.Client().Update(ctx, w)
		}
		say(w, "Ready", "True")
		return 0, f.Client().Status().Update(ctx, w)
	}).Settle()
	f.Delete()
	before := f.calls["body"]
	f.Advance(5 * time.Minute)
	assert.Less(t, f.calls["body"]-before, 20)
}
