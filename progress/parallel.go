package progress

import (
	"context"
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
func (g *group) runParallel(ctx context.Context, c call, members []member, t *tally) {
	limit := c.keyed.parallel
	var jobs []*job
	for i := range members {
		c.become(&members[i])
		var next turn
		if runs, problem, open := g.run.begin(ctx, &c, &next); runs {
			jobs = append(jobs, &job{call: c, turn: next})
		} else {
			t.add(problem, open)
		}
		if c.slow && len(jobs) == limit { // Their records say that they are running.
			jobs = g.runWave(ctx, jobs, t)
		}
	}
	for len(jobs) > 0 {
		size := min(len(jobs), max(limit, int(t.batch.size())))
		jobs = jobs[size-len(g.runWave(ctx, jobs[:size], t)):]
		if len(jobs) > 0 && (ctx.Err() != nil || g.run.backlog.urgent && !g.run.checkpoint(ctx, jobs[0].name)) {
			for _, j := range jobs {
				t.add(g.run.cutShort(j.name, nil), true)
			}
			return
		}
	}
}

// runWave runs jobs until they are all done or a batch's time is over, and returns the rest.
func (g *group) runWave(ctx context.Context, jobs []*job, t *tally) (rest []*job) {
	for _, j := range jobs {
		j.attempt = g.run.newAttempt(&j.call, &j.rec, g.run.now())
	}
	f := g.run.push(&g.call, nil, g.repeatUpTo)
	f.sealed = true
	ran := g.work(ctx, jobs)
	g.run.pop()
	refusal, forget := combine(f.problems), f.forget // Of a step inside one of them. Nothing says which.

	for _, j := range jobs[:ran] {
		if j.err != nil {
			j.end.err, _ = g.run.ownError(j.err, nil)
		}
		if j.end.children, j.end.open = refusal, refusal != nil; j.err != nil && j.end.err == nil && refusal == nil {
			j.end.err = retry.Waiting(j.err) // The error of a step outside it, which it needs.
		}
		g.run.judge(&j.call, &j.end, j.expired)
		problem, open := g.run.finish(ctx, &j.call, &j.turn)
		t.add(problem, open)
	}
	t.endBatch()
	g.run.forgetOutside(forget)
	return jobs[ran:]
}

// work runs the first jobs with the gate open, and returns how many.
func (g *group) work(ctx context.Context, jobs []*job) int {
	g.run.gate.Unlock()
	defer g.run.gate.Lock()
	limit, start := min(jobs[0].keyed.parallel, len(jobs)), g.run.now()
	var taken atomic.Int64
	worker := func() {
		for taken.Load() < int64(limit) || ctx.Err() == nil && g.run.now().Sub(start) < batchTime {
			i := int(taken.Add(1)) - 1
			if i >= len(jobs) {
				return
			}
			g.runJob(ctx, jobs[i])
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

func (g *group) runJob(ctx context.Context, j *job) {
	if j.policy.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, _, cancel = bound(ctx, j.policy.Timeout, false)
		defer cancel()
	}
	j.end.began, j.err = g.run.now(), errExited
	defer func() {
		if value := recover(); value != nil {
			j.err = panicked(value, &j.end.stack)
		}
		j.end.ended, j.expired = g.run.now(), context.Cause(ctx)
	}()
	j.attempt.Context = ctx
	j.err = g.handler(j.attempt, j.key)
}
