package reconciler_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/internal/testapi"
	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/reconciler/reconcilertest"
	"github.com/headway/headway/retry"
	"github.com/headway/headway/storage"
)

func TestOutageRerunsNoFinishedStep(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.start(f.provisions)
		f.refuse(patchStatus, errDown)
		f.Advance(time.Minute)
		assert.Equal(t, map[string]int{"create": 1}, f.calls, "no step runs while a success is unsaved")
		assert.Equal(t, []string{"Warning SaveFailed writing the status: the server is down"}, f.events)

		f.Intercept(nil)
		assert.Equal(t, "id-small", f.Settle().Status.ID)
		assert.Equal(t, 1, f.calls["create"])
		f.expect(kstatus.Current)
	})
}

func TestHeldOutcomeIsSavedFirst(t *testing.T) {
	f := newFixture(t).failing("a", errBoom)
	f.start(f.ensures)
	f.atCall(patchStatus, 1, func() error { return errDown })
	f.Advance(500 * time.Millisecond)
	assert.Equal(t, 1, f.calls["a"])
	assert.Equal(t, []call{patchStatus, patchStatus}, f.Requests())
	f.expect(kstatus.InProgress, "attempt 1")
}

func TestHeldOutcomeBlocksNeitherANewGenerationNorCleanup(t *testing.T) {
	f := newFixture(t).withCleanup()
	f.start(f.ensures)
	f.refuse(patchStatus, errForbidden)
	f.Advance(time.Minute)
	assert.Equal(t, 1, f.calls["a"])
	assert.Contains(t, f.events[0], "the controller needs the right to patch Widget.test.example.com/status")
	f.Edit(recolor)
	f.Advance(time.Minute)
	assert.Equal(t, 2, f.calls["a"])
	f.Delete()
	assert.Nil(t, f.Settle())
}

func TestRefusedValueIsNamedAndASpecFixRecovers(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.admit = func(w widget) error {
			if w.Status.ID == "id-huge" {
				return invalid("status.id", w.Status.ID)
			}
			return nil
		}
		f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
			w.Status.Count = 3
			return f.provisions(ctx, p, w)
		}, resize("huge"))
		w := f.Advance(time.Hour)
		f.expect(kstatus.Failed, "the API server refused status.id (FieldValueNotSupported)")
		assert.NotContains(t, f.condition("Ready").Message, "huge")
		assert.Equal(t, int64(3), w.Status.Count, "the other fields are saved")
		assert.Empty(t, f.record("create").State, "a step is not done while its output is lost")
		assert.Equal(t, 1, f.calls["create"])
		assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Failed}, f.verdicts())

		f.Edit(resize("large"))
		assert.Equal(t, "id-large", f.Settle().Status.ID)
		f.expect(kstatus.Current)
	})
}

func TestPrunedFieldIsNamedAndAFixedCRDRecovers(t *testing.T) {
	eachStore(t, allStores, func(t *testing.T, f *fixture) {
		f.admit = func(w widget) error {
			if w.Status.ID == "" {
				return nil
			}
			return pruned("status.id")
		}
		f.start(f.provisions).Advance(time.Hour)
		f.expect(kstatus.Failed, "would prune status.id: regenerate the CRD")
		f.Edit(recolor)
		f.Advance(time.Hour)
		assert.NotContains(t, strings.Join(f.events, "")+f.log.String(), "the whole object")

		f.admit = nil
		assert.Equal(t, "id-small", f.Advance(5*time.Minute).Status.ID)
		f.expect(kstatus.Current)
		assert.Equal(t, 1, f.calls["create"])
	})
}

func TestOtherRefusalsAreNamed(t *testing.T) {
	for want, refusal := range map[string]error{
		"too large":            apierrors.NewRequestEntityTooLargeError("limit"),
		"as too large":         apierrors.NewInternalError(errors.New("etcdserver: request is too large")),
		"a part of the status": apierrors.NewBadRequest("quoting the value"),
		"not on Fridays":       denied(403, "not on Fridays"),
	} {
		f := newFixture(t)
		f.admit = func(w widget) error {
			if w.Status.ID != "" {
				return refusal
			}
			return nil
		}
		f.start(f.provisions).Advance(time.Minute)
		f.expect(kstatus.Failed, want)
	}
}

