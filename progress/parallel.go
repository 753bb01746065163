package progress

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/headway/headway/internal/defaults"
	"github.com/headway/headway/retry"
)

// job is a key whose handler is to run in parallel with others.
type job struct {
	call
	turn
	err, expired error
}

// runParallel runs the members in waves. Only handlers run at the same time: all else
// happens between the waves, in the order of the keys.
func (r *Run) runParallel(ctx context.Context, c call, members []member, h keyHandler, t *tally) {
	limit := c.keyed.parallel
	var jobs []*job
	for i := range members {
		c.become(&members[i])
		var next turn
		if runs, problem, open := r.begin(ctx, &c, &next); runs {
			jobs = append(jobs, &job{call: c, turn: next})
		} else {
			t.add(r, problem, open)
		}
		if c.slow && len(jobs) == limit { // Their records say that they are running.
			jobs = r.runWave(ctx, t.group, jobs, h, t)
		}
	}
	for len(jobs) > 0 {
		size := min(len(jobs), max(limit, t.batch.size()))
		jobs = jobs[size-len(r.runWave(ctx, t.group, jobs[:size], h, t)):]
		if len(jobs) > 0 && (ctx.Err() != nil || r.backlog.urgent && !r.checkpoint(ctx, jobs[0].name)) {
			for _, j := range jobs {
				t.add(r, r.cutShort(j.name, nil), true)
			}
			return
		}
	}
}

// runWave runs jobs until they are all done or a batch's time is over, and returns the rest.
func (r *Run) runWave(ctx context.Context, group *call, jobs []*job, h keyHandler, t *tally) (rest []*job) {
	for _, j := range jobs {
		j.attempt = r.newAttempt(&j.call, &j.rec, r.now())
	}
	f, _ := r.push(group, nil, group.repeatUpTo)
	f.sealed = true
	ran := r.work(ctx, jobs, h)
	r.pop()
	refusal, forget := combine(f.problems), f.forget // Of a step inside one of them. Nothing says which.

	for _, j := range jobs[:ran] {
		if j.err != nil {
			j.end.err, _ = r.ownError(j.err, nil)
		}
		if j.end.children, j.end.open = refusal, refusal != nil; j.err != nil && j.end.err == nil && refusal == nil {
			j.end.err = retry.Waiting(j.err) // The error of a step outside it, which it needs.
		}
		r.judge(&j.call, &j.end, j.expired)
		problem, open := r.finish(ctx, &j.call, &j.turn)
		t.add(r, problem, open)
	}
	t.endBatch(r)
	r.forgetOutside(forget)
	return jobs[ran:]
}

// work runs the first jobs with the gate open, and returns how many.
func (r *Run) work(ctx context.Context, jobs []*job, h keyHandler) int {
	r.gate.Unlock()
	defer r.gate.Lock()
	limit, start := min(jobs[0].keyed.parallel, len(jobs)), r.now()
	var taken atomic.Int64
	worker := func() {
		for taken.Load() < int64(limit) || ctx.Err() == nil && r.now().Sub(start) < batchTime {
			i := int(taken.Add(1)) - 1
			if i >= len(jobs) {
				return
			}
			r.runJob(ctx, jobs[i], h)
		}
	}
	if defaults.KeysInTurn(ctx) {
		worker()
	} else {
		var workers sync.WaitGroup
		for range limit {
			workers.Go(worker)
		}
		workers.Wait()
	}
	return min(int(taken.Load()), len(jobs))
}

var errExited = errors.New("the handler ended its goroutine")

func (r *Run) runJob(ctx context.Context, j *job, h keyHandler) {
	if j.policy.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, _, cancel = bound(ctx, j.policy.Timeout, false)
		defer cancel()
	}
	j.end.began, j.err = r.now(), errExited
	defer func() { j.end.ended, j.expired = r.now(), context.Cause(ctx) }()
	j.attempt.Context = ctx
	j.err = protect(j.attempt, func(ctx context.Context) error { return h(ctx, j.key) }, &j.end.stack)
}
