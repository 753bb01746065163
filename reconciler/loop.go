package reconciler

import (
	"context"
	"slices"

	"k8s.io/klog/v2"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/text"
)

// leave notes how the pass leaves the object, and warns once of a loop.
func (p *pass[T]) leave(ctx context.Context, end ending) {
	pace := &p.memory.pace
	if pace.suspicious() && !p.session.Wrote() && p.started {
		_ = p.session.Refresh(ctx) // Without it, the pass counts as one that did not write.
	}
	if pace.suspicious() && !p.r.wrapped && p.stillUnready() && p.r.rules.Backdated(p.session.Object()) { // It has written an old verdict back through a copy.
		p.r.ownWrites.whileUnready.Store(true)
	}
	left := p.session.Object()
	wrote := left.GetResourceVersion() != p.copy.Start().GetResourceVersion()
	if pace.leave(left, wrote, p.r.opts.Clock, end.delay); !wrote || !pace.braking() || pace.warned {
		return
	}
	pace.warned = true
	note := "passes are slowed to one a second, because each writes and so brings the next: " + p.loopCause()
	klog.FromContext(ctx).Info("Slowing down a loop of writes", "cause", note)
	p.r.events.send(left, 0, true, "WriteLoop", note)
}

// loopCause names what the pass has changed.
func (p *pass[T]) loopCause() string {
	start, left := p.copy.Start(), p.session.Object()
	change, _ := status.Between(start, left, status.Ignore{})
	var fields []string
	for _, path := range change.Paths() {
		fields = append(fields, "status."+path)
	}
	tags := commit.TagsBetween(start, left)
	for key := range tags.Labels {
		fields = append(fields, "the label "+key)
	}
	for key := range tags.Annotations {
		fields = append(fields, "the annotation "+key)
	}
	if start.GetGeneration() != left.GetGeneration() && len(tags.Annotations) == 0 {
		fields = append(fields, "the spec")
	}
	authors, _ := status.Between(start, left, p.r.ignore)
	if authors.Empty() && tags.Empty() && (fields == nil || !change.Empty()) {
		return "the function's own write of the status keeps removing or replacing the conditions or the observedGeneration that headway sets. " +
			"Use the event filter, or change single conditions and not the whole list or status"
	}
	slices.Sort(fields)
	return "it keeps changing " + text.List(len(fields), func(i int) string { return text.Line(fields[i], 200) })
}
