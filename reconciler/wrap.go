package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/internal/health"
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
	if main && p.fresh() && !p.deleting() {
		if err := habits.Withdraw(obj, p.r.ownWrites.saves.Load() || p.writesCopies()); err != nil {
			p.handle.requeueAfter(soon)
			return err
		}
	}
	if main {
		if habits.Premature(obj) && !p.deleting() {
			p.r.rules.Backdate(obj)
		}
		habits.Prepare(obj, p.noEvidence(), func() bool { return p.othersWrote("observedGeneration") })
		habits.ShowOwnReady(obj, p.deleting() || p.r.opts.ReadyWhen != nil)
	}
	delay, err := f(ctx, obj)
	if main {
		if halt := p.haltOn(p.catchUpWithFunction(ctx, delay, err)); halt != nil {
			return routine(halt, metav1.StatusReasonConflict)
		}
		kept := !isFailure(err) || p.copy.Fetched() != "" && !apierrors.IsConflict(err)
		habits.Note(obj, p.session.Object(), kept && (!p.metadataDiffers(obj) || !habits.Fetched(err != nil)))
		if habits.Refused(err) {
			return routine(err, metav1.StatusReasonInvalid)
		}
		if p.writesItself() {
			p.r.ownWrites.erasing.Learn(habits)
		}
		if n := habits.Requeues(err); n > 0 && !p.deleting() && (p.r.opts.ReadyWhen != nil || habits.SaysReady(obj, p.noEvidence())) {
			delay, err = p.r.opts.Policy.Backoff(n, p.r.opts.Random()), nil
		}
	}
	if delay > 0 && err == nil {
		p.handle.requeueAfter(delay)
	}
	answer := verdict.Answer{RequeueAfter: delay, Resyncs: resyncs || p.r.opts.ReadyWhen != nil && !p.deleting()}
	switch {
	case !main || p.deleting():
		return cmp.Or(err, answer.Plain())
	case err != nil:
		if errors.Is(err, verdict.ErrRequeue) { // It names no cause, and the function's own Ready may.
			if own := verdict.OwnFalse(obj, habits.Own(obj), 0); own != nil && !retry.IsTerminal(own) {
				err = own
			}
		}
		return cmp.Or(habits.Confirm(verdict.Call{Failed: true}, nil), err)
	}
	return p.judgeWrapped(answer)
}

// routine marks an error that costs no attempt. Without a reason of its own, it would count as a repeat of the function's last failure.
func routine(err error, reason metav1.StatusReason) error {
	return retry.Mark{Routine: true, Reason: string(reason)}.Wrap(err)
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
	quiet := len(p.changedFields(p.copy.Start())) == 0
	if err == nil && quiet && p.r.opts.ReadyWhen == nil {
		err = habits.Unstamped()
	}
	if doubt == nil && (p.mayHavePrepared(obj, quiet) || p.mayHavePrepared(p.session.Object(), quiet)) {
		if doubt = habits.Prepared(); doubt != nil {
			doubt = cmp.Or(err, doubt)
		}
	}
	if doubt == nil {
		doubt = habits.Confirm(verdict.Call{RequeueAfter: answer.RequeueAfter, Quiet: quiet}, func() bool { return err == nil && p.readyWhen(p.own()) == nil })
	}
	if doubt == nil && err == nil && !quiet {
		doubt = p.advancing()
	}
	if doubt != nil {
		p.handle.requeueAfter(soon)
		return doubt
	}
	if err == nil {
		habits.Succeeded(answer)
	}
	return err
}

// advancing returns an error for a call that has moved an unready object to a phase that need not be its last. Many
// functions do one phase per call, and count on their write to bring the next.
func (p *pass[T]) advancing() error {
	if p.found.Success && p.found.Judges(p.generation()) || !p.onlyStatusSays() {
		return nil
	}
	if e := health.NewPhase(p.copy.Start(), p.copy.Object(), p.noEvidence()); e.Name != "" {
		return retry.Waiting(errors.New(e.Message()+", and the reconciler is to run again"), retry.Reason("Progressing"))
	}
	return nil
}

// onlyStatusSays reports whether neither an option nor a Ready of the function's own says what ready means.
func (p *pass[T]) onlyStatusSays() bool {
	return p.r.opts.ReadyWhen == nil && len(p.r.rules.Ready) == 0 && p.memory.habits.Own(p.copy.Object()).Ready == nil
}

// mayHavePrepared reports whether a call has changed the metadata, and shown no work. Beside a new
// finalizer, only a status that says something of readiness shows work.
func (p *pass[T]) mayHavePrepared(newer T, quiet bool) bool {
	return p.metadataDiffers(newer) &&
		(quiet || p.gainedFinalizer(newer) && p.onlyStatusSays() && health.Read(p.copy.Object(), p.noEvidence()).Sign == health.Unknown)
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
	own.Filtered = p.r.filtering.Load()
	p.memory.habits.Withhold(own, p.erasing())
	return own
}

// fightsOverReady reports whether a function that has written the status has put its own Ready back over
// the library's, with no backoff to end that.
func (p *pass[T]) fightsOverReady(v *verdict.Verdict) bool {
	putBack := v.Own.Ready != nil && p.found.Ready != nil && p.found.Ready.Status != v.Own.Ready.Status
	return putBack && v.Outcome != nil && retry.Classify(v.Outcome).Class != retry.ClassTransient && p.r.opts.ReadyWhen == nil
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
