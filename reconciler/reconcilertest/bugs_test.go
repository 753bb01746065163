package reconcilertest_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
)

// Nine controllers with a bug each, of the three kinds that Sieve (Sun et al., OSDI
// 2022) looks for: a crash between two writes, a stale view, and a state never seen.

// variant is a controller with its bug or without, and the faults that it is spared.
type variant struct {
	fixed   bool
	skipped []reconcilertest.Fault
}

func (v variant) start(t reconcilertest.TB, c reconcilertest.Config[widget]) *sim {
	c.SkipFaults = v.skipped
	return start(t, c)
}

// counts is the outside world of a scenario.
type counts map[string]int

func TestExploreFindsSievesThreeKindsOfBug(t *testing.T) {
	all := []reconcilertest.Fault{
		reconcilertest.Conflict, reconcilertest.StaleRead, reconcilertest.ServerError, reconcilertest.Timeout,
		reconcilertest.Crash, reconcilertest.CrashAfter, reconcilertest.SpecEdit, reconcilertest.MissedState,
	}
	for name, tc := range map[string]struct {
		scenario func(reconcilertest.TB, variant) counts
		fault    reconcilertest.Fault
		at, sign string
	}{
		"the second child is made only with the first": {secondChildWithFirst, reconcilertest.Crash, "create ConfigMap", "ConfigMap default/ca"},
		"a marker is written before the work":          {markerBeforeWork, reconcilertest.Crash, "get Deployment", "containers.0.image"},
		"the finalizer goes before the disk":           {finalizerBeforeDisk, reconcilertest.Crash, "call delete disk", `"disk"`},

		"a list misses the child just made":  {listThenGenerate, reconcilertest.StaleRead, "list PodList", "Pod default/worker-* (2)"},
		"the old rollout passes for the new": {oldRolloutTrusted, reconcilertest.StaleRead, "get Deployment", "switched early"},
		"the new Job is deleted for the old": {deleteByName, reconcilertest.StaleRead, "get Job", `"large"`},

		"a change needs the empty state between": {clearThenSet, reconcilertest.MissedState, "cache Widget", `"small"`},
		"a volume goes only while its pod ends":  {volumeOfEndingPod, reconcilertest.MissedState, "cache Widget", "PersistentVolumeClaim default/data"},
		"a Job is gone before its end is seen":   {jobCleanedUp, reconcilertest.MissedState, "cache Widget", `"small"`},
	} {
		t.Run(name, func(t *testing.T) {
			explore := func(v variant) func(reconcilertest.TB) {
				return func(t reconcilertest.TB) {
					reconcilertest.Explore(t, 1, func(t reconcilertest.TB) counts { return tc.scenario(t, v) })
				}
			}
			assert.Contains(t, failuresOf(explore(variant{})), "the scenario goes wrong with")
			others := slices.DeleteFunc(slices.Clone(all), func(f reconcilertest.Fault) bool { return f == tc.fault })
			output := failuresOf(explore(variant{skipped: others}))
			assert.Regexp(t, `goes wrong with `+string(tc.fault)+` at call \d+ \(`+tc.at+`\)\.`, output)
			assert.Contains(t, output, tc.sign)
			if tc.fault != reconcilertest.Crash {
				explore(variant{skipped: []reconcilertest.Fault{tc.fault}})(t) // No other fault shows it.
			}
			explore(variant{fixed: true})(t)
		})
	}
}

func secondChildWithFirst(t reconcilertest.TB, v variant) counts {
	v.start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
		err := s.Client().Create(ctx, &corev1.Secret{ObjectMeta: ownedBy(w, "key")})
		if err == nil || v.fixed && apierrors.IsAlreadyExists(err) {
			err = s.Client().Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, "ca")})
		}
		return client.IgnoreAlreadyExists(err)
	})).Settle()
	return nil
}

func markerBeforeWork(t reconcilertest.TB, v variant) counts {
	s := v.start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
		marker := &corev1.ConfigMap{ObjectMeta: ownedBy(w, "deployed")}
		result, err := controllerutil.CreateOrUpdate(ctx, s.Client(), marker, func() error {
			marker.Data = map[string]string{"image": w.Spec.Size}
			return nil
		})
		if err == nil && (v.fixed || result != controllerutil.OperationResultNone) {
			_, err = deploy(ctx, s.Client(), w)
		}
		return err
	}))
	s.Settle()
	s.Edit(resize("large"))
	s.Settle()
	return nil
}

func finalizerBeforeDisk(t reconcilertest.TB, v variant) counts {
	world := counts{}
	s := v.start(t, wrapped(func(ctx context.Context, s *sim, w widget) error {
		if w.DeletionTimestamp == nil {
			return s.Do("create disk", func() error { world["disk"] = 1; return nil })
		}
		release := func() error { controllerutil.RemoveFinalizer(w, ownFinalizer); return s.Client().Update(ctx, w) }
		scrap := func() error { return s.Do("delete disk", func() error { clear(world); return nil }) }
		first, second := release, scrap
		if v.fixed {
			first, second = scrap, release
		}
		if err := first(); err != nil {
			return err
		}
		return second()
	}))
	s.Settle()
	s.Delete()
	require.Nil(t, s.Settle())
	return world
}

func listThenGenerate(t reconcilertest.TB, v variant) counts {
	v.start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
		var pods corev1.PodList
		if err := s.Client().List(ctx, &pods); err != nil || len(pods.Items) > 0 {
			return err
		}
		if v.fixed {
			if err := s.APIReader().List(ctx, &pods); err != nil || len(pods.Items) > 0 {
				return err
			}
		}
		pod := &corev1.Pod{ObjectMeta: ownedBy(w, "")}
		pod.GenerateName = "worker-"
		return s.Client().Create(ctx, pod)
	})).Settle()
	return nil
}

