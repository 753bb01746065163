package verdict

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
)

// Mode is the part of an object's status that a controller owns.
type Mode struct {
	Role Role
	// Condition is the one condition of a Second controller.
	Condition string
}

// Role is what a controller is to its objects.
type Role uint8

// The roles.
const (
	Main   Role = iota // It owns Ready, Reconciling, Stalled and observedGeneration.
	Second             // It owns one condition.
	Silent             // It owns none.
)

var (
	mainTypes  = []string{conditions.Ready, conditions.Reconciling, conditions.Stalled}
	mainFields = []string{"observedGeneration"}
)

// Check reports a mode that cannot be used on objects of the probe's type.
func (m Mode) Check(probe shape.Object) error {
	view, err := shape.StatusOf(probe)
	switch {
	case err != nil || m.Role == Silent:
		return err
	case m.Role == Second && (m.Condition == "" || slices.Contains(mainTypes, m.Condition) || validation.IsQualifiedName(m.pausedTypes()[1]) != nil):
		return fmt.Errorf("the condition %q cannot be given to OwnCondition: choose a CamelCase type of your own, such as \"BackupReady\"", m.Condition)
	}
	if err = view.CheckConditions(); err == nil && m.Role == Main {
		err = view.CheckObservedGeneration()
	}
	if err != nil {
		return fmt.Errorf("%w; for a kind that is not yours, set Mode to reconciler.ProgressOnly()", err)
	}
	return nil
}

// Own returns the conditions that make up the verdict. The first says whether it is Ready.
func (m Mode) Own() []string {
	if m.Role == Main {
		return mainTypes
	}
	return []string{m.Condition}
}

// Ignore is what the pass writes itself or must leave alone, whatever the author's
// function does to it.
func (m Mode) Ignore() status.Ignore {
	switch m.Role {
	case Main:
		return status.Ignore{Conditions: mainTypes, Fields: mainFields}
	case Second:
		return status.Ignore{Conditions: append(slices.Clip(mainTypes), m.Condition), Fields: mainFields}
	default:
		return status.Ignore{}
	}
}

// Backdate makes obj's verdict look like that of the generation before. The function that it
// returns takes that back, except in a condition that has been set anew.
func (m Mode) Backdate(obj shape.Object) (undo func()) {
	view, _ := shape.StatusOf(obj)
	generation, before := obj.GetGeneration(), obj.GetGeneration()-1
	view.SetObservedGeneration(before)
	restamp(obj, m.Own(), generation, before)
	return func() {
		view.SetObservedGeneration(generation)
		restamp(obj, m.Own(), before, generation)
	}
}

// Backdated reports whether any part of obj's verdict is for the generation before.
func (m Mode) Backdated(obj shape.Object) bool {
	view, _ := shape.StatusOf(obj)
	observed, _ := view.ObservedGeneration()
	return observed != obj.GetGeneration() || slices.ContainsFunc(m.Own(), func(conditionType string) bool {
		c := conditionOf(obj, conditionType)
		return c != nil && c.ObservedGeneration != obj.GetGeneration()
	})
}

// restamp changes the generation that conditions name.
func restamp(obj shape.Object, conditionTypes []string, from, to int64) {
	view, _ := shape.StatusOf(obj)
	for _, conditionType := range conditionTypes {
		if c := conditionOf(obj, conditionType); c != nil && c.ObservedGeneration == from {
			stamped := *c
			stamped.ObservedGeneration = to
			view.PutCondition(stamped)
		}
	}
}

// conditionOf returns a condition that the caller must not edit, or nil.
func conditionOf(obj shape.Object, conditionType string) *metav1.Condition {
	view, _ := shape.StatusOf(obj)
	c, _ := view.Condition(conditionType)
	return c
}
