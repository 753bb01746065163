// Package retry says what an error means for a reconciler and how long to wait
// before trying again. It does no I/O.
//
// # Classes
//
// An error is transient (try again with backoff), waiting (nothing failed, but
// something else has to happen first) or terminal (a person has to act). Mark
// one with [Transient], [Waiting] or [Terminal], and read it with [Classify].
//
// # Unmarked errors
//
// An unmarked error is transient, because a brief false Stalled fails a Helm
// release, while a needless retry costs little. The exceptions are these errors
// of the Kubernetes API:
//
//	422 Invalid that names a field    terminal, as a guess
//	422 that is known to go away      transient, as for a port that is taken
//	404 NotFound                      waiting
//	a kind that the server lacks      waiting
//	409 Conflict                      transient and routine
//	any with Retry-After              transient, for no less than that delay
//
// controller-runtime's TerminalError counts as a terminal mark.
//
// # Delays
//
// A [Policy] turns an attempt's number into a delay. Its zero value doubles from
// one second to five minutes and never gives up.
package retry
