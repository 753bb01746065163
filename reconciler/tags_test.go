package reconciler_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
)

func refuseHugeTags(w widget) error {
	if w.Labels["size"] == "huge" || w.Annotations["size"] == "huge" {
		return invalid("metadata", "huge")
	}
	return nil
}

func TestRefusedTagEndsWithAnEditOrARetryRequest(t *testing.T) {
	type setter func(ctx context.Context, p *reconciler.Pass, size string) error
	label := func(p *reconciler.Pass, size string) progress.Handler {
		return func(context.Context) error { return p.SetLabel("size", size) }
	}
	for source, set := range map[string]setter{
		"the function": func(ctx context.Context, p *reconciler.Pass, size string) error { return label(p, size)(ctx) },
		"a Once": func(ctx context.Context, p *reconciler.Pass, size string) error {
			return p.Once(ctx, "tag", label(p, size))
		},
		"a Once with an input": func(ctx context.Context, p *reconciler.Pass, size string) error {
			return p.Once(ctx, "tag", label(p, size), progress.Input(size))
		},
		"a child": func(ctx context.Context, p *reconciler.Pass, size string) error {
			return p.Once(ctx, "tag", func(ctx context.Context) error { return p.Ensure(ctx, "child", label(p, size)) })
		},
		"a key's annotation": func(ctx context.Context, p *reconciler.Pass, size string) error {
			return p.Each(ctx, "tag", []string{"a"}, func(context.Context, string) error { return p.SetAnnotation("size", size) })
		},
	} {
		for cure, edit := range map[string]func(widget){"edit": recolor, "retry": annotate(retryKey, "1")} {
			t.Run(source+"/"+cure, func(t *testing.T) {
				eachStore(t, allStores, func(t *testing.T, f *fixture) {
					size := "huge"
					f.admit = refuseHugeTags
					f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
						return errors.Join(p.Once(ctx, "before", f.step("before")), set(ctx, p, size), p.Once(ctx, "after", f.step("after")))
					}).Advance(time.Minute)
					assert.NotContains(t, f.verdicts(), kstatus.Current)

					size = "small"
					f.Edit(edit)
					w := f.Settle()
					f.expect(kstatus.Current)
					assert.Equal(t, "small", w.Labels["size"]+w.Annotations["size"])
					assert.Equal(t, map[string]int{"before": 1, "after": 1}, f.calls)
				})
			})
		}
	}
}

// labelsOnce is a body whose only step sets a label from the spec.
func (f *fixture) labelsOnce(ctx context.Context, p *reconciler.Pass, w widget) error {
	return p.Once(ctx, "tag", func(context.Context) error { f.calls["tag"]++; return p.SetLabel("size", w.Spec.Size) })
}

func TestRetryRequestRerunsTheStepOfARefusedLabelOnce(t *testing.T) {
	f := newFixture(t)
	f.admit = refuseHugeTags
	f.start(f.labelsOnce, resize("huge")).Advance(time.Minute)
	f.Edit(annotate(retryKey, "1"))
	f.Advance(time.Hour)
	assert.Equal(t, 2, f.calls["tag"])
	assert.NotContains(t, f.verdicts(), kstatus.Current)

	f.Edit(resize("small"))
	assert.Equal(t, "small", f.Settle().Labels["size"])
	f.expect(kstatus.Current)
}

func TestLabelOutlastsAnOutage(t *testing.T) {
	f := newFixture(t)
	f.start(f.labelsOnce).refuse(patchObject, reconcilertest.ServerError)
	for _, edit := range []func(widget){resize("large"), annotate(retryKey, "1")} {
		f.Advance(time.Minute)
		f.Edit(edit)
	}
	f.Advance(time.Minute)
	f.refuse(patchObject, nil)
	assert.Equal(t, "small", f.Settle().Labels["size"])
	assert.Equal(t, 1, f.calls["tag"])
}

func TestRefusedLabelOfAnEnsureEndsWithItsSource(t *testing.T) {
	f, size := newFixture(t), "huge"
	f.admit = refuseHugeTags
	f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.Ensure(ctx, "tag", func(context.Context) error { return p.SetLabel("size", size) })
	}).Advance(time.Minute)
	size = "small"
	assert.Equal(t, "small", f.Settle().Labels["size"])
	f.expect(kstatus.Current)
}

func TestLabelThatIsSetInTheCopyTooIsSaved(t *testing.T) {
	s, r := newShelf(t, 1, options{Reconcile: func(_ context.Context, p *reconciler.Pass, w widget) error {
		w.Labels["mine"] = "yes"
		return p.SetLabel("mine", "yes")
	}})
	relabel(s.objects["0"])
	_, err := r.Reconcile(t.Context(), firstKey)
	require.NoError(t, err)
	assert.Equal(t, "yes", s.objects["0"].Labels["mine"])
}
