package commit

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Tags is changes to labels and annotations. A nil value removes one.
type Tags struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// Empty reports whether t changes nothing.
func (t Tags) Empty() bool { return len(t.Labels)+len(t.Annotations) == 0 }

// Add adds later changes to t, in its own maps.
func (t *Tags) Add(later Tags) {
	t.Labels, t.Annotations = joined(t.Labels, later.Labels), joined(t.Annotations, later.Annotations)
}

// Apply makes the changes. It replaces obj's maps, which snapshots share.
func (t Tags) Apply(obj metav1.Object) {
	if len(t.Labels) > 0 {
		obj.SetLabels(changed(obj.GetLabels(), t.Labels))
	}
	if len(t.Annotations) > 0 {
		obj.SetAnnotations(changed(obj.GetAnnotations(), t.Annotations))
	}
}

// TagsBetween returns the changes from one object's labels and annotations to another's.
func TagsBetween(before, after metav1.Object) Tags {
	return Tags{changesBetween(before.GetLabels(), after.GetLabels()), changesBetween(before.GetAnnotations(), after.GetAnnotations())}
}

func joined(all, more map[string]*string) map[string]*string {
	if all == nil {
		return maps.Clone(more)
	}
	maps.Copy(all, more)
	return all
}

func changed(values map[string]string, changes map[string]*string) map[string]string {
	all := make(map[string]string, len(values))
	maps.Copy(all, values)
	for key, value := range changes {
		if value == nil {
			delete(all, key)
		} else {
			all[key] = *value
		}
	}
	return all
}

func changesBetween(before, after map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range before {
		if _, kept := after[key]; !kept {
			changes[key] = nil
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			changes[key] = &value
		}
	}
	return changes
}

// HeldBy reports whether obj has all the changes.
func (t Tags) HeldBy(obj metav1.Object) bool {
	return t.Empty() || maps.Equal(changed(obj.GetLabels(), t.Labels), obj.GetLabels()) &&
		maps.Equal(changed(obj.GetAnnotations(), t.Annotations), obj.GetAnnotations())
}
