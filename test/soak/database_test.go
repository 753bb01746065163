//go:build soak

package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/examples/database/cloudtest"
	"github.com/headway/headway/test/internal/cluster"
)

var databases = flag.Int("databases", 200, "how many Databases to create")

// lossyCloud fails a quarter of its operations and loses a quarter of its answers, until it recovers.
type lossyCloud struct {
	*cloudtest.Cloud
	recovered           atomic.Bool
	calls, lost, failed atomic.Int64
	// changed is told when the cloud has done a request's work and has not yet answered.
	changed chan struct{}
}

func (c *lossyCloud) strikes(count *atomic.Int64) bool {
	strikes := !c.recovered.Load() && rand.N(4) == 0
	if strikes {
		count.Add(1)
	}
	return strikes
}

func (c *lossyCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.calls.Add(1)
	answer := httptest.NewRecorder()
	if c.Cloud.ServeHTTP(answer, r); r.Method != http.MethodGet {
		select {
		case c.changed <- struct{}{}:
			time.Sleep(poll) // The kill comes first.
		default:
		}
	}
	if c.strikes(&c.lost) {
		answer.Code = http.StatusServiceUnavailable
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func randomSpec() v1.DatabaseSpec {
	users := slices.DeleteFunc([]string{"..", "ann", "bob/ops", "é 1"}, func(string) bool { return rand.N(2) == 0 })
	return v1.DatabaseSpec{Size: []string{"small", "large", "huge"}[rand.N(3)], Users: slices.Sorted(slices.Values(users))}
}

func listDatabases(ctx context.Context, t require.TestingT, env *cluster.Cluster) []v1.Database {
	var list v1.DatabaseList
	require.NoError(t, env.Client.List(ctx, &list))
	return list.Items
}

// disturb edits a fifth of the objects, and deletes a twentieth.
func disturb(t *testing.T, env *cluster.Cluster) (edits, deletions int) {
	for _, db := range listDatabases(t.Context(), t, env) {
		switch n := rand.N(20); {
		case n == 0:
			require.NoError(t, client.IgnoreNotFound(env.Client.Delete(t.Context(), &db)))
			deletions++
		case n <= 4:
			spec := randomSpec()
			patch, err := json.Marshal(map[string]any{"spec": map[string]any{"size": spec.Size, "users": spec.Users}})
			require.NoError(t, err)
			require.NoError(t, client.IgnoreNotFound(env.Client.Patch(t.Context(), &db, client.RawPatch(types.MergePatchType, patch))))
			edits++
		}
	}
	return edits, deletions
}

func TestDatabasesAreNeitherDoubledNorLeaked(t *testing.T) {
	env, err := cluster.Start()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, env.Stop()) })
	require.NoError(t, v1.AddToScheme(env.Scheme))
	sky := &lossyCloud{Cloud: cloudtest.New(time.Now, time.Second), changed: make(chan struct{})}
	sky.Fails = func() bool { return sky.strikes(&sky.failed) }
	server := httptest.NewServer(sky)
	defer server.Close()
	start := func() *cluster.Process {
		return cluster.StartProcess(t, env.Example(t, "database"), "--kubeconfig", env.Kubeconfig, "--cloud", server.URL)
	}

	namespace, created, edits, deletions := env.Namespace(t), 0, 0, 0
	for round := range *kills {
		for ; created < (round+1)**databases / *kills; created++ {
			db := &v1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("db-", created)}, Spec: randomSpec()}
			require.NoError(t, env.Client.Create(t.Context(), db))
		}
		before, operator := sky.calls.Load(), start()
		require.Eventually(t, func() bool { return sky.calls.Load() > before }, patience, 10*time.Millisecond)
		time.Sleep(rand.N(2 * time.Second))
		select {
		case <-sky.changed:
		case <-time.After(2 * time.Second):
		}
		operator.Kill()
		edited, deleted := disturb(t, env)
		edits, deletions = edits+edited, deletions+deleted
		for owner, all := range sky.Databases() {
			require.Len(t, all, 1, owner)
		}
	}

	sky.recovered.Store(true)
	start()
	cloudIsRight := func(c *assert.CollectT) {
		want := map[string][]cloudtest.Database{}
		for _, db := range listDatabases(t.Context(), c, env) {
			require.True(c, db.Status.Phase == "Ready" && db.Status.ObservedGeneration == db.Generation, "%s: %+v", db.Name, db.Status)
			want[namespace+"/"+db.Name] = []cloudtest.Database{{Size: db.Spec.Size, Users: db.Spec.Users}}
		}
		require.Equal(c, want, sky.Databases())
	}
	require.EventuallyWithT(t, cloudIsRight, patience, time.Second)
	require.NoError(t, env.Client.DeleteAllOf(t.Context(), &v1.Database{}, client.InNamespace(namespace)))
	require.EventuallyWithT(t, cloudIsRight, patience, time.Second)
	require.Empty(t, sky.Databases())
	t.Logf("%d objects, %d kills, %d edits and %d deletions while down; %d cloud calls, %d lost answers, %d failed operations",
		created, *kills, edits, deletions, sky.calls.Load(), sky.lost.Load(), sky.failed.Load())
}
