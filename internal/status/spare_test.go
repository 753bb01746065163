package status

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutValuesSparesAllButTheNamed(t *testing.T) {
	for _, c := range []struct {
		path                string
		before, after, want any
	}{
		{"f.bad", nil, object{"bad": "x", "good": "y"}, object{"good": "y"}},
		{"f[bad]", object{"bad": "old"}, object{"bad": "x", "good": "y"}, object{"bad": "old", "good": "y"}},
		{"f[0]", []any{"z"}, []any{"bad", "good", "z"}, []any{"good", "z"}},
		{"f[1].name", nil, []any{"good", object{"name": "bad"}}, []any{"good"}},
		{"f[0]", []any{"changed"}, []any{"bad", "good"}, []any{"changed"}},
	} {
		all := Change{object{"f": c.before}, object{"f": c.after}}
		kept := all.WithoutValues([]string{c.path})
		assert.Equal(t, object{"f": c.want}, mergeObjects(kept.before, kept.after, all.before, false), c.path)
		assert.True(t, all.Loses(kept)(all), c.path)
		assert.False(t, all.Loses(kept)(kept), c.path)
	}
}
