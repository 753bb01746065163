package reconciler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/errtree"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/status"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/internal/wrapped"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// Client is how a [Reconciler] reaches objects of one kind. Packages ctrlruntime
// and clientgo have one each.
type Client[T progress.Object] interface {
	// Cached returns a copy that may be stale. It may share its maps and slices with a cache.
	Cached(ctx context.Context, key types.NamespacedName) (T, error)
	// Live reads from the API server.
	Live(ctx context.Context, key types.NamespacedName) (T, error)
	// Patch returns at least the new metadata.
	Patch(ctx context.Context, key types.NamespacedName, patchType types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string) (metav1.Object, error)
}

// Reconciler makes passes over objects of type T. It is safe for concurrent use.
type Reconciler[T progress.Object] struct {
	client    Client[T]
	opts      Options[T]
	tracker   *progress.Tracker
	server    *commit.Server[T]
	rules     *verdict.Rules
	ignore    status.Ignore
	observers []Observer
	events    events
	memories  memories

	wrapped         bool        // Reconcile came from Wrap.
	filtering       atomic.Bool // NeedsPass is in use.
	ownWrites       ownWrites
	addedFinalizers sync.Map                      // The names of those that a function with steps has added.
	phaseSets       atomic.Pointer[health.Ignore] // What is no evidence, once the Phase function has shown it.

	retryKey, handledKey, pausedKey string
}

// New checks the options and returns a Reconciler. Package clientgo has clients for it.
// Under controller-runtime, call ctrlruntime.New instead.
func New[T progress.Object](client Client[T], opts Options[T]) (*Reconciler[T], error) {
	tracker, err := opts.complete()
	if err == nil && client == nil {
		err = errors.New("the client is nil")
	}
	if err != nil {
		return nil, fmt.Errorf("reconciler %q: %w", opts.Name, err)
	}
	r := &Reconciler[T]{
		client: client, opts: opts, tracker: tracker, observers: []Observer{logObserver()},
		rules: &verdict.Rules{Mode: opts.Mode.mode, Ready: opts.Ready, Redact: opts.Redact}, ignore: opts.Mode.mode.Ignore(),
		wrapped: wrapped.Is(opts.Reconcile), memories: memories{byName: map[types.NamespacedName]*memory{}},
		retryKey: opts.Name + "/retry", handledKey: opts.Name + "/retry-handled", pausedKey: opts.Name + "/paused",
	}
	if r.events = (events{opts.Recorder, opts.Kind}); opts.Recorder != nil {
		r.observers = append(r.observers, Observer{Step: r.events.step, Transition: r.events.transition})
	}
	r.observers = append(r.observers, opts.Observers...)
	r.server = &commit.Server[T]{Client: client, Store: opts.Store, Subject: opts.subject(nil), Rules: r.rules, Clock: opts.Clock, Sending: r.sending, Tried: r.notifySave}
	r.server.Probe(shape.New[T]())
	return r, nil
}

const (
	// soon is the delay when a pass could not start or finish for a fleeting reason.
	soon = 100 * time.Millisecond
	// cachePatience is how long the cache gets to catch up before it is read around.
	cachePatience = 5 * time.Second
)

// Reconcile makes one pass over the object, and returns the delay until the next
// one, or zero if only an event should bring one. Call it for deleted objects too,
// so that their memory is released.
//
// The error is for a read or a save of the pass's own that failed; requeue with
// backoff then. The outcome is kept, so no finished step runs again.
func (r *Reconciler[T]) Reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	var end ending
	switch obj, err := r.client.Cached(ctx, key); {
	case err == nil:
		end = r.reconcile(ctx, r.memories.ensure(key), obj)
	case apierrors.IsNotFound(err):
		end.err = r.forget(ctx, key)
	default:
		end.err = fmt.Errorf("reading the object: %w", err)
	}
	if end.err != nil {
		return 0, errtree.WithText(r.opts.Redact(end.err.Error()), end.err)
	}
	return end.delay, nil
}

// reconcile makes the pass, on a live copy if the cached one is stale.
func (r *Reconciler[T]) reconcile(ctx context.Context, m *memory, obj T) ending {
	m.Lock()
	defer m.Unlock()
	same := m.uid == obj.GetUID()
	behind, wroteAt := m.known.Lag(obj)
	if behind = behind && (!same || !m.released); behind {
		if same && r.opts.Clock.Since(wroteAt) < cachePatience {
			return ending{delay: soon}
		}
		// The cache is stuck, or resource versions have started over, as after a restore of etcd.
		var failure commit.Failure
		if obj, failure = r.server.Read(ctx, obj, &m.known); !failure.OK() {
			return giveUp(failure)
		}
	}
	if !same {
		r.dismiss(ctx, m, keyOf(obj))
		m.life = life{uid: obj.GetUID()}
	}

	arrival, wait := m.pace.arrive(obj, r.opts.Clock)
	if wait > 0 {
		return ending{delay: wait}
	}
	if !r.filtering.Load() {
		end, _ := r.pass(ctx, m, obj, arrival, behind)
		return end
	}
	return r.filteredPass(ctx, m, obj, arrival, behind)
}

func (r *Reconciler[T]) pass(ctx context.Context, m *memory, obj T, arrival arrival, live bool) (ending, []commit.Write) {
	p := r.newPass(m, obj, arrival, live)
	end := p.run(ctx)
	if live, _ := p.session.Live(); end.stale { // A live copy needs no confirming, so this ends here.
		p = r.newPass(m, live, arrival, true)
		end = p.run(ctx)
	}
	if resync := r.opts.Resync; resync > 0 && m.state != Gone {
		end.delay = sooner(end.delay, retry.Policy{Delay: resync, MaxDelay: resync}.Backoff(1, r.opts.Random()))
	}
	p.leave(ctx, end)
	return end, p.writes()
}

// Wake lets the object's steps that are backing off try at its next pass, for a
// caller who knows that the cause may be gone. Such a try costs no attempt. Wake
// does not bring that pass about: enqueue the key after calling it.
func (r *Reconciler[T]) Wake(key types.NamespacedName) { r.tracker.Wake(key) }

func (r *Reconciler[T]) forget(ctx context.Context, key types.NamespacedName) error {
	if m := r.memories.remove(key); m != nil {
		m.Lock()
		defer m.Unlock()
		r.dismiss(ctx, m, key)
	}
	return r.tracker.Release(ctx, key)
}

// dismiss tells the observers that the object in memory is gone.
func (r *Reconciler[T]) dismiss(ctx context.Context, m *memory, key types.NamespacedName) {
	stub := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: m.uid}}
	r.transition(ctx, m, stub, Transition{To: Gone})
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}
