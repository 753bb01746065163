package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2/textlogger"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

type (
	widget  = *testapi.Widget
	options = reconciler.Options[widget]
	sim     = reconcilertest.Sim[widget]
	call    = reconcilertest.Call
)

const (
	name       = "widgets.test.example.com"
	finalizer  = name + "/finalizer"
	retryKey   = name + "/retry"
	handledKey = name + "/retry-handled"
	pausedKey  = name + "/paused"
	recordsKey = name + "/widget-progress"
)

var (
	get         = call{Verb: "get", Target: "Widget"}
	patchStatus = call{Verb: "patch", Target: "Widget/status"}
	patchObject = call{Verb: "patch", Target: "Widget"}

	errBoom      = errors.New("boom")
	errDown      = apierrors.NewServiceUnavailable("the server is down")
	errForbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "w", errors.New("no right"))
)

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	if err := errors.Join(testapi.AddToScheme(s), clientgoscheme.AddToScheme(s)); err != nil {
		panic(err)
	}
	return s
}()

type storeMaker func(s *sim) progress.Store

func inStatus(*sim) progress.Store      { return storage.Status() }
func inAnnotations(*sim) progress.Store { return storage.Annotations() }
func inMemory(*sim) progress.Store      { return storage.Memory(storage.MemoryOptions{}) }
func inConfigMap(s *sim) progress.Store {
	return storage.ConfigMap(s.ConfigMaps, storage.ConfigMapOptions{})
}

var (
	lastingStores = map[string]storeMaker{"status": inStatus, "annotations": inAnnotations, "configmap": inConfigMap}
	allStores     = map[string]storeMaker{"status": inStatus, "annotations": inAnnotations, "configmap": inConfigMap, "memory": inMemory}
)

func eachStore(t *testing.T, stores map[string]storeMaker, test func(t *testing.T, f *fixture)) {
	t.Helper()
	for storeName, store := range stores {
		t.Run(storeName, func(t *testing.T) { test(t, &fixture{t: t, store: store}) })
	}
}

// fixture is a controller of one Widget whose handlers count their calls and fail
// as the test says.
type fixture struct {
	*sim
	t      *testing.T
	store  storeMaker
	opts   options
	admit  func(widget) error
	filter bool

	calls  map[string]int
	fail   map[string]error
	events []string
	log    strings.Builder
}

func newFixture(t *testing.T) *fixture { return &fixture{t: t, store: inStatus} }

// start starts the controller, and creates the object.
func (f *fixture) start(body reconciler.Func[widget], edits ...func(widget)) *fixture {
	f.t.Helper()
	f.calls = map[string]int{}
	if f.fail == nil {
		f.fail = map[string]error{}
	}
	f.opts.Name, f.opts.Reconcile, f.opts.Recorder = name, body, f
	f.sim = reconcilertest.New(f.t, reconcilertest.Config[widget]{
		Scheme: scheme, Filter: f.filter,
		Log: textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&f.log), textlogger.Verbosity(1))),
		Admit: func(w widget) error {
			if f.admit == nil {
				return nil
			}
			return f.admit(w)
		},
		Options: func(s *sim) options {
			opts := f.opts
			opts.Store = f.store(s)
			return opts
		},
	})
	f.Create(newWidget(edits...))
	return f
}

func newWidget(edits ...func(widget)) widget {
	w := &testapi.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}, Spec: testapi.Spec{Size: "small"}}
	for _, edit := range edits {
		edit(w)
	}
	return w
}

func (f *fixture) failing(step string, err error) *fixture {
	if f.fail == nil {
		f.fail = map[string]error{}
	}
	f.fail[step] = err
	return f
}

func (f *fixture) step(step string) progress.Handler {
	return func(context.Context) error {
		f.calls[step]++
		return f.fail[step]
	}
}

// plain is a body with no steps.
func (f *fixture) plain(ctx context.Context, _ *reconciler.Pass, _ widget) error {
	return f.step("body")(ctx)
}

