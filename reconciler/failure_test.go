package reconciler

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/retry"
)

func TestNextActionAfterAFailure(t *testing.T) {
	down := errors.New("down")
	forbidden, terminal := apierrors.NewForbidden(schema.GroupResource{}, "w", down), retry.Terminal(down)
	ran := situation{started: true, judged: true}
	for name, tc := range map[string]struct {
		kind commit.Kind
		err  error
		in   situation
		want action
	}{
		"gone":                    {commit.Gone, down, ran, action{}},
		"stale":                   {commit.Stale, down, ran, action{end: ending{delay: soon, stale: true}}},
		"stale records":           {commit.StaleRecords, down, ran, action{end: ending{delay: soon, stale: true}}},
		"superseded in cleanup":   {commit.Superseded, down, situation{deleting: true, earlier: 9}, action{end: ending{delay: soon}}},
		"shutdown":                {commit.WriteFailed, context.Canceled, situation{shuttingDown: true}, action{end: ending{delay: soon}}},
		"first failed write":      {commit.WriteFailed, down, ran, action{end: ending{err: down}}},
		"third failed write":      {commit.WriteFailed, down, situation{started: true, judged: true, earlier: 2}, action{notify: true, show: true, end: ending{err: down}}},
		"no verdict yet":          {commit.WriteFailed, down, situation{started: true}, action{notify: true, show: true, end: ending{err: down}}},
		"forbidden status":        {commit.StatusFailed, forbidden, ran, action{notify: true, end: ending{err: forbidden}}},
		"second failed load":      {commit.LoadFailed, down, situation{judged: true, earlier: 1}, action{end: ending{delay: 2 * time.Second}}},
		"corrupt records":         {commit.LoadFailed, terminal, situation{judged: true}, action{notify: true, show: true, end: ending{delay: 5 * time.Minute}}},
		"records too large yet":   {commit.UnfitForNow, terminal, ran, action{carryOn: true, notify: true, show: true, end: ending{delay: 5 * time.Minute}}},
		"cleanup waits at first":  {commit.LoadFailed, down, situation{deleting: true, judged: true}, action{end: ending{delay: time.Second}}},
		"cleanup goes on at last": {commit.LoadFailed, down, situation{deleting: true, earlier: 3}, action{carryOn: true, notify: true, show: true, end: ending{delay: 8 * time.Second}}},
	} {
		tc.in.random = 0.5
		assert.Equal(t, tc.want, nextAction(commit.Failure{Kind: tc.kind, Err: tc.err}, tc.in), name)
	}
}
