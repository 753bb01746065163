// Package foreign has kinds whose statuses are made of other projects' types.
// None has a default for its status: tests take that from kstatus.CheckCRD.
//
// +groupName=foreign.example.com
// +versionName=v1
// +kubebuilder:object:generate=true
package foreign

import (
	ackv1alpha1 "github.com/aws-controllers-k8s/runtime/apis/core/v1alpha1"
	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	crossplanev2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Providers still have its conditions.
	clusterv1beta2 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/headway/headway/internal/testapi"
)

// CrossplaneStatus is the status of a Crossplane.
type CrossplaneStatus struct {
	crossplanev2.ConditionedStatus `json:",inline"`
	crossplanev2.ObservedStatus    `json:",inline"`
}

// CertManagerStatus is the status of a CertManager.
type CertManagerStatus struct {
	certmanagerv1.CertificateStatus `json:",inline"`

	ObservedGeneration *int64 `json:"observedGeneration,omitempty"`
}

// ACKStatus is the status of an ACK.
type ACKStatus struct {
	ObservedGeneration int32 `json:"observedGeneration,omitempty"`
	// +optional
	Conditions []*ackv1alpha1.Condition `json:"conditions"`
}

// OldClusterAPIStatus is the status of an OldClusterAPI.
type OldClusterAPIStatus struct {
	ObservedGeneration int64                     `json:"observedGeneration,omitempty"`
	Conditions         clusterv1beta1.Conditions `json:"conditions,omitempty"`
	Replicas           int32                     `json:"replicas"`
}

// Knative has Knative's status.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Knative struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec  `json:"spec,omitempty"`
	Status duckv1.Status `json:"status,omitempty,omitzero"`
}

// Crossplane has Crossplane's conditions.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Crossplane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec     `json:"spec,omitempty"`
	Status CrossplaneStatus `json:"status,omitempty,omitzero"`
}

// CertManager has the status of a Certificate.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type CertManager struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec      `json:"spec,omitempty"`
	Status CertManagerStatus `json:"status,omitempty,omitzero"`
}

// ACK has the conditions of AWS Controllers for Kubernetes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type ACK struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec `json:"spec,omitempty"`
	Status ACKStatus    `json:"status,omitempty,omitzero"`
}

// OldClusterAPI has the conditions of Cluster API v1beta1, and a required field.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type OldClusterAPI struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec        `json:"spec,omitempty"`
	Status OldClusterAPIStatus `json:"status,omitempty,omitzero"`
}

// ClusterAPI has a status of Cluster API v1beta2.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type ClusterAPI struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   testapi.Spec                    `json:"spec,omitempty"`
	Status clusterv1beta2.MachineSetStatus `json:"status,omitempty,omitzero"`
}
