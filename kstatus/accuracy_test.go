package kstatus_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// docs/conditions.md gives these figures.
func TestAccuracyOnOtherProjects(t *testing.T) {
	data, err := os.ReadFile("testdata/children.txt")
	require.NoError(t, err)
	counts := map[string]int{}
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Split(line, "|")
		u := child(t, columns[1], columns[2], "status: "+columns[3])
		var list []any
		for _, c := range strings.Fields(columns[4]) {
			name, status, _ := strings.Cut(c, "=")
			list = append(list, map[string]any{"type": name, "status": status})
		}
		require.NoError(t, unstructured.SetNestedSlice(u.Object, list, "status", "conditions"))
		outcome, _, _ := strings.Cut(outcomeOf(u), ":")
		counts[columns[0]+" "+outcome]++
	}
	assert.Equal(t, map[string]int{"H done": 19, "H waiting": 7, "U done": 1, "U waiting": 25, "U failed": 1}, counts)
}
