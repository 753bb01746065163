package reconciler_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

func TestCleanupThatLeavesAnOperationRunningIsANamedError(t *testing.T) {
	for name, giveUp := range map[string]func(widget){"Forget": recolor, "a retry request": annotate(retryKey, "2")} {
		t.Run(name, func(t *testing.T) {
			o := newOperator(newFixture(t))
			o.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) error {
				if w.Spec.Color != "" {
					p.Forget("op")
				}
				_, err := reconciler.Settle(ctx, p, "misspelt", o.operation(w))
				return err
			}
			o.Advance(0)
			o.editAndRestart(annotate(retryKey, "1"))
			o.Delete()
			require.NotNil(t, o.Advance(time.Hour))
			assert.Equal(t, "OperationUnsettled", o.condition("Stalled").Reason)
			assert.Contains(t, o.condition("Stalled").Message, `step "op" may still be running`)
			o.Edit(giveUp)
			assert.Nil(t, o.Advance(time.Minute))
		})
	}
}

func TestRemovalThatLeavesAnOperationRunningIsANamedError(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Each(ctx, "keys", w.Spec.Keys, func(ctx context.Context, _ string) error {
			_, err := reconciler.Operate(ctx, p, "create", progress.Operation[string]{
				Start: func(context.Context, progress.Tokens[string]) (string, error) { return "op", nil },
				Poll:  func(context.Context, string) (bool, error) { return false, nil },
			})
			return err
		}, progress.OnRemove(f.eachKey("remove ")))
	}, withKeys("a")).Advance(time.Minute)
	f.editAndRestart(withKeys())
	f.expect(kstatus.Failed, `step "keys/a/create" may still be running`)
	f.editAndRestart(annotate(retryKey, "1"))
	f.expect(kstatus.Current)
	f.Delete()
	assert.Nil(t, f.Settle())
}

func TestRemovalInCleanupWaitsForRecordsThatCannotBeRead(t *testing.T) {
	for name, remove := range map[string]func(context.Context, *reconciler.Pass, *fixture) error{
		"RemoveAll": func(ctx context.Context, p *reconciler.Pass, f *fixture) error {
			return p.RemoveAll(ctx, "keys", f.eachKey("remove "))
		},
		"Each with no keys": func(ctx context.Context, p *reconciler.Pass, f *fixture) error {
			return p.Each(ctx, "keys", nil, f.eachKey("add "), progress.OnRemove(f.eachKey("remove ")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, store: inConfigMap}
			f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
				_ = remove(ctx, p, f)
				return nil
			}
			keyLog(f, false, "a")
			f.Settle()
			f.refuse(call{Verb: "get", Target: "ConfigMap"}, errDown)
			f.Restart()
			f.Delete()
			require.NotNil(t, f.Advance(time.Hour))
			assert.Contains(t, f.condition("Ready").Message, errDown.Error())
			f.Intercept(nil)
			assert.Nil(t, f.Settle())
			assert.Equal(t, 1, f.calls["remove a"])
		})
	}
}

func TestMisspeltNameInSettleIsANamedError(t *testing.T) {
	for names, stalls := range map[string]bool{"typo": true, "op later": false, "": false} {
		o := newOperator(newFixture(t))
		o.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, w widget) (failed error) {
			for name := range strings.FieldsSeq(names) {
				_, err := reconciler.Settle(ctx, p, name, o.operation(w))
				failed = errors.Join(failed, err)
			}
			return failed
		}
		o.Restart()
		o.end("small1", nil)
		o.Delete()
		if assert.Equal(t, stalls, o.Settle() != nil, names) && stalls {
			assert.Contains(t, o.condition("Stalled").Message, `matches no operation, and that of step "op"`)
		}
	}
}

func TestUnknownNameInRemoveAllIsANamedError(t *testing.T) {
	for names, stalls := range map[string]bool{"delete-keys": true, "empty": false, "unreached keys": false} {
		f := newFixture(t)
		f.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			for name := range strings.FieldsSeq(names) {
				if err := p.RemoveAll(ctx, name, f.eachKey("remove ")); err != nil {
					return err
				}
			}
			return nil
		}
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return errors.Join(f.removable(ctx, p, "keys", "a"), f.removable(ctx, p, "empty"))
		}).Settle()
		f.Delete()
		if assert.Equal(t, stalls, f.Settle() != nil, names) && stalls {
			assert.Contains(t, f.condition("Stalled").Message, `no Each has that name, and step "keys" has keys left`)
		}
	}
}

func TestRemovalThatADeletionAbandonsIsReported(t *testing.T) {
	f := newFixture(t).withCleanup().failing("remove a", errBoom)
	keyLog(f, false, "a")
	f.Settle()
	f.editAndRestart(withKeys())
	f.Delete()
	assert.Nil(t, f.Settle())
	assert.Regexp(t, `Warning StepRetired .*keys/a/\(remove\)`, strings.Join(f.events, "\n"))
}

func TestFailedLookupOfTheKeysRemovesNone(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		var keys []string
		return errors.Join(p.Ensure(ctx, "list", func(context.Context) error {
			if f.fail["list"] == nil {
				keys = w.Spec.Keys
			}
			return f.fail["list"]
		}), f.removable(ctx, p, "keys", keys...))
	}, withKeys("a")).Settle()
	f.failing("list", errBoom).poke()
	f.Advance(time.Minute)
	f.failing("list", nil).Settle()
	assert.Equal(t, map[string]int{"add a": 1}, f.calls)
}
