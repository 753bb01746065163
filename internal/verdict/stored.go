package verdict

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
)

// Stored is the verdict that a status holds. The zero Stored is none.
type Stored struct {
	// Ready is the controller's condition, which the caller must not edit.
	Ready *metav1.Condition
	// Generation is the one that it judges.
	Generation int64
	// Success is set if writing a success for that generation would change nothing.
	Success bool
}

// Judges reports whether there is a verdict for the generation.
func (s Stored) Judges(generation int64) bool { return s.Ready != nil && s.Generation == generation }

// Shows reports whether v is a plain success for the generation, and stored just as it would be written.
func (s Stored) Shows(v *Verdict, generation int64) bool {
	return s.Success && s.Generation == generation && v.Scope == Final && v.Outcome == nil && v.Wording == nil && (v.Own == nil || v.Own.words(s.Ready))
}

// Stored returns obj's verdict.
func (m Mode) Stored(obj shape.Object) Stored {
	view, _ := shape.StatusOf(obj)
	return m.StoredIn(view, obj.GetGeneration())
}

// StoredIn is [Mode.Stored] for the status of an object that has the generation.
func (m Mode) StoredIn(view shape.Status, generation int64) Stored {
	if m.Role == Main {
		return mainVerdict(view)
	}
	switch c, _ := view.Condition(m.Condition); {
	case c == nil, m.Role == Silent:
		return Stored{}
	case !view.StampsConditions(): // Nothing says that it is old.
		return Stored{Ready: c, Generation: generation}
	default: // observedGeneration is the main controller's.
		return Stored{Ready: c, Generation: c.ObservedGeneration}
	}
}

func mainVerdict(view shape.Status) (s Stored) {
	all, alone := view.Conditions(), true
	for i := range all {
		switch c := &all[i]; {
		case c.Type == conditions.Ready && s.Ready == nil:
			s.Ready = c
		case c.Type == conditions.Reconciling, c.Type == conditions.Stalled, isOwnPause(c):
			alone = false
		}
	}
	if c := s.Ready; c != nil {
		observed, _ := view.ObservedGeneration()
		s.Generation = cmp.Or(c.ObservedGeneration, observed) // As for kubectl wait.
		s.Success = alone && c.Status == metav1.ConditionTrue && c.ObservedGeneration == observed && c.Reason != "" && !c.LastTransitionTime.IsZero()
	}
	return s
}
