package kstatus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/headway/headway/conditions"
)

// CRDOptions says what [CheckCRD] should expect.
type CRDOptions struct {
	// RecordsInStatus is set if the controller uses storage.Status.
	RecordsInStatus bool
}

// CheckCRD lists what the CustomResourceDefinitions in a YAML or JSON manifest
// lack for a true verdict. Each finding gives the marker or the field to add.
// It checks each served version, and the storage version.
func CheckCRD(manifest []byte, opts CRDOptions) []error {
	var crds []crd
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(bytes.NewReader(manifest), unicode.BOMOverride(unicode.UTF8.NewDecoder())), 4096)
	for {
		var d document
		err := decoder.Decode(&d)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			crds, err = d.appendCRDs(crds)
		}
		if err != nil {
			return []error{fmt.Errorf("the manifest cannot be read: %w", err)}
		}
	}
	var findings []error
	checked := false
	for _, c := range crds {
		for _, v := range c.Versions {
			if checked = checked || v.Served; v.Served || v.Storage {
				for _, lack := range append(v.check(opts), c.lostInStorage(&v)...) {
					findings = append(findings, fmt.Errorf("%s %s: %s", c.name, v.Name, lack))
				}
			}
		}
	}
	if !checked {
		return finding("the manifest holds no CustomResourceDefinition with a served version")
	}
	return findings
}

// document is an object of any kind, or a list of them.
type document struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     json.RawMessage
	Items    []document
}

func (d *document) appendCRDs(all []crd) (_ []crd, err error) {
	if d.Kind == "CustomResourceDefinition" && d.Spec != nil {
		c := crd{name: d.Metadata.Name}
		err = json.Unmarshal(d.Spec, &c)
		return append(all, c), err
	}
	for i := 0; err == nil && i < len(d.Items); i++ {
		if d.Kind == "CustomResourceDefinitionList" { // The server names no kind in the items.
			d.Items[i].Kind = "CustomResourceDefinition"
		}
		all, err = d.Items[i].appendCRDs(all)
	}
	return all, err
}

// crd is the part of a CustomResourceDefinition's spec that matters here. The real
// type would bring the whole apiextensions module into users' builds.
type crd struct {
	name       string
	Versions   []crdVersion
	Conversion struct{ Strategy string }
}

type crdVersion struct {
	Name            string
	Served, Storage bool
	Subresources    struct{ Status *struct{} }
	Schema          struct{ OpenAPIV3Schema node }
}

const (
	addDefault    = `add the marker +kubebuilder:default={"observedGeneration":-1} to the Status field`
	addObserved   = "add ObservedGeneration int64 `json:\"observedGeneration,omitempty\"` to the status struct"
	addConditions = "add Conditions []metav1.Condition `json:\"conditions,omitempty\"` to the status struct, with the markers +listType=map and +listMapKey=type"
	addProgress   = "add Progress progress.Status `json:\"progress,omitempty\"` to the status struct, with the marker +optional, or regenerate the CRD"
)

const (
	longReason  = "StoreMisconfigured" // As long as any of the library's own.
	longMessage = 10240                // Where package conditions cuts the message of a type that it does not know.
)

var (
	// Any condition type has the first two.
	conditionFields = strings.Fields("type status reason message lastTransitionTime observedGeneration")
	ledgerFields    = strings.Fields("version object uid steps")
	recordFields    = strings.Fields(`name state attempts reason message nextAttempt started waitingSince lastSuccess cause
		interrupted nested inputDigest generation specDigest retryDigest keptInput result round baseRound operation starting token failedToken key removable`)
)

func (v *crdVersion) status() *node { return v.Schema.OpenAPIV3Schema.field("status") }

// condition returns the schema of an item of status.conditions, if that is a list.
func (v *crdVersion) condition() *node {
	if list := v.status().field("conditions"); list != nil && list.Type != "object" {
		return list.element()
	}
	return nil
}

