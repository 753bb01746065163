package reconciler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/progress"
)

// Pass is an author's handle on one pass over one object. It runs one step at a time,
// until the function returns.
//
// A step returns nil if it is done, and otherwise an error that names it. The pass
// knows of that error whether the function returns, wraps, joins or ignores it. A
// step called inside another's handler is that one's child.
type Pass struct {
	run     progress.Run
	used    atomic.Bool   // A step has been called.
	delays  atomic.Uint32 // The author's calls of RequeueAfter with a delay.
	mutex   sync.Mutex    // Guards the fields below.
	requeue time.Duration
	tags    commit.Tags                  // Unsaved.
	credits *credits                     // Nil until a Once step runs.
	pass    interface{ deleting() bool } // The *pass[T] that this is the handle of.
}

func (p *Pass) steps() *progress.Run {
	if !p.used.Load() {
		p.used.Store(true)
	}
	return &p.run
}

// Ensure runs a step on every pass, except while it is backing off or has given up.
func (p *Pass) Ensure(ctx context.Context, name string, h progress.Handler, opts ...progress.EnsureOption) error {
	return p.steps().Ensure(ctx, name, h, opts...)
}

// Once runs a step until it succeeds, and then not until its [progress.Input]
// changes. The success is normally saved before the next step runs. A crash before the
// save runs it again, so the handler must be safe to repeat.
func (p *Pass) Once(ctx context.Context, name string, h progress.Handler, opts ...progress.Option) error {
	if h == nil {
		return p.steps().Once(ctx, name, nil, opts...)
	}
	return p.steps().Once(ctx, name, func(ctx context.Context) error {
		before := p.delays.Load()
		return cmp.Or(h(ctx), p.requeuedSince(before))
	}, opts...)
}

// Each runs one Once step per key. See [progress.Run.Each].
func (p *Pass) Each(ctx context.Context, name string, keys []string, h func(ctx context.Context, key string) error, opts ...progress.Option) error {
	if h == nil {
		return p.steps().Each(ctx, name, keys, nil, opts...)
	}
	return p.steps().Each(ctx, name, keys, func(ctx context.Context, key string) error {
		before := p.delays.Load()
		return cmp.Or(h(ctx, key), p.requeuedSince(before))
	}, opts...)
}

// EnsureEach runs one Ensure step per key, so that each backs off by itself.
func (p *Pass) EnsureEach(ctx context.Context, name string, keys []string, h func(ctx context.Context, key string) error, opts ...progress.KeyOption) error {
	return p.steps().EnsureEach(ctx, name, keys, h, opts...)
}

// RemoveAll removes every key of the named Each or EnsureEach. See [progress.Run.RemoveAll].
func (p *Pass) RemoveAll(ctx context.Context, name string, remove func(ctx context.Context, key string) error, opts ...progress.Option) error {
	return p.steps().RemoveAll(ctx, name, remove, opts...)
}

// OnceValue is [Pass.Once] for a handler that returns a value. The value of a success is kept in
// the record, up to 4 KiB of JSON, and returned whenever the step is done.
func OnceValue[V any](ctx context.Context, p *Pass, name string, h func(ctx context.Context) (V, error), opts ...progress.Option) (V, error) {
	var kept V
	err := p.Once(ctx, name, func(ctx context.Context) error {
		value, err := h(ctx)
		if err == nil {
			kept = value
		}
		return err
	}, append(slices.Clip(opts), progress.Result(&kept))...)
	return kept, err
}

// Operate starts an operation and polls it, as a Once step: it starts another after a failure,
// or when the [progress.Input] changes. It returns the token of the last success, even with an
// error, or zero if there was none. See [progress.Operation].
func Operate[T any](ctx context.Context, p *Pass, name string, op progress.Operation[T], opts ...progress.Option) (T, error) {
	return op.Run(ctx, p.steps(), name, opts...)
}

// Settle is for cleanup. It polls the named step's running operation, if there is one, until
// that ends, and returns the step's tokens. See [progress.Operation.Settle].
func Settle[T any](ctx context.Context, p *Pass, name string, op progress.Operation[T]) (progress.Tokens[T], error) {
	return op.Settle(ctx, p.steps(), name)
}

// Forget drops the record of a step and those of the steps inside it, so that it
// runs as if for the first time when it is next called. See [progress.Run.Forget].
func (p *Pass) Forget(name string) { p.run.Forget(name) }
