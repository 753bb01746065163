package progress

import "slices"

// Pause takes the place of [Run.Do] while the object is paused. It notes when the pause
// began, so that the time until the next Do counts against no step's deadline.
func (r *Run) Pause() {
	begun := func(rec Record) bool { return rec.unfinished() && rec.Started != "" }
	if r.records.get(pausedName).State == "" && slices.ContainsFunc(r.records.all(), begun) {
		r.records.put(pausedName, &Record{State: Succeeded, Started: stamp(r.now())})
	}
}

// resume ends a pause.
func (r *Run) resume() {
	note := r.records.get(pausedName)
	if note.State == "" {
		return
	}
	since := note.Started.Time()
	pause := max(r.now().Sub(since), 0)
	r.records.put(pausedName, &noRecord)
	for _, rec := range r.records.all() {
		if rec.unfinished() && !rec.Started.Time().After(since) {
			if rec.Started = rec.Started.add(pause); rec.State == Waiting {
				rec.WaitingSince = rec.WaitingSince.add(pause)
			}
			r.records.put(rec.Name, &rec)
		}
	}
}
