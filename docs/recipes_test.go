package docs_test

import (
	"cmp"
	"context"
	"errors"
	"time"

	databasev1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/examples/database/controller"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/retry"
)

type VolumeAPI interface {
	Create(ctx context.Context, key, size string) (string, error)
	CreateTagged(ctx context.Context, tag, size string) (string, error)
	FindByTag(ctx context.Context, tag string) (string, error)
}

func ShortResult(ctx context.Context, p *reconciler.Pass) (string, error) {
	id, err := reconciler.OnceValue(ctx, p, "create", createVolume)
	return id, err
}

func CreateWithKey(ctx context.Context, p *reconciler.Pass, w *testapi.Widget, cloud VolumeAPI) (string, error) {
	id, err := reconciler.OnceValue(ctx, p, "create", func(ctx context.Context) (string, error) {
		return cloud.Create(ctx, progress.IdempotencyKey(ctx), w.Spec.Size)
	}, progress.Input(w.Spec.Size))
	return id, err
}

func LookBeforeCreating(ctx context.Context, p *reconciler.Pass, w *testapi.Widget, cloud VolumeAPI) (string, error) {
	id, err := reconciler.OnceValue(ctx, p, "create", func(ctx context.Context) (string, error) {
		if id, err := cloud.FindByTag(ctx, string(w.UID)); err != nil || id != "" {
			return id, err
		}
		return cloud.CreateTagged(ctx, string(w.UID), w.Spec.Size)
	}, progress.Slow(), progress.Policy(retry.Policy{Delay: 30 * time.Second}))
	return id, err
}

func KeepMembers(ctx context.Context, p *reconciler.Pass, w *testapi.Widget, expel func(context.Context, string) error) error {
	return p.Each(ctx, "members", w.Spec.Keys, invite, progress.OnRemove(expel), progress.Parallel(8))
}

func ExpelAll(ctx context.Context, p *reconciler.Pass, expel func(context.Context, string) error) error {
	return p.RemoveAll(ctx, "members", expel)
}

var ErrNoSuchOperation = errors.New("no such operation")

type OperationAPI interface {
	Poll(ctx context.Context, operation string) (ended bool, err error)
	IsAvailable(ctx context.Context, id string) (ended bool, err error)
}

func PollPastExpiry(ctx context.Context, cloud OperationAPI, t struct{ ID, Operation string }) (bool, error) {
	ended, err := cloud.Poll(ctx, t.Operation)
	if errors.Is(err, ErrNoSuchOperation) {
		return cloud.IsAvailable(ctx, t.ID) // true and an error if it is gone or broken
	}
	return ended, err
}

func ResultPerKey(ctx context.Context, p *reconciler.Pass, w *testapi.Widget, cloud VolumeAPI) (map[string]*string, error) {
	ids := map[string]*string{}
	err := p.Each(ctx, "volumes", w.Spec.Keys, func(ctx context.Context, key string) (err error) {
		if *ids[key] == "" {
			*ids[key], err = cloud.Create(ctx, progress.IdempotencyKey(ctx), w.Spec.Size)
		}
		return err
	}, progress.Results(ids), progress.Parallel(8))
	return ids, err
}

type Ticket = controller.Ticket

func DeleteBroken(ctx context.Context, cloud *controller.Cloud, db *databasev1.Database, earlier progress.Tokens[Ticket]) (Ticket, error) {
	if broken := earlier.Failed.ID; broken != "" && broken != cmp.Or(earlier.Succeeded.ID, db.Status.ID) {
		if err := cloud.Delete(ctx, broken); err != nil {
			return Ticket{}, err
		}
	}
	return Ticket{}, nil
}

func OperationPerKey(ctx context.Context, p *reconciler.Pass, w *testapi.Widget, cloud *controller.Cloud, creation func(key string) progress.Operation[Ticket]) error {
	add := func(ctx context.Context, key string) error {
		_, err := reconciler.Operate(ctx, p, "create", creation(key))
		return err
	}
	remove := func(ctx context.Context, key string) error {
		left, err := reconciler.Settle(ctx, p, "create", creation(key))
		id := cmp.Or(left.Succeeded.ID, left.Failed.ID) // A failed create may leave a broken share.
		if err != nil || id == "" {
			return err
		}
		return cloud.Delete(ctx, id)
	}
	return p.Each(ctx, "shares", w.Spec.Keys, add, progress.OnRemove(remove))
}
