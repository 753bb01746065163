package reconciler_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

func TestItemOfAnotherWriterSurvivesAConflict(t *testing.T) {
	f := newFixture(t)
	f.start(func(_ context.Context, _ *reconciler.Pass, w widget) error {
		if len(w.Status.Items) == 0 {
			w.Status.Items = []string{"mine"}
		}
		return nil
	})
	f.atCall(patchStatus, 1, func() error { f.Edit(func(w widget) { w.Status.Items = []string{"theirs"} }); return nil })
	assert.Equal(t, []string{"theirs", "mine"}, f.Settle().Status.Items)
}

func TestOutputsOfEveryKindOfStepSurviveAClientCall(t *testing.T) {
	f := newFixture(t)
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return errors.Join(
			p.Ensure(ctx, "done", func(context.Context) error { w.Status.ID = "id"; return nil }),
			f.label(ctx, w, "same"),
			p.Ensure(ctx, "waits", func(context.Context) error { w.Status.Count = 2; return retry.Waiting(errBoom) }),
			f.label(ctx, w, "same"),
		)
	}).Advance(0)
	assert.Equal(t, "id", f.Object().Status.ID)
	assert.Equal(t, int64(2), f.Object().Status.Count)
}

func TestLabelAndAnnotationAreSavedNoLaterThanTheSuccess(t *testing.T) {
	for storeName, store := range lastingStores {
		t.Run(storeName, func(t *testing.T) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
				s := reconcilertest.New(t, reconcilertest.Config[widget]{Scheme: scheme, Options: func(s *sim) options {
					return options{Name: name, Store: store(s), Reconcile: func(ctx context.Context, p *reconciler.Pass, _ widget) error {
						return p.Once(ctx, "create", func(context.Context) error {
							return errors.Join(p.SetLabel("example.com/id", "vol-1"), p.SetAnnotation("note", "100% a/b"))
						})
					}}
				}})
				s.Create(newWidget())
				w := s.Settle()
				require.Equal(t, map[string]string{"example.com/id": "vol-1"}, w.Labels)
				require.Equal(t, "100% a/b", w.Annotations["note"])
				return true
			})
		})
	}
}

func TestLabelThatIsAlreadySetCostsNothingAndABadOneIsNamed(t *testing.T) {
	value := "good"
	f := newFixture(t)
	f.start(func(_ context.Context, p *reconciler.Pass, _ widget) error { return p.SetLabel("key", value) }).Settle()
	assert.Equal(t, "0 + 0", f.cost(f.poke))
	value = "no spaces"
	f.poke()
	f.expect(kstatus.Failed, "no spaces")
	assert.Equal(t, "good", f.Object().Labels["key"])
}

func TestRefusedFieldRerunsNoUnrelatedStep(t *testing.T) {
	setSize := func(w widget) progress.Handler {
		return func(context.Context) error { w.Status.Size = w.Spec.Size; return nil }
	}
	for source, set := range map[string]reconciler.Func[widget]{
		"the function": func(ctx context.Context, _ *reconciler.Pass, w widget) error { return setSize(w)(ctx) },
		"a Once":       func(ctx context.Context, p *reconciler.Pass, w widget) error { return p.Once(ctx, "size", setSize(w)) },
		"a Once with keys": func(ctx context.Context, p *reconciler.Pass, w widget) error {
			nothing := func(context.Context, string) error { return nil }
			return p.Once(ctx, "size", func(ctx context.Context) error {
				return errors.Join(setSize(w)(ctx), p.EnsureEach(ctx, "keys", []string{"a"}, nothing, progress.OnRemove(nothing)))
			})
		},
	} {
		t.Run(source, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				f.admit = func(w widget) error {
					if w.Status.Size == "huge" {
						return invalid("status.size", w.Status.Size)
					}
					return nil
				}
				f.withCleanup().start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					return errors.Join(set(ctx, p, w), p.Once(ctx, "volume", func(ctx context.Context) error {
						w.Status.ID = "vol-1"
						return f.step("volume")(ctx)
					}), f.members(50)(ctx, p, w))
				}, resize("huge")).Advance(time.Minute)
				f.expect(kstatus.Failed, "status.size")
				f.Edit(recolor)
				f.Advance(time.Minute)
				f.Restart()
				f.Advance(time.Minute)
				f.Edit(resize("large"))
				w := f.Settle()
				f.expect(kstatus.Current)
				assert.Equal(t, []string{"vol-1", "large"}, []string{w.Status.ID, w.Status.Size})
				assert.Equal(t, map[string]int{"volume": 1, "member": 50}, f.calls)
			})
		})
	}
}

