package status

import "github.com/headway/headway/internal/shape"

// exactSteps is how many Once steps of a pass get a snapshot of their own. Later ones
// share one, so that the cost does not grow with steps times status.
const exactSteps = 32

// Outputs knows what each Once step that succeeded has changed in the status, so that a
// refused value is held against the step that set it and no other.
type Outputs[T shape.Object] struct {
	running []T // The status before each handler that has not returned, the innermost last.
	last    T   // The latest of all those.
	started int
	exact   map[string]Change
	late    []string // Steps that may have made any change since last.
}

// Starting is called before a Once step's handler.
func (o *Outputs[T]) Starting(obj T) {
	if o.started++; o.started <= exactSteps {
		o.last = Snapshot(obj)
	}
	o.running = append(o.running, o.last)
}

// Finished is called after it.
func (o *Outputs[T]) Finished(obj T, step string) {
	if len(o.running) == 0 {
		return
	}
	before := o.running[len(o.running)-1]
	if o.running = o.running[:len(o.running)-1]; o.started > exactSteps && shape.Object(before) == shape.Object(o.last) {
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
