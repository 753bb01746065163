package reconciler

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/internal/verdict"
)

// Many functions start with early returns, which would count as a success:
//
//	if AddFinalizer(obj, name) { return client.Update(ctx, obj) }
//	if obj.Status.ObservedGeneration == obj.Generation { return nil }
//
// The second is also true after a failure, since every verdict advances that field. So a function that
// may have returned in one of these ways is called again in the same pass.

// callFunction runs the author's function, past its early returns, and judges what it leaves.
func (p *pass[T]) callFunction(ctx context.Context) (wording *metav1.Condition, err error) {
	obj, mayRepeat := p.copy.Object(), !p.r.wrapped && p.r.rules.Role == verdict.Main
	err = p.r.opts.Reconcile(ctx, &p.handle, obj)
	if !p.r.wrapped && p.copy.Fetched() != "" {
		p.noteFinalizers()
	}
	if err == nil && mayRepeat && !p.handle.used.Load() && p.copy.Fetched() != "" && p.metadataDiffers(obj) {
		err = p.r.opts.Reconcile(ctx, &p.handle, obj)
	}
	if err != nil {
		return nil, err
	}
	if wording, err = p.judgeStatus(); !mayRepeat || !p.mayBeGuarded(err == nil) {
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
	if own == nil && !p.found.StandsIn(p.copy.Status()) {
		wording, err = p.r.rules.Said(obj, p.copy.Start(), p.session.Object())
	}
	if err == nil {
		err = p.readyWhen(own)
	}
	return wording, cmp.Or(err, p.r.rules.Required(obj, own != nil))
}

// mayBeGuarded reports whether a guard on observedGeneration may be hiding a retry, or be
// about to make the object Ready with nothing done.
func (p *pass[T]) mayBeGuarded(endsReady bool) bool {
	if !p.found.Judges(p.generation()) || p.generation() == 0 {
		return false
	}
	return p.handle.run.Rewind() || endsReady && p.found.Ready.Status != metav1.ConditionTrue && !p.handle.used.Load() && p.copy.Untouched()
}

// callUnobserved calls the function on a copy whose verdict is for an older generation.
func (p *pass[T]) callUnobserved(ctx context.Context) error {
	defer p.r.rules.Backdate(p.copy.Object())()
	return p.r.opts.Reconcile(ctx, &p.handle, p.copy.Object())
}
