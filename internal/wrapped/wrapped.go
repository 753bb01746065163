// Package wrapped marks the functions that reconciler.Wrap returns. A pass has to know one
// before it calls it, as for an object that is being deleted, and a function has no fields.
package wrapped

import (
	"context"
	"reflect"
)

// Mark returns f as a function for which Is reports true.
//
//go:noinline
func Mark[P, T any](f func(context.Context, P, T) error) func(context.Context, P, T) error {
	return func(ctx context.Context, p P, obj T) error { return f(ctx, p, obj) }
}

// Is reports whether f came from Mark. All those share their code, since Mark is never inlined.
func Is[P, T any](f func(context.Context, P, T) error) bool {
	return reflect.ValueOf(f).Pointer() == reflect.ValueOf(Mark[P, T](nil)).Pointer()
}
