package docs_test

import (
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/reconciler"
)

type phased struct {
	testapi.Widget
	Status struct{ Phase string }
}

func SetPhase(opts *reconciler.Options[*phased]) {
	type Database = phased
	opts.Phase = func(db *Database, state reconciler.State) {
		db.Status.Phase = map[reconciler.State]string{
			reconciler.Ready: "Running", reconciler.Reconciling: "Provisioning", reconciler.Stalled: "Failed",
		}[state]
	}
}
