package progress_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

// A release that changed one of these would run finished steps again.
func TestDigestsArePartOfTheFormat(t *testing.T) {
	g := newRig(t)
	g.editSpec("large")
	g.askRetry("1")
	g.pass(all(
		g.once("none", nil),
		g.once("plain", nil, progress.Input("eu")),
		g.once("text", nil, progress.Input("<a&b> \"é\"\n\u2028", "")),
		g.once("mixed", errBoom, progress.Input(1, 2.5, true, nil, map[string]int{"b": 2, "a": 1}, []byte{1}, epoch)),
		g.parent(g.once("shared", nil), progress.Input(1)),
		g.each([]string{"x/y z", strings.Repeat("k", 129)}, nil, progress.Input(1), progress.KeyInput(func(key string) int { return len(key) })),
	))
	digests := map[string]string{}
	for _, name := range g.names() {
		digests[name] = g.record(name).InputDigest
	}
	other := newRig(t)
	other.pass(other.step(kinds["Ensure"], "parent", other.once("own", nil, progress.Input(2)), progress.Input(1)))
	digests["parent/own"] = other.record("parent/own").InputDigest
	assert.Equal(t, map[string]string{
		"none":          "",
		"plain":         "64b1e080756aa07b294fcb0b",
		"text":          "d054a8893e2ece7029bacb22",
		"mixed":         "1bc142076669b9d83afc66c0",
		"parent":        "f3958a9442c470dfc6bcf78a",
		"parent/own":    "3833eabf3b86090756c4f597",
		"parent/shared": "f3958a9442c470dfc6bcf78a",
		"a/x%2Fy%20z":   "524c965d1b6d9ad9152a7689",
		"a/" + strings.Repeat("k", 103) + "#9094034fb2d0ce2e407c9b26": "ce64ddcba918b6673cb66a30",
	}, digests)
	assert.Equal(t, "147f20d64dd1f5e8913437a5", g.record("mixed").SpecDigest)
	assert.Equal(t, "6b86b273ff34fce19d6b804e", g.record("mixed").RetryDigest)
	assert.Equal(t, progress.Timestamp("2030-01-02T03:04:06.000Z"), g.record("mixed").NextAttempt)
}

// requireReadable checks that the records pass what a store's reader checks.
func (g *rig) requireReadable() {
	w := newWidget()
	w.Status.Progress = progress.Status{controller: g.ledger()}
	subject := progress.Subject{Controller: controller, Kind: testapi.WidgetKind, Object: w}
	l, err := progress.Read(g.t.Context(), storage.Status(), &subject)
	require.NoError(g.t, err)
	require.True(g.t, l.Equal(g.run.Ledger()), "JSON changed the records")
}

func FuzzStepName(f *testing.F) {
	for _, name := range []string{"create", "", "a/b", "(reconcile)", "日本 語", "a\u202e", "a\xff", strings.Repeat("é", 65)} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		g := newRig(t)
		outcome := g.pass(g.once(name, nil))
		g.requireReadable()
		if outcome.Err != nil {
			require.Equal(t, "InvalidStep", retry.Classify(outcome.Err).Reason)
			require.True(t, utf8.ValidString(outcome.Err.Error()))
			require.Empty(t, g.names())
			return
		}
		require.Equal(t, []string{name}, g.names())
		g.pass(g.once(name, nil))
		require.Empty(t, g.trace)
	})
}

func FuzzEachKeys(f *testing.F) {
	f.Add("a", "a/in")
	f.Add("", "%")
	f.Add("\xff", "\uFFFD")
	f.Add(strings.Repeat("é", 100), strings.Repeat("é", 101))
	f.Fuzz(func(t *testing.T, first, second string) {
		if first == second {
			second += "x"
		}
		g := newRig(t)
		handlers := map[string]progress.Handler{first: g.once("in", nil), second: g.once("in", nil)}
		require.NoError(t, g.pass(g.each([]string{first, second}, handlers)).Err)
		g.requireReadable()
		require.Len(t, g.names(), 4)
		require.NoError(t, g.pass(g.each([]string{second}, handlers)).Err)
		require.Empty(t, g.trace)
		require.Len(t, g.names(), 2)
	})
}

