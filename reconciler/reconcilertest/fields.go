package reconcilertest

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// fields has the plain values in a piece of JSON by their paths, such as "spec.replicas".
type fields map[string]any

func (f fields) with(path []string, value any) fields {
	if f == nil {
		f = fields{}
	}
	f[strings.Join(path, ".")] = value
	return f
}

// walk visits the plain values. Conditions go by their type, and other lists by index.
func walk(path []string, value any, visit func(path []string, value any)) {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range v {
			walk(append(path, key), item, visit)
		}
	case []any:
		for i, item := range v {
			key := strconv.Itoa(i)
			if c, ok := item.(map[string]any); ok && isConditions(path) {
				key = fmt.Sprint(c["type"])
			}
			walk(append(path, key), item, visit)
		}
	default:
		visit(path, value)
	}
}

func isConditions(path []string) bool {
	return len(path) == 2 && path[0] == "status" && path[1] == "conditions"
}

// lasting returns an object's fields without those that differ from one run to the
// next: versions, generations, times, records and the messages of conditions.
func (s *simulation[T]) lasting(object map[string]any) fields {
	all := fields{}
	walk(make([]string, 0, 16), object, func(path []string, value any) {
		if s.varies(path) {
			return
		}
		if text, ok := value.(string); ok && isTime(text) {
			value = "a time"
		}
		all.with(path, value)
	})
	return all
}

func (s *simulation[T]) varies(path []string) bool {
	if len(path) < 2 {
		return path[0] == "apiVersion" || path[0] == "kind"
	}
	switch part, name := path[0], path[1]; {
	case part == "metadata" && name == "annotations":
		return s.isProgressKey(path[len(path)-1])
	case part == "metadata":
		return name != "labels" && name != "finalizers" && name != "ownerReferences" && name != "deletionTimestamp"
	case isConditions(path[:2]) && len(path) > 3:
		return path[3] != "status" && path[3] != "reason"
	case part == "status":
		return name == "observedGeneration" || name == "progress" && len(path) > 2 && path[2] == s.process.opts.Name
	}
	return false
}

func isTime(text string) bool {
	if len(text) < len("2006-01-02T15:04:05Z") || text[10] != 'T' {
		return false
	}
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}
