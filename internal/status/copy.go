package status

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/headway/headway/internal/shape"
)

// Copy follows the author's copy of an object through one pass, and knows which
// changes to its status are still unsaved.
//
// A client call on the object replaces its status in memory. Copy notices that, and
// puts back what steps had left there.
type Copy[T shape.Object] struct {
	obj             T
	status, started shape.Status // Of obj and of start.
	ignore          *Ignore
	start, saved    T          // Snapshots from the start of the pass, and from its last save.
	version         string     // The resource version that the pass last gave obj.
	outputs         shape.Kept // The status as the last step left it, while mark is set.
	mark            mark       // Obj's resource version then.
	found           string     // Its resource version at the last look.
}

// mark tells one string from an equal one. A fetch leaves a version's value as it was, but not the address of its bytes.
type mark struct {
	text string // It keeps the address in use.
	at   uintptr
}

func (m *mark) set(text string) { m.text = text; m.at = addressOf(&m.text) }

func addressOf(text *string) uintptr { return reflect.ValueOf(text).Elem().Pointer() }

// Follow starts to follow obj, which has the status.
func (c *Copy[T]) Follow(obj T, status shape.Status, ignore *Ignore) {
	c.obj, c.status, c.ignore, c.version = obj, status, ignore, obj.GetResourceVersion()
	c.start, c.started = detach(obj, status)
	c.saved = c.start
}

// Status returns the status of the author's copy.
func (c *Copy[T]) Status() shape.Status { return c.status }

// FromStart reports whether changes are still counted from the start of the pass.
func (c *Copy[T]) FromStart() bool { return shape.Object(c.saved) == shape.Object(c.start) }

// Object returns the author's copy.
func (c *Copy[T]) Object() T { return c.obj }

// Start returns the metadata and status that the pass began with.
func (c *Copy[T]) Start() T { return c.start }

// Fetched returns the other version that a client call has brought into the copy, if any.
func (c *Copy[T]) Fetched() string {
	if version := c.obj.GetResourceVersion(); version != c.version {
		return version
	}
	return ""
}

// Untouched reports, without encoding anything, whether there is no change to save.
func (c *Copy[T]) Untouched() bool {
	c.restoreOutputs()
	saved := c.started
	if !c.FromStart() {
		saved = view(c.saved)
	}
	return c.found == c.version && differing(c.status, saved) == nil
}

// Unsaved returns what the author changed in the status since the last save.
func (c *Copy[T]) Unsaved() (Change, error) {
	c.restoreOutputs()
	return Between(c.saved, c.obj, *c.ignore)
}

// Saved notes that a change from Unsaved is on the server.
func (c *Copy[T]) Saved(change Change) {
	if c.mark = (mark{}); !change.Empty() {
		c.saved = Snapshot(c.saved)
		_ = change.Apply(c.saved, false) // It came from a status of this type.
	}
}

// Lacks reports whether the status of a newer version has changes that the copy has not seen.
func (c *Copy[T]) Lacks(server T) bool {
	return server.GetResourceVersion() != c.obj.GetResourceVersion() && Differing(server, c.saved) != nil
}

// Rebase gives the copy the status of a newer version, with the author's changes to what has
// not changed there.
func (c *Copy[T]) Rebase(server T) {
	if change, err := Between(c.saved, c.obj, Ignore{}); err == nil && c.Lacks(server) {
		merged := Snapshot(server)
		if change.Apply(merged, true) == nil {
			shape.ShareStatus(c.obj, merged)
			c.saved, c.mark = server, mark{}
		}
	}
}

// Discard gives the named fields of the copy the values that the server has.
func (c *Copy[T]) Discard(server T, names []string) {
	data, _ := shape.StatusJSON(server, names) // It was decoded from JSON.
	c.saved, c.mark = Snapshot(c.saved), mark{}
	for _, obj := range [...]T{c.obj, c.saved} {
		_ = shape.SetStatusJSON(obj, names, data)
	}
}

// Advance notes that the pass's own writes took the object from one version to another.
// A copy of the first becomes one of the second, so that the author can still update it.
func (c *Copy[T]) Advance(from, to string) (advanced bool) {
	c.restoreOutputs()
	if c.obj.GetResourceVersion() != from {
		return false
	}
	if c.Fetched() == "" {
		c.version = to
	}
	if c.obj.SetResourceVersion(to); c.mark.text != "" {
		c.mark.set(c.obj.GetResourceVersion())
	}
	return true
}

// KeepOutputs notes the status as a step has left it. A shallow copy is enough: a
// client decodes into new memory, and what is edited in place is the author's too.
func (c *Copy[T]) KeepOutputs() {
	c.restoreOutputs()
	if c.outputs = c.status.Keep(c.outputs); c.mark.text == "" {
		c.mark.set(strings.Clone(c.found))
		c.obj.SetResourceVersion(c.mark.text)
	}
}

func (c *Copy[T]) restoreOutputs() {
	if c.found = c.obj.GetResourceVersion(); c.found != c.version && Older(c.found, c.version) {
		c.saved = c.start // A copy from before this pass's saves undoes none of them.
	}
	if c.mark.text == "" || addressOf(&c.found) == c.mark.at {
		return
	}
	c.mark = mark{}
	if outputs, err := Between(c.saved, shape.WithKept(c.obj, c.outputs), *c.ignore); err == nil { // Or they could not have been saved either.
		_ = outputs.Apply(c.obj, true)
	}
}

// Older compares resource versions. It is false for those that have no order, as in
// some aggregated APIs.
func Older(version, than string) bool {
	if version == than {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}
