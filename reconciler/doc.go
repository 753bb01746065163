// Package reconciler makes one pass over one object: load its records, run the
// author's function, conclude, save.
//
// Create a [Reconciler] with ctrlruntime.New, or with [New] and package clientgo. It owns no
// watcher, queue or goroutine; the program's own controller calls it.
//
// # What a pass writes
//
// Nothing, if nothing changed. Otherwise one patch of the status carries Ready,
// Reconciling, Stalled, observedGeneration and whatever the function changed in
// the object's status. Records in another store follow it. A Once step's success
// is normally saved before the next step runs. Changes to the spec or the metadata
// are not saved, except through [Pass.SetLabel] and [Pass.SetAnnotation].
//
// Every write is locked on the resource version. After a conflict, only this
// pass's changes are made again, on a fresh copy, and no step runs again.
//
// # What a pass returns
//
// A delay until a step is due. The pass logs and counts the failures of steps
// itself; it returns an error only when its own requests fail.
//
// # Annotations
//
// With the controller's name in front:
//
//	/retry           a new value lets every failed or waiting step start over
//	/retry-handled   the pass copies that value here, after the new verdict
//	/paused          "true" stops all work on the object, cleanup included
package reconciler
