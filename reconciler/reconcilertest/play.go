package reconcilertest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/internal/text"
	"github.com/headway/headway/kstatus"
)

// Play plays the controllers of children: it gives each the status of one that is at
// work on its current spec (kstatus.InProgress), has succeeded (kstatus.Current) or
// has failed (kstatus.Failed). A child needs only its type, namespace and name. With
// none, Play acts on all that it can. It writes only what differs.
//
// It knows Deployments, StatefulSets, Jobs, and custom resources with the usual
// conditions. As in a cluster, a Job that has finished stays so, and a StatefulSet
// cannot say that it has failed: its pods just do not become ready.
func (s *Sim[T]) Play(to kstatus.Status, children ...client.Object) {
	s.t.Helper()
	defer s.asUser()()
	if to != kstatus.InProgress && to != kstatus.Current && to != kstatus.Failed {
		s.fail(fmt.Sprintf("Play cannot make a child %q: use kstatus.InProgress, kstatus.Current or kstatus.Failed", to))
	}
	if len(children) == 0 {
		for _, h := range s.server.all {
			if !s.reconciles(h) {
				_ = s.play(h, to) // Most kinds have no controller.
			}
		}
	}
	for _, child := range children {
		at, err := s.idOf(child)
		s.must(err)
		if err := s.play(s.server.at(at), to); err != nil {
			s.fail(fmt.Sprintf("Play cannot make %s %s: %v", at, to, err))
		}
	}
}

var errUnplayable = errors.New("it is no Deployment, StatefulSet, Job or custom resource with conditions; write its status with Client().Status()")

func (s *simulation[T]) play(h *history, to kstatus.Status) error {
	player := players[h.kind.GroupKind()]
	switch {
	case h.live == nil:
		return errors.New("it does not exist")
	case s.reconciles(h) && s.isMain():
		return errors.New("the controller under test reconciles it")
	case player != nil:
	case newBuiltIn(h.kind) != nil:
		return errUnplayable
	default:
		player = playCustom
	}
	old, _ := h.live.Object["status"].(map[string]any)
	p := &played{Unstructured: h.live, to: to, now: s.clock.Now().UTC().Format(time.RFC3339), status: map[string]any{}}
	maps.Copy(p.status, old)
	if h.kind.GroupKind() == job && p.endedOtherwise() {
		return errors.New("it has finished")
	}
	if player(p); reflect.DeepEqual(old, p.status) {
		return nil
	}
	u := h.draft()
	u.Object["status"] = p.status
	u, err := throughType(s.newTyped(h.kind), u) // A CRD has only the fields of its type.
	if err != nil {
		return err
	}
	if status, _ := u.Object["status"].(map[string]any); status["conditions"] == nil && p.status["conditions"] != nil {
		return errUnplayable
	}
	return s.store(h, u, true, "played: "+string(to))
}

var players = map[schema.GroupKind]func(*played){deployment: playDeployment, statefulSet: playStatefulSet, job: playJob}

// played is a child, and the status that it is getting.
type played struct {
	*unstructured.Unstructured
	to     kstatus.Status
	now    string
	status map[string]any
}

// count returns a number from the spec.
func (p *played) count(name string, byDefault int64) int64 {
	if n, found, _ := unstructured.NestedInt64(p.Object, "spec", name); found {
		return n
	}
	return byDefault
}

// set gives the status the value in each of the fields, or drops them for a zero.
func (p *played) set(value int64, names ...string) {
	for _, name := range names {
		if p.status[name] = value; value == 0 {
			delete(p.status, name)
		}
	}
}

// when returns n if the child is to have the status, and otherwise zero.
func (p *played) when(to kstatus.Status, n int64) int64 {
	if p.to == to {
		return n
	}
	return 0
}

func (p *played) conditions(conditionType string) (list []any, index int) {
	list, _ = p.status["conditions"].([]any)
	return slices.Clone(list), slices.IndexFunc(list, func(item any) bool {
		c, _ := item.(map[string]any)
		return c["type"] == conditionType
	})
}

// condition sets a condition, and returns it for more fields.
func (p *played) condition(conditionType string, isTrue bool, reason, message string) map[string]any {
	list, i := p.conditions(conditionType)
	if i < 0 {
		list, i = append(list, map[string]any{}), len(list)
	}
	c, status := maps.Clone(list[i].(map[string]any)), "False"
	if isTrue {
		status = "True"
	}
	if c["status"] != status {
		c["lastTransitionTime"] = p.now
	}
	maps.Copy(c, map[string]any{"type": conditionType, "status": status, "reason": reason, "message": message})
	list[i], p.status["conditions"] = c, list
	return c
}

