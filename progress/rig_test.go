package progress_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

const controller = "widgets.example.com"

var (
	epoch = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

	errBoom     = errors.New("boom")
	errWaiting  = retry.Waiting(errors.New("not yet"))
	errTerminal = retry.Terminal(errors.New("refused"))
	errConflict = apierrors.NewConflict(schema.GroupResource{Resource: "secrets"}, "s", errors.New("modified"))
)

func newWidget() *testapi.Widget {
	return &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "w", UID: "uid-1", Generation: 1}}
}

// rig runs passes over one object. It is their hook, and keeps the records as
// JSON in between, so that nothing else can carry over.
type rig struct {
	t       *testing.T
	clock   *clocktesting.FakePassiveClock
	opts    progress.Options
	tracker *progress.Tracker
	obj     progress.Object
	stored  []byte

	fresh, woken              bool
	confirmErr, checkpointErr error
	finalizer                 progress.Handler

	// These describe the last pass.
	run     *progress.Run
	trace   []string // Handlers that ran, and "save" for each checkpoint.
	reports []progress.Report
	changed bool
	// attempts has the last attempt of each handler, in any pass.
	attempts map[string]progress.Attempt
}

func newRig(t *testing.T, adjust ...func(*progress.Options)) *rig {
	g := &rig{t: t, clock: clocktesting.NewFakePassiveClock(epoch), obj: newWidget(), stored: []byte("{}"), attempts: map[string]progress.Attempt{}}
	g.opts = progress.Options{
		Name: controller, Kind: testapi.WidgetKind, Store: storage.Status(), Clock: g.clock,
		Random: func() float64 { return 0.5 },
	}
	for _, f := range adjust {
		f(&g.opts)
	}
	g.restart()
	return g
}

func withPolicy(p retry.Policy) func(*progress.Options) {
	return func(o *progress.Options) { o.Policy = p }
}

func (g *rig) restart() {
	var err error
	g.tracker, err = progress.NewTracker(g.opts)
	require.NoError(g.t, err)
}

// start begins a pass from the given records.
func (g *rig) start(obj progress.Object, records progress.Ledger) *progress.Run {
	if g.woken {
		g.tracker.Wake(types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()})
	}
	run := new(progress.Run)
	run.Start(g.tracker, obj, records, progress.RunOptions{Hook: g, Fresh: g.fresh, Finalizer: g.finalizer})
	return run
}

func (g *rig) Confirm(context.Context, string, bool) error { return g.confirmErr }
func (g *rig) Derived() []string                           { return nil }

func (g *rig) Checkpoint(context.Context, *progress.Run, string) error {
	if g.checkpointErr == nil {
		g.trace = append(g.trace, "save")
		g.save()
	}
	return g.checkpointErr
}

func (g *rig) Finished(_ context.Context, r *progress.Report) {
	if r != nil {
		g.reports = append(g.reports, *r)
	}
}

func (g *rig) save() {
	var err error
	g.stored, err = json.Marshal(g.run.Ledger())
	require.NoError(g.t, err)
}

func (g *rig) ledger() (l progress.Ledger) {
	require.NoError(g.t, json.Unmarshal(g.stored, &l))
	return l
}

// record returns the zero Record for a step that has none.
func (g *rig) record(name string) progress.Record {
	rec, _ := g.ledger().Step(name)
	return rec
}

func (g *rig) names() (names []string) {
	for _, rec := range g.ledger().Steps {
		if !rec.IsNote() {
			names = append(names, rec.Name)
		}
	}
	return names
}

func (g *rig) advance(d time.Duration) { g.clock.SetTime(g.clock.Now().Add(d)) }

func (g *rig) editSpec(size string) {
	w := g.obj.(*testapi.Widget)
	w.Spec.Size = size
	w.Generation++
}

func (g *rig) askRetry(value string) {
	g.obj.SetAnnotations(map[string]string{controller + "/retry": value})
}

// entry is Do or Cleanup.
type entry func(*progress.Run, context.Context, progress.Handler) progress.Outcome

func (g *rig) enter(ctx context.Context, by entry, body progress.Handler) progress.Outcome {
	before := g.ledger()
	g.trace, g.reports = nil, nil
	g.run = g.start(g.obj.DeepCopyObject().(progress.Object), g.ledger())
	outcome := by(g.run, ctx, body)
	g.save()
	g.changed = !before.Equal(g.ledger())
	return outcome
}

func (g *rig) pass(body progress.Handler) progress.Outcome {
	return g.enter(g.t.Context(), (*progress.Run).Do, body)
}

func (g *rig) cleanup(body progress.Handler) progress.Outcome {
	return g.enter(g.t.Context(), (*progress.Run).Cleanup, body)
}

// crash runs a pass whose process dies where the body calls die.
func (g *rig) crash(body func(ctx context.Context, die progress.Handler) error) {
	var atDeath []byte
	g.pass(func(ctx context.Context) error {
		return body(ctx, func(context.Context) error { atDeath = g.stored; return nil })
	})
	require.NotNil(g.t, atDeath, "the pass never came to the crash")
	g.stored = atDeath
	g.restart()
}

// traced returns h, noting each of its runs under the name.
func (g *rig) traced(name string, h progress.Handler) progress.Handler {
	return func(ctx context.Context) error {
		g.trace, g.attempts[name] = append(g.trace, name), progress.AttemptFrom(ctx)
		return h(ctx)
	}
}

func returning(err error) progress.Handler { return func(context.Context) error { return err } }

// kind is Once or Ensure.
type kind func(*progress.Run, context.Context, string, progress.Handler, ...progress.Option) error

var kinds = map[string]kind{"Once": (*progress.Run).Once, "Ensure": ensure}

func ensure(r *progress.Run, ctx context.Context, name string, h progress.Handler, opts ...progress.Option) error { //nolint:revive // It has the shape of a method.
	own := make([]progress.EnsureOption, len(opts))
	for i, opt := range opts {
		own[i], _ = opt.(progress.EnsureOption)
	}
	return r.Ensure(ctx, name, h, own...)
}

// step returns a handler that calls one traced step.
func (g *rig) step(by kind, name string, h progress.Handler, opts ...progress.Option) progress.Handler {
	return func(ctx context.Context) error { return by(g.run, ctx, name, g.traced(name, h), opts...) }
}

func (g *rig) once(name string, err error, opts ...progress.Option) progress.Handler {
	return g.step(kinds["Once"], name, returning(err), opts...)
}

func (g *rig) ensure(name string, err error, opts ...progress.Option) progress.Handler {
	return g.step(kinds["Ensure"], name, returning(err), opts...)
}

// parent is a Once step with the given body.
func (g *rig) parent(body progress.Handler, opts ...progress.Option) progress.Handler {
	return g.step(kinds["Once"], "parent", body, opts...)
}

// all runs every handler and joins their errors.
func all(handlers ...progress.Handler) progress.Handler {
	return func(ctx context.Context) error {
		var errs []error
		for _, h := range handlers {
			errs = append(errs, h(ctx))
		}
		return errors.Join(errs...)
	}
}

func swallow(h progress.Handler) progress.Handler {
	return func(ctx context.Context) error { _ = h(ctx); return nil }
}

func forBothKinds(t *testing.T, test func(t *testing.T, by kind)) {
	for name, by := range kinds {
		t.Run(name, func(t *testing.T) { test(t, by) })
	}
}

func requireClass(t *testing.T, want retry.Class, outcome progress.Outcome) {
	t.Helper()
	require.Error(t, outcome.Err)
	require.Equal(t, want, retry.Classify(outcome.Err).Class, "the class of %q", outcome.Err)
}
