// Package wrapped marks the functions that reconciler.Wrap returns. A pass has to know one
// before it calls it, as for an object that is being deleted, and a function has no fields.
package wrapped

import (
	"context"
	"reflect"
	"runtime"
)

// Mark returns f as a function for which Is reports true.
//
//go:noinline
func Mark[P, T any](f func(context.Context, P, T) error) func(context.Context, P, T) error {
	return func(ctx context.Context, p P, obj T) error { return f(ctx, p, obj) }
}

// Is reports whether f came from Mark, which is never inlined. It compares names: the compiler may
// make several copies of Mark for one T, as when T has type parameters of its own.
func Is[P, T any](f func(context.Context, P, T) error) bool {
	return nameOf(f) == nameOf(Mark[P, T](nil))
}

// nameOf returns a function's name, in which the runtime writes all type arguments as "...".
func nameOf[F any](f F) string { return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() }
