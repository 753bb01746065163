// Package conditions reads and sets status conditions and observedGeneration.
// It edits objects in memory and does no I/O.
//
// It works on *unstructured.Unstructured and on any API type whose status has
// the JSON fields "conditions" and "observedGeneration". A condition is a
// metav1.Condition, or any struct with the strings "type" and "status". The types
// need no methods. The conditions of Deployments, Pods and the like are only read.
//
// # The verdict
//
// [Conclude] turns a reconciler's error into the three conditions that kstatus,
// Helm, Flux and kubectl understand:
//
//	error                  Ready   Reconciling   Stalled   kstatus
//	nil                    True    absent        absent    Current
//	transient or waiting   False   True          absent    InProgress
//	terminal               False   absent        True      Failed
//
// # Conditions of your own
//
// [Set] writes one. [FromError], [Mirror] and [Aggregate] make one to write, and
// [Summary] turns several into an error for [Conclude].
package conditions
