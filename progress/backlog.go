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
	urgent      bool // It has to be saved before another step runs.
	unsaved     bool // There is a success in it.
	batched     int  // How many successes of the pass could wait for a later save.
	checkpoints int
	late        *lateSuccesses // Nil until a success that is not batched.
}

// lateSuccesses counts those that came after the prompt saves.
type lateSuccesses struct {
	count int
	batch batch
}

func (b *backlog) succeeded(batched bool, now time.Time) {
	if b.unsaved = true; batched {
		b.batched++
		return
	}
	if b.late == nil {
		b.late = new(lateSuccesses)
	}
	if b.checkpoints < promptSaves {
		b.urgent, b.late.batch.start = true, now
	} else {
		b.late.count++
		b.urgent = b.late.batch.ends(b.late.count, now) || b.urgent
	}
}

func (b *backlog) saved() {
	b.urgent, b.unsaved = false, false
	b.checkpoints++
}

// batch follows a count of successes, and says when to save.
type batch struct {
	first, saved int
	start        time.Time
}

func newBatch(count int, now time.Time) batch { return batch{count, count, now} }

func (b *batch) begun(count int) bool { return count > b.saved }

func (b *batch) size() int { return max(minBatch, growth*(b.saved-b.first)) }

// ends reports whether the batch is full or old, and then starts the next.
func (b *batch) ends(count int, now time.Time) bool {
	if count-b.saved < b.size() && now.Sub(b.start) < batchTime {
		return false
	}
	b.saved, b.start = count, now
	return true
}
