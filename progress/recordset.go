package progress

import (
	"maps"
	"slices"
	"sort"
	"strings"
)

// recordSet is the records of a run. It copies the stored ones only when asked for all.
type recordSet struct {
	sorted  []Record           // Never edited in place.
	changes map[string]*Record // Over sorted. A record with no state is a removal.
}

var noRecord Record

// get returns a record that must not be edited: the zero one for a step that has none.
func (s *recordSet) get(name string) *Record {
	if s.changes == nil && len(s.sorted) == 0 { // This much is inlined.
		return &noRecord
	}
	return s.lookUp(name)
}

func (s *recordSet) lookUp(name string) *Record {
	if rec, ok := s.changes[name]; ok {
		return rec
	}
	if i, ok := search(s.sorted, name); ok {
		return &s.sorted[i]
	}
	return &noRecord
}

// put stores a copy of rec. One with no state removes the record.
func (s *recordSet) put(name string, rec *Record) {
	if old := s.get(name); old.State == rec.State && (rec.State == "" || *old == *rec) {
		return
	}
	if s.changes == nil {
		s.changes = map[string]*Record{}
	}
	stored := *rec
	stored.Name, s.changes[name] = name, &stored
}

// putAll puts each record, and returns a function that takes that back.
func (s *recordSet) putAll(records []Record) (undo func()) {
	before := make([]*Record, len(records))
	for i := range records {
		before[i] = s.get(records[i].Name)
		s.put(records[i].Name, &records[i])
	}
	return func() {
		for i, rec := range slices.Backward(before) {
			s.put(records[i].Name, rec)
		}
	}
}

// all returns the records, sorted by name.
func (s *recordSet) all() []Record {
	if len(s.changes) == 0 {
		return s.sorted
	}
	merged, rest := make([]Record, 0, len(s.sorted)+len(s.changes)), s.sorted
	for _, name := range slices.Sorted(maps.Keys(s.changes)) {
		at, replaced := search(rest, name)
		merged = append(merged, rest[:at]...)
		if rest = rest[at:]; replaced {
			rest = rest[1:]
		}
		if rec := s.changes[name]; rec.State != "" {
			merged = append(merged, *rec)
		}
	}
	s.sorted, s.changes = append(merged, rest...), nil
	return s.sorted
}

// search is slices.BinarySearchFunc without its copy of each Record.
func search(records []Record, name string) (at int, found bool) {
	for end := len(records); at < end; {
		if middle := (at + end) / 2; records[middle].Name < name {
			at = middle + 1
		} else {
			end = middle
		}
	}
	return at, at < len(records) && records[at].Name == name
}

// below returns the records whose names start with prefix.
func below(records []Record, prefix string) []Record {
	start, _ := search(records, prefix)
	rest := records[start:]
	return rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Name, prefix) })]
}

// successesIn returns copies of the successes inside a step, as they are now. Like anyBelow, it misses records that are new.
func (s *recordSet) successesIn(name string) (successes []Record) {
	inside := below(s.sorted, name+"/")
	for i := range inside {
		if rec := s.get(inside[i].Name); rec.State == Succeeded {
			successes = append(successes, *rec)
		}
	}
	return successes
}

// anyBelow reports whether a record whose name starts with prefix passes the test. It misses those
// that were added since the last call of all.
func (s *recordSet) anyBelow(prefix string, test func(*Record) bool) bool {
	records := below(s.sorted, prefix)
	for i := range records {
		if test(s.get(records[i].Name)) {
			return true
		}
	}
	return false
}

// mayHave is a quick test for records whose names start with prefix.
func (s *recordSet) mayHave(prefix string) bool {
	return len(s.changes) > 0 || len(s.sorted) > 0 && s.hasStored(prefix)
}

func (s *recordSet) hasStored(prefix string) bool {
	at, _ := search(s.sorted, prefix)
	return at < len(s.sorted) && strings.HasPrefix(s.sorted[at].Name, prefix)
}
