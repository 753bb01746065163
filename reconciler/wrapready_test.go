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
	"github.com/headway/headway/retry"
)

func TestUnmetReadyListHoldsBackAWrappedFunction(t *testing.T) {
	for name, c := range map[string]struct {
		ownReady  bool
		readyWhen func(widget) error
	}{
		"alone":                {},
		"beside its own Ready": {ownReady: true},
		"beside ReadyWhen":     {readyWhen: func(widget) error { return nil }},
		"beside both":          {true, func(widget) error { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.opts.Ready, f.opts.ReadyWhen = []conditions.Requirement{{Type: "Approved"}}, c.readyWhen
			f.adopt(func(_ context.Context, w widget) (time.Duration, error) {
				if c.ownReady {
					say(w, "Ready", "True")
				}
				return 0, nil
			})
			approve := func(status metav1.ConditionStatus) {
				f.Edit(func(w widget) {
					_, err := conditions.Set(w, metav1.Condition{Type: "Approved", Status: status, Reason: "Reviewed"})
					assert.NoError(t, err)
				})
				f.requireQuiet()
			}
			f.requireQuiet()
			f.expect(kstatus.InProgress, "Approved")
			approve("False")
			f.expect(kstatus.InProgress, "Approved")
			assert.Equal(t, []kstatus.Status{kstatus.InProgress}, f.verdicts())
			approve("True")
			f.expect(kstatus.Current)
			approve("False")
			f.expect(kstatus.InProgress, "Approved")
		})
	}
}

func TestReadyWhenDecidesBeforeTheFunctionsOwnReady(t *testing.T) {
	for name, c := range map[string]struct {
		own     metav1.ConditionStatus
		answer  error
		want    kstatus.Status
		message string
	}{
		"ready over False":   {"False", nil, kstatus.Current, ""},
		"waiting over True":  {"True", errors.New("still growing"), kstatus.InProgress, "still growing"},
		"terminal over True": {"True", retry.Terminal(errBoom), kstatus.Failed, "boom"},
	} {
		for how, write := range writers {
			t.Run(name+" written "+how, func(t *testing.T) {
				f := newFixture(t)
				f.opts.ReadyWhen = func(widget) error { return c.answer }
				f.adopt(func(ctx context.Context, w widget) (time.Duration, error) {
					return 0, write(ctx, f.Client(), w, func(w widget) { say(w, "Ready", c.own) })
				}).Advance(time.Minute)
				if how == "by an update" && c.answer != nil { // It writes back the old observedGeneration.
					f.expect(kstatus.InProgress)
				} else {
					f.expect(c.want, c.message)
				}
				assert.Contains(t, f.condition("Ready").Message, c.message)
				assert.Equal(t, c.want == kstatus.Current, conditions.IsReady(f.Object()))
				if how == "not at all" {
					f.requireQuiet()
				} else { // The function writes its Ready back on every call.
					assert.Contains(t, f.log.String(), "Slowing down")
				}
			})
		}
	}
}
