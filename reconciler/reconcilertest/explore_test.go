package reconcilertest_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

// disks is the outside world: how many there are of each size.
type disks map[string]int

func scenario(f func(ctx context.Context, s *sim, p *reconciler.Pass, w widget, world disks) error) func(reconcilertest.TB) disks {
	return func(t reconcilertest.TB) disks {
		world := disks{}
		c := config(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error { return f(ctx, s, p, w, world) })
		c.Disturb = func(w widget) { w.Spec.Size = "large" }
		start(t, c).Settle()
		return world
	}
}

func once(opts func(widget) []progress.Option, work func(w widget, world disks)) func(reconcilertest.TB) disks {
	return scenario(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget, world disks) error {
		return p.Once(ctx, "create", func(context.Context) error {
			return s.Do("create disk", func() error { work(w, world); return nil })
		}, opts(w)...)
	})
}

func bySize(w widget) []progress.Option { return []progress.Option{progress.Input(w.Spec.Size)} }
func replace(w widget, world disks)     { clear(world); world[w.Spec.Size] = 1 }

func child(w widget) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
}

var unsafeCreate = once(func(widget) []progress.Option { return nil }, func(_ widget, world disks) { world["any"]++ })

func TestExploreCatchesPlantedBugs(t *testing.T) {
	for bug, tc := range map[string]struct {
		scenario func(reconcilertest.TB) disks
		fault    string
	}{
		"a create that is not safe to repeat": {unsafeCreate, "timeout at call 3 (call create disk)"},
		"a forgotten input":                   {once(func(widget) []progress.Option { return nil }, replace), "spec-edit at call 1"},
		"the old disk is left behind":         {once(bySize, func(w widget, world disks) { world[w.Spec.Size] = 1 }), "spec-edit at call 1"},
		"AlreadyExists is not handled": {scenario(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget, _ disks) error {
			return p.Once(ctx, "create", func(ctx context.Context) error { return s.Client().Create(ctx, child(w)) })
		}), "timeout at call 3 (create ConfigMap)"},
		"an output is set only on creation": {scenario(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget, _ disks) error {
			err := s.Client().Create(ctx, child(w))
			if err == nil {
				w.Status.ID = "id"
			}
			return client.IgnoreAlreadyExists(err)
		}), "timeout at call 2 (create ConfigMap)"},
	} {
		t.Run(bug, func(t *testing.T) {
			output := failuresOf(func(t reconcilertest.TB) { reconcilertest.Explore(t, 2, tc.scenario) })
			assert.Contains(t, output, "goes wrong with "+tc.fault)
			assert.NotContains(t, output, ", then ", "the shortest schedule comes first")
		})
	}
}

func TestExplorePassesSoundReconcilers(t *testing.T) {
	assert.Greater(t, reconcilertest.Explore(t, 2, once(bySize, replace)), 200)
	assert.Greater(t, reconcilertest.Explore(t, 1, scenario(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget, _ disks) error {
		cm := child(w)
		_, err := controllerutil.CreateOrUpdate(ctx, s.Client(), cm, func() error {
			cm.Data = map[string]string{"size": w.Spec.Size}
			return nil
		})
		return err
	})), 20)
}

func TestPrintedScheduleReplaysTheFailure(t *testing.T) {
	var runs int
	explore := func(t reconcilertest.TB) { runs = reconcilertest.Explore(t, 1, unsafeCreate) }
	first := failuresOf(explore)
	command := regexp.MustCompile(`HEADWAY_FAULTS=(\S+) go test -run '\^TestMine\$'`).FindStringSubmatch(first)
	require.NotNil(t, command, first)

	t.Setenv("HEADWAY_FAULTS", command[1])
	assert.Equal(t, first, failuresOf(explore))
	assert.Equal(t, 3, runs)
	t.Setenv("HEADWAY_FAULTS", " 3 : Crash-After ")
	assert.Contains(t, failuresOf(explore), "crash-after at call 3")
	t.Setenv("HEADWAY_FAULTS", "3:meteor")
	assert.Contains(t, failuresOf(explore), "is not like 3:crash")
}

func TestExploreRefusesAScenarioThatProvesNothing(t *testing.T) {
	n := 0
	for want, test := range map[string]func(t reconcilertest.TB){
		"at least 1":      func(t reconcilertest.TB) { reconcilertest.Explore(t, 0, unsafeCreate) },
		"no Sim was made": func(t reconcilertest.TB) { reconcilertest.Explore(t, 1, func(reconcilertest.TB) int { return 0 }) },
		"FailNow": func(t reconcilertest.TB) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) int { t.FailNow(); return 0 })
		},
		"ends differently each time": func(t reconcilertest.TB) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) int { unsafeCreate(t); n++; return n })
		},
	} {
		assert.Contains(t, failuresOf(test), want)
	}
}

func TestOthersPlayTheControllerOfAChild(t *testing.T) {
	c := config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
		cm := child(w)
		if _, err := controllerutil.CreateOrUpdate(ctx, s.Client(), cm, func() error { return nil }); err != nil || cm.Data != nil {
			return err
		}
		return retry.Waiting(errors.New("the child is empty"))
	})
	assert.Contains(t, failuresOf(func(t reconcilertest.TB) { start(t, c).Settle() }), "Config.Others")

	c.Others = func(s *sim) {
		cm := child(s.Object())
		if s.Client().Get(context.Background(), client.ObjectKeyFromObject(cm), cm) == nil && cm.Data == nil {
			cm.Data = map[string]string{"filled": "yes"}
			require.NoError(t, s.Client().Update(context.Background(), cm))
		}
	}
	assert.Greater(t, reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool { return start(t, c).Settle() != nil }), 20)
}

func TestExploreIgnoresWhatIsDerivedFromVersions(t *testing.T) {
	explore := func(size func(current, wanted string) string) string {
		c := config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
			settings, user := child(w), &corev1.ConfigMap{ObjectMeta: named("user")}
			if _, err := controllerutil.CreateOrUpdate(ctx, s.Client(), settings, func() error {
				settings.Data = map[string]string{"size": size(settings.Data["size"], w.Spec.Size)}
				return nil
			}); err != nil {
				return err
			}
			w.Status.ID = fmt.Sprint("revision-", w.Generation)
			if err := s.Client().Create(ctx, &corev1.Secret{ObjectMeta: named(w.Status.ID)}); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			_, err := controllerutil.CreateOrUpdate(ctx, s.Client(), user, func() error {
				user.Annotations = map[string]string{"checksum": fmt.Sprintf("%x", sha256.Sum256([]byte(settings.ResourceVersion))), "revision": w.Status.ID}
				return nil
			})
			return err
		})
		c.Disturb = resize("large")
		return failuresOf(func(t reconcilertest.TB) {
			reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool { return start(t, c).Settle() != nil })
		})
	}
	assert.Empty(t, explore(func(_, wanted string) string { return wanted }))
	assert.Contains(t, explore(func(current, wanted string) string { return cmp.Or(current, wanted) }), "data.size", "the size is never updated")
}

func TestExploreLeavesTimeToRecoverFromALateFault(t *testing.T) {
	reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
		w := start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, _ widget) error {
			return s.Client().Create(ctx, &corev1.ConfigMap{ObjectMeta: named("Refused")}) // Stalls, and is tried again at times.
		})).Settle()
		assert.Equal(t, kstatus.Failed, verdictOf(w))
		return true
	})
}
