package progress

import "slices"

// nameSet is a set of step names. A pass with few steps makes no map.
type nameSet struct {
	first [4]string
	n     int
	rest  map[string]bool
}

func (s *nameSet) len() int { return s.n + len(s.rest) }

func (s *nameSet) has(name string) bool { return slices.Contains(s.first[:s.n], name) || s.rest[name] }

// add reports whether the name is new.
func (s *nameSet) add(name string) bool {
	switch n := len(s.rest); {
	case slices.Contains(s.first[:s.n], name):
		return false
	case s.n < len(s.first):
		s.first[s.n] = name
		s.n++
	case s.rest == nil:
		s.rest = map[string]bool{name: true}
	default:
		s.rest[name] = true
		return len(s.rest) > n
	}
	return true
}
