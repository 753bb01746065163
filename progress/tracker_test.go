package progress_test

import (
	"context"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

func trackerOn(t testing.TB, store progress.Store) *progress.Tracker {
	tracker, err := progress.NewTracker(progress.Options{Name: controller, Kind: testapi.WidgetKind, Store: store})
	require.NoError(t, err)
	return tracker
}

// ownPass is that of a reconciler with its own write. It has one slow Once step.
func ownPass(t *testing.T, tracker *progress.Tracker, obj progress.Object) (ran bool, edits progress.Edits) {
	run, err := tracker.Start(t.Context(), obj)
	if !assert.NoError(t, err) {
		return false, edits
	}
	outcome := run.Do(t.Context(), func(ctx context.Context) error {
		return run.Once(ctx, "a", func(context.Context) error { ran = true; return nil }, progress.Slow())
	})
	edits, err = run.Stage()
	assert.Equal(t, progress.Outcome{}, outcome)
	assert.NoError(t, err)
	assert.NoError(t, run.Save(t.Context()))
	return ran, edits
}

func TestStageSaysWhatToWriteAndOnlyOnce(t *testing.T) {
	for want, store := range map[progress.Edits]progress.Store{
		{Status: true}:                 storage.Status(),
		{Metadata: true}:               storage.Annotations(),
		{}:                             storage.Memory(storage.MemoryOptions{}),
		{Status: true, Metadata: true}: storage.Backed(storage.Status(), storage.Annotations()),
	} {
		w := newWidget()
		ran, edits := ownPass(t, trackerOn(t, store), w)
		assert.True(t, ran)
		assert.Equal(t, want, edits)
		ran, edits = ownPass(t, trackerOn(t, store), w)
		assert.False(t, ran)
		assert.Zero(t, edits)
	}
}

func TestMovingTheStoreRerunsNothing(t *testing.T) {
	w := newWidget()
	ownPass(t, trackerOn(t, storage.Annotations()), w)
	moving := trackerOn(t, storage.Move(storage.Annotations(), storage.Status()))
	for _, want := range []progress.Edits{{Status: true}, {Metadata: true}, {}} {
		ran, edits := ownPass(t, moving, w)
		assert.False(t, ran)
		assert.Equal(t, want, edits)
	}
	assert.Empty(t, w.Annotations)
}

func TestStartRefusesDamagedRecords(t *testing.T) {
	for reason, l := range map[string]progress.Ledger{
		"RecordsTooNew":  {Version: 2},
		"RecordsCorrupt": {Version: 1, UID: "uid-1", Steps: []progress.Record{{Name: "a", State: progress.Failed, Started: "noon"}}},
	} {
		w := newWidget()
		w.Status.Progress = progress.Status{controller: l}
		_, err := trackerOn(t, storage.Status()).Start(t.Context(), w)
		assert.ErrorContains(t, err, "status.progress")
		assert.Equal(t, retry.Mark{Class: retry.ClassTerminal, Reason: reason}, retry.Classify(err))
	}
}

func TestReadSortsACopyOfRecordsThatAreOutOfOrder(t *testing.T) {
	a, b := progress.Record{Name: "a", State: progress.Pending}, progress.Record{Name: "b", State: progress.Pending}
	w := newWidget()
	w.Status.Progress = progress.Status{controller: {Version: 1, UID: "uid-1", Steps: []progress.Record{b, a}}}
	subject := progress.Subject{Controller: controller, Kind: testapi.WidgetKind, Object: w}
	l, err := progress.Read(t.Context(), storage.Status(), &subject)
	require.NoError(t, err)
	assert.Equal(t, []progress.Record{a, b}, l.Steps)
	assert.Equal(t, []progress.Record{b, a}, w.Status.Progress[controller].Steps)
}

func TestPassEditsNoRecordInPlace(t *testing.T) {
	g := newRig(t)
	g.pass(all(g.once("a", nil), g.ensure("b", errWaiting), g.ensure("c", errWaiting)))
	given := g.ledger()
	g.run = g.start(g.obj, given)
	before := given.DeepCopy()
	g.run.Do(t.Context(), all(g.once("a", nil, progress.Input(1)), g.ensure("b", nil)))
	assert.Len(t, g.run.Ledger().Steps, 1)
	assert.Equal(t, *before, given)
}

func TestDeepCopySharesNoRecords(t *testing.T) {
	original := progress.Status{controller: {Steps: []progress.Record{{Name: "a"}}}}
	original.DeepCopy()[controller].Steps[0].Name = "b"
	assert.Equal(t, "a", original[controller].Steps[0].Name)
}

func TestErrorOfAnEarlierPassIsTheBodysOwn(t *testing.T) {
	g := newRig(t)
	var earlier error
	g.pass(func(ctx context.Context) error { earlier = g.ensure("a", errTerminal)(ctx); return earlier })
	requireClass(t, retry.ClassTerminal, g.pass(returning(earlier)))
	assert.Equal(t, progress.Failed, g.record("(reconcile)").State)
}

func TestPassesOnDifferentObjectsRunAtOnce(t *testing.T) {
	tracker := trackerOn(t, storage.Memory(storage.MemoryOptions{}))
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			w := newWidget()
			w.Name = strconv.Itoa(i)
			for pass := range 20 {
				ran, _ := ownPass(t, tracker, w)
				if assert.Equal(t, pass%2 == 0, ran); !ran {
					assert.NoError(t, tracker.Release(t.Context(), types.NamespacedName{Namespace: w.Namespace, Name: w.Name}))
				}
			}
		})
	}
	wg.Wait()
}
