package progress

import (
	"slices"
	"strings"
)

// Two keys may name one resource, so that a removal which succeeds late undoes the newer key. With "env=dev"
// and "env=prod" that is nearly certain, and the newer key waits. With "ann:reader" and "ann:admin" it is a guess,
// and the removal may even need the newer key. That one does not wait, and runs again afterwards.

// resourceOf returns what two keys share if they may name one resource. A key with more separators,
// such as a URL or an LDAP name, is no pair of a name and a value.
func resourceOf(key string) string {
	if end := strings.IndexAny(key, "=:"); end > 0 && !strings.Contains(key[end+1:], key[end:end+1]) && !strings.HasPrefix(key[end:], "://") {
		key = key[:end+1]
	}
	return strings.ToLower(strings.TrimSpace(key))
}

// notWaiting returns the members that need not wait for a removal, which is either unfinished or put off as
// doubtful. The error says what is waiting, if anything is.
func (g *group) notWaiting(members []member, leavers, doubtful []leaver) ([]member, *StepError) {
	busy, waits := map[string]string{}, (*StepError)(nil)
	for _, l := range leavers {
		if resource := resourceOf(l.key); !strings.HasSuffix(resource, ":") && g.run.records.get(l.name).InputDigest == leftInput {
			busy[resource] = l.name
		}
	}
	for _, l := range doubtful {
		busy[resourceOf(l.key)] = l.name
	}
	if doubtful != nil {
		waits = g.run.newStepError(g.name, waiting, "Waiting", subjectOf(g.name)+" has fewer keys than before", "it removes none while an earlier step is unfinished")
	}
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool {
		old, related := busy[resourceOf(m.key)]
		held := related && g.once && g.run.records.get(m.name).State != Succeeded
		if held && waits == nil {
			waits = g.run.newStepError(m.name, waiting, "Waiting", subjectOf(m.name)+" is waiting", subjectOf(old)+" seems to name the same resource, and is to be removed first")
		}
		return held
	})
	return members, waits
}

// repeatOvertaken voids the members that a late removal may have undone: those that name its resource, and have
// succeeded since its key left. A member with an ID is taken to have a resource of its own.
func (g *group) repeatOvertaken(members []member, late []leaver) {
	since := map[string]Timestamp{}
	for _, l := range late {
		if first, known := since[resourceOf(l.key)]; !known || l.since < first {
			since[resourceOf(l.key)] = l.since
		}
	}
	records := &g.run.records
	for i := range members {
		left, related := since[resourceOf(members[i].key)]
		own := records.get(members[i].name)
		before := own.State == Succeeded && own.LastSuccess != "" && own.LastSuccess < left
		if !related || before || own.InputDigest == leftInput || records.hasID(members[i].name) {
			continue
		}
		for _, rec := range append(records.successesIn(members[i].name), *own) {
			if rec.State == Succeeded {
				rec.redo(rec.InputDigest, Retry)
				records.put(rec.Name, &rec)
			}
		}
	}
}
