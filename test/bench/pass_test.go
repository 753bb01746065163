package bench

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway/conditions"
	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
	"github.com/headway/headway/storage"
	"github.com/headway/headway/test/internal/foreign"
)

// BenchmarkPass is a pass with two Once steps and an Ensure, in every store and form.
func BenchmarkPass(b *testing.B) {
	for _, situation := range []struct {
		name string
		time func(*testing.B, *rig)
	}{
		{"settled", timeSettled},
		{"failing", timeFailing},
		{"writing", func(b *testing.B, g *rig) { g.timeFirst(b, g.operator, copyButSpec, 3) }},
	} {
		for _, form := range forms {
			for _, store := range stores {
				b.Run(fmt.Sprintf("%s/%s/%s", situation.name, form, store.name), func(b *testing.B) {
					situation.time(b, &rig{form: form, store: store, specBytes: small})
				})
			}
		}
	}
	for _, store := range []store{
		{"backed", func(s *stub) progress.Store { return storage.Backed(inAnnotations.open(s), inMemory.open(s)) }},
		{"move", func(s *stub) progress.Store { return storage.Move(inAnnotations.open(s), inStatus.open(s)) }},
	} {
		b.Run("settled/typed/"+store.name, func(b *testing.B) { timeSettled(b, &rig{store: store, specBytes: small}) })
	}
}

func timeSettled(b *testing.B, g *rig) { g.timeIdle(b, g.operator, copyNothing, 1) }

func timeFailing(b *testing.B, g *rig) {
	g.down = true
	g.timeIdle(b, g.operator, copyNothing, 0)
}

// BenchmarkAdapter is the same pass through each adapter. The deep copy of the cached
// object is part of the client-go adapter, so here both pay for it.
func BenchmarkAdapter(b *testing.B) {
	for _, form := range forms {
		for _, adapter := range []string{"ctrlruntime", "clientgo"} {
			newRig := func() *rig { return &rig{form: form, clientGo: adapter == "clientgo", specBytes: small} }
			b.Run(fmt.Sprintf("settled/%s/%s", form, adapter), func(b *testing.B) {
				g := newRig()
				g.timeIdle(b, g.operator, copyAll, 1)
			})
			if form == typed {
				b.Run("writing/typed/"+adapter, func(b *testing.B) {
					g := newRig()
					g.timeFirst(b, g.operator, copyAll, 3)
				})
			}
		}
	}
}

// BenchmarkOwnConditionType is a settled pass as in BenchmarkPass, on a kind with cert-manager's conditions.
func BenchmarkOwnConditionType(b *testing.B) {
	g := &rig{stub: newStub(), store: inAnnotations}
	r := startAs[*foreign.CertManager](b, g, g.operator)
	key := g.stub.put(&foreign.CertManager{ObjectMeta: newWidget(0, 0).ObjectMeta})
	pass(b, r, key)
	pass(b, r, key)
	require.True(b, conditions.IsReady(g.stub.objects[key]))
	g.freeze(copyNothing)
	for b.Loop() {
		pass(b, r, key)
	}
	requireSilent(b, g.stub)
}

// BenchmarkLargeSpec is BenchmarkPass with the status store and a 100 KB spec.
func BenchmarkLargeSpec(b *testing.B) {
	b.Run("settled/unstructured", func(b *testing.B) { timeSettled(b, &rig{form: loose, specBytes: large}) })
	b.Run("failing/typed", func(b *testing.B) { timeFailing(b, &rig{specBytes: large}) })
	b.Run("writing/typed", func(b *testing.B) {
		g := &rig{specBytes: large}
		g.timeFirst(b, g.operator, copyButSpec, 3)
	})
}

// BenchmarkManyConditions is a settled pass whose body sets all but Ready.
func BenchmarkManyConditions(b *testing.B) {
	for _, form := range forms {
		for _, n := range conditionCounts {
			b.Run(fmt.Sprintf("%s/%d", form, n), func(b *testing.B) {
				g, conditionTypes := &rig{form: form}, names("Part", n-1)
				g.timeIdle(b, func(_ context.Context, _ *reconciler.Pass, obj client.Object) error {
					for _, conditionType := range conditionTypes {
						if _, err := conditions.Set(obj, conditions.FromError(conditionType, nil)); err != nil {
							return err
						}
						g.runs++
					}
					return nil
				}, copyNothing, n-1)
			})
		}
	}
}

var conditionCounts = []int{4, 64}

// BenchmarkLargeStatus is a pass over a ready object with 100 KB of status, in which
// the body changes nothing, or one number. The latter includes the stub's copy of it.
func BenchmarkLargeStatus(b *testing.B) {
	for _, form := range forms {
		for _, situation := range []struct {
			name   string
			depth  depth
			writes int64
		}{{"settled", copyNothing, 0}, {"writing", copyButSpec, 1}} {
			b.Run(fmt.Sprintf("%s/%s", situation.name, form), func(b *testing.B) {
				g, count := &rig{form: form}, int64(1)
				r := g.start(b, func(_ context.Context, _ *reconciler.Pass, obj client.Object) error { return setCount(obj, count) })
				w := newWidget(0, 0)
				w.Status.Details = filler(large)
				key := g.stub.put(form.of(b, w))
				pass(b, r, key)
				require.True(b, conditions.IsReady(g.stub.objects[key]))
				g.freeze(situation.depth)

				count += situation.writes
				for b.Loop() {
					pass(b, r, key)
				}
				require.Equal(b, situation.writes*int64(b.N), g.stub.writes.Load())
			})
		}
	}
}

func setCount(obj client.Object, count int64) error {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return unstructured.SetNestedField(u.Object, count, "status", "count")
	}
	obj.(*Widget).Status.Count = count
	return nil
}