func TestStatusThatCannotBeEncodedIsNamed(t *testing.T) {
	type loose = *unstructured.Unstructured
	s := reconcilertest.New(t, reconcilertest.Config[loose]{Options: func(*reconcilertest.Sim[loose]) reconciler.Options[loose] {
		return reconciler.Options[loose]{
			Name: name, Kind: testapi.WidgetKind, Store: storage.Status(),
			Reconcile: func(_ context.Context, _ *reconciler.Pass, u loose) error {
				return unstructured.SetNestedField(u.Object, math.Inf(1), "status", "ratio")
			},
		}
	}})
	u := &unstructured.Unstructured{}
	u.SetName("w")
	s.Create(u)
	verdict, err := kstatus.Of(s.Advance(time.Minute))
	require.NoError(t, err)
	assert.Equal(t, kstatus.Failed, verdict.Status)
	assert.Contains(t, verdict.Message, "cannot be encoded")
}

func TestMissingStatusSubresourceIsNamed(t *testing.T) {
	f := newFixture(t)
	f.start(f.provisions)
	f.refuse(patchStatus, apierrors.NewNotFound(schema.GroupResource{}, "w"))
	f.Advance(time.Hour)
	require.Len(t, f.events, 1)
	assert.Contains(t, f.events[0], "+kubebuilder:subresource:status")
	assert.Equal(t, 1, f.calls["create"])
	assert.Less(t, f.writes(), 25)
}

func TestStoreThatCannotBeWrittenIsNamedWithoutFlapping(t *testing.T) {
	for _, tc := range []struct {
		store   storeMaker
		refused call
		fix     string
	}{
		{inConfigMap, call{Verb: "create", Target: "ConfigMap"}, "needs get, create, patch and delete on configmaps"},
		{inConfigMap, call{Verb: "get", Target: "ConfigMap"}, "needs get, create, patch and delete on configmaps"},
		{inAnnotations, patchObject, "needs the right to patch Widget.test.example.com"},
	} {
		t.Run(tc.refused.String(), func(t *testing.T) {
			f := &fixture{t: t, store: tc.store}
			f.start(f.provisions)
			f.refuse(tc.refused, errForbidden)
			f.Advance(time.Hour)
			f.expect(kstatus.InProgress, tc.fix)
			assert.LessOrEqual(t, strings.Count(f.Timeline().String(), "status written"), 2)
			f.Intercept(nil)
			f.Settle()
			f.expect(kstatus.Current)
			assert.Equal(t, 1, f.calls["create"])
		})
	}
}

func TestBriefTroubleWithTheStoreKeepsTheVerdict(t *testing.T) {
	f := &fixture{t: t, store: inConfigMap}
	f.start(f.provisions).Settle()
	f.refuse(call{Verb: "get", Target: "ConfigMap"}, errDown)
	f.Restart()
	f.Advance(time.Second)
	f.expect(kstatus.Current)
	f.Advance(2 * time.Second)
	f.expect(kstatus.InProgress, "the server is down")
}

func TestDamagedRecordsStallAndAreLeftAlone(t *testing.T) {
	for damage, want := range map[string]string{
		`{"version":1,"steps":[`:    "are corrupt",
		`{"version":2,"steps":"?"}`: "format version 2",
	} {
		f := (&fixture{t: t, store: inAnnotations}).withCleanup()
		f.start(f.provisions).Settle()
		f.Edit(annotate(recordsKey, damage))
		assert.Equal(t, damage, f.Advance(time.Hour).Annotations[recordsKey])
		f.expect(kstatus.Failed, "the annotation "+recordsKey, want, "remove them")
		assert.Equal(t, 1, f.calls["create"])

		f.fail["cleanup"] = errBoom
		f.Delete()
		assert.Equal(t, damage, f.Advance(3 * time.Second).Annotations[recordsKey])
		assert.Equal(t, 3, f.calls["cleanup"], "cleanup backs off, with its records in memory")
		f.fail["cleanup"] = nil
		assert.Nil(t, f.Settle())
	}
}

func TestFullAnnotationsStallAndDoNotBlockDeletion(t *testing.T) {
	f := (&fixture{t: t, store: inAnnotations}).withCleanup()
	f.start(f.provisions, annotate("filler", strings.Repeat("x", 262_100))).Advance(time.Hour)
	f.expect(kstatus.Failed, "do not fit", "remove other annotations")
	assert.Equal(t, 1, f.calls["create"])

	f.fail["cleanup"] = errBoom
	f.Delete()
	f.Advance(3 * time.Second)
	assert.Contains(t, f.condition("Reconciling").Message, "cleanup failed on attempt 3")
	f.fail["cleanup"] = nil
	assert.Nil(t, f.Settle())
}

