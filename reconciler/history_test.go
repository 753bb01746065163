package reconciler_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

// TestRandomHistories runs random reconcilers through random edits, deletions, rollbacks,
// restarts and faults. The model checks each attempt and each write; the end checks
// that nothing was lost. For more of them:
//
//	go test ./reconciler -run RandomHistories -rapid.checks 20000 -rapid.seed 2 -timeout 0
func TestRandomHistories(t *testing.T) {
	backed := func(s *sim) progress.Store { return storage.Backed(inAnnotations(s), inConfigMap(s)) }
	for storeName, store := range map[string]storeMaker{
		"status": inStatus, "annotations": inAnnotations, "configmap": inConfigMap, "memory": inMemory, "backed": backed,
	} {
		t.Run(storeName, rapid.MakeCheck(func(t *rapid.T) {
			h := newHistory(t, store, storeName == "memory")
			for range rapid.IntRange(1, 16).Draw(t, "length") {
				h.act()
			}
			h.converge()
		}))
	}
}

// history is what happens to a model.
type history struct {
	model
	forgetful bool // A restart loses the records.
	mishaps   []mishap
	outage    bool
	newborn   bool // The process has not read the current version yet.
	edits     int
	foreign   string   // The last thing that a third party wrote.
	items     []string // Its items of the list.
	exports   []widget // Earlier versions of the object.
}

// mishap strikes after a number of calls. Without a fault, it is a third party's write.
type mishap struct {
	after int
	fault reconcilertest.Fault
}

var allFaults = []reconcilertest.Fault{
	"", reconcilertest.Conflict, reconcilertest.StaleRead, reconcilertest.ServerError, reconcilertest.Timeout,
	reconcilertest.Crash, reconcilertest.CrashAfter, reconcilertest.SpecEdit,
}

func newHistory(t *rapid.T, store storeMaker, forgetful bool) *history {
	h := &history{model: model{t: t}, forgetful: forgetful}
	for i := range rapid.IntRange(1, 4).Draw(t, "steps") {
		h.steps = append(h.steps, drawStep(t, i))
	}
	opts := options{Name: name, Reconcile: h.reconcile}
	if rapid.Bool().Draw(t, "cleanup") {
		h.cleanup = &modelStep{name: "cleanup", form: asEnsure, answer: rapid.SampledFrom(answers).Draw(t, "answer")}
		opts.Cleanup = func(ctx context.Context, _ *reconciler.Pass, w widget) error { return h.attempt(ctx, w, h.cleanup) }
	}
	h.sim = reconcilertest.New(t, reconcilertest.Config[widget]{
		Scheme: scheme, Admit: h.judge, Disturb: recolor, Filter: rapid.Bool().Draw(t, "filter"),
		Options: func(s *sim) options {
			h.restarted()
			opts.Store = store(s)
			return opts
		},
	})
	h.Intercept(h.intercept)
	h.create()
	return h
}

func (h *history) all() []*modelStep {
	if h.cleanup == nil {
		return h.steps
	}
	return append(slices.Clip(h.steps), h.cleanup)
}

func (h *history) create() {
	for _, s := range h.all() {
		s.applied, s.saved, s.hopeless = "", "", false
	}
	h.specs, h.foreign, h.items, h.exports, h.rolledBack = map[int64]testapi.Spec{}, "", nil, nil, false
	h.Create(newWidget())
}

// restarted lets the model forget what the process had not saved.
func (h *history) restarted() {
	if h.newborn = true; h.sim == nil {
		return
	}
	records := h.Records()
	for _, s := range h.all() {
		recordName := s.recordName()
		if s == h.cleanup {
			recordName = "(cleanup)"
		}
		rec, _ := records.Step(recordName)
		if h.forgetful || rec.State != progress.Retrying || !strings.Contains(rec.Message, s.failure) {
			s.due = time.Time{}
		}
		if h.forgetful {
			s.saved = ""
		}
		// A crash inside a slow step counts as an attempt, which the model cannot see.
		s.hopeless = s.hopeless || s.slow && s.maxAttempts > 0
	}
}

func (h *history) intercept(c call) error {
	if h.outage && c.Verb != "cache" && c.Verb != "call" {
		return errDown
	}
	var fault reconcilertest.Fault
	if len(h.mishaps) > 0 {
		next := &h.mishaps[0]
		if next.after--; next.after < 0 && (next.fault != reconcilertest.StaleRead || c == cacheRead) {
			if fault, h.mishaps = next.fault, h.mishaps[1:]; fault == "" {
				h.meddle()
			}
		}
	}
	if c == cacheRead {
		h.newborn = h.newborn && fault == reconcilertest.StaleRead
		h.mayRunEarly = h.mayRunEarly || h.newborn
	}
	if fault == "" {
		return nil
	}
	return fault
}

// meddle is a third party that writes a label, a condition, a field of the status and items of a list.
func (h *history) meddle() {
	if h.Object() == nil {
		return
	}
	h.edits++
	h.foreign = fmt.Sprint("Edit", h.edits)
	h.items = append(h.items, h.foreign)
	h.Edit(func(w widget) {
		if w.Status.Items = slices.Insert(w.Status.Items, 0, h.foreign); len(h.items) > 2 {
			w.Status.Items = slices.DeleteFunc(w.Status.Items, func(item string) bool { return item == h.items[0] })
			h.items = h.items[1:]
		}
		w.Labels, w.Status.ID = map[string]string{"theirs": h.foreign}, h.foreign
		setCondition("Theirs", h.foreign)(w)
	})
}

