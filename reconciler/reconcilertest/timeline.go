package reconcilertest

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/headway/headway/kstatus"
)

// Entry is one thing that happened.
type Entry struct {
	// At is the time since the Sim began.
	At   time.Duration
	What string

	// about is nil for an entry about the controller as a whole.
	about  *history
	object []byte
}

// Verdict returns what cli-utils makes of the object just after the entry. Its
// status is "NotFound" if there was none.
func (e Entry) Verdict() kstatus.Verdict {
	if e.object == nil {
		return kstatus.Verdict{Status: "NotFound"}
	}
	verdict, err := kstatus.Of(parse(e.object))
	if err != nil {
		return kstatus.Verdict{Status: "Unknown", Message: err.Error()}
	}
	return verdict
}

// Timeline is what happened, in order: edits, attempts, writes, faults and restarts.
type Timeline []Entry

// Timeline returns all that has happened to the object so far.
func (s *Sim[T]) Timeline() Timeline {
	h := s.object(s.key)
	t := make(Timeline, 0, len(s.timeline))
	var object []byte
	for _, e := range s.timeline {
		if e.about == h {
			object = e.object
		}
		if e.about == h || e.about == nil {
			t = append(t, Entry{At: e.At, What: e.What, object: object})
		}
	}
	return t
}

// story is the timeline of all objects and their children, for the report of a failure.
func (s *simulation[T]) story() Timeline {
	first, t := s.object(s.first.key), slices.Clone(s.timeline)
	var object []byte
	for i := range t {
		switch e := &t[i]; e.about {
		case first:
			object = e.object
		case nil:
			e.object = object
		default:
			e.What = e.about.String() + ": " + e.What
		}
	}
	return t
}

// maxLines keeps a reconciler that loops from flooding a test's output.
const maxLines = 80

// String returns a table. A verdict's message is shown where it changes.
func (t Timeline) String() string {
	var b strings.Builder
	if len(t) > maxLines {
		fmt.Fprintf(&b, "(%d earlier entries)\n", len(t)-maxLines)
		t = t[len(t)-maxLines:]
	}
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	var last kstatus.Verdict
	for _, e := range t {
		v := e.Verdict()
		line := fmt.Sprintf("%v\t%s\t%s", e.At.Round(time.Millisecond), v.Status, e.What)
		if v != last && (v.Status == kstatus.InProgress || v.Status == kstatus.Failed) {
			line += ": " + v.Message
		}
		last = v
		_, _ = fmt.Fprintln(w, line) // A strings.Builder does not fail.
	}
	_ = w.Flush()
	return b.String()
}

func (s *simulation[T]) note(about *history, what string) {
	e := Entry{At: s.clock.Now().Sub(epoch), What: what, about: about}
	if about != nil {
		e.object = about.current()
	}
	s.timeline = append(s.timeline, e)
}
