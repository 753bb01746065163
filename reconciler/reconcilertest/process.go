package reconcilertest

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
)

// process is one run of the controller's program. A restart loses all of it.
type process[T progress.Object] struct {
	opts    reconciler.Options[T]
	passes  *reconciler.Reconciler[T]
	watches []watch
	queue
}

// queue is the controller's work queue, with one worker.
type queue struct {
	items   []*item
	byName  map[*history]*item
	waiting []*item
}

// item is how an object stands with the process.
type item struct {
	*history
	queued   bool
	due      time.Time
	failures int
	state    reconciler.State
	streak   streak

	// struck is set if a fault struck in the last pass.
	struck bool
	// inMemory is the status that the last pass's function left, if not the one it got.
	inMemory progress.Object
}

func (q *queue) add(h *history) {
	it := q.byName[h]
	if it == nil {
		if q.byName == nil {
			q.byName = map[*history]*item{}
		}
		it = &item{history: h}
		q.items, q.byName[h] = append(q.items, it), it
	}
	if !it.queued {
		it.queued, q.waiting = true, append(q.waiting, it)
	}
}

// take returns the next item for a pass, which cancels any pending delay.
func (q *queue) take() *item {
	it := q.waiting[0]
	q.waiting = q.waiting[1:]
	it.queued, it.due = false, time.Time{}
	return it
}

// nextDue returns the earliest time that a pass is asked for, or zero.
func (q *queue) nextDue() (due time.Time) {
	for _, it := range q.items {
		if !it.due.IsZero() && (due.IsZero() || it.due.Before(due)) {
			due = it.due
		}
	}
	return due
}

func (it *item) dueBy(t time.Time) bool { return !it.due.IsZero() && !it.due.After(t) }

func (s *simulation[T]) start() {
	s.t.Helper()
	p := &process[T]{}
	s.starting = p
	opts := s.config.Options(s.first)
	s.starting = nil
	var err error
	if opts.Kind.Empty() && s.config.Scheme != nil {
		opts.Kind, err = apiutil.GVKForObject(shape.New[T](), s.config.Scheme)
		s.must(err)
	}
	if opts.Random == nil {
		opts.Random = func() float64 { return 0.5 }
	}
	opts.Clock = s.clock
	opts.Classifiers = append(slices.Clip(opts.Classifiers), retry.Classifier(ctrlruntime.ClassifyTerminal))
	opts.Observers = append(slices.Clip(opts.Observers), s.observer())
	opts.Reconcile, opts.Cleanup = s.watched(opts.Reconcile), s.watched(opts.Cleanup)
	p.passes, err = reconciler.New[T](passClient[T]{s}, opts)
	s.must(err)
	p.opts, s.process = opts, p
	for _, h := range s.objects() {
		if h.live != nil && s.passesFilter(nil, h.live) {
			p.add(h)
		}
	}
	s.cache.restart(s.server.all)
}

// Restart ends the controller's process between two passes, and starts another.
func (s *Sim[T]) Restart() {
	s.t.Helper()
	s.note(nil, "the controller restarts")
	s.start()
}
