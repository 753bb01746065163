package reconcilertest

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

type watch struct {
	kind     schema.GroupVersionKind
	like     client.Object
	requests handler.MapFunc
}

// Watch makes a change to any object of obj's kind bring the passes that the function
// returns, as handler.EnqueueRequestsFromMapFunc does. Call it in Config.Options.
//
// Children with a controller reference need no watch. If the controller has no watch
// at all, the test's write to any other object brings a pass over every object.
func (s *Sim[T]) Watch(obj client.Object, requests handler.MapFunc) {
	s.t.Helper()
	if s.starting == nil || requests == nil {
		s.fail("Watch needs a function, and must be called in Config.Options, so that the controller has it after a restart too")
	}
	kind, err := s.kindOf(obj)
	s.must(err)
	s.starting.watches = append(s.starting.watches, watch{kind, obj, requests})
}

// changed is told of every change on the server.
func (s *simulation[T]) changed(c change) {
	if s.first.key.Name == "" && s.reconciles(c.history) {
		s.first.key = c.key
	}
	if c.what != "" {
		s.note(c.history, c.what)
	}
	if c.after == nil {
		s.configMaps.collect(s.server.family)
	}
	switch p := s.pass; {
	case s.calling():
		p.writes = append(p.writes, c)
		if c.before == nil || c.after == nil || !s.reconciles(c.history) && !sameSpec(c.before, c.after) {
			delete(s.gaps.seenAt, c.history) // The next change from outside may need this one.
		}
	case p != nil:
		p.hindered = p.hindered || c.history == p.history
	case s.cache.warm:
		s.gaps.changedOutside(c.history, s.faults.trial)
	case !s.reconciles(c.history):
		s.cache.reach(c.history, c.last())
	default:
		s.cache.reach(c.history, 1)
	}
	s.deliver(c, !s.calling())
}

// deliver queues the passes that the event for a change brings. If anyone is set,
// a controller that has declared no watches is taken to watch everything.
func (s *simulation[T]) deliver(c change, anyone bool) {
	matched := s.reconciles(c.history)
	if matched && s.passesFilter(c.before, c.after) {
		s.process.add(c.history)
	}
	for _, u := range []*unstructured.Unstructured{c.before, c.after} {
		if u == nil {
			continue
		}
		if owner := s.controllerOf(u); owner != nil {
			matched = true
			s.process.add(owner)
		}
		for _, w := range s.process.watches {
			if w.kind == c.kind {
				s.notify(w, u)
			}
		}
	}
	if anyone && !matched {
		s.deliverToAll()
	}
}

// passesFilter reports whether a change to a reconciled object brings a pass. Either version may be nil.
func (s *simulation[T]) passesFilter(before, after *unstructured.Unstructured) bool {
	return !s.config.Filter || after == nil || s.process.passes.NeedsPass(s.decode(marshal(cmp.Or(before, after))), s.decode(marshal(after)))
}

func (s *simulation[T]) deliverToAll() {
	if s.process.watches == nil {
		for _, h := range s.objects() {
			s.process.add(h)
		}
	}
}

// controllerOf returns the reconciled object that controls u, if one does.
func (s *simulation[T]) controllerOf(u *unstructured.Unstructured) *history {
	ref := metav1.GetControllerOfNoCopy(u)
	if ref == nil || schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() != s.kind().GroupKind() {
		return nil
	}
	if clusterScoped := s.object(types.NamespacedName{Name: ref.Name}); clusterScoped.last() > 0 {
		return clusterScoped
	}
	return s.object(types.NamespacedName{Namespace: u.GetNamespace(), Name: ref.Name})
}

func (s *simulation[T]) notify(w watch, u *unstructured.Unstructured) {
	defer s.asUser()()
	obj := emptyLike(w.like)
	s.must(fill(obj, marshal(u)))
	for _, request := range w.requests(context.Background(), obj) {
		s.process.add(s.object(request.NamespacedName))
	}
}
