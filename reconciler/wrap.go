package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/health"
	"github.com/headway/headway/internal/status"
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
	obj, habits, main := p.copy.Object(), p.memory.ensureHabits(), p.r.rules.Role == verdict.Main
	if main {
		habits.Prepare(obj, p.noEvidence())
	}
	delay, err := f(ctx, obj)
	if main {
		if p.writesCopies() && !p.catchUpWithFunction(ctx) {
			return retry.Mark{Routine: true}.Wrap(p.halt.Err)
		}
		kept := err == nil || p.copy.Fetched() != "" || retry.Classify(err).Class == retry.ClassWaiting
		habits.Note(obj, p.session.Object(), kept && (!p.metadataDiffers(obj) || !habits.Fetched(err != nil)))
		if p.writesItself() {
			p.r.erasing.Learn(habits)
		}
	}
	if delay > 0 && err == nil {
		p.handle.RequeueAfter(delay)
	}
	answer := verdict.Answer{RequeueAfter: delay, Resyncs: resyncs || p.r.opts.ReadyWhen != nil && !p.deleting()}
	switch {
	case !main || p.deleting():
		return cmp.Or(err, answer.Plain())
	case err != nil:
		return cmp.Or(habits.Confirm(verdict.Call{Failed: true}, nil), err)
	}
	return p.judgeWrapped(answer)
}

// judgeWrapped returns the outcome for a wrapped function that has returned no error.
func (p *pass[T]) judgeWrapped(answer verdict.Answer) (err error) {
	obj, habits := p.copy.Object(), p.memory.habits
	var doubt error
	if p.r.opts.ReadyWhen == nil {
		if err = p.r.rules.Judge(obj, answer, habits, p.noEvidence()); err == nil {
			doubt = habits.Doubt(obj)
		}
	}
	quiet := !slices.ContainsFunc(status.Differing(obj, p.copy.Start()), func(field string) bool { return field != "observedGeneration" })
	if doubt == nil && (p.mayHavePrepared(obj, quiet) || p.mayHavePrepared(p.session.Object(), quiet)) {
		if doubt = habits.Prepared(); doubt != nil {
			doubt = cmp.Or(err, doubt)
		}
	}
	if doubt == nil {
		doubt = habits.Confirm(verdict.Call{RequeueAfter: answer.RequeueAfter, Quiet: quiet}, func() bool { return err == nil && p.readyWhen(p.own()) == nil })
	}
	if doubt != nil {
		p.handle.RequeueAfter(soon)
		return doubt
	}
	if err == nil {
		habits.Succeeded(answer)
	}
	return err
}

// mayHavePrepared reports whether a call has changed the metadata, and shown no work. Beside a new
// finalizer, only a status that says something of readiness shows work.
func (p *pass[T]) mayHavePrepared(newer T, quiet bool) bool {
	obj := p.copy.Object()
	return p.metadataDiffers(newer) && (quiet || p.gainedFinalizer(newer) && p.r.opts.ReadyWhen == nil && len(p.r.rules.Ready) == 0 &&
		p.memory.habits.Own(obj).Ready == nil && health.Read(obj, p.noEvidence()).Sign == health.Unknown)
}

// metadataDiffers reports whether a newer version has other finalizers, labels or annotations than
// the pass began with.
func (p *pass[T]) metadataDiffers(newer T) bool {
	start := p.copy.Start()
	return newer.GetResourceVersion() != start.GetResourceVersion() && (p.gainedFinalizer(newer) || !commit.TagsBetween(start, newer).Empty())
}

// gainedFinalizer leaves out the library's finalizer.
func (p *pass[T]) gainedFinalizer(newer T) bool {
	return slices.ContainsFunc(newer.GetFinalizers(), func(name string) bool {
		return !slices.Contains(p.copy.Start().GetFinalizers(), name) && (name != p.r.opts.Finalizer || p.r.opts.Cleanup == nil)
	})
}

// own returns what a verdict has to leave as a wrapped function has it, or nil for any other function.
func (p *pass[T]) own() *verdict.Own {
	if p.r.rules.Role != verdict.Main || !p.r.wrapped && !p.memory.habits.Known() {
		return nil
	}
	own := p.memory.ensureHabits().Own(p.copy.Object())
	p.memory.habits.Withhold(own, p.erasing())
	return own
}

// erasing is nil unless the function writes the status itself, and so could erase the verdict.
func (p *pass[T]) erasing() *verdict.Erasing {
	if p.deleting() || !p.writesItself() {
		return nil
	}
	return &p.r.erasing
}

func (p *pass[T]) writesItself() bool { return p.copy.Fetched() != "" || p.writesCopies() }

// afterWrapped returns the delay until a pass that shows whether the function erases the
// verdict, if observedGeneration has to wait for that, or zero.
func (p *pass[T]) afterWrapped(v verdict.Verdict) time.Duration {
	if erasing := p.erasing(); v.Own != nil && v.Outcome != nil && erasing != nil && erasing.Unknown() && p.session.Wrote() {
		return soon
	}
	return 0
}

// writesCopies reports whether the function may have written the status through a copy of
// the object, which only a live read can show.
func (p *pass[T]) writesCopies() bool {
	return p.r.writesCopies.Load() || p.copy.Fetched() == "" && slices.ContainsFunc(p.copy.Start().GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "status" && e.Manager != p.r.opts.Name
	})
}

// unseenWrite reports whether the server's status has changed behind a wrapped function's copy,
// so that the verdict was made without it. From then on, each call is followed by a read. Until
// a generation has succeeded, a verdict also waits for a change of the metadata: see Habits.Prepared.
func (p *pass[T]) unseenWrite(server T) bool {
	unseen := p.memory.habits.Known() && !p.r.writesCopies.Load() && p.copy.Lacks(server)
	if unseen {
		p.r.writesCopies.Store(true)
		p.memory.habits.WroteUnseen(server)
	}
	unseenMetadata := p.memory.habits.Known() && !p.deleting() && !p.session.Wrote() && p.metadataDiffers(server) && !p.metadataDiffers(p.copy.Object())
	return unseen || unseenMetadata && (p.memory.habits.Prepared() != nil || p.fresh())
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

// ownFinalizers returns the finalizers of obj that may be a wrapped function's to remove. The
// library's is among them unless the library is known to have added it, since many functions
// name theirs in the same way.
func (r *Reconciler[T]) ownFinalizers(obj T) []string {
	if !r.wrapped || r.opts.Cleanup != nil {
		return nil
	}
	added := slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == r.opts.Name && e.FieldsV1 != nil && strings.Contains(e.FieldsV1.String(), `"f:finalizers"`)
	})
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == r.opts.Finalizer && added
	})
}

// finalizeWrapped calls a wrapped function for an object that is being deleted.
func (p *pass[T]) finalizeWrapped(ctx context.Context) error {
	obj := p.copy.Object()
	if err := p.r.opts.Reconcile(ctx, &p.handle, obj); err != nil {
		return err
	}
	if left := slices.DeleteFunc(p.r.ownFinalizers(obj), func(name string) bool { return name == p.r.opts.Finalizer }); len(left) > 0 {
		return retry.Waiting(errors.New("finalizers remain: "+text.Line(strings.Join(left, ", "), 256)), retry.Reason("FinalizersRemain"))
	}
	return nil
}
