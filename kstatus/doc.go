// Package kstatus tells how Helm, Flux and other users of sigs.k8s.io/cli-utils
// judge an object. It calls the real cli-utils.
//
// [Of] gives that verdict. [AllCurrent] asks for more, evidence that children are
// done, and turns it into a step's error. [Check] and [CheckCRD] are for tests:
// they list what would make a verdict misleading.
package kstatus
