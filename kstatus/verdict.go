package kstatus

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/headway/headway/internal/shape"
)

// Status is cli-utils' type of the same name.
type Status = status.Status

// The statuses that [Of] returns.
const (
	Current     = status.CurrentStatus
	InProgress  = status.InProgressStatus
	Failed      = status.FailedStatus
	Terminating = status.TerminatingStatus
)

// Verdict is what cli-utils makes of an object.
type Verdict struct {
	Status  Status
	Message string
}

// Of returns the verdict for a typed or unstructured object.
//
// cli-utils has rules of its own for built-in kinds, and clients return typed
// objects with no kind set. Of finds the kind from the Go type then.
func Of(obj runtime.Object) (Verdict, error) {
	u, err := toUnstructured(obj)
	if err != nil {
		return Verdict{}, err
	}
	return cliUtilsVerdict(u)
}

func cliUtilsVerdict(u *unstructured.Unstructured) (Verdict, error) {
	result, err := compute(u)
	if err != nil {
		return Verdict{}, fmt.Errorf("computing the status of %s: %w", describe(u), err)
	}
	return Verdict{Status: result.Status, Message: result.Message}, nil
}

// compute guards against the unchecked type assertions in cli-utils' rules.
func compute(u *unstructured.Unstructured) (result *status.Result, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("a field has the wrong type")
		}
	}()
	return status.Compute(u)
}

func describe(u *unstructured.Unstructured) string { return u.GetKind() + " " + u.GetName() }

// identify returns a single object and its kind. Its errors are the caller's mistakes.
func identify(obj runtime.Object) (single shape.Object, kind schema.GroupVersionKind, err error) {
	obj, _ = ruleOf(obj)
	if v := reflect.ValueOf(obj); v.Kind() != reflect.Pointer || v.IsNil() {
		_, err = shape.StatusOf(obj)
		return nil, kind, err
	}
	single, ok := obj.(shape.Object)
	if _, partial := obj.(*metav1.PartialObjectMetadata); partial {
		return nil, kind, errors.New("a PartialObjectMetadata has no status to judge: pass the whole object")
	} else if !ok {
		return nil, kind, fmt.Errorf("a %T is no single object: pass the items of a list one by one", obj)
	}
	kind = obj.GetObjectKind().GroupVersionKind()
	hasKind := kind.Kind != "" && kind.Version != ""
	loose, isLoose := obj.(runtime.Unstructured) // Also a type that embeds an Unstructured.
	switch {
	case isLoose && hasKind:
		return &unstructured.Unstructured{Object: loose.UnstructuredContent()}, kind, nil
	case isLoose:
		return nil, kind, errors.New("the object has no apiVersion or no kind, and the rules depend on them: set both")
	case !hasKind:
		kind = kindOf(obj)
	}
	return single, kind, nil
}

// toUnstructured returns a copy that has a kind, and whose whole numbers are int64.
// It has a spec only if cli-utils has rules for the kind, as nothing else reads one.
func toUnstructured(given runtime.Object) (*unstructured.Unstructured, error) {
	obj, kind, err := identify(given)
	if err == nil {
		_, err = shape.StatusOf(obj)
	}
	if err != nil {
		return nil, err
	}
	loose, isLoose := obj.(*unstructured.Unstructured)
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	switch builtIn := status.GetLegacyConditionsFn(u) != nil; {
	case isLoose && builtIn:
		u.Object, err = normalized(loose.Object)
	case isLoose:
		u.Object, err = normalized(map[string]any{"metadata": loose.Object["metadata"], "status": loose.Object["status"]})
	case builtIn:
		u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	default:
		shell := shape.WithStatusOf(obj, obj)
		shell.SetManagedFields(nil)
		u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(shell)
	}
	if err != nil {
		return nil, fmt.Errorf("the object cannot be judged: %w", err)
	}
	maps.DeleteFunc(u.Object, func(_ string, value any) bool { return value == nil })
	u.SetGroupVersionKind(kind)
	return u, nil
}

func normalized(fields map[string]any) (copied map[string]any, err error) {
	data, err := json.Marshal(fields)
	if err == nil {
		err = utiljson.Unmarshal(data, &copied)
	}
	return copied, err
}

const customGroup = "custom.invalid"

// kindOf reads a built-in kind off the Go type of the status, so that a type that
// embeds a Deployment is one too. Every kind with rules of its own is in a package
// named after its group. Other types get a group that has no rules.
func kindOf(obj runtime.Object) schema.GroupVersionKind {
	if t := shape.StatusType(obj); t != nil {
		kind := schema.GroupVersionKind{Version: path.Base(t.PkgPath()), Kind: strings.TrimSuffix(t.Name(), "Status")}
		switch group, builtIn := strings.CutPrefix(path.Dir(t.PkgPath()), "k8s.io/api/"); {
		case builtIn && group == "core":
			return kind
		case builtIn:
			kind.Group = group
			return kind
		case strings.HasPrefix(t.PkgPath(), "k8s.io/apiextensions-apiserver/"):
			kind.Group = "apiextensions.k8s.io"
			return kind
		}
	}
	return schema.GroupVersionKind{Group: customGroup, Version: "v1", Kind: reflect.TypeOf(obj).Elem().Name()}
}