func TestFreeingAnnotationsLosesNothing(t *testing.T) {
	f := &fixture{t: t, store: inAnnotations}
	f.start(f.provisions, annotate("filler", strings.Repeat("x", 262_100))).Advance(0)
	f.Edit(annotate("filler", ""))
	assert.Equal(t, "id-small", f.Settle().Status.ID)
	f.Restart()
	f.Settle()
	assert.Equal(t, 1, f.calls["create"])
	f.expect(kstatus.Current)
}

func denied(code int32, why string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: `admission webhook "x" denied the request: ` + why}}
}

func TestWebhooksOwnFailureIsNoRefusal(t *testing.T) {
	for _, code := range []int32{429, 500} {
		f := newFixture(t)
		f.start(f.plain)
		f.atCall(patchStatus, 1, func() error { return denied(code, "cache not synced") })
		f.Settle()
		assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current}, f.verdicts())
	}
}

func TestSlowStepIsNotLeftRunningByARefusal(t *testing.T) {
	f := newFixture(t)
	f.admit = func(w widget) error {
		if w.Status.Size != "" {
			return invalid("status.size", w.Status.Size)
		}
		return nil
	}
	f.start(func(ctx context.Context, p *reconciler.Pass, w widget) error {
		w.Status.Size = "huge"
		return p.Ensure(ctx, "a", f.step("a"), progress.Slow())
	}).Advance(0)
	assert.Empty(t, f.Records().Steps)
}

func TestOutageDoesNotStallRecordsThatFitWhenHealthy(t *testing.T) {
	f := (&fixture{t: t, store: inAnnotations}).failing("member", errors.New("dial tcp: connection refused"))
	f.start(f.members(900)).Advance(time.Second)
	f.expect(kstatus.InProgress, "connection refused", "do not fit")
	assert.Equal(t, 2*900, f.calls["member"])
	f.failing("member", nil).Settle()
	assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current}, f.verdicts())
}

func TestThousandsOfFailingKeysShowTheirError(t *testing.T) {
	f := newFixture(t).failing("member", errors.New("dial tcp 192.0.2.1:443: connection refused"))
	f.start(f.members(4000)).Advance(0)
	f.expect(kstatus.InProgress, "connection refused")
	assert.Contains(t, f.condition("Ready").Message, "connection refused")
	assert.NotEqual(t, "RecordsTooLarge", f.condition("Ready").Reason)
	assert.Equal(t, 4000, f.calls["member"])
	f.failing("member", nil).Settle()
	f.expect(kstatus.Current)
}

func TestFailedCheckpointIsSavedWithItsVerdict(t *testing.T) {
	f := newFixture(t)
	f.admit = func(w widget) error {
		assert.Equal(t, int64(1), w.Status.ObservedGeneration)
		return nil
	}
	f.start(f.provisions)
	f.atCall(patchStatus, 1, func() error { return errDown })
	f.Settle()
	f.expect(kstatus.Current)
}

func TestFailingAcknowledgementLeavesTheBackoffAlone(t *testing.T) {
	f := newFixture(t).failing("a", errBoom)
	f.opts.Policy = retry.Policy{Delay: time.Second, MaxDelay: time.Second}
	f.start(f.ensures, annotate(retryKey, "1"))
	f.refuse(patchObject, errForbidden)
	f.Advance(time.Minute)
	assert.Equal(t, 61, f.calls["a"])
	assert.Contains(t, f.log.String(), "needs the right to patch")
}

func TestAnnouncementThatLandsUnacknowledgedCostsNoAttempt(t *testing.T) {
	for _, cache := range []error{nil, reconcilertest.StaleRead} {
		f := newFixture(t)
		f.opts.Policy = retry.Policy{MaxAttempts: 1}
		f.start(func(ctx context.Context, p *reconciler.Pass, _ widget) error {
			return p.Once(ctx, "migrate", f.step("migrate"), progress.Slow())
		})
		f.atCall(patchStatus, 1, func() error {
			f.atCall(cacheRead, 1, func() error { return cache })
			return reconcilertest.Timeout
		})
		f.Settle()
		assert.Equal(t, 1, f.calls["migrate"])
		assert.Equal(t, []kstatus.Status{kstatus.InProgress, kstatus.Current}, f.verdicts())
	}
}
