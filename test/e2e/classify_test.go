package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/test/internal/rig"
)

// request is one that fails, at the latest once the server has caught up.
type request func(context.Context) error

func TestErrorsOfTheRealServerAreClassified(t *testing.T) {
	t.Parallel()
	transient := func(reason string) retry.Mark { return retry.Mark{Class: retry.ClassTransient, Reason: reason} }
	for name, tc := range map[string]struct {
		arrange func(*rig.Scene) request
		text    string
		want    retry.Mark
	}{
		"RBAC":                  {getWithoutRights, "cannot get", transient("Forbidden")},
		"quota":                 {createOverQuota, "exceeded quota", transient("Forbidden")},
		"terminating namespace": {createInTerminatingNamespace, "being terminated", transient("Forbidden")},
		"webhook down":          {createBehindWebhook(hangUp), "failed calling webhook", transient("InternalError")},
		"webhook hanging":       {createBehindWebhook(hang), "deadline exceeded", transient("InternalError")},
		"server down":           {getFrom(hangUp, time.Minute), "Get ", transient("TransientError")},
		"deadline in flight":    {getFrom(hang, 100*time.Millisecond), "deadline exceeded", transient("TransientError")},
		"client's rate limit":   {getOverRateLimit, "rate limiter", transient("TransientError")},
		"already exists":        {createTwice, "already exists", transient("AlreadyExists")},
		"failed JSON patch":     {patchWithFailingTest, "rejected", transient("Invalid")},
		"conflict":              {updateStaleCopy, "has been modified", retry.Mark{Class: retry.ClassTransient, Reason: "Conflict", Routine: true}},
		"immutable field":       {editImmutableField, "immutable", retry.Mark{Class: retry.ClassTerminal, Reason: "Invalid", Inferred: true}},
		"port that is taken":    {createOnTakenPort, "already allocated", transient("Invalid")},
		"size of unbound claim": {editUnboundClaim(growClaim), "immutable", transient("Invalid")},
		"mode of a claim":       {editUnboundClaim(shareClaim), "immutable", retry.Mark{Class: retry.ClassTerminal, Reason: "Invalid", Inferred: true}},
		"not found":             {getMissingObject, "not found", retry.Mark{Class: retry.ClassWaiting, Reason: "NotFound"}},
		"unknown kind":          {getUnknownKind, "no matches for kind", retry.Mark{Class: retry.ClassWaiting, Reason: "KindNotFound"}},
		"unknown group":         {getUnknownGroup, "no matches for", retry.Mark{Class: retry.ClassWaiting, Reason: "KindNotFound"}},
		"CRD deleted":           {listDeletedKind, "could not find the requested resource", retry.Mark{Class: retry.ClassWaiting, Reason: "NotFound"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.New(t, env)
			send := tc.arrange(s)
			var err error
			s.Eventually(func(c *assert.CollectT) {
				err = send(t.Context())
				assert.ErrorContains(c, err, tc.text)
			})
			assert.Equal(t, tc.want, retry.Classify(err))
			assert.Equal(t, tc.want, retry.Classify(fmt.Errorf("wrapped: %w", err)))
		})
	}
}

func getConfigMap(s *rig.Scene, config *rest.Config) request {
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(s.Namespace)
	return func(ctx context.Context) error {
		_, err := configMaps.Get(ctx, "missing", metav1.GetOptions{})
		return err
	}
}

func createConfigMap(s *rig.Scene) request {
	return func(ctx context.Context) error {
		return s.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: s.Meta("c")}, client.DryRunAll)
	}
}

func within(limit time.Duration, send request) request {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return send(ctx)
	}
}

func getMissingObject(s *rig.Scene) request { return getConfigMap(s, env.Config) }
func getWithoutRights(s *rig.Scene) request { return getConfigMap(s, s.Account().Config) }

func getOverRateLimit(s *rig.Scene) request {
	config := rest.CopyConfig(env.Config)
	config.QPS, config.Burst = 0.001, 1
	return within(time.Minute, getConfigMap(s, config))
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice the client leave.
	<-r.Context().Done()
}

