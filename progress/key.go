package progress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
)

// IdempotencyKey returns a UUID for the work of the Once step, key or operation whose
// handler has this context. For an Ensure it is empty.
//
// It is the same for every attempt, across crashes and leaders, and new for a new input,
// a new interval, a Forget and a new object. An edit between a crash and the retry gives a
// new key, except in an [Operation].
func IdempotencyKey(ctx context.Context) string {
	a, ok := ctx.Value(attemptKey{}).(*running)
	if !ok || a.key == nil {
		return ""
	}
	a.key.used.Store(true)
	return cmp.Or(a.key.fixed, a.key.uuid())
}

// keySource makes a key from what is already stored, so that the key needs no write before
// it is used. The round goes into the record with the outcome, and only if the key was used.
type keySource struct {
	controller, uid, step, digest string
	round                         int
	fixed                         string // An operation's stored key.
	used                          atomic.Bool
}

func (r *Run) keySource(rec *Record) *keySource {
	k := &keySource{controller: r.tracker.opts.Name, uid: r.under.uid, step: rec.Name, digest: rec.InputDigest, round: rec.Round, fixed: rec.Starting}
	if k.round == 0 {
		k.round = r.records.get(roundNote(rec.Name)).Round + 1
	}
	return k
}

// uuid has the form of version 4, which is the one that every API accepts.
func (k *keySource) uuid() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d", k.controller, k.uid, k.step, k.digest, k.round))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// roundNote names the note with the highest round among the erased records of a top-level step.
func roundNote(name string) string { return roundPrefix + childOf("", name) }

// erase removes a record, and makes sure that its idempotency keys are not given out again.
func (r *Run) erase(name string) {
	if round := r.records.get(name).Round; round > 0 && round > r.records.get(roundNote(name)).Round {
		r.records.put(roundNote(name), &Record{State: Succeeded, Round: round})
		r.backlog.urgent = true // The keys of other steps follow from it.
	}
	r.records.put(name, &noRecord)
}
