package progress

import "time"

// A batch of successes ends when it has taken a while, or when it is many times all
// that was done before it, so that the bytes written grow in step with the steps.
const (
	minBatch  = 100
	growth    = 9
	batchTime = 5 * time.Second
	// promptSaves is how many checkpoints a pass makes before it saves in batches.
	promptSaves = 20
)

// backlog is what a pass has done and not yet saved.
type backlog struct {
	urgent      bool           // It has to be saved before another step runs.
	unsaved     bool           // There is a success in it.
	checkpoints uint8          // It stops at promptSaves.
	batched     int32          // How many successes of the pass could wait for a later save.
	late        *lateSuccesses // Nil until needed: see lateOnes.
}

// lateSuccesses counts those that came after the prompt saves.
type lateSuccesses struct {
	count int32
	batch batch
	ahead voidedAhead
}

func (b *backlog) lateOnes() *lateSuccesses {
	if b.late == nil {
		b.late = new(lateSuccesses)
	}
	return b.late
}

func (b *backlog) succeeded(batched bool, now time.Time) {
	if b.unsaved = true; batched {
		b.batched++
		return
	}
	if late := b.lateOnes(); b.checkpoints < promptSaves {
		b.urgent, late.batch.start = true, now
	} else {
		late.count++
		b.urgent = late.batch.ends(late.count, now) || b.urgent
	}
}

func (b *backlog) saved() {
	b.urgent, b.unsaved = false, false
	b.checkpoints = min(b.checkpoints+1, promptSaves)
}

// batch follows a count of successes, and says when to save.
type batch struct {
	first, saved int32
	start        time.Time
}

func newBatch(count int32, now time.Time) batch { return batch{count, count, now} }

func (b *batch) begun(count int32) bool { return count > b.saved }

func (b *batch) size() int32 { return max(minBatch, growth*(b.saved-b.first)) }

// ends reports whether the batch is full or old, and then starts the next.
func (b *batch) ends(count int32, now time.Time) bool {
	if count-b.saved < b.size() && now.Sub(b.start) < batchTime {
		return false
	}
	b.saved, b.start = count, now
	return true
}
