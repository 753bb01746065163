package bench

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
)

// tracked is an object with the records of ten finished Once steps, kept with
// packages progress and storage alone.
type tracked struct {
	store   progress.Store
	tracker *progress.Tracker
	obj     client.Object
	steps   []string
	runs    int
}

func newTracked(b *testing.B, form form, store store) *tracked {
	t := &tracked{store: store.open(newStub()), obj: form.of(b, newWidget(0, small)), steps: names("step", 10)}
	var err error
	t.tracker, err = progress.NewTracker(progress.Options{Name: controllerName, Kind: testapi.WidgetKind, Store: t.store})
	require.NoError(b, err)
	_, err = t.pass()
	require.NoError(b, err)
	return t
}

func (t *tracked) succeed(context.Context) error { t.runs++; return nil }

func (t *tracked) pass() (edits progress.Edits, err error) {
	run, err := t.tracker.Start(quiet, t.obj)
	if err != nil {
		return edits, err
	}
	outcome := run.Do(quiet, func(ctx context.Context) error {
		for _, name := range t.steps {
			_ = run.Once(ctx, name, t.succeed, progress.Input(name))
		}
		return nil
	})
	if outcome.Err != nil {
		return edits, outcome.Err
	}
	if edits, err = run.Stage(); err != nil {
		return edits, err
	}
	return edits, run.Save(quiet)
}

// BenchmarkTracker is a settled pass for a reconciler that keeps its own write.
func BenchmarkTracker(b *testing.B) {
	t := newTracked(b, typed, inStatus)
	holds(b, func() bool {
		edits, err := t.pass()
		return err == nil && edits == progress.Edits{}
	})
	require.Len(b, t.steps, t.runs)
}

// BenchmarkStore is reading ten records that did not change, and staging ten of which
// one did. BenchmarkFleet has reads that no cache can serve.
func BenchmarkStore(b *testing.B) {
	for _, c := range []struct {
		form  form
		store store
	}{{typed, inStatus}, {loose, inStatus}, {typed, inAnnotations}, {typed, inConfigMap}, {typed, inMemory}} {
		t := newTracked(b, c.form, c.store)
		subject := progress.Subject{Controller: controllerName, Kind: testapi.WidgetKind, Object: t.obj}
		b.Run(fmt.Sprintf("Read/%s/%s", c.form, c.store.name), func(b *testing.B) {
			holds(b, func() bool {
				l, err := progress.Read(quiet, t.store, &subject)
				return err == nil && len(l.Steps) == len(t.steps)
			})
		})
		if c.store.name != inStatus.name && c.store.name != inAnnotations.name {
			continue // These stage nothing on the object.
		}
		b.Run(fmt.Sprintf("Stage/%s/%s", c.form, c.store.name), func(b *testing.B) {
			stored, err := progress.Read(quiet, t.store, &subject)
			require.NoError(b, err)
			turns, i := [2]progress.Ledger{*stored.DeepCopy(), *stored.DeepCopy()}, 0
			turns[1].Steps[0].InputDigest += "x"
			holds(b, func() bool {
				i++
				edits, err := t.store.Stage(&subject, turns[i%2])
				return err == nil && edits != progress.Edits{}
			})
		})
	}
}
