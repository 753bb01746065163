package reconciler

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// NeedsPass reports whether an update event should enqueue the object. It is false for a
// write of the library's own that changed none of the author's fields, or whose pass has asked
// to run again, and for a function's own write that its pass has undone. With it a change
// costs one pass; without it, each write brings one more. For an add event, pass the object twice.
//
// During a pass it is also false for an update that may be the pass's own. If the update was
// someone else's, [Reconciler.Reconcile] asks for another pass after a millisecond.
func (r *Reconciler[T]) NeedsPass(old, updated metav1.Object) bool {
	r.filtering.Store(true)
	m := r.memories.find(keyOf(updated))
	obj, isT := updated.(T)
	if m == nil || !isT || editedUnseen(old, obj) {
		return true
	}
	f, e := &m.filter, update{old.GetResourceVersion(), obj}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	switch {
	case !f.passing || f.uid != obj.GetUID():
		return !r.needless(f, e)
	case slices.Contains(f.sentFrom, e.from), r.undoesVerdict(old, obj):
		f.withheld = append(f.withheld, e)
		return false
	}
	f.passedOn = true // Only so do the caller's other predicates get their say.
	return true
}

// editedUnseen reports whether the spec has changed, on a kind that has no generation to show it.
func editedUnseen(old metav1.Object, updated progress.Object) bool {
	before, ok := old.(progress.Object)
	if !ok || updated.GetGeneration() != 0 {
		return false
	}
	from, _ := shape.DesiredJSON(before) // Both were decoded from JSON.
	to, _ := shape.DesiredJSON(updated)
	return !bytes.Equal(from, to)
}

// filter is what NeedsPass knows about one object. Event handlers use it during a pass too.
type filter struct {
	mutex    sync.Mutex
	uid      types.UID
	needless []commit.Write // The last pass's writes that need no further pass.
	present
}

// present is the part of a filter that is about the pass that is running.
type present struct {
	passing bool
	// concluding is set once it makes its last save, and will not ask to run again for a step.
	concluding bool
	sentFrom   []string // The versions on which it has sent a write that may need no further pass.
	withheld   []update
	passedOn   bool // An update has been let through.
}

func (f *filter) conclude() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.concluding = true
}

// sending is told of each write to an object before it is sent.
func (r *Reconciler[T]) sending(obj progress.Object, authors bool) {
	if m := r.memories.find(keyOf(obj)); m != nil {
		f := &m.filter
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if f.passing && (!authors || !f.concluding) {
			f.sentFrom = append(f.sentFrom, obj.GetResourceVersion())
		}
	}
}

// undoesVerdict reports whether an update changes the verdict for the same generation, which the pass may put back.
func (r *Reconciler[T]) undoesVerdict(old metav1.Object, updated T) bool {
	before, isT := old.(T)
	if !isT || before.GetGeneration() != updated.GetGeneration() || r.rules.Stored(before).Ready == nil {
		return false
	}
	all, _ := status.Between(before, updated, status.Ignore{})
	authors, _ := status.Between(before, updated, r.ignore)
	return !all.Equal(authors)
}

type update struct {
	from string
	to   progress.Object
}

func (r *Reconciler[T]) needless(f *filter, e update) bool {
	return f.uid == e.to.GetUID() && e.from != e.to.GetResourceVersion() && slices.ContainsFunc(f.needless, func(w commit.Write) bool {
		// If the server has dropped the records, a pass has to find that out.
		return inOrder(w.From, e.from) && inOrder(e.to.GetResourceVersion(), w.To) && (w.Records == nil || r.server.Holds(e.to.(T), *w.Records))
	})
}

func inOrder(first, second string) bool { return first == second || status.Older(first, second) }

// writes returns the pass's writes. The function may erase or reword the verdict with a write of its own,
// which the pass then undoes. If that leaves the object as it was, they all count as one write that
// changed nothing, or each pass would bring the next.
func (p *pass[T]) writes() []commit.Write {
	writes, start, left := p.session.Writes(), p.copy.Start(), p.session.Object()
	if len(writes) == 0 || writes[0].From == start.GetResourceVersion() {
		return writes
	}
	change, err := status.Between(start, left, status.Ignore{})
	if err != nil || !change.OnlyTimes() || start.GetGeneration() != left.GetGeneration() || !commit.TagsBetween(start, left).Empty() ||
		!slices.Equal(start.GetFinalizers(), left.GetFinalizers()) || !reflect.DeepEqual(start.GetOwnerReferences(), left.GetOwnerReferences()) {
		return writes
	}
	return []commit.Write{{From: start.GetResourceVersion(), To: left.GetResourceVersion(), Records: writes[len(writes)-1].Records}}
}

// filteredPass makes a pass while NeedsPass withholds the updates that it may cause.
func (r *Reconciler[T]) filteredPass(ctx context.Context, m *memory, obj T, arrival arrival, live bool) (end ending) {
	f := &m.filter
	f.mutex.Lock()
	f.uid, f.passing = obj.GetUID(), true
	f.mutex.Unlock()

	var writes []commit.Write
	defer func() { // Also after a panic, or updates would be withheld for ever.
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.needless = slices.DeleteFunc(writes, func(w commit.Write) bool { return w.Authors && !end.unfinished })
		if len(f.needless) == len(writes) && len(writes) > 0 && writes[0].From == obj.GetResourceVersion() && !f.passedOn {
			m.pace.noEcho()
		}
		if slices.ContainsFunc(f.withheld, func(e update) bool { return !r.needless(f, e) }) {
			if end.err != nil { // The caller's backoff would hold up the update.
				klog.FromContext(ctx).Error(r.rules.OfFailure(end.err, retry.Mark{}).Outcome, "Pass failed")
			}
			end = ending{delay: time.Millisecond}
		}
		f.present = present{}
	}()
	end, writes = r.pass(ctx, m, obj, arrival, live)
	return end
}
