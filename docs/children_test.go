package docs_test

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headway/headway/kstatus"
)

func AwaitChildren(deployment *appsv1.Deployment, agents *appsv1.DaemonSet, issuer, database, monitor *unstructured.Unstructured) error {
	return kstatus.AllCurrent(
		deployment,
		kstatus.ByCondition(issuer, "Registered"),
		kstatus.ByField(database, "status.phase", "Running"),
		kstatus.ByExistence(monitor),
		kstatus.ByFunc(agents, func(d *appsv1.DaemonSet) error {
			if d.Status.NumberReady == 0 {
				return errors.New("no agent is ready")
			}
			return nil
		}),
	)
}
