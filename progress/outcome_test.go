package progress_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

func TestCheckpointLearnsTheOutcomeSoFar(t *testing.T) {
	tracker, err := progress.NewTracker(progress.Options{Name: "test", Kind: corev1.SchemeGroupVersion.WithKind("Service"), Store: storage.Annotations()})
	if err != nil {
		t.Fatal(err)
	}
	var seen []string
	run, err := tracker.StartWith(t.Context(), &corev1.Service{}, progress.RunOptions{Hook: progress.CheckpointFunc(func(_ context.Context, run *progress.Run, next string) error {
		if err := run.Outcome().Err; err != nil {
			next += " after " + retry.Classify(err).Reason
		}
		seen = append(seen, next)
		return nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	failing := func(reason string) progress.Handler {
		return func(context.Context) error { return retry.Terminal(errors.New("no"), retry.Reason(reason)) }
	}
	run.Do(t.Context(), func(ctx context.Context) error {
		_ = run.Once(ctx, "extra", failing("Extra"), progress.Optional())
		_ = run.Each(ctx, "keys", []string{"a", "b"}, func(ctx context.Context, key string) error { return failing("Key" + key)(ctx) }, progress.Slow())
		return run.Once(ctx, "last", failing("Last"), progress.Slow())
	})
	if want := []string{"keys/a", "keys/b after Keya", "last after Keya"}; !slices.Equal(seen, want) {
		t.Errorf("the checkpoints saw %q, want %q", seen, want)
	}
}
