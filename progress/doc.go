// Package progress runs the steps of a reconciler and keeps a record of each, so
// that attempts, backoff and success outlive the pass and the process.
//
// # Steps
//
// A step is a [Handler] run under a name. [Run.Ensure] runs it on every pass.
// [Run.Once] runs it until it succeeds, and then not until its [Input] changes.
// Order and independence are plain Go control flow. The promise is at least once:
// a crash between a handler's work and the save repeats the work.
//
// [Run.Each] runs a step per key, and [Operation] is a step that starts work elsewhere
// and polls it. If a pass completes without calling an unfinished step, it drops that
// step's record, or stalls if an early return seems to hide the step.
//
// # Records
//
// A [Ledger] holds one controller's records for one object, and a [Store] keeps
// it. For records in status, add a [Status] field to the API type. This package
// does no I/O of its own and depends on little more than apimachinery, so an API
// module can import it.
//
// Most programs use this package through package reconciler. A reconciler that
// keeps its own status write uses a [Tracker].
package progress
