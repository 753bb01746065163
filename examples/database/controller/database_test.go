package controller_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/headway/headway/examples/database/api/v1"
	"github.com/headway/headway/examples/database/cloudtest"
	"github.com/headway/headway/examples/database/controller"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
)

var thorough = flag.Bool("thorough", false, "explore with two faults, and a deletion at every call")

func faults() int {
	if *thorough {
		return 2
	}
	return 1
}

type world struct {
	*reconcilertest.Sim[*v1.Database]
	t     reconcilertest.TB
	cloud *cloudtest.Cloud
}

var scheme = runtime.NewScheme()

func init() { _ = v1.AddToScheme(scheme) }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if err := w.Do(r.Method, func() error { w.cloud.ServeHTTP(answer, r); return nil }); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}

func newWorld(t reconcilertest.TB, duration time.Duration, users ...string) *world {
	w := &world{t: t}
	client, err := controller.NewCloud("http://cloud.example.com", w)
	require.NoError(t, err)
	w.Sim = reconcilertest.New(t, reconcilertest.Config[*v1.Database]{
		Scheme: scheme,
		Options: func(*reconcilertest.Sim[*v1.Database]) reconciler.Options[*v1.Database] {
			return controller.Options(client)
		},
		Disturb: func(db *v1.Database) { db.Spec.Size, db.Spec.Users = "huge", []string{"eve"} },
	})
	w.cloud = cloudtest.New(w.Clock().Now, duration)
	w.Create(&v1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders"}, Spec: v1.DatabaseSpec{Size: "small", Users: users}})
	return w
}

// ready requires that the cloud has exactly what the object asks for.
func (w *world) ready() {
	db := w.Settle()
	require.Equal(w.t, "Ready", db.Status.Phase)
	require.Equal(w.t, map[string][]cloudtest.Database{"shop/orders": {{Size: db.Spec.Size, Users: db.Spec.Users}}}, w.cloud.Databases())
}

func (w *world) gone() map[string][]cloudtest.Database {
	require.Nil(w.t, w.Settle())
	require.Empty(w.t, w.cloud.Databases())
	return w.cloud.Databases()
}

func (w *world) live() {
	w.ready()
	w.Edit(func(db *v1.Database) { db.Spec.Size, db.Spec.Users = "large", []string{"bob"} })
	w.ready()
}

func TestLifeWithFaultsEndsWithTheRightCloud(t *testing.T) {
	t.Parallel()
	t.Log(reconcilertest.Explore(t, faults(), func(t reconcilertest.TB) map[string][]cloudtest.Database {
		w := newWorld(t, 0, "ann")
		w.live()
		w.Delete()
		return w.gone()
	}), "runs")
}

// deleteAt lives until the controller's nth call, and reports whether it came to that.
func deleteAt(t reconcilertest.TB, n int, failures int) (w *world, reached bool) {
	w = newWorld(t, time.Second/2, "ann")
	w.cloud.Fails = func() bool { failures--; return failures >= 0 }
	w.Intercept(func(c reconcilertest.Call) error {
		if c.Verb != "cache" {
			if n--; n == 0 {
				w.Delete()
			}
		}
		return nil
	})
	if w.Settle() != nil {
		w.Edit(func(db *v1.Database) { db.Spec.Size, db.Spec.Users = "large", []string{"bob"} })
		w.Settle()
	}
	if reached = n <= 0; !reached {
		w.Intercept(nil)
		w.Delete()
	}
	w.gone()
	return w, reached
}

func TestDeletionAtAnyPointLeaksNothing(t *testing.T) {
	t.Parallel()
	for n, reached := 1, true; reached; n++ {
		const firstPoll = 8
		if _, reached = deleteAt(t, n, 1); n > firstPoll && !*thorough {
			continue
		}
		t.Run(fmt.Sprint("at call ", n), func(t *testing.T) {
			t.Parallel()
			reconcilertest.Explore(t, faults(), func(t reconcilertest.TB) int {
				w, _ := deleteAt(t, n, 0)
				return len(w.cloud.Databases())
			})
		})
	}
}

func TestAnyTextIsAUser(t *testing.T) {
	w := newWorld(t, time.Minute, ".", "..", "a/b c%2F?#", strings.Repeat("é", 200))
	w.ready()
	w.Restart()
	w.Edit(func(db *v1.Database) { db.Spec.Users = nil })
	w.ready()
}

func TestPhaseFollowsTheVerdict(t *testing.T) {
	w := newWorld(t, time.Minute)
	require.Equal(t, "Provisioning", w.Advance(time.Second).Status.Phase)
	w.Edit(func(db *v1.Database) { db.Spec.Size = "invalid" })
	require.Equal(t, "Failed", w.Settle().Status.Phase)
	require.Equal(t, "db-1", w.Object().Status.ID)
	w.Edit(func(db *v1.Database) { db.Spec.Size = "large" })
	w.Advance(time.Second)
	w.Delete()
	require.Equal(t, "Deleting", w.Advance(time.Second).Status.Phase)
	w.gone()
}
