package reconciler_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/timelines")

// TestTimelines pins every pass, request, verdict and event of each scenario, in each
// store. The time of a pass shows the delay that the one before it asked for.
func TestTimelines(t *testing.T) {
	stores := maps.Clone(allStores)
	stores["backed"] = func(s *sim) progress.Store { return storage.Backed(inAnnotations(s), inConfigMap(s)) }
	for scenario, play := range scenarios {
		t.Run(scenario, func(t *testing.T) {
			var got strings.Builder
			for _, storeName := range slices.Sorted(maps.Keys(stores)) {
				s := &script{fixture: &fixture{t: t, store: stores[storeName]}}
				play(s)
				s.flush()
				fmt.Fprintf(&got, "== %s\n%s\n", storeName, s.text.String())
			}
			path := filepath.Join("testdata", "timelines", scenario+".txt")
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o644))
			}
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, string(want), got.String(), "if the change is meant, run the test with -update")
		})
	}
}

// script is a fixture that writes down what happens.
type script struct {
	*fixture
	text            strings.Builder
	began           time.Time
	entries, events int
	fault           func(call) error
}

func (s *script) begin(body reconciler.Func[widget], edits ...func(widget)) *script {
	s.began = s.start(body, edits...).Clock().Now()
	s.Intercept(func(c call) (err error) {
		s.flush()
		if s.fault != nil {
			err = s.fault(c)
		}
		if c == cacheRead {
			fmt.Fprintf(&s.text, "pass at %v\n", s.Clock().Now().Sub(s.began))
		} else {
			fmt.Fprintf(&s.text, "  > %v\n", c)
		}
		return err
	})
	return s
}

func (s *script) flush() {
	for _, entry := range s.Timeline()[s.entries:] {
		line := entry.What
		if v := entry.Verdict(); line == "status written" {
			line = fmt.Sprintf("%s: %s", v.Status, v.Message)
		}
		fmt.Fprintf(&s.text, "    %s\n", line)
	}
	for _, event := range s.fixture.events[s.events:] {
		fmt.Fprintf(&s.text, "    event: %s\n", event)
	}
	s.entries, s.events = len(s.Timeline()), len(s.fixture.events)
}

