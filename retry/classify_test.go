package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/retry"
)

var (
	errPlain    = errors.New("plain")
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "x", errPlain)

	transient = retry.Mark{Reason: "TransientError"}
	waiting   = retry.Mark{Class: retry.ClassWaiting, Reason: "Waiting"}
	terminal  = retry.Mark{Class: retry.ClassTerminal, Reason: "TerminalError"}
)

func wrap(err error) error { return fmt.Errorf("context: %w", err) }

func after(m retry.Mark, delay time.Duration) retry.Mark { m.After = delay; return m }

type markCases map[string]struct {
	err  error
	want retry.Mark
}

// run also wraps each error, which must change nothing.
func (cases markCases) run(t *testing.T, classifiers ...retry.Classifier) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, tc.want, retry.Classify(tc.err, classifiers...))
			assert.Equal(t, tc.want.Class == retry.ClassTerminal, retry.IsTerminal(tc.err, classifiers...))
			assert.Equal(t, tc.want, retry.Classify(wrap(wrap(tc.err)), classifiers...))
		})
	}
}

func TestMarksAreTransparent(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
	for name, mark := range map[string]func(error, ...retry.Option) error{"transient": retry.Transient, "waiting": retry.Waiting, "terminal": retry.Terminal} {
		require.NoError(t, mark(nil, retry.Reason("R")))
		require.False(t, retry.IsTerminal(nil))
		err := mark(cause, retry.Reason("R"), retry.After(time.Minute))
		assert.EqualError(t, err, cause.Error())
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorAs(t, err, new(*fs.PathError))
		assert.True(t, apierrors.IsConflict(mark(errConflict)))
		m := retry.Classify(wrap(err))
		assert.Equal(t, name, m.Class.String())
		assert.Equal(t, retry.Mark{Class: m.Class, Reason: "R", After: time.Minute}, m)
	}
}

func TestOutermostMarkWins(t *testing.T) {
	markCases{
		"none":                  {errPlain, transient},
		"over another":          {retry.Waiting(wrap(retry.Terminal(errPlain, retry.Reason("Inner")))), waiting},
		"over an API error":     {retry.Transient(errConflict), transient},
		"over a join":           {retry.Terminal(errors.Join(errPlain, errConflict)), terminal},
		"lost by %v":            {errors.New(retry.Terminal(errPlain).Error()), transient},
		"on a nil pointer":      {retry.Terminal((*fs.PathError)(nil)), terminal},
		"a bare nil pointer":    {(*apierrors.StatusError)(nil), transient},
		"a wrapper of nil":      {&fs.PathError{}, transient},
		"with no delay":         {retry.Waiting(errPlain, retry.After(0)), waiting},
		"with a negative delay": {retry.Waiting(errPlain, retry.After(-time.Hour)), waiting},
	}.run(t)
}

func TestNonsenseInAMarkIsMended(t *testing.T) {
	markCases{
		"reason in words":     {retry.Transient(errPlain, retry.Reason("quota-exceeded!")), retry.Mark{Reason: "QuotaExceeded"}},
		"reason of no letter": {retry.Terminal(errPlain, retry.Reason("404")), terminal},
		"huge reason":         {retry.Transient(errPlain, retry.Reason(strings.Repeat("A", 2000))), retry.Mark{Reason: strings.Repeat("A", 128)}},
		"unknown class":       {retry.Mark{Class: 9}.Wrap(errPlain), transient},
		"routine terminal":    {retry.Mark{Class: retry.ClassTerminal, Routine: true}.Wrap(errPlain), terminal},
	}.run(t)
}

