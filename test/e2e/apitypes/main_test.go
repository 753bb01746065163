// Package apitypes tests other projects' API types and schemas on a real API server.
package apitypes

import (
	"testing"

	"github.com/headway/headway/test/internal/cluster"
)

var env *cluster.Cluster

func TestMain(m *testing.M) { cluster.Main(m, &env) }
