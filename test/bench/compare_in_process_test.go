package bench

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkSettled is a pass over an object that needs nothing, by size of spec.
// Every peer pays one allocation for the object that the stub fills in.
func BenchmarkSettled(b *testing.B) {
	for _, peer := range append(slices.Clone(peers), wholeCopy, wrapped) {
		for _, spec := range sizes {
			b.Run(peer.name+"/"+spec.name, func(b *testing.B) {
				s, calls := newStub(), 0
				r := peer.start(b, s.cluster(), func(context.Context, *Widget, string) error { calls++; return nil })
				key := s.put(newWidget(0, spec.bytes))
				pass(b, r, key)
				s.freeze(copyNothing)

				calls = 0
				for b.Loop() {
					pass(b, r, key)
				}
				requireSilent(b, s)
				require.Equal(b, len(parts)*b.N, calls)
				require.True(b, jobDone(s.objects[key].(*Widget)))
			})
		}
	}
}