func TestNoMemberOfAJoinLosesItsRetry(t *testing.T) {
	stop, wait := retry.Terminal(errPlain), retry.Waiting(errPlain)
	for name, tc := range map[string]struct {
		a, b error
		want retry.Mark
	}{
		"transient and terminal": {errPlain, stop, transient},
		"transient and waiting":  {errPlain, wait, transient},
		"waiting and terminal":   {wait, wrap(stop), waiting},
		"both terminal":          {stop, stop, terminal},
		"nested":                 {stop, errors.Join(stop, wrap(errPlain)), transient},
		"the higher floor":       {after(transient, time.Hour).Wrap(errPlain), after(transient, time.Second).Wrap(errPlain), after(transient, time.Hour)},
		"the quicker poll":       {after(waiting, time.Hour).Wrap(errPlain), after(waiting, time.Second).Wrap(errPlain), after(waiting, time.Second)},
		"routine and not":        {errConflict, errPlain, transient},
		"both routine":           {errConflict, errConflict, retry.Mark{Reason: "Conflict", Routine: true}},
	} {
		t.Run(name, func(t *testing.T) {
			markCases{
				"joined":     {errors.Join(tc.a, tc.b), tc.want},
				"reversed":   {errors.Join(tc.b, nil, tc.a), tc.want},
				"formatted":  {fmt.Errorf("%w, %w", tc.a, tc.b), tc.want},
				"aggregated": {utilerrors.NewAggregate([]error{tc.a, tc.b}), tc.want},
			}.run(t)
		})
	}
}

func TestUnmarkedAPIErrors(t *testing.T) {
	var resource schema.GroupResource
	const claim = "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims\n"
	forbidden := func(detail string) error {
		return apierrors.NewInvalid(schema.GroupKind{}, "x", field.ErrorList{field.Forbidden(field.NewPath("spec"), detail)})
	}
	noKind := retry.Mark{Class: retry.ClassWaiting, Reason: "KindNotFound"}
	markCases{
		"invalid field":     {apierrors.NewInvalid(schema.GroupKind{}, "x", field.ErrorList{field.Required(field.NewPath("spec"), "")}), retry.Mark{Class: retry.ClassTerminal, Reason: "Invalid", Inferred: true}},
		"late finalizer":    {forbidden("no new finalizers can be added if the object is being deleted"), retry.Mark{Reason: "Invalid"}},
		"unbound claim":     {forbidden(claim + `- "storage": "1Gi"`), retry.Mark{Reason: "Invalid"}},
		"class of a claim":  {forbidden(claim + `- "StorageClassName": "a"`), retry.Mark{Class: retry.ClassTerminal, Reason: "Invalid", Inferred: true}},
		"failed patch test": {apierrors.NewGenericServerResponse(422, "PATCH", resource, "x", "testing value failed", 0, false), retry.Mark{Reason: "Invalid"}},
		"not found":         {apierrors.NewNotFound(resource, "x"), retry.Mark{Class: retry.ClassWaiting, Reason: "NotFound"}},
		"unknown kind":      {&meta.NoKindMatchError{}, noKind},
		"unknown resource":  {&meta.NoResourceMatchError{}, noKind},
		"conflict":          {errConflict, retry.Mark{Reason: "Conflict", Routine: true}},
		"already exists":    {apierrors.NewAlreadyExists(resource, "x"), retry.Mark{Reason: "AlreadyExists"}},
		"forbidden":         {apierrors.NewForbidden(resource, "x", errPlain), retry.Mark{Reason: "Forbidden"}},
		"bad request":       {apierrors.NewBadRequest("denied by a webhook"), retry.Mark{Reason: "BadRequest"}},
		"webhook down":      {apierrors.NewInternalError(errPlain), retry.Mark{Reason: "InternalError"}},
		"too many requests": {apierrors.NewTooManyRequests("", 7), retry.Mark{Reason: "TooManyRequests", After: 7 * time.Second}},
		"server timeout":    {apierrors.NewServerTimeout(resource, "get", 0), retry.Mark{Reason: "ServerTimeout"}},
		"server down":       {&url.Error{Op: "Get", Err: errPlain}, transient},
		"deadline":          {context.DeadlineExceeded, transient},
	}.run(t)
}

func TestClassifiers(t *testing.T) {
	missing := &fs.PathError{Err: fs.ErrNotExist}
	paths := func(err error) (retry.Mark, bool) { return terminal, errors.As(err, new(*fs.PathError)) }
	others := func(err error) (retry.Mark, bool) {
		return waiting, errors.As(err, new(*fs.PathError)) || apierrors.IsConflict(err)
	}
	markCases{
		"the first that knows":    {missing, terminal},
		"before the API table":    {errConflict, waiting},
		"unknown to all":          {errPlain, transient},
		"not over a mark":         {retry.Transient(missing), transient},
		"not over another member": {errors.Join(missing, errPlain), transient},
	}.run(t, paths, others)
}
