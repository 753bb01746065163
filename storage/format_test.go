package storage_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/storage"
)

// version1 is what each file in testdata/records/v1 holds, but for those named optional.
var version1 = progress.Ledger{Version: 1, Object: "Widget.test.example.com/ns/w", UID: "uid-1", Steps: []progress.Record{
	{Name: "(reconcile)", State: progress.Failed, Attempts: 1, Reason: "TerminalError", Message: `size "<huge>" & über`,
		Started: "2030-01-02T03:04:05.000Z", Nested: true, Generation: 3, SpecDigest: "5f1d0c7be2a94836d0b1c2e7"},
	{Name: "create", State: progress.Succeeded, LastSuccess: "2030-01-01T00:00:00.250Z", InputDigest: "000000000000000000000012",
		KeptInput: `["eu",2]`, Result: `{"id":"b-1"}`},
	{Name: "dns", State: progress.Waiting, Reason: "NotFound", Started: "2030-01-02T03:04:05.000Z", WaitingSince: "2030-01-02T03:04:06.000Z",
		Cause: progress.Recreated, Generation: 3, SpecDigest: "5f1d0c7be2a94836d0b1c2e7"},
	{Name: "migrate", State: progress.Running, Attempts: 2, NextAttempt: "2030-01-02T03:04:09.000Z", Started: "2030-01-02T03:04:05.000Z",
		Cause: progress.Retry, Interrupted: true, Generation: 3, SpecDigest: "5f1d0c7be2a94836d0b1c2e7", RetryDigest: "6b86b273ff34fce19d6b804e"},
	{Name: "policy", State: progress.Pending, LastSuccess: "2030-01-01T00:00:01.000Z", Cause: progress.InputChanged, InputDigest: "9c56cc51b374c3ba189210d5"},
	{Name: "rotate", State: progress.Retrying, Attempts: 4, Reason: "TooManyRequests", Message: "slow down", NextAttempt: "2030-01-02T03:05:00.123Z",
		Started: "2030-01-02T03:04:05.000Z", LastSuccess: "2030-01-01T03:04:05.000Z", Cause: progress.Interval, Generation: 3, SpecDigest: "5f1d0c7be2a94836d0b1c2e7"},
	{Name: "users/ann%2Fops", State: progress.Exhausted, Attempts: 5, Reason: "AttemptsExhausted", Message: "connection refused",
		Started: "2030-01-02T03:04:05.000Z", Generation: 3, SpecDigest: "5f1d0c7be2a94836d0b1c2e7"},
}}

// optional has the fields that only keys, operations and removal write.
var optional = progress.Ledger{Version: 1, Object: version1.Object, UID: version1.UID, Steps: []progress.Record{
	{Name: "create", State: progress.Running, Round: 3, Starting: "0b0e0a4c-7f3d-4e21-9a55-6c1d2e3f4a5b", FailedToken: `"op-1"`},
	{Name: "resize", State: progress.Waiting, Round: 1, Token: `{"id":"op-2"}`},
	{Name: "users/6b86b273ff34fce19d6b804e", State: progress.Succeeded, BaseRound: 2, Operation: true, Key: "ann%2Fops", Removable: true},
}}

func golden[T any](t testing.TB, file string) *T {
	data, err := os.ReadFile(filepath.Join("..", "testdata", "records", "v1", file))
	require.NoError(t, err)
	obj := new(T)
	require.NoError(t, yaml.UnmarshalStrict(data, obj))
	return obj
}

func requireVersion1(t *testing.T, store progress.Store, obj progress.Object) {
	l, err := progress.Read(t.Context(), store, subjectOf(obj))
	require.NoError(t, err)
	require.Equal(t, version1, l)
}

func TestVersion1UsesEveryField(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[progress.Record]()) {
		used := func(rec progress.Record) bool { return !reflect.ValueOf(rec).FieldByIndex(field.Index).IsZero() }
		assert.True(t, slices.ContainsFunc(slices.Concat(version1.Steps, optional.Steps), used), "no golden record has %s", field.Name)
	}
}

func TestVersion1OnTheObjectIsReadAndReproduced(t *testing.T) {
	for file, store := range map[string]progress.Store{"status.yaml": storage.Status(), "annotation.yaml": storage.Annotations()} {
		t.Run(file, func(t *testing.T) {
			typed, loose := newWidget("w"), looseWidget(map[string]any{})
			typed.SetGroupVersionKind(testapi.WidgetKind)
			loose.SetGroupVersionKind(testapi.WidgetKind)
			loose.SetGeneration(1)
			for written, want := range map[progress.Object]progress.Object{typed: golden[testapi.Widget](t, file), loose: golden[unstructured.Unstructured](t, file)} {
				requireVersion1(t, store, want)
				writeLedger(t, store, subjectOf(written), version1)
				assert.Equal(t, want, written)
			}
		})
	}
}

func TestOptionalFieldsAreReadAndReproduced(t *testing.T) {
	for file, store := range map[string]progress.Store{"optional-status.yaml": storage.Status(), "optional-annotation.yaml": storage.Annotations()} {
		written := newWidget("w")
		written.SetGroupVersionKind(testapi.WidgetKind)
		writeLedger(t, store, subjectOf(written), optional)
		want := golden[testapi.Widget](t, file)
		assert.Equal(t, want, written, file)
		read, err := progress.Read(t.Context(), store, subjectOf(want))
		require.NoError(t, err)
		assert.Equal(t, optional, read, file)
	}
}

func TestVersion1InAConfigMapIsReadAndReproduced(t *testing.T) {
	want, srv := golden[corev1.ConfigMap](t, "configmap.yaml"), newServer()
	want.Kind, want.APIVersion = "", ""
	_, err := srv.put(want)
	require.NoError(t, err)
	requireVersion1(t, srv.store(), newWidget("w"))

	srv = newServer()
	writeLedger(t, srv.store(), subjectOf(newWidget("w")), version1)
	assert.Equal(t, want, srv.only())
}

// A release that changed one of these would lose every record that is stored.
func TestPlacesArePartOfTheFormat(t *testing.T) {
	configMap, longKind := newServer().store(), subjectOf(newWidget("w"))
	longKind.Kind.Kind = strings.Repeat("Long", 15)
	role := byName(newWidget("system:Node." + strings.Repeat("x", 80)))
	role.Object.SetNamespace("")
	assert.Equal(t, []string{
		`status.progress["widgets.example.com"]`,
		"the annotation widgets.example.com/widget-progress",
		"the annotation widgets.example.com/longlonglonglonglonglonglonglonglonglo-f5c9a072cc7bba17af1f2277",
		"the ConfigMap ns/progress-widget-w-cda4c9c50f902ede12d287b7",
		"the ConfigMap ns/progress-widget-w-4a5bb0c87b458444b2b3f316",
		"the ConfigMap operator/progress-widget-system-node-" + strings.Repeat("x", 45) + "-6493cf941ef8e4994087f910",
	}, []string{
		storage.Status().Place(longKind),
		storage.Annotations().Place(role),
		storage.Annotations().Place(longKind),
		configMap.Place(subjectOf(newWidget("w"))),
		configMap.Place(byName(newWidget("w"))),
		configMap.Place(role),
	})
}