// strike fails the next calls of one kind with the errors, in turn.
func (s *script) strike(target call, errs ...error) *script {
	s.fault = func(c call) (err error) {
		if c == target && len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
	return s
}

// storeFails fails the next n writes of annotations, finalizers and ConfigMaps.
func (s *script) storeFails(n int, err error) *script {
	s.fault = func(c call) error {
		if c != patchStatus && c.Verb != "get" && c != cacheRead && n > 0 {
			n--
			return err
		}
		return nil
	}
	return s
}

func (s *script) refuseID(err error) {
	s.admit = func(w widget) error {
		if w.Status.ID == "id-huge" {
			return err
		}
		return nil
	}
}

func (s *script) slowly(ctx context.Context, p *reconciler.Pass, w widget) error {
	return p.Once(ctx, "migrate", func(context.Context) error {
		return s.Do("migrate", func() error { return nil })
	}, progress.Slow(), progress.Input(w.Spec.Size))
}

var scenarios = map[string]func(s *script){
	"whole-life": func(s *script) {
		s.withCleanup()
		s.begin(s.provisions).Settle()
		s.Edit(resize("large"))
		s.Settle()
		s.Restart()
		s.Settle()
		s.Delete()
		s.Settle()
	},
	"backoff-across-a-restart": func(s *script) {
		s.failing("paint", errBoom)
		s.begin(s.provisions).Advance(2 * time.Second)
		s.Restart()
		s.Advance(2 * time.Second)
		s.failing("paint", nil).Settle()
	},
	"waiting": func(s *script) {
		s.failing("a", retry.Waiting(errBoom))
		s.begin(s.ensures).Advance(4 * time.Second)
		s.failing("a", nil).Settle()
	},
	"terminal-then-retry-request": func(s *script) {
		s.failing("create", retry.Terminal(errBoom))
		s.begin(s.provisions).Advance(time.Hour)
		s.failing("create", nil).Edit(annotate(retryKey, "1"))
		s.Settle()
	},
	"out-of-attempts": func(s *script) {
		s.failing("body", errBoom).opts.Policy = retry.Policy{MaxAttempts: 2}
		s.begin(s.plain).Advance(time.Hour)
		s.failing("body", nil).Edit(recolor)
		s.Settle()
	},
	"wake": func(s *script) {
		s.failing("a", errBoom)
		s.begin(s.ensures).Advance(0)
		s.failing("a", nil).Wake()
		s.Settle()
	},
	"pause": func(s *script) {
		s.begin(s.provisions).Settle()
		s.Edit(annotate(pausedKey, "true"))
		s.Edit(recolor)
		s.strike(patchStatus, reconcilertest.Conflict).Advance(time.Minute)
		s.Edit(annotate(pausedKey, "false"))
		s.Settle()
	},
	"conflicts": func(s *script) {
		s.begin(s.provisions).strike(patchStatus, slices.Repeat([]error{reconcilertest.Conflict}, 9)...).Settle()
	},
	"conflict-in-a-handler": func(s *script) {
		s.failing("a", apierrors.NewConflict(schema.GroupResource{}, "child", errBoom))
		s.begin(s.ensures).Advance(time.Second)
		s.failing("a", nil).Settle()
	},
	"stale-cache": func(s *script) {
		s.begin(s.provisions).strike(cacheRead, nil, reconcilertest.StaleRead).Settle()
		s.Edit(recolor)
		s.Advance(time.Minute)
		s.Edit(resize("large"))
		s.Edit(relabel)
		s.strike(cacheRead, reconcilertest.StaleRead, reconcilertest.StaleRead).Restart()
		s.Settle()
	},
	"status-write-fails": func(s *script) {
		s.begin(s.provisions).strike(patchStatus, errDown, errDown, errDown, errDown).Settle()
	},
	"status-write-times-out": func(s *script) {
		s.begin(s.slowly).strike(patchStatus, reconcilertest.Timeout, nil, reconcilertest.Timeout).Settle()
	},
	"store-write-fails": func(s *script) {
		s.begin(s.provisions).storeFails(4, errDown).Settle()
	},
	"store-write-is-forbidden": func(s *script) {
		s.begin(s.provisions).storeFails(2, errForbidden).Settle()
	},
	"load-fails": func(s *script) {
		s.withCleanup()
		s.begin(s.provisions).Settle()
		s.strike(call{Verb: "get", Target: "ConfigMap"}, errDown, errDown, errDown).Restart()
		s.Advance(time.Minute)
		s.Edit(recolor)
		s.strike(patchStatus, reconcilertest.Conflict).Advance(0)
		s.strike(get, errDown).Delete()
		s.Settle()
	},
	"value-refused": func(s *script) {
		s.refuseID(invalid("status.id", "id-huge"))
		s.begin(s.provisions, resize("huge")).Advance(6 * time.Minute)
		s.Edit(resize("large"))
		s.Settle()
	},
	"field-pruned": func(s *script) {
		s.refuseID(pruned("status.id"))
		s.begin(s.provisions, resize("huge")).Advance(time.Minute)
		s.admit = nil
		s.Advance(5 * time.Minute)
	},
	"no-status-subresource": func(s *script) {
		missing := apierrors.NewNotFound(schema.GroupResource{}, "w")
		s.begin(s.ensures).strike(patchStatus, missing, missing).Settle()
	},
	"annotations-full-then-damaged": func(s *script) {
		s.begin(s.provisions, annotate("filler", strings.Repeat("x", 262_100))).Advance(time.Minute)
		s.Edit(annotate("filler", ""))
		s.Settle()
		s.Edit(annotate(recordsKey, "{"))
		s.Advance(6 * time.Minute)
	},
	"crash-in-a-slow-step": func(s *script) {
		s.begin(s.slowly).strike(call{Verb: "call", Target: "migrate"}, reconcilertest.CrashAfter).Settle()
	},
	"finalizer-fails": func(s *script) {
		s.withCleanup()
		s.begin(s.plain).strike(patchObject, errForbidden).Settle()
		s.strike(patchObject, errDown).Delete()
		s.Settle()
	},
	"cleanup-without-its-store": func(s *script) {
		s.opts.Cleanup = func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return errors.Join(p.Once(ctx, "first", s.step("first")), p.Once(ctx, "second", s.step("second")))
		}
		s.failing("second", errBoom)
		s.begin(s.plain, withFinalizers("example.com/other")).Settle()
		s.storeFails(6, errDown).Delete()
		s.Advance(2 * time.Second)
		s.failing("second", nil).Settle()
	},
	"function-updates-the-object": func(s *script) {
		s.begin(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			return errors.Join(s.provisions(ctx, p, w), s.label(ctx, w, "yes"))
		}).Settle()
	},
}
