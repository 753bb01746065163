package progress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

// IdempotencyKey returns a UUID for the work of the Once step, key or operation that is
// running. For an Ensure it is empty.
//
// It is the same for every attempt, across crashes and leaders, and new for a new input,
// a new interval, a Forget and a new object. A new input gives a new key even if the last
// attempt had no answer. Only an [Operation] first repeats the old key until it has one.
func IdempotencyKey(ctx context.Context) string {
	a, ok := ctx.Value(attemptKey{}).(*running)
	if !ok {
		return ""
	}
	key := a.run.currentKey(a.key)
	if key == nil {
		return ""
	}
	key.used.Store(true)
	return cmp.Or(key.fixed, key.uuid())
}

var errOuterContext = errors.New("a parallel key gave IdempotencyKey another context than its own: pass the one that the handler is given")

// currentKey returns that of the innermost handler, or else the given one. Handlers often use the context
// of the function around them, which would give no key or the same for all.
func (r *Run) currentKey(given *keySource) *keySource {
	if !r.gate.TryLock() { // The caller may be a hook or a KeyInput, which run with the gate locked.
		return given
	}
	defer r.gate.Unlock()
	if len(r.frames) == 0 {
		return given
	}
	f := r.current()
	if f.attempt != nil {
		return cmp.Or(f.attempt.key, given)
	}
	if f.once && (given == nil || !strings.HasPrefix(given.step, f.name+"/")) {
		_ = f.noteOnce(r.misuse(f.name, errOuterContext))
	}
	return given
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
	return &keySource{
		controller: r.tracker.opts.Name, uid: r.under.uid, step: rec.Name, digest: rec.InputDigest, fixed: rec.Starting,
		round: cmp.Or(rec.Round, r.records.spentRounds(r.records.roundOwner(rec.Name))+1),
	}
}

// uuid has the form of version 4, which is the one that every API accepts.
func (k *keySource) uuid() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d", k.controller, k.uid, k.step, k.digest, k.round))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// lastRound returns the round that the record's next one has to follow, or zero if it has used none. After a success that is
// the time in seconds. A plain count would start over if the records were lost, and give new work the key of old work.
func (r *Record) lastRound() int {
	if r.Round == 0 || r.LastSuccess == "" {
		return r.Round
	}
	return max(r.Round, int(r.LastSuccess.Time().Unix()))
}

// countsAlone reports whether the record is of a top-level step, or of a removable key of one. Any other
// passes its last round on to its siblings, and a jump would change the keys that they have not saved yet.
func (r *Record) countsAlone() bool {
	depth := strings.Count(r.Name, "/")
	return depth == 0 || depth == 1 && r.Removable
}

// roundOwner returns the step that counts the rounds for this one: the removable key that it is or is
// in, or else its top-level step. So one key's removal does not change the unsaved round of another.
func (s *recordSet) roundOwner(name string) string {
	for !s.get(name).Removable && strings.Contains(name, "/") {
		name = parentName(name)
	}
	return name
}

// spentRounds returns the highest round that an erased record of the owner's may have used.
func (s *recordSet) spentRounds(owner string) int {
	return max(s.get(owner).BaseRound, s.get(roundPrefix+owner).Round)
}

// erase removes a record, and makes sure that its idempotency keys are not given out again.
func (r *Run) erase(name string) {
	rec := r.records.get(name)
	round := rec.Round
	if rec.countsAlone() {
		round = rec.lastRound()
	}
	if rec.Removable {
		if spent := r.records.spentRounds(name); spent > 0 || rec.LastSuccess == "" { // A crash may have hidden the use of the next.
			round = max(round, spent+1)
		}
		r.records.put(roundPrefix+name, &noRecord)
	}
	r.records.put(name, &noRecord)
	if owner := r.records.roundOwner(name); round > r.records.spentRounds(owner) {
		r.records.put(roundPrefix+owner, &Record{State: Succeeded, Round: round})
		r.backlog.urgent = true // The keys of other steps follow from it.
	}
}
