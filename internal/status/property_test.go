package status_test

import (
	"encoding/json"
	"flag"
	"log"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/status"
)

// TestMain sets defaults that repeat. Flags on the command line override them.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}

type object = map[string]any

// There are few keys and values, so that two statuses often have some in common.
var (
	keys    = rapid.SampledFrom([]string{"a", "b", "<c/~>"})
	scalars = rapid.SampledFrom([]any{int64(0), int64(1 << 60), int64(1<<60 + 1), 0.5, "", "<é>", true})
)

func values(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return scalars
	}
	inner := values(depth - 1)
	return rapid.OneOf(scalars, rapid.SliceOfN(inner, 0, 2).AsAny(), rapid.MapOfN(keys, inner, 0, 3).AsAny())
}

var (
	authorsFields = rapid.MapOfN(keys, values(3), 0, 3)
	// A model keeps conditions by type, as their order means nothing here.
	conditionModels = rapid.MapOfN(rapid.SampledFrom([]string{"A", "B", "C"}), rapid.IntRange(0, 1), 0, 3)
)

func encode(t *rapid.T, fields object, conditions map[string]int) string {
	status := maps.Clone(fields)
	var list []object
	for _, name := range rapid.Permutation([]string{"A", "B", "C"}).Draw(t, "order") {
		if value, ok := conditions[name]; ok {
			list = append(list, object{"type": name, "value": value})
		}
	}
	if list != nil {
		status["conditions"] = list
	}
	data, err := json.Marshal(status)
	require.NoError(t, err)
	return string(data)
}

func decode(t *rapid.T, status string) (fields object, conditions map[string]int) {
	require.NoError(t, utiljson.Unmarshal([]byte(status), &fields))
	list, _ := fields["conditions"].([]any)
	delete(fields, "conditions")
	conditions = map[string]int{}
	for _, c := range list {
		conditions[c.(object)["type"].(string)] = int(c.(object)["value"].(int64))
	}
	require.Len(t, list, len(conditions), "a type appears twice")
	return fields, conditions
}

// merge is what a server does with a merge patch.
func merge(target, patch any) any {
	changes, ok := patch.(object)
	if !ok {
		return patch
	}
	old, _ := target.(object)
	merged := object{}
	maps.Copy(merged, old)
	for key, change := range changes {
		if merged[key] = merge(old[key], change); change == nil {
			delete(merged, key)
		}
	}
	return merged
}

func TestPatchTurnsOneStatusIntoTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := authorsFields.Draw(t, "before"), authorsFields.Draw(t, "after")
		patch := patchBetween(t, encode(t, before, nil), encode(t, after, nil), status.PatchOptions{})
		changes, _ := decode(t, marshal(t, patch.Merge))
		require.Equal(t, after, merge(before, changes))
	})
}

func TestApplyMakesOurChangesAndKeepsAllOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var fields [3]object
		var conditions [3]map[string]int
		var statuses [3]string
		const before, after, theirs = 0, 1, 2
		for i := range statuses {
			fields[i], conditions[i] = authorsFields.Draw(t, "fields"), conditionModels.Draw(t, "conditions")
			statuses[i] = encode(t, fields[i], conditions[i])
		}
		d := between(t, statuses[before], statuses[after])

		gotFields, gotConditions := decode(t, apply(t, d, statuses[before], false))
		require.Equal(t, fields[after], gotFields)
		require.Equal(t, conditions[after], gotConditions)

		yield := rapid.Bool().Draw(t, "yield")
		merged := apply(t, d, statuses[theirs], yield)
		gotFields, gotConditions = decode(t, merged)
		requireMerged(t, yield, fields[before], fields[after], fields[theirs], gotFields)
		for _, name := range []string{"A", "B", "C"} {
			state := func(m map[string]int) [2]any { value, ok := m[name]; return [2]any{value, ok} }
			want := state(conditions[after])
			if old := state(conditions[before]); old == want || yield && old != state(conditions[theirs]) {
				want = state(conditions[theirs])
			}
			require.Equal(t, want, state(gotConditions), name)
		}
		require.True(t, between(t, merged, apply(t, d, merged, yield)).Empty(), "applying it again changed something")
	})
}

// requireMerged wants their value wherever we changed nothing or yield to their
// change, and ours elsewhere.
func requireMerged(t *rapid.T, yield bool, before, after, theirs, got object) {
	for _, key := range []string{"a", "b", "<c/~>"} {
		old, oldIsObject := before[key].(object)
		ours, oursIsObject := after[key].(object)
		their, theirsIsObject := theirs[key].(object)
		yields := yield && !reflect.DeepEqual(before[key], theirs[key])
		switch {
		case reflect.DeepEqual(before[key], after[key]):
			require.Equal(t, theirs[key], got[key], key)
		case !reflect.DeepEqual(before[key], theirs[key]) && areLists(before[key], after[key], theirs[key]):
			requireItemsMerged(t, yield, before[key], after[key], theirs[key], got[key])
		case after[key] == nil && oldIsObject && theirsIsObject: // What they added stays.
			left, _ := got[key].(object)
			requireMerged(t, yield, old, nil, their, left)
		case oursIsObject && oldIsObject && !yields, oursIsObject && theirsIsObject && (oldIsObject || before[key] == nil):
			require.IsType(t, object{}, got[key], key)
			requireMerged(t, yield, old, ours, their, got[key].(object))
		case yields:
			require.Equal(t, theirs[key], got[key], key)
		case oursIsObject:
			require.Equal(t, merge(their, ours), got[key], key)
		default:
			require.Equal(t, after[key], got[key], key)
		}
	}
}

func areLists(values ...any) bool {
	return !slices.ContainsFunc(values, func(value any) bool { _, ok := value.([]any); return !ok && value != nil })
}

// requireItemsMerged wants every item that we added, and no item from nowhere.
func requireItemsMerged(t *rapid.T, yield bool, before, after, theirs, got any) {
	has := func(list, item any) bool {
		items, _ := list.([]any)
		return slices.ContainsFunc(items, func(other any) bool { return reflect.DeepEqual(item, other) })
	}
	ours, _ := after.([]any)
	for _, item := range ours {
		require.True(t, yield || has(before, item) || has(got, item), "our item %v is lost", item)
	}
	merged, _ := got.([]any)
	for _, item := range merged {
		require.True(t, has(after, item) || has(theirs, item), "the item %v is nobody's", item)
	}
}
