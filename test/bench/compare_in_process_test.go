package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
)

// BenchmarkSettled is a pass over an object that needs nothing, by size of spec.
// Every peer pays one allocation for the object that the stub fills in.
func BenchmarkSettled(b *testing.B) {
	for _, peer := range append(slices.Clone(peers), wholeCopy, wrapped) {
		for _, spec := range sizes {
			b.Run(peer.name+"/"+spec.name, func(b *testing.B) {
				s := settled(b, peer, spec.bytes)
				for b.Loop() {
					s.pass()
				}
				s.check(b)
			})
		}
	}
}

// BenchmarkSettledInTurns gives each peer short turns beside headway, so that a machine whose speed
// drifts slows both alike. It reports the median of how many times as long the peer takes.
func BenchmarkSettledInTurns(b *testing.B) {
	const turn = 50 * time.Millisecond
	for _, other := range append(slices.Clone(peers[:len(peers)-1]), wrapped) {
		b.Run(other.name, func(b *testing.B) {
			theirs, ours := settled(b, other, small), settled(b, peers[len(peers)-1], small)
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, theirs.each(turn)/ours.each(turn))
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "times-headway")
			b.ReportMetric(0, "ns/op")
			theirs.check(b)
			ours.check(b)
		})
	}
}

// settledPasses makes passes over one object that needs nothing.
type settledPasses struct {
	stub          *stub
	key           types.NamespacedName
	pass          func()
	passes, calls int
}

func settled(b *testing.B, peer peer, specBytes int) *settledPasses {
	s := &settledPasses{stub: newStub()}
	r := peer.start(b, s.stub.cluster(), func(context.Context, *Widget, string) error { s.calls++; return nil })
	s.key = s.stub.put(newWidget(0, specBytes))
	s.pass = func() { s.passes++; pass(b, r, s.key) }
	s.pass()
	s.stub.freeze(copyNothing)
	return s
}

// each makes passes for about so long, and returns the seconds that each took.
func (s *settledPasses) each(about time.Duration) float64 {
	start, before := time.Now(), s.passes
	for time.Since(start) < about {
		for range 100 {
			s.pass()
		}
	}
	return time.Since(start).Seconds() / float64(s.passes-before)
}

func (s *settledPasses) check(b *testing.B) {
	requireSilent(b, s.stub)
	require.Equal(b, len(parts)*s.passes, s.calls)
	require.True(b, jobDone(s.stub.objects[s.key].(*Widget)))
}
