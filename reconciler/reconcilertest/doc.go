// Package reconcilertest runs a reconciler against a simulated API server, with no
// cluster and a fake clock.
//
// A [Sim] holds the reconciled objects and their children. It models UIDs, resource
// versions, generations, the status subresource, server-side apply, finalizers, garbage
// collection and a cache that can lag. A change to an object, or to one that it owns or
// watches, brings a pass. [Sim.Play] plays the children's controllers.
//
// A Sim fails the test if
//
//   - a status that the library writes breaks the conventions of kstatus.Check,
//   - the reconciler never settles, as when it rewrites a timestamp on every pass,
//   - the reconciler edits the spec or the metadata, and does not save it,
//   - a client call inside a step throws away status that was not saved, or
//   - the reconciler copies its progress annotation to a child.
//
// [Explore] reruns a scenario with every fault at every call, and requires the same
// end each time.
package reconcilertest
