package verdict_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/retry"
)

var libraryWrites = health.Ignore{Conditions: []string{"Ready", "Reconciling", "Stalled"}, Fields: []string{"observedGeneration"}}

// set sets conditions that are written as Type=Status, Type=Status/Reason or Type=Status@generation.
func set(w widget, list string) widget {
	for c := range strings.FieldsSeq(list) {
		c, stamp, _ := strings.Cut(c, "@")
		c, reason, _ := strings.Cut(c, "/")
		name, status, _ := strings.Cut(c, "=")
		generation, _ := strconv.ParseInt(stamp, 10, 64)
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
			Type: name, Status: metav1.ConditionStatus(status), Reason: reason, Message: name + " says so", ObservedGeneration: generation,
		})
	}
	return w
}

// edited returns an object of generation 2 whose status is from generation 1.
func edited(list string) widget {
	return set(&testapi.Widget{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: testapi.Status{ObservedGeneration: 1}}, list)
}

// call runs f on a copy of the stored object, and returns that copy.
func call(h *verdict.Habits, stored widget, f func(widget)) widget {
	w := stored.DeepCopy()
	h.Prepare(w, libraryWrites, func() bool { return false })
	f(w)
	h.Note(w, stored, true)
	return w
}

// conclude returns the object as the pass saves it.
func conclude(t *testing.T, h *verdict.Habits, copied widget, erasing *verdict.Erasing, outcome error) widget {
	stored, own := copied.DeepCopy(), h.Own(copied)
	h.Withhold(own, erasing)
	_, err := rules(verdict.Mode{}).Write(stored, verdict.Verdict{Outcome: outcome, Own: own}, time.Now())
	require.NoError(t, err)
	h.Wrote(copied, stored, own)
	return stored
}

func nothing(widget) {}

func TestJudgingAWrappedFunctionsAnswer(t *testing.T) {
	const requeued = "has asked to run again"
	done, later, resync := verdict.Answer{}, verdict.Answer{RequeueAfter: time.Hour}, verdict.Answer{RequeueAfter: time.Hour, Resyncs: true}
	for name, tc := range map[string]struct {
		stored, sets string
		answer       verdict.Answer
		message      string // Empty for Ready.
	}{
		"nil alone":                        {"", "", done, ""},
		"a delay alone":                    {"", "", later, requeued},
		"a resync alone":                   {"", "", resync, ""},
		"its False":                        {"", "Ready=False", done, "stands until it sets True: Ready says so"},
		"its old False":                    {"Ready=False@1", "", resync, "stands until it sets True"},
		"its True":                         {"", "Ready=True", later, ""},
		"its True over Degraded":           {"", "Ready=True Degraded=True", later, ""},
		"its old True":                     {"Ready=True@1", "", later, requeued},
		"its old True, unstamped":          {"Ready=True", "", later, requeued},
		"its True for a failure":           {"", "Ready=True/Failed PodReady=False", done, "PodReady is False"},
		"Available":                        {"", "Available=True", later, ""},
		"an old Available":                 {"Available=True@1", "", later, requeued},
		"Degraded":                         {"", "Available=True Degraded=True", resync, "Degraded is True: Degraded says so; if the object is ready"},
		"Completed with a failure":         {"", "Completed=True/Failed", done, "with the reason Failed"},
		"an old Degraded, and new success": {"Degraded=True@1", "Available=True@2", later, ""},
		"an old Degraded, and no news":     {"Degraded=True@1", "Available=True", done, "Degraded is True"},
		"an old Degraded, unstamped":       {"Degraded=True", "Available=True@2", done, "Degraded is True"},
		"a part that is yet to be judged":  {"DiskReady=False@1", "Available=True@2", later, "DiskReady is False"},
	} {
		var h verdict.Habits
		w := call(&h, edited(tc.stored), func(w widget) { set(w, tc.sets) })
		err := rules(verdict.Mode{}).Judge(w, tc.answer, &h, libraryWrites)
		if tc.message == "" {
			assert.NoError(t, err, name)
		} else if assert.ErrorContains(t, err, tc.message, name) {
			assert.Equal(t, retry.ClassWaiting, retry.Classify(err).Class, name)
		}
	}
}

