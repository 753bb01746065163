// Package habits runs the habits of existing controllers on a real API server, plain and
// wrapped side by side, and tests the way back from wrapping.
package habits

import (
	"sync"
	"testing"

	"github.com/headway/headway/test/internal/cluster"
)

var env *cluster.Cluster

func TestMain(m *testing.M) { cluster.Main(m, &env) }

// together runs a subtest for each case. They mostly wait, so more run at once than t.Parallel allows.
func together[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	var running sync.WaitGroup
	places := make(chan struct{}, 10)
	for name, c := range cases {
		running.Go(func() {
			places <- struct{}{}
			defer func() { <-places }()
			t.Run(name, func(t *testing.T) { test(t, c) })
		})
	}
	running.Wait()
}
