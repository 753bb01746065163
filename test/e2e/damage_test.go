package e2e

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/test/internal/rig"
)

// overwriteRecords replaces what the store holds for w by JSON, or with "null" removes
// it. It returns the name of the place.
func overwriteRecords(s *rig.Scene, store rig.Store, w *testapi.Widget, records string) string {
	text := records
	if records != "null" {
		text = strconv.Quote(records)
	}
	switch store {
	case rig.Status:
		s.PatchStatus(w, `{"progress":{"`+s.Controller+`":`+records+`}}`)
		return "status.progress"
	case rig.Annotations:
		s.Patch(w, `{"metadata":{"annotations":{"`+s.Controller+`/widget-progress":`+text+`}}}`)
		return s.Controller + "/widget-progress"
	default:
		cm := awaitConfigMaps(s, 1)[0]
		s.Patch(&cm, `{"data":{"progress.json":`+text+`}}`)
		return cm.Name
	}
}

func TestUnreadableRecordsAreNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		records string
		words   []string
	}{
		"corrupt": {`{"version":1,"steps":[{"name":"build","state":"Mangled"}]}`, []string{"corrupt", "repair them, or remove them"}},
		"newer":   {`{"version":99}`, []string{"format version 99", "upgrade the controller"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEach(t, durableStores, func(t *testing.T, store rig.Store) {
				s := rig.New(t, env)
				p, w := startWidgets(s, rig.ControllerRuntime, store), s.Widget("w", smallRed)
				look := func() { p.Poke(w) }
				if store == rig.ConfigMap { // A process that knows these records reads them again only on request.
					look = func() { s.Annotate(w, "retry", rand.Text()) }
				}
				damage := func() {
					s.Await(w, kstatus.Current)
					p.AwaitQuiet()
					place := overwriteRecords(s, store, w, tc.records)
					look()
					s.Await(w, kstatus.Failed, append([]string{place}, tc.words...)...)
				}
				damage()
				p.AwaitPasses(p.Passes() + 2)
				s.Await(w, kstatus.Failed, tc.words...)
				assertRuns(s, 1, 1)

				overwriteRecords(s, store, w, "null")
				damage()
				assertRuns(s, 2, 2)

				s.Delete(w)
				s.AwaitGone(w)
				assert.Equal(t, 1, s.Steps.Count("scrap"))
			})
		})
	}
}

func TestFullAnnotationsAreNamedAndDoNotBlockDeletion(t *testing.T) {
	t.Parallel()
	s := rig.New(t, env)
	w := &testapi.Widget{ObjectMeta: s.Meta("w"), Spec: smallRed}
	w.Annotations = map[string]string{"ballast": strings.Repeat("x", 256<<10-50)}
	s.Create(w)
	p := startWidgets(s, rig.ControllerRuntime, rig.Annotations)
	s.Await(w, kstatus.Failed, "do not fit", "remove other annotations")
	assertNoLoop(s, p, w)
	assert.Equal(t, 1, s.Steps.Count("build"))

	s.Delete(w)
	s.AwaitGone(w)
	assert.Equal(t, 1, s.Steps.Count("scrap"))
}
