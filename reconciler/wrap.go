package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/internal/wrapped"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// Wrap adapts an existing reconcile function, which returns an error or a delay after which
// to run again. The function runs when it did before, and may keep its own status writes and
// finalizer. Set the result as Options.Reconcile. Under controller-runtime, use ctrlruntime.Wrap.
//
// The verdict follows the first of these that applies: the error; Options.ReadyWhen; the
// function's own Ready; the rest of its status, such as Degraded or a phase. If none does,
// no delay means Ready, and a delay means waiting.
func Wrap[T progress.Object](f func(ctx context.Context, obj T) (requeueAfter time.Duration, err error)) Func[T] {
	return wrap(f, false)
}

// WrapResyncing is [Wrap] for a function whose delay means "done, look again later".
func WrapResyncing[T progress.Object](f func(ctx context.Context, obj T) (requeueAfter time.Duration, err error)) Func[T] {
	return wrap(f, true)
}

func wrap[T progress.Object](f func(context.Context, T) (time.Duration, error), resyncs bool) Func[T] {
	if f == nil {
		return nil
	}
	return wrapped.Mark(func(ctx context.Context, handle *Pass, obj T) error {
		p, ok := handle.pass.(*pass[T])
		if !ok || progress.Object(obj) != progress.Object(p.copy.Object()) { // It is being called for another object than the pass's.
			delay, err := f(ctx, obj)
			return cmp.Or(err, verdict.Answer{RequeueAfter: delay, Resyncs: resyncs}.Plain())
		}
		return p.callWrapped(ctx, f, resyncs)
	})
}

// callWrapped runs a wrapped function, and returns the outcome that its answer comes to.
func (p *pass[T]) callWrapped(ctx context.Context, f func(context.Context, T) (time.Duration, error), resyncs bool) error {
	obj, habits, main := p.copy.Object(), &p.memory.habits, p.r.rules.Role == verdict.Main
	if main {
		habits.Prepare(obj, p.noEvidence())
	}
	delay, err := f(ctx, obj)
	if main {
		if p.writesCopies() && !p.catchUpWithFunction(ctx) {
			return retry.Mark{Routine: true}.Wrap(p.halt.Err)
		}
		habits.Note(obj, p.session.Object(), err == nil || p.copy.Fetched() != "" || retry.Classify(err).Class == retry.ClassWaiting)
	}
	if err != nil {
		return err
	}
	if delay > 0 {
		p.handle.RequeueAfter(delay)
	}
	answer := verdict.Answer{RequeueAfter: delay, Resyncs: resyncs || p.r.opts.ReadyWhen != nil && !p.deleting()}
	if !main || p.deleting() || p.r.opts.ReadyWhen != nil {
		return answer.Plain()
	}
	if err = p.r.rules.Judge(obj, answer, habits, p.noEvidence()); err != nil {
		return err
	}
	if err = habits.Doubt(obj); err != nil {
		p.handle.RequeueAfter(soon)
		return err
	}
	habits.Succeeded(answer)
	return nil
}

// own returns what a verdict has to leave as a wrapped function has it, or nil for any other function.
func (p *pass[T]) own() *verdict.Own {
	if p.r.rules.Role != verdict.Main || !p.r.wrapped && !p.memory.habits.Known() {
		return nil
	}
	return p.memory.habits.Own(p.copy.Object())
}

// writesCopies reports whether the function may have written the status through a copy of
// the object, which only a live read can show.
func (p *pass[T]) writesCopies() bool {
	return p.r.writesCopies.Load() || p.copy.Fetched() == "" && slices.ContainsFunc(p.copy.Start().GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "status" && e.Manager != p.r.opts.Name
	})
}

// unseenWrite reports whether the server's status has changed behind a wrapped function's copy,
// so that the verdict was made without it. From then on, each call is followed by a read.
func (p *pass[T]) unseenWrite(server T) bool {
	unseen := p.memory.habits.Known() && !p.r.writesCopies.Load() && p.copy.Lacks(server)
	if unseen {
		p.r.writesCopies.Store(true)
	}
	return unseen
}

// wakeOnEvent ends a wrapped function's backoff, as any event did before it was wrapped. The
// pass's own write does not, nor does anything end a delay from retry.After.
func (p *pass[T]) wakeOnEvent(ledger progress.Ledger) {
	rec, _ := ledger.Step(p.rootStep())
	if askedForDelay := rec.WaitingSince != ""; rec.State == progress.Retrying && !askedForDelay && !p.arrival.promptEcho {
		p.r.tracker.Wake(keyOf(p.copy.Object()))
	}
}

func (p *pass[T]) rootStep() string {
	if p.deleting() {
		return "(cleanup)"
	}
	return "(reconcile)"
}

// ownFinalizers returns the finalizers of obj that may be a wrapped function's to remove.
func (r *Reconciler[T]) ownFinalizers(obj T) []string {
	if !r.wrapped || r.opts.Cleanup != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == r.opts.Finalizer
	})
}

// finalizeWrapped calls a wrapped function for an object that is being deleted.
func (p *pass[T]) finalizeWrapped(ctx context.Context) error {
	obj := p.copy.Object()
	if err := p.r.opts.Reconcile(ctx, &p.handle, obj); err != nil {
		return err
	}
	if left := p.r.ownFinalizers(obj); len(left) > 0 {
		return retry.Waiting(errors.New("finalizers remain: "+text.Line(strings.Join(left, ", "), 256)), retry.Reason("FinalizersRemain"))
	}
	return nil
}
