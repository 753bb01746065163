package reconciler_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
)

// shelf is a reconciler.Client for what the Sim does not model: many objects,
// contexts, and a cache that is stuck.
type shelf struct {
	sync.Mutex
	objects map[string]widget
	stuck   widget
	options metav1.PatchOptions // Of the last patch.
	vet     func(patch string) error
	watch   func(old, updated widget) // Called for each write, before it is answered.
}

func newShelf(t *testing.T, n int, opts options) (*shelf, *reconciler.Reconciler[widget]) {
	s := &shelf{objects: map[string]widget{}}
	for i := range n {
		id := strconv.Itoa(i)
		s.objects[id] = &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Name: id, UID: types.UID(id), ResourceVersion: "1", Generation: 1}}
	}
	opts.Name, opts.Kind, opts.Store = name, testapi.WidgetKind, storage.Status()
	r, err := reconciler.New[widget](s, opts)
	require.NoError(t, err)
	return s, r
}

var firstKey = types.NamespacedName{Name: "0"}

func (s *shelf) Cached(ctx context.Context, key types.NamespacedName) (widget, error) {
	if s.stuck != nil {
		return s.stuck.DeepCopy(), nil
	}
	return s.Live(context.WithoutCancel(ctx), key)
}

func (s *shelf) Live(ctx context.Context, key types.NamespacedName) (widget, error) {
	s.Lock()
	defer s.Unlock()
	return s.objects[key.Name].DeepCopy(), ctx.Err()
}

func (s *shelf) Patch(ctx context.Context, key types.NamespacedName, _ types.PatchType, patch []byte, opts metav1.PatchOptions, _ ...string) (metav1.Object, error) {
	s.Lock()
	defer s.Unlock()
	if s.options = opts; s.vet != nil {
		if err := s.vet(string(patch)); err != nil {
			return nil, err
		}
	}
	next := &testapi.Widget{}
	old, encodeErr := json.Marshal(s.objects[key.Name])
	merged, mergeErr := jsonpatch.MergePatch(old, patch)
	if err := errors.Join(ctx.Err(), encodeErr, mergeErr, json.Unmarshal(merged, next)); err != nil {
		return nil, err
	}
	version, _ := strconv.Atoi(next.ResourceVersion)
	next.ResourceVersion = strconv.Itoa(version + 1)
	if s.watch != nil {
		s.watch(s.objects[key.Name], next)
	}
	s.objects[key.Name] = next
	return next.DeepCopy(), nil
}

func TestShutdownIsNoAttemptAndFinishedWorkIsSaved(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return errors.Join(
			p.Once(ctx, "done", func(context.Context) error { return nil }, progress.Batched()),
			p.Once(ctx, "cut", func(ctx context.Context) error { cancel(); return ctx.Err() }),
			p.Once(ctx, "unreached", func(context.Context) error { panic("ran after shutdown") }),
		)
	}})
	_, err := r.Reconcile(ctx, firstKey)
	require.NoError(t, err)
	steps := slices.DeleteFunc(s.objects["0"].Status.Progress[name].Steps, progress.Record.IsNote)
	require.Len(t, steps, 1)
	assert.Equal(t, "done", steps[0].Name)
	assert.False(t, conditions.IsReady(s.objects["0"]))
}

func TestTimedOutPassStillSavesItsFailure(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	ran := false
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, _ *reconciler.Pass, _ widget) error {
		ran = true
		<-ctx.Done()
		return ctx.Err()
	}})
	_, err := r.Reconcile(ctx, firstKey)
	require.NoError(t, err)
	assert.Equal(t, ran, len(s.objects["0"].Status.Progress) == 1, "an attempt is recorded if, and only if, it was made")
}

func TestStuckCacheIsWaitedForAndThenReadAround(t *testing.T) {
	clock, runs := clocktesting.NewFakePassiveClock(time.Now()), 0
	s, r := newShelf(t, 1, options{Clock: clock, Reconcile: func(_ context.Context, _ *reconciler.Pass, w widget) error {
		runs++
		assert.Equal(t, runs > 1, conditions.IsReady(w))
		return nil
	}})
	s.stuck = s.objects["0"]
	for _, want := range []struct {
		after time.Duration
		runs  int
		delay time.Duration
	}{{0, 1, 0}, {time.Second, 1, 100 * time.Millisecond}, {5 * time.Second, 2, 0}} {
		clock.SetTime(clock.Now().Add(want.after))
		delay, err := r.Reconcile(context.Background(), firstKey)
		require.NoError(t, err)
		assert.Equal(t, want.runs, runs)
		assert.Equal(t, want.delay, delay)
	}
}

func TestPassesOnDifferentObjectsMayRunAtOnce(t *testing.T) {
	s, r := newShelf(t, 64, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, w widget) error {
		return p.Once(ctx, "create", func(context.Context) error { w.Status.Count++; return nil }, progress.Input(w.Name))
	}})
	var workers sync.WaitGroup
	for i := range 256 {
		workers.Go(func() {
			key := types.NamespacedName{Name: strconv.Itoa(i % 64)}
			r.Wake(key)
			_, err := r.Reconcile(context.Background(), key)
			assert.NoError(t, err)
		})
	}
	workers.Wait()
	for _, w := range s.objects {
		assert.True(t, conditions.IsReady(w))
		assert.Equal(t, int64(1), w.Status.Count)
	}
}

func TestCacheThatPrunedTheRecordsRerunsNothing(t *testing.T) {
	runs := 0
	s, r := newShelf(t, 1, options{Reconcile: func(ctx context.Context, p *reconciler.Pass, _ widget) error {
		return p.Once(ctx, "create", func(context.Context) error { runs++; return nil })
	}})
	for range 3 {
		_, err := r.Reconcile(context.Background(), firstKey)
		require.NoError(t, err)
		s.stuck = s.objects["0"].DeepCopy()
		s.stuck.Status.Progress = nil
	}
	assert.Equal(t, 1, runs)
}

func TestStatusIsWrittenStrictlyUnderTheControllersName(t *testing.T) {
	s, r := newShelf(t, 1, options{Reconcile: func(context.Context, *reconciler.Pass, widget) error { return nil }})
	_, err := r.Reconcile(context.Background(), firstKey)
	require.NoError(t, err)
	assert.Equal(t, metav1.PatchOptions{FieldManager: name, FieldValidation: "Strict"}, s.options)
}