func TestRefusedPartOfAFieldCostsNoOtherPart(t *testing.T) {
	for path, part := range map[string]struct {
		add func(w widget, value string)
		all func(w widget) []string
	}{
		"status.details.huge": {
			func(w widget, value string) {
				if w.Status.Details == nil {
					w.Status.Details = map[string]string{}
				}
				w.Status.Details[value] = "set"
			},
			func(w widget) []string { return slices.Collect(maps.Keys(w.Status.Details)) },
		},
		"status.items[0]": {
			func(w widget, value string) {
				if !slices.Contains(w.Status.Items, value) {
					w.Status.Items = append(w.Status.Items, value)
				}
			},
			func(w widget) []string { return w.Status.Items },
		},
	} {
		t.Run(path, func(t *testing.T) {
			eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
				f.admit = func(w widget) error {
					if i := slices.Index(part.all(w), "huge"); i >= 0 {
						return invalid(strings.Replace(path, "0", strconv.Itoa(i), 1), "huge")
					}
					return nil
				}
				f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
					part.add(w, w.Spec.Size)
					return p.Once(ctx, "volume", func(ctx context.Context) error { part.add(w, "vol-1"); return f.step("volume")(ctx) })
				}, resize("huge")).Advance(time.Minute)
				f.expect(kstatus.Failed, "fix the value")
				f.Restart()
				f.Advance(time.Minute)
				f.Edit(resize("large"))
				assert.ElementsMatch(t, []string{"vol-1", "large"}, part.all(f.Settle()))
				f.expect(kstatus.Current)
				assert.Equal(t, map[string]int{"volume": 1}, f.calls)
			})
		})
	}
}

func TestOwnStatusAsInputChangesOnlyWithTheAuthorsFields(t *testing.T) {
	eachStore(t, lastingStores, func(t *testing.T, f *fixture) {
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			w.Status.Size = w.Spec.Size
			return p.Once(ctx, "publish", f.step("publish"), progress.Input(w.Status))
		}).Settle()
		f.Edit(recolor)
		f.Settle()
		assert.Equal(t, 1, f.calls["publish"])
		f.Edit(resize("large"))
		f.Settle()
		assert.Equal(t, 2, f.calls["publish"])
	})
}

func TestShutdownSavesWhatAWaitingHandlerSet(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Once(ctx, "start", func(context.Context) error {
			w.Status.ID = "operation-1"
			cancel()
			return retry.Waiting(errBoom)
		})
	}})
	_, err := r.Reconcile(ctx, firstKey)
	require.NoError(t, err)
	assert.Equal(t, "operation-1", s.objects["0"].Status.ID)
	assert.False(t, conditions.IsReady(s.objects["0"]))
}

func TestPausedConditionOfAnotherWriterIsKept(t *testing.T) {
	f := newFixture(t)
	f.start(f.plain, setCondition("Paused", "Theirs")).Settle()
	theirs := f.condition("Paused")
	f.Edit(annotate(pausedKey, "true"))
	assert.True(t, conditions.IsTrue(f.Settle(), "ReconciliationPaused"))
	f.Edit(annotate(pausedKey, "false"))
	assert.Len(t, f.Settle().Status.Conditions, 2)
	assert.Equal(t, theirs, f.condition("Paused"))
}

func TestMessagesAreDroppedBeforeDueTimes(t *testing.T) {
	f := (&fixture{t: t, store: inAnnotations}).failing("member", errors.New(strings.Repeat("long ", 200)))
	f.start(f.members(200)).Advance(2 * time.Second)
	f.Restart()
	f.Advance(0)
	assert.Equal(t, 2*200, f.calls["member"])
	f.expect(kstatus.InProgress, "attempt 2", "long long")
}

func TestPassEditsNothingThatItSharesWithTheCache(t *testing.T) {
	s, _ := newShelf(t, 1, options{Reconcile: func(context.Context, *reconciler.Pass, widget) error { return nil }})
	cached := s.objects["0"]
	cached.Finalizers, cached.Status.Details = make([]string, 0, 4), map[string]string{"old": "value"}
	cached.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "True", Reason: "Old"}}
	before := cached.DeepCopy()
	opts := (&fixture{calls: map[string]int{}}).withCleanup().opts
	opts.Name, opts.Kind, opts.Store = name, testapi.WidgetKind, inStatus(nil)
	opts.Reconcile = func(_ context.Context, _ *reconciler.Pass, w widget) error {
		w.Status.Details["new"] = "value"
		_, err := conditions.Conclude(w, errBoom)
		return err
	}
	r, err := reconciler.New[widget](sharingShelf{s}, opts)
	require.NoError(t, err)
	_, err = r.Reconcile(t.Context(), firstKey)
	require.NoError(t, err)
	assert.Equal(t, before, cached)
	assert.Equal(t, "value", s.objects["0"].Status.Details["new"])
}

// sharingShelf is a cache that has been told not to copy.
type sharingShelf struct{ *shelf }

func (s sharingShelf) Cached(_ context.Context, key types.NamespacedName) (widget, error) {
	shallow := *s.objects[key.Name]
	return &shallow, nil
}

func TestPhaseAgreesWithTheVerdictInEveryWrite(t *testing.T) {
	phases := map[reconciler.State]int64{reconciler.Ready: 1, reconciler.Reconciling: 2, reconciler.Stalled: 3}
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.opts.Phase = func(w widget, state reconciler.State) { w.Status.Count, w.Status.Size = phases[state], w.Spec.Size }
		f.admit = func(w widget) error {
			for state, phase := range phases {
				if w.Status.Conditions != nil {
					assert.Equal(t, meta.IsStatusConditionTrue(w.Status.Conditions, state.String()), w.Status.Count == phase, state)
				}
			}
			return nil
		}
		f.withCleanup().failing("paint", retry.Terminal(errBoom)).start(f.provisions).Advance(time.Minute)
		f.failing("paint", nil).Edit(resize("large"))
		assert.Equal(t, "large", f.Settle().Status.Size)
		f.Requests()
		f.poke()
		assert.Zero(t, f.writes())
		f.Edit(func(w widget) { w.Status.Count = 0 })
		assert.Equal(t, int64(1), f.Settle().Status.Count)
	})
}
