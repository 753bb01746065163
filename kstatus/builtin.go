package kstatus

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/shape"
	"github.com/headway/headway/internal/text"
)

// builtInGroups end in ".k8s.io", as do some groups of custom resources. APIService's
// is left out, since that kind reads like a custom resource.
var builtInGroups = strings.Fields(`admissionregistration apiextensions authentication authorization certificates coordination
	discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling storage storagemigration`)

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || slices.Contains(builtInGroups, strings.TrimSuffix(group, ".k8s.io"))
}

// judgeBuiltIn starts from the verdict of cli-utils, and corrects it where that is
// Current too early or Failed too early.
func judgeBuiltIn(obj shape.Object, kind string) Verdict {
	u, err := toUnstructured(obj)
	if err != nil {
		return waiting(err.Error())
	}
	v, err := cliUtilsVerdict(u)
	switch {
	case err != nil:
		return waiting(err.Error())
	case kind == "Pod":
		return judgePod(u, v)
	case v.Status != Current:
		return v
	}
	switch kind {
	case "Job":
		return doneIf(conditions.IsTrue(u, "Complete"), v.Message)
	case "StatefulSet", "ReplicationController": // cli-utils counts no pods under OnDelete.
		counted := "readyReplicas"
		if seconds, _, _ := unstructured.NestedInt64(u.Object, "spec", "minReadySeconds"); seconds > 0 {
			counted = "availableReplicas"
		}
		ready, _, _ := unstructured.NestedInt64(u.Object, "status", counted)
		wanted, err := strconv.ParseInt(shape.Scalar(obj, "spec", "replicas"), 10, 64)
		if err != nil {
			wanted = 1 // The server's default.
		}
		return doneIf(ready >= wanted, fmt.Sprintf("Ready: %d/%d", ready, wanted))
	case "Service":
		return doneIf(shape.Scalar(u, "spec", "type") != "LoadBalancer" || hasAddress(u), noAddress)
	case "Ingress":
		return doneIf(hasAddress(u), noAddress)
	case "Node":
		return doneIf(conditions.IsReady(u), "Ready is not reported yet")
	case "PersistentVolume":
		return judgeCustom(u)
	case "CertificateSigningRequest":
		if conditions.IsTrue(u, "Denied") || conditions.IsTrue(u, "Failed") {
			return Verdict{Failed, "it was denied, or its signer failed"}
		}
		return doneIf(shape.Scalar(u, "status", "certificate") != "", "no certificate is issued yet")
	case "VolumeAttachment":
		return doneIf(shape.Scalar(u, "status", "attached") == "true", "it is not attached yet")
	}
	return done
}

// judgePod leaves a Pod that cannot be scheduled waiting, as an autoscaler may add a node.
// A Pod that is not always restarted runs to an end, like a Job.
func judgePod(u *unstructured.Unstructured, v Verdict) Verdict {
	switch phase, restart := shape.Scalar(u, "status", "phase"), shape.Scalar(u, "spec", "restartPolicy"); {
	case phase == "Failed":
		return Verdict{Failed, text.Explain("Pod has failed", shape.Scalar(u, "status", "message"))}
	case phase == "Pending" && v.Status == Failed:
		return waiting("Pod has not been scheduled")
	case phase == "Running" && v.Status == Current && (restart == "Never" || restart == "OnFailure"):
		return waiting(`Pod has not finished; if it is meant to keep running, use kstatus.ByCondition(pod, "Ready")`)
	}
	return v
}

const noAddress = "its load balancer has no address yet"

func hasAddress(u *unstructured.Unstructured) bool {
	addresses, _, _ := unstructured.NestedSlice(u.Object, "status", "loadBalancer", "ingress")
	return len(addresses) > 0
}

func doneIf(ok bool, otherwise string) Verdict {
	if ok {
		return done
	}
	return waiting(otherwise)
}
