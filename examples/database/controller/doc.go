// Package controller is the reconciler of the example database operator.
package controller

// Name is the controller's name.
const Name = "databases.demo.example.com"

// +kubebuilder:rbac:groups=demo.example.com,resources=databases,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=demo.example.com,resources=databases/status,verbs=patch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// For --leader-elect:
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
