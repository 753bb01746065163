package storage_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/storage"
)

type sweeper struct {
	*server
	t      *testing.T
	clock  *clocktesting.FakePassiveClock
	opts   storage.SweepOptions
	living map[string]bool // By "namespace/name".
}

// newSweeper has the ConfigMaps of the named objects, which are all gone.
func newSweeper(t *testing.T, names ...string) *sweeper {
	s := &sweeper{server: newServer(), t: t, clock: clocktesting.NewFakePassiveClock(epoch), living: map[string]bool{}}
	s.opts = storage.SweepOptions{
		Controller: controller, Kind: testapi.WidgetKind.GroupKind(), Clock: s.clock,
		Exists: func(_ context.Context, key types.NamespacedName) (bool, error) { return s.living[key.String()], nil },
	}
	for _, name := range names {
		write(t, s.store(), byName(newWidget(name)), "a")
	}
	return s
}

func (s *sweeper) try(hours time.Duration) (int, error) {
	s.clock.SetTime(epoch.Add(hours * time.Hour))
	return storage.Sweep(s.t.Context(), s.in, s.opts)
}

func (s *sweeper) at(hours time.Duration) int {
	s.t.Helper()
	deleted, err := s.try(hours)
	require.NoError(s.t, err)
	return deleted
}

func TestSweepDeletesOrphansAfterTheGrace(t *testing.T) {
	names := make([]string, 250) // More than a page.
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	s := newSweeper(t, names...)
	s.living["ns/7"] = true
	assert.Equal(t, []int{0, 0, 249}, []int{s.at(0), s.at(23), s.at(24)})
	assert.Equal(t, []string{"a"}, read(t, s.store(), byName(newWidget("7"))))
}

func TestSweepLeavesOtherControllersKindsAndNamespaces(t *testing.T) {
	s := newSweeper(t, "w")
	s.opts.Namespace = "ns"
	for _, differ := range []func(*progress.Subject){
		func(s *progress.Subject) { s.Controller = "other.example.com" },
		func(s *progress.Subject) { s.Kind.Group += ".au" },
		func(s *progress.Subject) { s.Object.SetNamespace("elsewhere") },
	} {
		subject := byName(newWidget("w"))
		differ(subject)
		write(t, s.store(), subject, "a")
	}
	assert.Equal(t, []int{0, 1}, []int{s.at(0), s.at(24)})
	assert.Len(t, s.items, 3)
}

func TestSweepFindsClusterScopedObjects(t *testing.T) {
	s, w := newSweeper(t), newWidget("w")
	w.Namespace, s.living["/w"] = "", true
	write(t, s.store(), byName(w), "a")
	assert.Equal(t, []int{0, 0}, []int{s.at(0), s.at(24)})
	clear(s.living)
	assert.Equal(t, []int{0, 1}, []int{s.at(25), s.at(49)})
}

func TestSuccessorRestartsTheGrace(t *testing.T) {
	for name, succeed := range map[string]func(s *sweeper){
		"seen by a sweep": func(s *sweeper) { s.living["ns/w"] = true; s.at(1); clear(s.living) },
		"seen by a pass":  func(s *sweeper) { write(t, s.store(), byName(newWidget("w")), "b") },
	} {
		s := newSweeper(t, "w")
		s.at(0)
		succeed(s)
		assert.Equal(t, []int{0, 1}, []int{s.at(24), s.at(48)}, name)
	}
}

func TestSweepGivesWayToOtherWriters(t *testing.T) {
	t.Run("a successor that saves", func(t *testing.T) {
		s := newSweeper(t, "w")
		s.at(0)
		s.opts.Exists = func(context.Context, types.NamespacedName) (bool, error) {
			write(t, s.store(), byName(newWidget("w")), "b")
			return false, nil
		}
		assert.Zero(t, s.at(24))
		assert.Len(t, s.items, 1)
	})
	t.Run("a garbage collector", func(t *testing.T) {
		s := newSweeper(t, "w")
		s.opts.Exists = func(context.Context, types.NamespacedName) (bool, error) { clear(s.items); return false, nil }
		assert.Zero(t, s.at(0))
	})
}

func TestSweepGoesOnAfterAFailure(t *testing.T) {
	s, errDown := newSweeper(t, "bad", "good"), errors.New("down")
	s.at(0)
	s.opts.Exists = func(_ context.Context, key types.NamespacedName) (bool, error) {
		return false, map[string]error{"bad": errDown}[key.Name]
	}
	deleted, err := s.try(24)
	assert.Equal(t, 1, deleted)
	assert.ErrorIs(t, err, errDown)
	assert.ErrorContains(t, err, s.only().Name)

	s.failing("list", errDown)
	_, err = s.try(25)
	assert.ErrorIs(t, err, errDown)
}

func TestSweepRefusesIncompleteOptions(t *testing.T) {
	s := newSweeper(t)
	s.opts.Controller = ""
	_, err := s.try(0)
	assert.ErrorContains(t, err, "needs a client, a Controller")
	assert.Empty(t, s.requests)
}

// expiring refuses each continue token once, as a server does after a compaction.
type expiring struct{ storage.ConfigMapClient }

func (e expiring) List(ctx context.Context, opts metav1.ListOptions) (*corev1.ConfigMapList, error) {
	token, renewed := strings.CutPrefix(opts.Continue, "renewed ")
	if token != "" && !renewed {
		err := apierrors.NewResourceExpired("the continue token is too old")
		err.ErrStatus.Continue = "renewed " + token
		return nil, err
	}
	opts.Continue = token
	return e.ConfigMapClient.List(ctx, opts)
}

func TestSweepGoesOnAfterAnExpiredToken(t *testing.T) {
	names := make([]string, 250)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	s := newSweeper(t, names...)
	_, err := storage.Sweep(t.Context(), func(namespace string) expiring { return expiring{s.in(namespace)} }, s.opts)
	require.NoError(t, err)
	assert.Equal(t, 250, s.at(24))
}
