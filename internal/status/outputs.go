package status

import "github.com/headway/headway/internal/shape"

// exactSteps is how many Once steps of a pass get a snapshot of their own. Later ones
// share one, so that the cost does not grow with steps times status.
const exactSteps = 32

// Outputs knows what each Once step that succeeded has changed in the status, so that a
// refused value is held against the step that set it and no other.
type Outputs[T shape.Object] struct {
	before map[string]T // The status before each step that has started.
	last   T            // The latest of all those.
	exact  map[string]Change
	late   []string // Steps that may have made any change since last.
}

// Starting is called before a Once step's handler.
func (o *Outputs[T]) Starting(obj T, step string) {
	if o.before == nil {
		o.before = map[string]T{}
	}
	if len(o.before) < exactSteps {
		o.last = Snapshot(obj)
	}
	o.before[step] = o.last
}

// Finished is called after it.
func (o *Outputs[T]) Finished(obj T, step string) {
	before, started := o.before[step]
	if !started {
		return
	}
	if len(o.before) > exactSteps && shape.Object(before) == shape.Object(o.last) {
		o.late = append(o.late, step)
	} else if change, err := Between(before, obj, Ignore{}); err == nil {
		o.Add(map[string]Change{step: change})
	}
}

// Add takes over what is known from an earlier pass.
func (o *Outputs[T]) Add(byStep map[string]Change) {
	for step, change := range byStep {
		if o.exact == nil {
			o.exact = map[string]Change{}
		}
		o.exact[step] = change
	}
}

// ByStep returns each step's changes. A step that is missing may have changed anything.
func (o *Outputs[T]) ByStep(obj T) map[string]Change {
	if len(o.late) > 0 {
		if change, err := Between(o.last, obj, Ignore{}); err == nil {
			for _, step := range o.late {
				o.Add(map[string]Change{step: change})
			}
		}
	}
	return o.exact
}
