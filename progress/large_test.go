package progress_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headway/headway/progress"
)

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLargeErrorsCostLittle(t *testing.T) {
	long, deep := errors.New(strings.Repeat("a line\n", 150_000)), errBoom
	for range 5000 {
		deep = errors.Join(deep, errors.New("one more error"))
	}
	g := newRig(t)
	failing := map[string]progress.Handler{}
	for _, key := range numbered(500) {
		failing[key] = returning(long)
	}
	assert.Less(t, allocated(func() { g.pass(g.each(numbered(500), failing)) }), uint64(50<<20))
	assert.Len(t, g.record("a/"+numbered(1)[0]).Message, 512)
	g = newRig(t)
	assert.Less(t, allocated(func() { g.pass(g.once("a", deep)) }), uint64(5<<20))
	assert.Contains(t, g.record("a").Message, "boom; one more error; ")
}