// lostInStorage reports fields of a condition that are written through a served version
// and dropped by the storage version. A conversion webhook may keep them elsewhere.
func (c *crd) lostInStorage(v *crdVersion) []string {
	if !v.Storage || c.Conversion.Strategy == "Webhook" || v.condition() == nil {
		return nil
	}
	lost := slices.DeleteFunc(v.condition().missing(conditionFields[2:]), func(name string) bool {
		return !slices.ContainsFunc(c.Versions, func(other crdVersion) bool { return other.Served && other.condition().field(name) != nil })
	})
	if len(lost) == 0 {
		return nil
	}
	return []string{"this storage version drops " + strings.Join(lost, ", ") + " from status.conditions: give it the condition type of the other versions"}
}

func (v *crdVersion) check(opts CRDOptions) (lacks []string) {
	lack := func(missing bool, what, fix string) {
		if missing {
			lacks = append(lacks, what+": "+fix)
		}
	}
	lackFields := func(n *node, path string, fields []string, fix string) {
		missing := n.missing(fields)
		lack(missing != nil, "the schema of "+path+" lacks "+strings.Join(missing, ", "), fix)
	}
	status := v.status()
	observed, condition := status.field("observedGeneration"), v.condition()
	lack(v.Served && v.Subresources.Status == nil, "there is no status subresource", "add the marker +kubebuilder:subresource:status to the type")
	if observed != nil && (observed.IntOrString || observed.Type != "" && observed.Type != "integer") {
		lack(true, "status.observedGeneration is no integer, so kstatus cannot read it", "give the field the type int64, and check again")
	} else if problem := status.defaultProblem(); problem != "" {
		lacks = append(lacks, problem)
	}
	lack(observed == nil, "the schema lacks status.observedGeneration", addObserved)
	lackFields(condition, "status.conditions", conditionFields[:2], addConditions)
	if condition != nil {
		unwritten := slices.DeleteFunc(slices.Clone(condition.Required), func(name string) bool {
			return slices.Contains(conditionFields, name) || condition.field(name).defaultValue() != nil
		})
		lack(len(unwritten) > 0, "a condition must have "+strings.Join(unwritten, ", ")+", which headway does not write", "mark that +optional")
		name, reason := condition.field("type"), condition.field("reason")
		lack(!name.admits(conditions.Ready) || !name.admits(conditions.Reconciling) || !name.admits(conditions.Stalled),
			"the type of a condition cannot be each of Ready, Reconciling and Stalled", "remove its +kubebuilder:validation:Enum or Pattern")
		lack(reason != nil && reason.Enum != nil, "the reason of a condition is an enum", "remove its +kubebuilder:validation:Enum")
		lack(reason != nil && reason.Enum == nil && !reason.admits(longReason), "the reason of a condition cannot be "+longReason,
			"remove its +kubebuilder:validation:MaxLength or Pattern")
		message, limit := condition.field("message"), status.field("conditions").MaxItems
		lack(message != nil && message.MaxLength != nil && *message.MaxLength < longMessage, "the message of a condition is too short for some errors",
			"raise its +kubebuilder:validation:MaxLength to 32768")
		lack(limit != nil && *limit < 3, "status.conditions has no room for Ready, its cause and Paused", "remove its +kubebuilder:validation:MaxItems")
		for _, name := range conditionFields {
			want := "string"
			if name == "observedGeneration" {
				want = "integer"
			}
			f := condition.field(name)
			lack(f != nil && f.Type != "" && f.Type != want, "the "+name+" of a condition is no "+want, "give it the type that it has in metav1.Condition")
		}
	}
	if opts.RecordsInStatus {
		if ledger := status.field("progress").element(); ledger.missing(ledgerFields) != nil {
			lackFields(ledger, "status.progress", ledgerFields, addProgress)
		} else {
			lackFields(ledger.field("steps").element(), "the records in status.progress", recordFields, addProgress)
		}
	}
	return lacks
}