func (f *fixture) ensures(ctx context.Context, p *reconciler.Pass, _ widget) error {
	return errors.Join(p.Ensure(ctx, "a", f.step("a")), p.Ensure(ctx, "b", f.step("b")))
}

// provisions is the usual body. Its first step leaves an output in the status.
func (f *fixture) provisions(ctx context.Context, p *reconciler.Pass, w widget) error {
	err := p.Once(ctx, "create", func(ctx context.Context) error {
		err := f.step("create")(ctx)
		if err == nil {
			w.Status.ID = "id-" + w.Spec.Size
		}
		return err
	}, progress.Input(w.Spec.Size))
	if err != nil {
		return err
	}
	return errors.Join(
		p.Once(ctx, "paint", f.step("paint"), progress.Input(w.Spec.Size, w.Spec.Color)),
		p.Ensure(ctx, "dns", f.step("dns")),
	)
}

func (f *fixture) withCleanup() *fixture {
	if f.opts.Cleanup == nil {
		f.opts.Cleanup = func(ctx context.Context, _ *reconciler.Pass, _ widget) error { return f.step("cleanup")(ctx) }
	}
	return f
}

func (f *fixture) Eventf(_, _ runtime.Object, eventType, reason, _, note string, args ...any) {
	f.events = append(f.events, eventType+" "+reason+" "+fmt.Sprintf(note, args...))
}

// expect checks the verdict of cli-utils, and that its message has each of the parts.
func (f *fixture) expect(status kstatus.Status, parts ...string) {
	f.t.Helper()
	verdict, err := kstatus.Of(f.Object())
	require.NoError(f.t, err)
	require.Equal(f.t, status, verdict.Status, "%s\n%s", verdict.Message, f.Timeline())
	for _, part := range parts {
		assert.Contains(f.t, verdict.Message, part)
	}
}

func (f *fixture) condition(conditionType string) metav1.Condition {
	f.t.Helper()
	c := meta.FindStatusCondition(f.Object().Status.Conditions, conditionType)
	require.NotNil(f.t, c, "no condition %s\n%s", conditionType, f.Timeline())
	return *c
}

func (f *fixture) record(step string) progress.Record {
	rec, _ := f.Records().Step(step)
	return rec
}

// poke brings a pass, as an unrelated event does.
func (f *fixture) poke() {
	f.Enqueue()
	f.Advance(0)
}

// elapse moves the clock inside a pass.
func (f *fixture) elapse(d time.Duration) {
	f.Clock().(*clocktesting.FakePassiveClock).SetTime(f.Clock().Now().Add(d))
}

// refuse fails the calls of one kind until the next Intercept.
func (f *fixture) refuse(target call, err error) {
	f.Intercept(func(c call) error {
		if c == target {
			return err
		}
		return nil
	})
}

// atCall acts just before the nth call of one kind from now.
func (f *fixture) atCall(target call, n int, act func() error) {
	f.Intercept(func(c call) error {
		if c == target {
			if n--; n == 0 {
				return act()
			}
		}
		return nil
	})
}

func (f *fixture) writes() int {
	return len(slices.DeleteFunc(f.Requests(), func(c call) bool { return c.Verb == "get" }))
}

// verdicts returns the statuses that the object has had, without repeats.
func (f *fixture) verdicts() (all []kstatus.Status) {
	for _, entry := range f.Timeline() {
		all = append(all, entry.Verdict().Status)
	}
	return slices.Compact(all)
}

func annotate(key, value string) func(widget) {
	return func(w widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, key, value) }
}

func resize(size string) func(widget) { return func(w widget) { w.Spec.Size = size } }
func recolor(w widget)                { w.Spec.Color += "red" }
func relabel(w widget)                { metav1.SetMetaDataLabel(&w.ObjectMeta, "n", w.ResourceVersion) }

func invalid(path, value string) error {
	return apierrors.NewInvalid(testapi.WidgetKind.GroupKind(), "w", field.ErrorList{field.NotSupported(field.NewPath(path), value, []string{"small"})})
}

func pruned(path string) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{
		field.Invalid(field.NewPath("patch"), "the whole object", `strict decoding error: unknown field "`+path+`"`),
	})
}
