package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// SweepOptions configures a [Sweep]. Controller, Kind and Exists are required.
type SweepOptions struct {
	// Controller is the controller's name.
	Controller string
	// Kind is the kind of the objects.
	Kind schema.GroupKind
	// Exists reports whether there is an object of that name.
	Exists func(ctx context.Context, key types.NamespacedName) (bool, error)
	// Grace is how long an orphan waits for a successor. It defaults to a day.
	Grace time.Duration
	// Namespace limits the sweep to the ConfigMaps of one namespace.
	Namespace string
	// Clock defaults to the real one.
	Clock clock.PassiveClock
}

// Sweep deletes a controller's progress ConfigMaps whose objects are gone, and
// returns how many. Identity by name needs it, as nothing owns those ConfigMaps.
//
// The first sweep that finds an orphan notes the time on it, and one after the
// grace deletes it, so call Sweep now and then. It needs list on ConfigMaps.
func Sweep[C ConfigMapClient](ctx context.Context, in func(namespace string) C, opts SweepOptions) (deleted int, err error) {
	if in == nil || opts.Controller == "" || opts.Kind.Kind == "" || opts.Exists == nil || opts.Grace < 0 {
		return 0, errors.New("storage.Sweep needs a client, a Controller, a Kind, an Exists function and a Grace that is not negative")
	}
	opts.Grace = cmp.Or(opts.Grace, 24*time.Hour)
	opts.Clock = cmp.Or[clock.PassiveClock](opts.Clock, clock.RealClock{})
	list := metav1.ListOptions{LabelSelector: ownLabel(opts.Controller), Limit: 100}
	var failures []error
	for {
		page, err := in(opts.Namespace).List(ctx, list)
		if expired := apierrors.APIStatus(nil); apierrors.IsResourceExpired(err) && errors.As(err, &expired) && expired.Status().Continue != "" {
			list.Continue = expired.Status().Continue // It goes on from the same place, in a newer list.
			page, err = in(opts.Namespace).List(ctx, list)
		}
		if err != nil {
			return deleted, errors.Join(append(failures, fmt.Errorf("listing progress ConfigMaps: %w", err))...)
		}
		for i := range page.Items {
			cm := &page.Items[i]
			switch gone, err := opts.sweep(ctx, in(cm.Namespace), cm); {
			case apierrors.IsConflict(err), apierrors.IsNotFound(err): // A successor has just taken it over, or it is gone.
			case err != nil:
				failures = append(failures, fmt.Errorf("sweeping the ConfigMap %s/%s: %w", cm.Namespace, cm.Name, err))
			case gone:
				deleted++
			}
		}
		if list.Continue = page.Continue; list.Continue == "" {
			return deleted, errors.Join(failures...)
		}
	}
}

func (o *SweepOptions) sweep(ctx context.Context, client ConfigMapClient, cm *corev1.ConfigMap) (deleted bool, err error) {
	rest, ours := strings.CutPrefix(cm.Annotations[ownerAnnotation(o.Controller)], o.Kind.String()+"/")
	if !ours {
		return false, nil
	}
	namespace, name, _ := strings.Cut(rest, "/")
	exists, err := o.Exists(ctx, types.NamespacedName{Namespace: namespace, Name: name})
	if err != nil {
		return false, err
	}
	now := o.Clock.Now()
	since, unmarked := time.Parse(time.RFC3339, cm.Annotations[orphanAnnotation(o.Controller)])
	switch {
	case exists && unmarked == nil:
		_, err = patchVersion(ctx, client, o.Controller, cm.Name, cm.ResourceVersion, nil, nil)
	case !exists && unmarked != nil:
		stamp := now.UTC().Format(time.RFC3339Nano)
		_, err = patchVersion(ctx, client, o.Controller, cm.Name, cm.ResourceVersion, &stamp, nil)
	case !exists && now.Sub(since) >= o.Grace:
		return true, deleteVersion(ctx, client, cm.Name, cm.ResourceVersion)
	}
	return false, err
}
