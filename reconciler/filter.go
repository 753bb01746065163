package reconciler

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// NeedsPass reports whether an update event should enqueue the object. It is false for a
// write of the library's own that changed none of the author's fields, or whose pass has asked
// to run again, and for a function's own write that its pass has undone. With it a change
// costs one pass; without it, each write brings one more. Give a new object as both arguments.
//
// It is also false for any update during a pass, which could not be worked on before that ends.
// If one of those needs a pass, [Reconciler.Reconcile] returns a delay of a millisecond.
func (r *Reconciler[T]) NeedsPass(old, updated metav1.Object) bool {
	r.filtering.Store(true)
	m := r.memories.find(keyOf(updated))
	obj, isT := updated.(T)
	if m == nil || !isT {
		return true
	}
	f, e := &m.filter, update{old.GetResourceVersion(), obj}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.passing && f.uid == obj.GetUID() {
		f.withheld = append(f.withheld, e)
		return false
	}
	return !r.needless(f, e)
}

// filter is what NeedsPass knows about one object. Event handlers use it during a pass too.
type filter struct {
	mutex    sync.Mutex
	uid      types.UID
	passing  bool
	withheld []update       // The updates that came during the present pass.
	needless []commit.Write // The last pass's writes that need no further pass.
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
	mayBeEdited := start.GetGeneration() != left.GetGeneration() || left.GetGeneration() == 0
	if err != nil || !change.OnlyTimes() || mayBeEdited || !commit.TagsBetween(start, left).Empty() ||
		!slices.Equal(start.GetFinalizers(), left.GetFinalizers()) || !reflect.DeepEqual(start.GetOwnerReferences(), left.GetOwnerReferences()) {
		return writes
	}
	return []commit.Write{{From: start.GetResourceVersion(), To: left.GetResourceVersion(), Records: writes[len(writes)-1].Records}}
}

// filteredPass makes a pass while NeedsPass withholds the object's updates.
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
		if len(f.needless) == len(writes) && len(writes) > 0 && writes[0].From == obj.GetResourceVersion() {
			m.pace.noEcho()
		}
		if slices.ContainsFunc(f.withheld, func(e update) bool { return !r.needless(f, e) }) {
			if end.err != nil { // The caller's backoff would hold up the update.
				klog.FromContext(ctx).Error(r.rules.OfFailure(end.err, retry.Mark{}).Outcome, "Pass failed")
			}
			end = ending{delay: time.Millisecond}
		}
		f.passing, f.withheld = false, nil
	}()
	end, writes = r.pass(ctx, m, obj, arrival, live)
	return end
}
