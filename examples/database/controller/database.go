package controller

import (
	"cmp"
	"context"

	v1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
)

// Options returns a reconciler that keeps the databases of a cloud in line with Database objects.
func Options(c *Cloud) reconciler.Options[*v1.Database] {
	return reconciler.Options[*v1.Database]{Name: Name, Store: storage.Status(), Reconcile: c.reconcile, Cleanup: c.cleanup, Phase: phase}
}

func (c *Cloud) reconcile(ctx context.Context, p *reconciler.Pass, db *v1.Database) error {
	done, err := reconciler.Operate(ctx, p, "database", c.provision(db), progress.Input(db.Spec.Size))
	if db.Status.ID = cmp.Or(done.ID, db.Status.ID); err != nil {
		return err
	}
	add := func(ctx context.Context, user string) error { return c.AddUser(ctx, done.ID, user) }
	remove := func(ctx context.Context, user string) error { return c.RemoveUser(ctx, done.ID, user) }
	return p.Each(ctx, "users", db.Spec.Users, add, progress.Input(done.ID), progress.OnRemove(remove), progress.Parallel(8))
}

// provision creates the database, or resizes the one that an earlier operation has made.
func (c *Cloud) provision(db *v1.Database) progress.Operation[Ticket] {
	return progress.Operation[Ticket]{
		Start: func(ctx context.Context, earlier progress.Tokens[Ticket]) (Ticket, error) {
			if id := cmp.Or(earlier.Succeeded.ID, db.Status.ID); id != "" {
				return c.Resize(ctx, progress.IdempotencyKey(ctx), id, db.Spec.Size)
			}
			return c.Create(ctx, progress.IdempotencyKey(ctx), db.Namespace+"/"+db.Name, db.Spec.Size)
		},
		Poll:     c.Poll,
		KeyFirst: true, // This cloud replays a known key before it validates. Leave it false if unsure.
	}
}

func (c *Cloud) cleanup(ctx context.Context, p *reconciler.Pass, db *v1.Database) error {
	p.Forget("users") // They go with the database.
	left, err := reconciler.Settle(ctx, p, "database", c.provision(db))
	id := cmp.Or(left.Succeeded.ID, db.Status.ID)
	if err != nil || id == "" {
		return err
	}
	return p.Once(ctx, "delete", func(ctx context.Context) error { return c.Delete(ctx, id) })
}

func phase(db *v1.Database, state reconciler.State) {
	db.Status.Phase = cmp.Or(map[reconciler.State]string{reconciler.Ready: "Ready", reconciler.Stalled: "Failed"}[state], "Provisioning")
	if db.DeletionTimestamp != nil {
		db.Status.Phase = "Deleting"
	}
}
