package docs_test

import (
	"context"
	"errors"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/headway/headway/conditions"
	v1 "github.com/headway/headway/examples/bucket/api/v1"
	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/ctrlruntime"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

// The code of the pages on conditions, errors, steps, stores and observability.

var (
	connect      progress.Handler
	bucketsUsing handler.MapFunc
	createVolume func(context.Context) (string, error)
	resize       func(ctx context.Context, from, to string) error
	invite       func(ctx context.Context, member string) error
	page         func(ctx context.Context, name, message string)
)

func OwnConditions(ctx context.Context, p *reconciler.Pass, b *v1.Bucket, deployment *appsv1.Deployment, replicas []*v1.Bucket) error {
	err := p.Ensure(ctx, "database", connect)
	for _, c := range []metav1.Condition{
		conditions.FromError("DatabaseConnected", err),
		conditions.Mirror("Available", deployment, "Available"),
		conditions.Aggregate("ReplicasReady", replicas, conditions.Ready),
	} {
		if _, err := conditions.Set(b, c); err != nil {
			return err
		}
	}
	return err
}

func Configure(opts *reconciler.Options[*v1.Bucket]) {
	opts.Ready = []conditions.Requirement{{Type: "Available"}, {Type: "Degraded", Negative: true}}
	opts.Policy = retry.Policy{MaxDelay: time.Minute, Deadline: time.Hour}
	opts.Store = storage.Move(storage.Annotations(), storage.Status())
	opts.Observers = append(opts.Observers, reconciler.Observer{
		Transition: func(ctx context.Context, obj progress.Object, v reconciler.Transition) {
			if v.To == reconciler.Stalled && !v.Known {
				page(ctx, obj.GetName(), v.Message)
			}
		},
	})
}

func MarkAnswer(answer *http.Response, err error) error {
	switch answer.StatusCode {
	case http.StatusAccepted:
		return retry.Waiting(err, retry.Reason("Provisioning"))
	case http.StatusBadRequest:
		return retry.Terminal(err, retry.Reason("Rejected"))
	case http.StatusTooManyRequests:
		return retry.Transient(err, retry.After(time.Minute))
	}
	return err
}

func WatchSecrets(mgr ctrl.Manager, passes *ctrlruntime.Reconciler[*v1.Bucket]) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1.Bucket{}).
		Watches(&corev1.Secret{}, passes.Waking(handler.EnqueueRequestsFromMapFunc(bucketsUsing))).
		Complete(passes)
}

func KeepResult(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
	id := w.Status.ID
	err := p.Once(ctx, "create", func(ctx context.Context) (err error) {
		id, err = createVolume(ctx)
		return err
	}, progress.Result(&id))
	if err == nil {
		w.Status.ID = id
	}
	return err
}

func UsePreviousInput(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
	return p.Once(ctx, "resize", func(ctx context.Context) error {
		var previous string
		if _, err := progress.AttemptFrom(ctx).PreviousInput(&previous); err != nil {
			return retry.Terminal(err)
		}
		return resize(ctx, previous, w.Spec.Size)
	}, progress.Input(w.Spec.Size), progress.KeepInput())
}

func InviteMembers(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
	return p.Each(ctx, "members", w.Spec.Keys, func(ctx context.Context, member string) error {
		return invite(ctx, member)
	})
}

func ConfigMapStore(clientset kubernetes.Interface) progress.Store {
	store := storage.ConfigMap(clientset.CoreV1().ConfigMaps, storage.ConfigMapOptions{})
	return store
}

func ReadRecords(ctx context.Context, b *v1.Bucket) (progress.Ledger, error) {
	ledger, err := progress.Read(ctx, storage.Status(), &progress.Subject{
		Controller: "buckets.demo.example.com", Kind: v1.GroupVersion.WithKind("Bucket"), Object: b,
	})
	return ledger, err
}

func LabelVolume(ctx context.Context, p *reconciler.Pass, w *testapi.Widget) error {
	return p.Once(ctx, "create", func(ctx context.Context) error {
		id, err := createVolume(ctx)
		if err != nil {
			return err
		}
		w.Status.ID = id
		return p.SetLabel("example.com/volume", id)
	})
}

func UseSecret(ctx context.Context, p *reconciler.Pass, secret *corev1.Secret, setPassword progress.Handler) error {
	return p.Once(ctx, "password", setPassword, progress.SecretInput(secret.UID, secret.Data))
}

func WelcomeNewObjects(ctx context.Context, p *reconciler.Pass, w *testapi.Widget, sendMail progress.Handler) error {
	predates := w.CreationTimestamp.Time.Before(time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC))
	return p.Once(ctx, "welcome", sendMail, progress.AlreadyDone(predates))
}

func SwitchBackup(ctx context.Context, p *reconciler.Pass, backup bool, setBackup func(context.Context, bool) error) error {
	return p.Once(ctx, "backup", func(ctx context.Context) error {
		return setBackup(ctx, backup) // On or off.
	}, progress.Input(backup))
}

type SDKError struct {
	error
	Code string
}

func ClassifySDK(opts *reconciler.Options[*v1.Bucket]) {
	opts.Classifiers = append(opts.Classifiers, func(err error) (retry.Mark, bool) {
		var sdk *SDKError
		invalid := errors.As(err, &sdk) && sdk.Code == "InvalidParameter"
		return retry.Mark{Class: retry.ClassTerminal, Reason: "Rejected"}, invalid
	})
}
