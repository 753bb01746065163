package reconcilertest

import (
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// streak is a run of passes over one object that each wrote something. A loop of
// writes need not be instant, as the library slows one down to a pass a second.
type streak struct {
	length int
	at     time.Time
	writes []change // Of the last pass that had any.
}

const (
	// streakGap is the longest time between two writes of one streak.
	streakGap = 2 * time.Second
	// longStreak is the length from which a streak may be a loop.
	longStreak = 5
)

// after returns the streak after another pass. One that shows the controller
// at rest, or retrying a step, ends it.
func (s streak) after(writes []change, now time.Time, ends bool) streak {
	if ends || now.Sub(s.at) > streakGap {
		s.length = 0
	}
	if writes != nil {
		s = streak{s.length + 1, now, writes}
	}
	return s
}

// goesOnAt reports whether a pass at that time could carry on a loop.
func (s streak) goesOnAt(due time.Time) bool {
	return s.length >= longStreak && !due.IsZero() && due.Sub(s.at) <= streakGap
}

// String reports the streak as a loop.
func (s streak) String() string {
	if s.length == 0 {
		return "the reconciler never settles: each pass brings another, although it writes nothing. Config.Others must write only what differs"
	}
	fields := func(u *unstructured.Unstructured) map[string]any {
		if u == nil {
			return nil
		}
		return u.Object
	}
	var b strings.Builder
	b.WriteString("the reconciler never settles: each pass writes, which brings another. The last one changed:")
	for _, c := range s.writes {
		b.WriteString("\n" + c.String() + "\n" + cmp.Diff(fields(c.before), fields(c.after)))
	}
	return b.String()
}
