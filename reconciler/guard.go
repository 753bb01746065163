package reconciler

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
)

// Many functions start with early returns, which would count as a success:
//
//	if AddFinalizer(obj, name) { return client.Update(ctx, obj) }
//	if obj.Status.ObservedGeneration == obj.Generation { return nil }
//
// The second is also true after a failure, since every verdict advances that field. A function that
// may have returned so has called no step, and can therefore be called again in the same pass.

// callFunction runs the author's function, past its early returns, and judges what it leaves.
func (p *pass[T]) callFunction(ctx context.Context) (wording *metav1.Condition, err error) {
	obj := p.copy.Object()
	if err = p.r.opts.Reconcile(ctx, &p.handle, obj); err == nil && p.calledNoStep() && p.copy.Fetched() != "" && p.metadataDiffers(obj) {
		err = p.r.opts.Reconcile(ctx, &p.handle, obj)
	}
	if err != nil {
		return nil, err
	}
	if wording, err = p.judgeStatus(); !p.calledNoStep() || !p.mayBeGuarded(err == nil) {
		return wording, err
	}
	if err = p.callUnobserved(ctx); err != nil {
		return nil, err
	}
	return p.judgeStatus()
}

// judgeStatus returns an error if the status that the function has left is not ready.
func (p *pass[T]) judgeStatus() (wording *metav1.Condition, err error) {
	obj, own := p.copy.Object(), p.own()
	if own == nil {
		wording, err = p.r.rules.Said(obj, p.copy.Start(), p.session.Object())
	}
	if err == nil {
		err = p.readyWhen(own)
	}
	return wording, cmp.Or(err, p.r.rules.Required(obj, own != nil))
}

func (p *pass[T]) calledNoStep() bool {
	return p.handle.run.Steps() == 0 && !p.r.wrapped && p.r.rules.Role == verdict.Main
}

// mayBeGuarded reports whether a guard on observedGeneration may be hiding an unfinished step, or
// be about to make the object Ready with nothing done.
func (p *pass[T]) mayBeGuarded(endsReady bool) bool {
	ready, judged := p.r.rules.Stored(p.copy.Start())
	if ready == nil || judged != p.generation() || judged == 0 {
		return false
	}
	unfinished := func(rec progress.Record) bool {
		return rec.State != progress.Succeeded && !strings.HasPrefix(rec.Name, "(")
	}
	return slices.ContainsFunc(p.handle.run.Ledger().Steps, unfinished) || endsReady && ready.Status != metav1.ConditionTrue && p.copy.Untouched()
}

// callUnobserved calls the function on a copy that shows an older observedGeneration.
func (p *pass[T]) callUnobserved(ctx context.Context) error {
	obj := p.copy.Object()
	observe := func(generation int64) {
		view, _ := shape.StatusOf(obj)
		view.SetObservedGeneration(generation)
	}
	observe(p.generation() - 1)
	defer observe(p.generation())
	return p.r.opts.Reconcile(ctx, &p.handle, obj)
}
