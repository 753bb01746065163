// Package commit owns what the API server and the store hold for an object. It makes
// every live read and every write of a pass, and deals with conflicts and refusals.
package commit

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/headway/headway/internal/verdict"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/retry"
)

// Client is the part of reconciler.Client that reaches the API server.
type Client[T progress.Object] interface {
	Live(ctx context.Context, key types.NamespacedName) (T, error)
	Patch(ctx context.Context, key types.NamespacedName, patchType types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string) (metav1.Object, error)
}

// Server is the API server and the store as one controller uses them.
type Server[T progress.Object] struct {
	Client Client[T]
	Store  progress.Store
	// Subject names the controller and the kind. It has no object.
	Subject progress.Subject
	Rules   *verdict.Rules
	Clock   clock.PassiveClock
	// Sending is told of each write to the object before it is sent, and whether that holds changes of the author's.
	Sending func(obj progress.Object, authors bool)
	// Tried is told how each try at writing ended.
	Tried func(ctx context.Context, obj progress.Object, ended Kind)

	// elsewhere is set if the store keeps nothing on the object.
	elsewhere bool
	schema    atomic.Pointer[schema]
	// movesGeneration is set once a write has moved a generation, as on a Deployment.
	movesGeneration atomic.Bool
}

// Probe finds out where the store keeps its records, given an empty object.
func (s *Server[T]) Probe(blank T) {
	s.elsewhere = s.Holds(blank, progress.Ledger{Version: progress.Version, UID: "probe", Steps: []progress.Record{{Name: "probe", State: progress.Succeeded}}})
}

// Read reads an object from the API server. A successor of the same name counts as gone:
// a pass over that one has to wait for the cache, which will first report the deletion.
func (s *Server[T]) Read(ctx context.Context, obj metav1.Object, known *Known) (T, Failure) {
	live, err := s.Client.Live(ctx, keyOf(obj))
	switch {
	case apierrors.IsNotFound(err), err == nil && live.GetUID() != obj.GetUID():
		return live, gone
	case err != nil:
		return live, Failure{LoadFailed, retry.Transient(s.explain("reading the object", "get", "", err), retry.Reason(reasonLoadFailed))}
	}
	known.version = live.GetResourceVersion()
	return live, Failure{}
}

// explain adds the missing right to a refusal by RBAC.
func (s *Server[T]) explain(doing, verb, subresource string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s: %w (the controller needs the right to %s %s%s)", doing, err, verb, s.Subject.Kind.GroupKind(), subresource)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}