func (h *history) act() {
	t := h.t
	action := rapid.SampledFrom([]string{
		"wait", "wait", "wait", "answer", "answer", "fault", "fault", "fault", "resize", "resize", "recolor", "meddle", "retry", "restart",
		"outage", "pause", "wake", "delete", "schema", "rollback", "rollback", "detour",
	}).Draw(t, "action")
	if h.Object() == nil {
		h.create()
	}
	h.exports = append(h.exports, h.Object())
	switch action {
	case "wait":
		h.Advance(rapid.SampledFrom([]time.Duration{0, 300 * time.Millisecond, time.Second, 8 * time.Second}).Draw(t, "time"))
	case "answer":
		all := h.all()
		all[rapid.IntRange(0, len(all)-1).Draw(t, "step")].answer = rapid.SampledFrom(answers).Draw(t, "answer")
	case "fault":
		h.mishaps = append(h.mishaps, mishap{rapid.IntRange(0, 8).Draw(t, "after"), rapid.SampledFrom(allFaults).Draw(t, "fault")})
	case "resize":
		h.Edit(resize(rapid.SampledFrom([]string{"small", "large"}).Draw(t, "size")))
	case "recolor":
		h.Edit(func(w widget) { w.Spec.Color = rapid.SampledFrom([]string{"", "blue"}).Draw(t, "color") })
	case "rollback":
		h.rollBack(h.exports[rapid.IntRange(0, len(h.exports)-1).Draw(t, "export")])
		if rapid.Bool().Draw(t, "unseen") {
			h.Restart()
		}
	case "detour":
		size := h.Object().Spec.Size
		h.Edit(resize("medium"))
		h.Advance(0)
		h.observe()
		if h.Object() != nil {
			h.Edit(resize(size))
		}
	case "meddle":
		h.meddle()
	case "retry":
		h.askForRetry()
	case "restart":
		h.Restart()
	case "outage":
		h.outage = !h.outage
	case "schema":
		h.refusal = rapid.SampledFrom([]error{nil, invalid("status.details", "x"), pruned("status.details")}).Draw(t, "refusal")
	case "pause":
		h.Edit(annotate(pausedKey, fmt.Sprint(h.Object().Annotations[pausedKey] != "true")))
	case "wake":
		h.mayRunEarly = true
		h.Wake()
	case "delete":
		h.Delete()
	}
	if rapid.IntRange(0, 3).Draw(t, "lag") < 3 { // Otherwise the controller lags behind the next action.
		h.Advance(0)
	}
	h.observe()
}

// rollBack puts back an earlier spec, with the annotation of records that went with it.
func (h *history) rollBack(export widget) {
	h.Edit(func(w widget) {
		records, had := export.Annotations[recordsKey]
		if records != w.Annotations[recordsKey] {
			if h.rolledBack = true; w.ManagedFields == nil { // The simulator tracks fields once an object has any.
				w.ManagedFields = []metav1.ManagedFieldsEntry{owns("kubectl-replace", recordsKey)}
			}
		}
		if w.Spec = export.Spec; had {
			annotate(recordsKey, records)(w)
		} else {
			delete(w.Annotations, recordsKey)
		}
	})
}

func (h *history) askForRetry() {
	h.edits++
	h.Edit(annotate(retryKey, fmt.Sprint(h.edits)))
}

// observe checks the third party's data, and notes the successes that are stored.
func (h *history) observe() {
	w := h.Object()
	if w == nil {
		return
	}
	if theirs := meta.FindStatusCondition(w.Status.Conditions, "Theirs"); h.foreign != "" &&
		(theirs == nil || theirs.Reason != h.foreign || w.Status.ID != h.foreign || w.Labels["theirs"] != h.foreign) {
		h.failf("a third party's write was lost")
	}
	items := slices.DeleteFunc(w.Status.Items, func(item string) bool { return !strings.HasPrefix(item, "Edit") })
	if !sets.New(items...).Equal(sets.New(h.items...)) || len(items) != len(h.items) {
		h.failf("a third party's items are %q, not %q", items, h.items)
	}
	records := h.Records()
	for _, s := range h.steps {
		if rec, _ := records.Step(s.recordName()); rec.State == progress.Succeeded {
			s.saved = s.applied
		}
	}
}

// converge ends the faults, and requires that all that can finish does.
func (h *history) converge() {
	t := h.t
	h.mishaps, h.outage, h.refusal = nil, false, nil
	for _, s := range h.all() {
		if s.answer != rejects {
			s.answer = works
		}
	}
	if w := h.Object(); w != nil && w.Annotations[pausedKey] == "true" {
		h.Edit(annotate(pausedKey, "false"))
	}
	// No event helps from here on, so a retry that was lost shows.
	if w := h.Settle(); w != nil && !h.anyHopeless() {
		require.Nil(t, w.DeletionTimestamp, "%s", h.Timeline())
		require.True(t, conditions.IsReady(w), "%s", h.Timeline())
	}
	h.observe()

	for _, s := range h.all() {
		s.answer = works
	}
	if h.Object() != nil {
		h.askForRetry()
	}
	if w := h.Settle(); w != nil {
		require.True(t, conditions.IsReady(w), "%s", h.Timeline())
		require.Equal(t, w.Annotations[retryKey], w.Annotations[handledKey])
		h.checkDone(w, w.Spec, true)
		h.observe()
		h.Requests()
		h.Enqueue()
		h.Advance(time.Hour)
		require.Empty(t, slices.DeleteFunc(h.Requests(), func(c call) bool { return c.Verb == "get" }), "a settled object is written")
		h.Delete()
		require.Nil(t, h.Settle(), "%s", h.Timeline())
		if h.cleanup != nil {
			require.NotEmpty(t, h.cleanup.applied, "the object went without its cleanup")
		}
	}
}