func TestObservedGenerationThatAFunctionIsShown(t *testing.T) {
	for name, tc := range map[string]struct {
		sets    bool
		outcome error
		restart bool
		shown   int64
	}{
		"after a failure":               {false, failing, false, 1},
		"after a failure and a restart": {false, broken, true, 1},
		"after it set the field":        {true, failing, false, 2},
		"after a success":               {false, nil, false, 2},
		"after a success and a restart": {false, nil, true, 2},
	} {
		var h verdict.Habits
		stored := conclude(t, &h, call(&h, edited(""), func(w widget) {
			if tc.sets {
				w.Status.ObservedGeneration = 2
			}
		}), nil, tc.outcome)
		require.EqualValues(t, 2, stored.Status.ObservedGeneration, name)
		if tc.restart {
			h = verdict.Habits{}
		}
		w := call(&h, stored, func(w widget) { assert.Equal(t, tc.shown, w.Status.ObservedGeneration, name) })
		assert.EqualValues(t, 2, w.Status.ObservedGeneration, name)
	}
}

func TestWhoseReadyItIs(t *testing.T) {
	for name, tc := range map[string]struct {
		sets            string
		outcome         error
		restart         bool
		own, isDoubtful bool
	}{
		"the library's True":                   {"", nil, true, false, false},
		"the library's False":                  {"", failing, false, false, false},
		"the library's False, after a restart": {"", failing, true, false, true},
		"the function's True":                  {"Ready=True/Mine", nil, true, true, false},
		"the function's False":                 {"Ready=False/Mine", failing, true, true, false},
		"the function's True, and an error":    {"Ready=True/Mine", failing, false, false, false},
	} {
		var h verdict.Habits
		stored := conclude(t, &h, call(&h, edited(""), func(w widget) { set(w, tc.sets) }), nil, tc.outcome)
		if tc.restart {
			h = verdict.Habits{}
		}
		w := call(&h, stored, nothing)
		assert.Equal(t, tc.own, h.Own(w).Ready != nil, name)
		assert.Equal(t, tc.isDoubtful, h.Doubt(w) != nil, name)
	}
}

func TestWhichAnswersAreConfirmed(t *testing.T) {
	fails, done, works := verdict.Call{Failed: true}, verdict.Call{Quiet: true}, verdict.Call{}
	waits := func(d time.Duration) verdict.Call { return verdict.Call{RequeueAfter: d, Quiet: true} }
	for name, tc := range map[string]struct {
		calls    []verdict.Call
		observed []int64 // On the server after each.
	}{
		"a success at once":                {[]verdict.Call{done, fails, done}, []int64{2, 2, 2}},
		"a success after one failure":      {[]verdict.Call{fails, done, done}, []int64{2, 1, 2}},
		"a success after two failures":     {[]verdict.Call{fails, fails, done}, []int64{2, 2, 2}},
		"a success that shows in a status": {[]verdict.Call{fails, works}, []int64{2, 2}},
		"an early return":                  {[]verdict.Call{fails, done, fails, fails, works}, []int64{2, 1, 1, 1, 2}},
		"an early return with a resync":    {[]verdict.Call{waits(time.Second), waits(time.Hour), waits(time.Second)}, []int64{2, 1, 1}},
		"a wait with backoff":              {[]verdict.Call{waits(time.Second), waits(2 * time.Second), done}, []int64{2, 2, 2}},
		"a wait after one failure":         {[]verdict.Call{fails, waits(time.Second), waits(time.Second)}, []int64{2, 1, 2}},
	} {
		var h verdict.Habits
		var observed []int64
		stored := edited("")
		for _, c := range tc.calls {
			w := call(&h, stored, nothing)
			outcome := h.Confirm(c, func() bool { return true })
			if c.Failed || c.RequeueAfter > 0 {
				outcome = failing
			}
			stored = conclude(t, &h, w, nil, outcome)
			observed = append(observed, stored.Status.ObservedGeneration)
		}
		assert.Equal(t, tc.observed, observed, name)
		assert.Equal(t, tc.calls[len(tc.calls)-1].RequeueAfter == 0, conditions.IsReady(stored), name)
	}
}

func TestObservedGenerationWaitsWhileAFunctionMayEraseTheVerdict(t *testing.T) {
	erase := func(w widget) { w.Status.Conditions = nil }
	for name, tc := range map[string]struct {
		f        func(widget)
		observed []int64 // After two failures, a success and a failure.
	}{
		"it keeps the conditions":   {nothing, []int64{1, 2, 2, 2}},
		"it erases them":            {erase, []int64{1, 1, 2, 1}},
		"it sets a Ready in theirs": {func(w widget) { erase(w); set(w, "Ready=False") }, []int64{1, 2, 2, 2}},
	} {
		var h verdict.Habits
		var erasing verdict.Erasing
		var observed []int64
		stored := edited("")
		for _, outcome := range []error{failing, failing, nil, failing} {
			w := call(&h, stored, tc.f)
			erasing.Learn(&h)
			stored = conclude(t, &h, w, &erasing, outcome)
			observed = append(observed, stored.Status.ObservedGeneration)
		}
		assert.Equal(t, tc.observed, observed, name)
	}
}
