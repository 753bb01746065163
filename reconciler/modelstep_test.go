package reconciler_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

// answer is how the outside world treats a step's calls, until a history changes it.
type answer string

const (
	works     answer = "works"
	breaks    answer = "breaks"
	waits     answer = "waits"
	rejects   answer = "rejects"
	conflicts answer = "conflicts"
	panics    answer = "panics"
)

var answers = []answer{works, works, breaks, waits, rejects, conflicts, panics}

var requestID int

func (a answer) err(attempt int) error {
	requestID++
	err := fmt.Errorf("request %d, attempt %d", requestID, attempt)
	switch a {
	case works:
		return nil
	case waits:
		return retry.Waiting(err)
	case rejects:
		return retry.Terminal(err)
	case conflicts:
		return apierrors.NewConflict(schema.GroupResource{}, "child", err)
	case panics:
		panic(err)
	default:
		return err
	}
}

// form is how a step is called.
type form string

const (
	asEnsure form = "Ensure"
	asOnce   form = "Once"
	asKey    form = "key"
	inOnce   form = "Once in a Once"
	inEnsure form = "Once in an Ensure"
	inKey    form = "Once in a key"
)

var forms = []form{asOnce, asOnce, asOnce, asEnsure, asEnsure, asKey, inOnce, inEnsure, inKey}

// modelStep is a step, and what an onlooker knows of it without trusting its record.
type modelStep struct {
	name                          string
	form                          form
	slow, batched, optional, gate bool
	inherits                      bool // Only its parent is given the input.
	shortcut                      bool // The function returns early, above it, once its output is in the status.
	maxAttempts                   int
	fields                        []string // Those of the spec that are its input.
	answer                        answer

	applied  string // The input that the world has, in brackets, or nothing after a failure.
	tried    string // The input of its last attempt.
	hopeless bool   // It may rightly make the object Stalled.
	excused  bool   // An early return has skipped it, and nothing stored says that it is unfinished.
	detoured bool   // Since its last attempt, a pass has seen another input for an earlier step that it builds on.
	saved    string // The input of a success that was seen stored.
	due      time.Time
	failure  string // What sets the text of the failure that due follows apart.
	dueUnder string // The spec and retry request that due holds for.
}

func drawStep(t *rapid.T, i int) *modelStep {
	flag := func(label string, oneIn int) bool { return rapid.IntRange(1, oneIn).Draw(t, label) == oneIn }
	s := &modelStep{
		name: fmt.Sprint("s", i), form: rapid.SampledFrom(forms).Draw(t, "form"),
		slow: flag("slow", 4), optional: flag("optional", 6), gate: !flag("goes on", 2), inherits: flag("inherits", 2),
		maxAttempts: rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "maxAttempts"),
		fields:      rapid.SampledFrom([][]string{{"size"}, nil, {"size", "color"}, {"color"}}).Draw(t, "input"),
		answer:      rapid.SampledFrom(answers).Draw(t, "answer"),
	}
	s.batched, s.shortcut = s.once() && flag("batched", 5), s.form == asOnce && s.blocks() && s.fields == nil && flag("shortcut", 2)
	return s
}

func (s *modelStep) once() bool { return s.form != asEnsure }

// blocks reports whether the steps after s wait for it.
func (s *modelStep) blocks() bool { return s.gate && !s.optional }

// buildsOn reports whether the input of s has all the values of an earlier Once step's.
func (s *modelStep) buildsOn(earlier *modelStep) bool {
	return earlier.once() && earlier.fields != nil &&
		!slices.ContainsFunc(earlier.fields, func(field string) bool { return !slices.Contains(s.fields, field) })
}

func (s *modelStep) values(spec testapi.Spec) (values []any) {
	for _, field := range s.fields {
		values = append(values, field+"="+map[string]string{"size": spec.Size, "color": spec.Color}[field])
	}
	return values
}

func (s *modelStep) input(spec testapi.Spec) string { return fmt.Sprint(s.values(spec)) }

func (s *modelStep) recordName() string {
	return s.name + map[form]string{asKey: "/key", inOnce: "/inner", inEnsure: "/inner", inKey: "/key/inner"}[s.form]
}

// ownsItem reports whether an item of status.items is the step's.
func (s *modelStep) ownsItem(item string) bool { return strings.HasPrefix(item, s.name+"[") }

func (s *modelStep) call(ctx context.Context, p *reconciler.Pass, spec testapi.Spec, handler progress.Handler) error {
	input, policy := progress.Input(s.values(spec)...), progress.Policy(retry.Policy{MaxAttempts: s.maxAttempts})
	opts, outer := []progress.Option{policy}, []progress.Option{input}
	if !s.inherits || s.form != inOnce && s.form != inKey {
		opts = append(opts, input)
	}
	if s.slow {
		opts = append(opts, progress.Slow())
	}
	if s.batched {
		opts = append(opts, progress.Batched())
	}
	if s.optional {
		opts, outer = append(opts, progress.Optional()), append(outer, progress.Optional())
	}
	inner := func(ctx context.Context) error { return p.Once(ctx, "inner", handler, opts...) }
	each := func(h progress.Handler, opts []progress.Option) error {
		return p.Each(ctx, s.name, []string{"key"}, func(ctx context.Context, _ string) error { return h(ctx) }, opts...)
	}
	switch s.form {
	case asEnsure:
		return p.Ensure(ctx, s.name, handler, forEnsure(opts)...)
	case asKey:
		return each(handler, opts)
	case inOnce:
		return p.Once(ctx, s.name, inner, outer...)
	case inEnsure:
		return p.Ensure(ctx, s.name, inner, forEnsure(outer[1:])...)
	case inKey:
		return each(inner, outer)
	default:
		return p.Once(ctx, s.name, handler, opts...)
	}
}

func forEnsure(opts []progress.Option) (own []progress.EnsureOption) {
	for _, opt := range opts {
		own = append(own, opt.(progress.EnsureOption))
	}
	return own
}