func FuzzErrorText(f *testing.F) {
	f.Add("", "")
	f.Add("a\r\nb\x00\xff", "not a reason")
	f.Add(strings.Repeat("日", 200), strings.Repeat("R", 200))
	f.Fuzz(func(t *testing.T, message, reason string) {
		g := newRig(t)
		body := g.once("a", retry.Transient(errors.New(message), retry.Reason(reason)))
		ran := g.pass(body)
		g.requireReadable()
		require.LessOrEqual(t, len(g.record("a").Message), 512)
		require.NotContains(t, ran.Err.Error(), "\n")
		held := g.pass(body)
		require.EqualError(t, held.Err, ran.Err.Error())
		require.Equal(t, retry.Classify(ran.Err), retry.Classify(held.Err))
	})
}

// FuzzInputText holds that two texts are never mistaken for each other.
func FuzzInputText(f *testing.F) {
	f.Add("a", "a")
	f.Add("<", `\u003c`)
	f.Add(`\`+"\xff", `\`+"\xfe")
	f.Add(`","`, "\x00")
	f.Fuzz(func(t *testing.T, first, second string) {
		g := newRig(t)
		for i, input := range []string{first, second} {
			outcome := g.pass(g.once("a", nil, progress.Input(input)))
			require.Equal(t, utf8.ValidString(input), outcome.Err == nil)
			require.Equal(t, utf8.ValidString(input) && (i == 0 || first != second), len(g.trace) > 0)
		}
	})
}

// FuzzStoredRecord holds that no record that can be read, however it was edited,
// breaks a pass or leaves it with no way forward.
func FuzzStoredRecord(f *testing.F) {
	for state := range uint8(7) {
		f.Add(state, 0, "", "", uint8(0))
		f.Add(state, 1<<31-1, "9999-12-31T23:59:59Z", "{", uint8(0xff))
		f.Add(state, math.MaxInt, "2000-01-01T00:00:00Z", "1", uint8(0))
	}
	f.Fuzz(func(t *testing.T, state uint8, attempts int, when, kept string, flags uint8) {
		g := newRig(t, withPolicy(retry.Policy{MaxAttempts: int(flags >> 6)}))
		var result int
		body := g.once("a", errBoom, progress.Result(&result), progress.Slow())
		g.pass(body)
		l := g.ledger()
		rec, stamp := &l.Steps[0], progress.Timestamp(when)
		rec.State = []progress.State{progress.Pending, progress.Running, progress.Waiting, progress.Retrying, progress.Failed, progress.Exhausted, progress.Succeeded}[state%7]
		rec.Attempts, rec.Nested, rec.Interrupted = attempts, flags&1 != 0, flags&2 != 0
		rec.Result, rec.KeptInput = strings.ToValidUTF8(kept, ""), strings.ToValidUTF8(kept, "")
		rec.Started, rec.NextAttempt, rec.WaitingSince, rec.LastSuccess = stamp, stamp, stamp, stamp
		w := newWidget()
		w.Status.Progress = progress.Status{controller: l}
		subject := progress.Subject{Controller: controller, Kind: testapi.WidgetKind, Object: w}
		l, err := progress.Read(t.Context(), storage.Status(), &subject)
		if err != nil {
			require.Equal(t, "RecordsCorrupt", retry.Classify(err).Reason)
			return
		}
		g.run = g.start(w, l)
		outcome := g.run.Do(t.Context(), body)
		g.save()
		g.requireReadable()
		require.Empty(t, g.record("(reconcile)").State, "the pass panicked")
		if outcome.Err != nil && retry.Classify(outcome.Err).Class != retry.ClassTerminal {
			require.Positive(t, outcome.RequeueAfter)
		}
	})
}