func oldRolloutTrusted(t reconcilertest.TB, v variant) counts {
	world, serving := counts{}, ""
	c := config(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
		if _, err := deploy(ctx, s.Client(), w); err != nil {
			return err
		}
		return p.Once(ctx, "switch", func(ctx context.Context) error {
			d := &appsv1.Deployment{}
			if err := s.Client().Get(ctx, keyOf(w.Name), d); err != nil {
				return err
			}
			if v.fixed && imageOf(d.Spec.Template) != w.Spec.Size {
				return retry.Waiting(assert.AnError)
			}
			if err := kstatus.AllCurrent(d); err != nil {
				return err
			}
			return s.Do("switch traffic", func() error {
				if serving != w.Spec.Size {
					world["switched early"] = 1
				}
				return nil
			})
		}, progress.Input(w.Spec.Size))
	})
	c.Others = func(s *sim) {
		if d := (&appsv1.Deployment{ObjectMeta: named("w")}); exists(s, d) {
			serving = imageOf(d.Spec.Template)
			s.Play(kstatus.Current, d)
		}
	}
	s := v.start(t, c)
	s.Settle()
	s.Edit(resize("large"))
	s.Settle()
	return world
}

// runJobs plays the Job controller, and counts the Jobs of each image.
func runJobs(world counts) func(*sim) {
	seen := map[types.UID]bool{}
	return func(s *sim) {
		if job := (&batchv1.Job{ObjectMeta: named("job")}); exists(s, job) && !seen[job.UID] {
			seen[job.UID] = true
			world[imageOf(job.Spec.Template)]++
			s.Play(kstatus.Current, job)
		}
	}
}

func deleteByName(t reconcilertest.TB, v variant) counts {
	world := counts{}
	c := config(func(ctx context.Context, s *sim, _ *reconciler.Pass, w widget) error {
		job := &batchv1.Job{}
		err := s.Client().Get(ctx, keyOf("job"), job)
		if client.IgnoreNotFound(err) != nil || err == nil && imageOf(job.Spec.Template) == w.Spec.Size {
			return err
		}
		if err == nil {
			var only client.Preconditions
			if v.fixed {
				only.UID = &job.UID
			}
			if err := s.Client().Delete(ctx, job, only); err != nil {
				return err
			}
		}
		return s.Client().Create(ctx, jobOf(w))
	})
	c.Others = runJobs(world)
	s := v.start(t, c)
	s.Settle()
	s.Edit(resize("large"))
	s.Settle()
	return world
}

func clearThenSet(t reconcilertest.TB, v variant) counts {
	world := counts{}
	s := v.start(t, config(func(_ context.Context, s *sim, _ *reconciler.Pass, w widget) error {
		return s.Do("set the plan", func() error {
			if w.Spec.Size == "" || v.fixed {
				clear(world)
			}
			if w.Spec.Size != "" && len(world) == 0 {
				world[w.Spec.Size] = 1
			}
			return nil
		})
	}))
	s.Settle()
	for _, size := range []string{"", "large"} {
		s.Edit(resize(size))
		require.True(t, conditions.IsReady(s.Settle()))
	}
	return world
}

func volumeOfEndingPod(t reconcilertest.TB, v variant) counts {
	s := v.start(t, config(func(ctx context.Context, s *sim, _ *reconciler.Pass, _ widget) error {
		pod := &corev1.Pod{}
		err := s.Client().Get(ctx, keyOf("member"), pod)
		if pod.DeletionTimestamp != nil || v.fixed && apierrors.IsNotFound(err) {
			err = s.Client().Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: named("data")})
		}
		return client.IgnoreNotFound(err)
	}))
	pod := &corev1.Pod{ObjectMeta: ownedBy(s.Object(), "member")}
	pod.Finalizers = []string{"example.com/grace-period"}
	require.NoError(t, s.Client().Create(background, pod))
	require.NoError(t, s.Client().Create(background, &corev1.PersistentVolumeClaim{ObjectMeta: named("data")}))
	s.Settle()
	require.NoError(t, s.Client().Delete(background, pod))
	s.Advance(30 * time.Second)
	require.NoError(t, s.Client().Patch(background, pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	s.Settle()
	return nil
}

func jobCleanedUp(t reconcilertest.TB, v variant) counts {
	world := counts{}
	c := config(func(ctx context.Context, s *sim, p *reconciler.Pass, w widget) error {
		job := jobOf(w)
		if v.fixed {
			job.Finalizers = []string{ownFinalizer}
		}
		err := p.Once(ctx, "migrate", func(ctx context.Context) error {
			if _, err := controllerutil.CreateOrUpdate(ctx, s.Client(), job, func() error { return nil }); err != nil || job.Status.Succeeded > 0 {
				return err
			}
			return retry.Waiting(assert.AnError)
		})
		if err != nil {
			return err
		}
		return p.Once(ctx, "release", func(ctx context.Context) error {
			return client.IgnoreNotFound(s.Client().Patch(ctx, job, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		})
	})
	c.Others = runJobs(world)
	s := v.start(t, c)
	s.Settle()
	require.NoError(t, s.Client().Delete(background, &batchv1.Job{ObjectMeta: named("job")})) // Its time to live is over.
	s.Settle()
	return world
}
