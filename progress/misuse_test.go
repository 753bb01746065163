package progress_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

type opaque struct{ secret string }

type leaky struct{}

func (leaky) MarshalJSON() ([]byte, error) { return nil, errors.New("hunter2") }

func TestMisuseStallsAndNamesTheFix(t *testing.T) {
	g := newRig(t)
	input := func(values ...any) progress.Handler { return g.once("a", nil, progress.Input(values...)) }
	one := []string{"k"}
	for name, tc := range map[string]struct {
		body progress.Handler
		want string
	}{
		"empty name":            {g.once("", nil), "the name is unusable"},
		"slash in name":         {g.once("a/b", nil), "use Each"},
		"reserved name":         {g.once("(cleanup)", nil), "start with a letter or digit"},
		"long name":             {g.once(strings.Repeat("a", 129), nil), "up to 128 bytes"},
		"line break in name":    {g.once("a\nb", nil), "printable"},
		"invalid UTF-8 in name": {g.once("a\xff", nil), "printable"},
		"space after name":      {g.once("a ", nil), "end in no space"},
		"nil handler":           {func(ctx context.Context) error { return g.run.Once(ctx, "a", nil) }, "pass a function"},
		"nil handler in Each":   {func(ctx context.Context) error { return g.run.Each(ctx, "a", one, nil) }, "pass a function"},
		"interval with no unit": {g.once("a", nil, progress.Every(60)), "at least a second"},
		"negative interval":     {g.once("a", nil, progress.Every(-time.Hour)), "at least a second"},
		"nil result":            {g.once("a", nil, progress.Result[int](nil)), "pass the address of a variable"},
		"bad policy":            {g.once("a", nil, progress.Policy(retry.Policy{Delay: 5})), "retry.Policy.Delay"},
		"KeyInput in Once":      {g.once("a", nil, progress.KeyInput(strings.ToUpper)), "are for Each"},
		"Result in Each":        {g.each(one, nil, progress.Result(new(int))), "Result is for one step"},
		"no parallelism":        {g.each(one, nil, progress.Parallel(0)), "use at least 1"},
		"nil results":           {g.each(one, nil, progress.Results[int](nil)), "pass an empty one"},
		"nil removal":           {g.each(one, nil, progress.OnRemove(nil)), "pass a function"},
		"bad input in Each":     {g.each(one, nil, progress.Input(math.NaN())), `at "a/k"`},
		"too many keys":         {g.each(numbered(5000), nil), "split the work"},
		"function as input":     {input(func() {}), "JSON has no form for a func()"},
		"failing MarshalJSON":   {input(leaky{}), "pass plain data"},
		"binary string":         {input("hunter2\xff"), "as []byte"},
		"unexported fields":     {input(opaque{"hunter2"}), "has data in an unexported field"},
		"the same, deep inside": {input(struct{ In map[string][]*opaque }{}), "has data in an unexported field"},
		"the same, behind any":  {input(map[string]any{"k": opaque{"hunter2"}}), "has data in an unexported field"},
		"an error as input":     {input(errBoom), "has data in an unexported field"},
		"large kept input":      {g.once("a", nil, progress.Input(strings.Repeat("hunter2", 600)), progress.KeepInput()), "keep less"},
	} {
		t.Run(name, func(t *testing.T) {
			outcome := g.pass(swallow(tc.body))
			defer func() { g.stored = []byte("{}") }()
			requireClass(t, retry.ClassTerminal, outcome)
			assert.Equal(t, "InvalidStep", retry.Classify(outcome.Err).Reason)
			assert.ErrorContains(t, outcome.Err, tc.want)
			assert.NotContains(t, outcome.Err.Error(), "hunter2")
			assert.Empty(t, g.trace)
			assert.Empty(t, g.names())
		})
	}
}

func TestOneNameIsCalledOncePerPass(t *testing.T) {
	g := newRig(t)
	for _, second := range []progress.Handler{g.once("a", nil), g.each([]string{"k"}, nil)} {
		assert.ErrorContains(t, g.pass(all(g.ensure("a", nil), second)).Err, "called twice in one pass")
		assert.Equal(t, []string{"a"}, g.trace)
	}
	assert.NoError(t, g.pass(all(g.ensure("a", nil), g.parent(g.ensure("a", nil)))).Err)
}

func TestMisuseIsNeitherOptionalNorLostInAParent(t *testing.T) {
	g := newRig(t)
	requireClass(t, retry.ClassTerminal, g.pass(g.parent(swallow(g.once("", nil, progress.Optional())))))
	assert.NotEqual(t, progress.Succeeded, g.record("parent").State)
}

func TestPassMayCallExactlyMaxSteps(t *testing.T) {
	g := newRig(t)
	full := g.each(numbered(4999), nil, progress.Batched())
	require.NoError(t, g.pass(full).Err)
	assert.ErrorContains(t, g.pass(all(full, g.once("b", nil))).Err, "at most 5000 steps")
}

func TestStepOutsideItsPassDoesNotRun(t *testing.T) {
	g := newRig(t)
	g.pass(returning(nil))
	assert.ErrorContains(t, g.once("a", nil)(t.Context()), "outside its pass")
	assert.ErrorContains(t, g.each([]string{"k"}, nil)(t.Context()), "outside its pass")
	assert.Empty(t, g.trace)
}

func TestNewTrackerRefusesBadOptions(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(o *progress.Options)
		want  string
	}{
		"no name":        {func(o *progress.Options) { o.Name = "" }, "DNS name"},
		"capitals":       {func(o *progress.Options) { o.Name = "Widgets" }, "lower-case"},
		"long name":      {func(o *progress.Options) { o.Name = strings.Repeat("a", 64) }, "63 characters"},
		"no version":     {func(o *progress.Options) { o.Kind.Version = "" }, "the Kind is not set"},
		"no store":       {func(o *progress.Options) { o.Store = nil }, "storage.Annotations()"},
		"bad store":      {func(o *progress.Options) { o.Store = storage.Move(nil, storage.Status()) }, "nil store"},
		"bad policy":     {func(o *progress.Options) { o.Policy.MaxAttempts = -1 }, "MaxAttempts"},
		"nil classifier": {func(o *progress.Options) { o.Classifiers = []retry.Classifier{nil} }, "remove it"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := newRig(t).opts
			tc.spoil(&opts)
			_, err := progress.NewTracker(opts)
			assert.ErrorContains(t, err, tc.want)
		})
	}
}

func TestOptionThatIsNotForEnsureDoesNotCompileThere(t *testing.T) {
	for i, opt := range []progress.Option{
		progress.Every(time.Hour), progress.Result(new(int)), progress.KeepInput(), progress.Batched(), progress.AlreadyDone(true),
		progress.KeyInput(strings.ToUpper), progress.Parallel(2), progress.OnRemove(nil), progress.Results(map[string]*int{}),
	} {
		assert.NotImplements(t, (*progress.EnsureOption)(nil), opt, "option %d", i)
	}
}