func playDeployment(p *played) {
	replicas := p.count("replicas", 1)
	ready, old := replicas, int64(0)
	if p.to != kstatus.Current {
		old = p.oldPods(replicas)
		ready = old
	}
	p.set(p.GetGeneration(), "observedGeneration")
	p.set(replicas, "updatedReplicas")
	p.set(replicas+old, "replicas")
	p.set(ready, "readyReplicas", "availableReplicas")
	p.set(replicas+old-ready, "unavailableReplicas")
	if ready == replicas {
		p.condition("Available", true, "MinimumReplicasAvailable", "enough pods are available")
	} else {
		p.condition("Available", false, "MinimumReplicasUnavailable", "too few pods are available")
	}
	if p.to == kstatus.Current {
		p.condition("Progressing", true, "NewReplicaSetAvailable", "the rollout is complete")
		return
	}
	if p.to == kstatus.Failed {
		p.condition("Progressing", false, "ProgressDeadlineExceeded", "the rollout took too long")
	} else {
		p.condition("Progressing", true, "ReplicaSetUpdated", "the rollout is under way")
	}
}

// oldPods returns how many ready pods a Deployment has from an earlier spec. They stay until its rollout is done.
func (p *played) oldPods(replicas int64) int64 {
	number := func(name string) int64 { n, _ := p.status[name].(int64); return n }
	if strategy, _, _ := unstructured.NestedString(p.Object, "spec", "strategy", "type"); strategy == "Recreate" {
		return 0
	}
	if number("observedGeneration") != p.GetGeneration() {
		return min(number("readyReplicas"), replicas)
	}
	return max(number("replicas")-number("updatedReplicas"), 0)
}

func playStatefulSet(p *played) {
	replicas := p.count("replicas", 1)
	template, _, _ := unstructured.NestedFieldNoCopy(p.Object, "spec", "template")
	revision := p.GetName() + "-" + text.Digest(fmt.Append(nil, template))
	if p.status["updateRevision"] = revision; p.to == kstatus.Current || p.status["currentRevision"] == nil {
		p.status["currentRevision"] = revision
	}
	p.set(p.GetGeneration(), "observedGeneration")
	p.set(replicas, "updatedReplicas")
	p.set(p.when(kstatus.Current, replicas), "readyReplicas", "currentReplicas")
	p.status["replicas"], p.status["availableReplicas"] = replicas, p.when(kstatus.Current, replicas)
}

// endedOtherwise reports whether a Job has finished, and not as it is to.
func (p *played) endedOtherwise() bool {
	_, complete := p.conditions("Complete")
	_, failed := p.conditions("Failed")
	return complete >= 0 && p.to != kstatus.Current || failed >= 0 && p.to != kstatus.Failed
}

func playJob(p *played) {
	parallelism := p.count("parallelism", 1)
	p.status["startTime"] = cmp.Or(p.status["startTime"], any(p.now))
	p.set(p.when(kstatus.InProgress, parallelism), "active")
	p.set(p.when(kstatus.Current, p.count("completions", parallelism)), "succeeded")
	p.set(p.when(kstatus.Failed, p.count("backoffLimit", 6)+1), "failed")
	switch p.to {
	case kstatus.Current:
		p.status["completionTime"] = cmp.Or(p.status["completionTime"], any(p.now))
		p.condition("Complete", true, "CompletionsReached", "enough pods have succeeded")
	case kstatus.Failed:
		p.condition("Failed", true, "BackoffLimitExceeded", "too many pods have failed")
	default:
	}
}

func playCustom(p *played) {
	reason, message, cause := "Succeeded", "its controller is done", ""
	switch p.to {
	case kstatus.InProgress:
		reason, message, cause = "Progressing", "its controller is at work", conditions.Reconciling
	case kstatus.Failed:
		reason, message, cause = "Failed", "its controller has given up", conditions.Stalled
	default:
	}
	p.set(p.GetGeneration(), "observedGeneration")
	p.condition(conditions.Ready, cause == "", reason, message)["observedGeneration"] = p.GetGeneration()
	for _, conditionType := range []string{conditions.Reconciling, conditions.Stalled} {
		if conditionType == cause {
			p.condition(cause, true, reason, message)["observedGeneration"] = p.GetGeneration()
		} else if list, i := p.conditions(conditionType); i >= 0 {
			p.status["conditions"] = slices.Delete(list, i, i+1)
		}
	}
}
