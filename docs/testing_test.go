package docs_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/headway/headway/conditions"
	v1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/storage"
)

// The code of testing.md.

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(errors.Join(v1.AddToScheme(s), clientgoscheme.AddToScheme(s)))
	return s
}()

func photos() *v1.Bucket {
	return &v1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "photos"}}
}

func bucketOptions(_ client.Client, create func(name string) error) reconciler.Options[*v1.Bucket] {
	return reconciler.Options[*v1.Bucket]{
		Name: "buckets.example.com", Store: storage.Status(),
		Reconcile: func(ctx context.Context, p *reconciler.Pass, b *v1.Bucket) error {
			return p.Once(ctx, "volume", func(context.Context) error { return create(b.Name) })
		},
	}
}

func newSim(t reconcilertest.TB, volumes map[string]bool) *reconcilertest.Sim[*v1.Bucket] {
	return reconcilertest.New(t, reconcilertest.Config[*v1.Bucket]{
		Scheme: scheme,
		Options: func(s *reconcilertest.Sim[*v1.Bucket]) reconciler.Options[*v1.Bucket] {
			return bucketOptions(s.Client(), func(name string) error {
				return s.Do("create volume", func() error { volumes[name] = true; return nil })
			})
		},
	})
}

func TestBucketBecomesReady(t *testing.T) {
	s := newSim(t, map[string]bool{})
	s.Create(photos())
	require.True(t, conditions.IsReady(s.Settle()), s.Timeline())
}

func TestBucketSurvivesFaults(t *testing.T) {
	reconcilertest.Explore(t, 1, func(t reconcilertest.TB) map[string]bool {
		volumes := map[string]bool{}
		s := newSim(t, volumes)
		s.Create(photos())
		s.Settle()
		return volumes
	})
}

// gateways runs a Deployment for each Bucket.
type gateways struct{ client.Client }

func (g gateways) reconcile(ctx context.Context, b *v1.Bucket) (reconcile.Result, error) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, g, d, func() error {
		d.Spec.Template.Labels = map[string]string{"region": b.Spec.Region}
		return controllerutil.SetControllerReference(b, d, g.Scheme())
	})
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, kstatus.AllCurrent(d)
}

func regionOf(obj client.Object) []string { return []string{obj.(*v1.Bucket).Spec.Region} }

// bucketsOfRegion maps a Secret to the Buckets in the region that it is named after.
func bucketsOfRegion(c client.Client) handler.MapFunc {
	return func(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
		var buckets v1.BucketList
		utilruntime.Must(c.List(ctx, &buckets, client.MatchingFields{"spec.region": secret.GetName()}))
		for _, b := range buckets.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&b)})
		}
		return requests
	}
}

func gatewayConfig(t reconcilertest.TB) reconcilertest.Config[*v1.Bucket] {
	return reconcilertest.Config[*v1.Bucket]{
		Scheme: scheme,
		Options: func(s *reconcilertest.Sim[*v1.Bucket]) reconciler.Options[*v1.Bucket] {
			require.NoError(t, s.IndexField(context.Background(), &v1.Bucket{}, "spec.region", regionOf))
			s.Watch(&corev1.Secret{}, bucketsOfRegion(s.Client()))
			return reconciler.Options[*v1.Bucket]{
				Name: "gateways.example.com", Store: storage.Status(),
				Reconcile: ctrlruntime.Wrap(gateways{s.Client()}.reconcile),
			}
		},
	}
}

func TestBucketWaitsForItsGateway(t *testing.T) {
	s := reconcilertest.New(t, gatewayConfig(t))
	s.Create(photos())
	require.False(t, conditions.IsReady(s.Advance(time.Minute)))
	s.Play(kstatus.Current)
	require.True(t, conditions.IsReady(s.Settle()))

	s.Edit(func(b *v1.Bucket) { b.Spec.Region = "us" })
	require.False(t, conditions.IsReady(s.Advance(time.Minute)), "the new pods are not there yet")
}

func TestGatewaySurvivesFaults(t *testing.T) {
	reconcilertest.Explore(t, 1, func(t reconcilertest.TB) bool {
		config := gatewayConfig(t)
		config.Others = func(s *reconcilertest.Sim[*v1.Bucket]) { s.Play(kstatus.Current) }
		s := reconcilertest.New(t, config)
		s.Create(photos())
		return conditions.IsReady(s.Settle())
	})
}

func TestCRDIsFitForKstatus(t *testing.T) {
	manifest, err := os.ReadFile("../examples/bucket/config/crd.yaml")
	require.NoError(t, err)
	require.Empty(t, kstatus.CheckCRD(manifest, kstatus.CRDOptions{RecordsInStatus: true}))
}