func getFrom(handler http.HandlerFunc, limit time.Duration) func(*rig.Scene) request {
	return func(s *rig.Scene) request {
		server := httptest.NewServer(handler)
		s.T.Cleanup(server.Close)
		// Without retries, each of which would take a second.
		api := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().RESTClient()
		return within(limit, func(ctx context.Context) error { return api.Get().Resource("namespaces").MaxRetries(0).Do(ctx).Error() })
	}
}

func createBehindWebhook(handler http.HandlerFunc) func(*rig.Scene) request {
	return func(s *rig.Scene) request {
		guard(s, admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}}, 1, handler)
		return createConfigMap(s)
	}
}

func createOverQuota(s *rig.Scene) request {
	none := corev1.ResourceList{corev1.ResourceConfigMaps: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: s.Meta("none"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	s.Create(quota)
	s.PatchStatus(quota, `{"hard":{"configmaps":"0"},"used":{"configmaps":"0"}}`)
	return createConfigMap(s)
}

func createInTerminatingNamespace(s *rig.Scene) request {
	s.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	return createConfigMap(s)
}

func createTwice(s *rig.Scene) request {
	s.Create(&corev1.ConfigMap{ObjectMeta: s.Meta("c")})
	return createConfigMap(s)
}

func patchWithFailingTest(s *rig.Scene) request {
	w, patch := s.Widget("w", smallRed), client.RawPatch(types.JSONPatchType, []byte(`[{"op":"test","path":"/spec/color","value":"blue"}]`))
	return func(ctx context.Context) error { return s.Client.Patch(ctx, w, patch) }
}

func updateStaleCopy(s *rig.Scene) request {
	w := s.Widget("w", smallRed)
	s.Patch(w.DeepCopy(), `{"spec":{"color":"blue"}}`)
	return func(ctx context.Context) error { return s.Client.Update(ctx, w) }
}

func editImmutableField(s *rig.Scene) request {
	secret := &corev1.Secret{ObjectMeta: s.Meta("s")}
	s.Create(secret)
	return func(ctx context.Context) error {
		return s.Client.Patch(ctx, secret, rig.Merge(`{"type":"example.com/other"}`))
	}
}

func getKind(s *rig.Scene, group, kind string) request {
	u := asUnstructured(s, "w")
	u.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
	return func(ctx context.Context) error { return s.Client.Get(ctx, client.ObjectKeyFromObject(u), u) }
}

func getUnknownKind(s *rig.Scene) request  { return getKind(s, s.Kind.Group, "Unicorn") }
func getUnknownGroup(s *rig.Scene) request { return getKind(s, s.Controller, "Unicorn") }

func listDeletedKind(s *rig.Scene) request {
	variant := rig.NewVariant(s.T, env, rig.Variant{Unwatched: true})
	s.Delete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "widgets." + variant.Kind.Group}})
	return func(ctx context.Context) error { return variant.Client.List(ctx, &testapi.WidgetList{}) }
}

func createOnTakenPort(s *rig.Scene) request {
	service := func(name string, nodePort int32) *corev1.Service {
		return &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: nodePort}}},
		}
	}
	first := service("first", 0)
	require.NoError(s.T, s.Client.Create(s.T.Context(), first))
	return func(ctx context.Context) error {
		return s.Client.Create(ctx, service("second", first.Spec.Ports[0].NodePort))
	}
}

func growClaim(spec *corev1.PersistentVolumeClaimSpec) {
	spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("2Gi")
}

func shareClaim(spec *corev1.PersistentVolumeClaimSpec) { spec.AccessModes[0] = corev1.ReadWriteMany }

func editUnboundClaim(edit func(*corev1.PersistentVolumeClaimSpec)) func(*rig.Scene) request {
	return func(s *rig.Scene) request {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "data"}}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		require.NoError(s.T, s.Client.Create(s.T.Context(), claim))
		edit(&claim.Spec)
		return func(ctx context.Context) error { return s.Client.Update(ctx, claim.DeepCopy()) }
	}
}
