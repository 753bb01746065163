package wrapped_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/internal/wrapped"
)

type object[S any] struct{ Status S }

type function[S any] = func(context.Context, *int, *object[S]) error

func isWrapped[S any](f function[S]) bool { return wrapped.Is(f) }

func TestMarkIsFoundFromGenericCode(t *testing.T) {
	type status struct{ Phase string }
	plain := func(context.Context, *int, *object[status]) error { return nil }
	marked := wrapped.Mark(plain)
	assert.True(t, wrapped.Is(marked))
	assert.True(t, isWrapped(marked))
	assert.False(t, isWrapped(plain))
	assert.False(t, isWrapped[status](nil))
}
