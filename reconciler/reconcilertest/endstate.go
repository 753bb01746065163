package reconcilertest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/headway/headway/kstatus"
	"github.com/headway/headway/progress"
)

// end is how a run of a scenario ended.
type end struct {
	Sims  []simEnd
	World any
}

// simEnd is what a server holds, without what a fault may rightly change.
type simEnd struct {
	Objects map[string]fields
	Steps   map[string]progress.State
	// Children are by kind and name.
	Children map[string]map[string]fields
	// Disturbs is set if a SpecEdit does more than move the generation.
	Disturbs bool
}

func (s *simulation[T]) endState() simEnd {
	e := simEnd{map[string]fields{}, map[string]progress.State{}, map[string]map[string]fields{}, s.config.Disturb != nil}
	alike := map[id][]fields{}
	for _, h := range s.server.all {
		if h.live == nil {
			continue
		}
		state := s.lasting(h.live.Object)
		for path, value := range state {
			if text, ok := value.(string); ok {
				state[path] = withoutIssued(text)
			}
		}
		at := h.id
		at.key.Name = withoutIssued(at.key.Name)
		alike[at] = append(alike[at], state)
		if s.reconciles(h) {
			verdict, _ := kstatus.Of(h.live)
			state["verdict"] = verdict.Status
			ledger, _ := s.records(h) // Records that cannot be read show in the conditions.
			for _, rec := range ledger.Steps {
				if !rec.IsNote() {
					e.Steps[at.String()+" "+withoutIssued(rec.Name)] = rec.State
				}
			}
		}
	}
	for at, states := range alike {
		byName := e.Objects
		if kind := at.kind.GroupKind().String(); at.kind != s.kind() {
			if e.Children[kind] == nil {
				e.Children[kind] = map[string]fields{}
			}
			byName = e.Children[kind]
		}
		slices.SortFunc(states, func(a, b fields) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		byName[at.String()] = states[0]
		for i, state := range states[1:] {
			byName[fmt.Sprintf("%s (%d)", at, i+2)] = state
		}
	}
	return e
}

// withoutIssued blanks UIDs and generated names, which count up with every try.
func withoutIssued(text string) string {
	if !strings.Contains(text, uidMiddle) && !strings.Contains(text, "zz") {
		return text
	}
	return issuedText.ReplaceAllString(text, "*")
}

// baseline is the ends of two runs without faults. What differs between their
// children, such as a random password, is not compared.
type baseline struct {
	calm, again end
	// These run the scenario with other resource versions, and with other generations
	// too. That shows what the controller derives from those numbers.
	otherVersions, otherGenerations func() end
}

var exportAll = cmp.Exporter(func(reflect.Type) bool { return true })

// diff returns how a run with the faults ended differently, or nothing.
func (b baseline) diff(got end, faults schedule) string {
	if reflect.DeepEqual(b.calm, got) {
		return ""
	}
	want, got := b.comparable(b.calm, faults), b.comparable(got, faults)
	if cmp.Equal(want, got, exportAll, cmpopts.EquateEmpty()) {
		return ""
	}
	other := b.otherVersions
	if faults.has(SpecEdit) {
		other = b.otherGenerations
	}
	shifted := b.comparable(other(), faults)
	return cmp.Diff(want.withoutDerived(want, shifted), got.withoutDerived(want, shifted), exportAll, cmpopts.EquateEmpty())
}

// withoutDerived leaves out the fields that differ between a run and a shifted one,
// and the kinds of children whose names do.
func (e end) withoutDerived(calm, shifted end) end {
	e.Sims = slices.Clone(e.Sims)
	for i := range min(len(e.Sims), len(calm.Sims), len(shifted.Sims)) {
		sim, a, b := &e.Sims[i], calm.Sims[i], shifted.Sims[i]
		if !maps.EqualFunc(a.Objects, b.Objects, func(x, y fields) bool { return x["verdict"] == y["verdict"] }) {
			continue // The controller goes another way, so its fields say nothing about this one.
		}
		children := map[string]map[string]fields{}
		for kind, byName := range sim.Children {
			if sameNames(a.Children[kind], b.Children[kind]) {
				children[kind] = agreed(byName, a.Children[kind], b.Children[kind])
			}
		}
		sim.Objects, sim.Children = agreed(sim.Objects, a.Objects, b.Objects), children
	}
	return e
}

func (b baseline) comparable(e end, faults schedule) end {
	e.Sims = slices.Clone(e.Sims)
	for i := range min(len(e.Sims), len(b.calm.Sims), len(b.again.Sims)) {
		sim := &e.Sims[i]
		sim.Children = steady(sim.Children, b.calm.Sims[i].Children, b.again.Sims[i].Children)
		if faults.has(SpecEdit) && !sim.Disturbs {
			sim.Children = nil // A child may be named or marked after the generation.
		}
		if faults.has(MissedState) {
			sim.Steps = nil // A step for the missed state leaves no record.
		}
	}
	return e
}

// steady returns the children without what differs between a and b. Of a kind with
// random names, that leaves the number.
func steady(children, a, b map[string]map[string]fields) map[string]map[string]fields {
	result := map[string]map[string]fields{}
	for kind, byName := range children {
		result[kind] = map[string]fields{"all": {"count": len(byName)}}
		if sameNames(a[kind], b[kind]) {
			result[kind] = agreed(byName, a[kind], b[kind])
		}
	}
	return result
}

func sameNames(a, b map[string]fields) bool {
	return maps.EqualFunc(a, b, func(_, _ fields) bool { return true })
}

// agreed returns the objects without the fields that differ between a and b.
func agreed(objects, a, b map[string]fields) map[string]fields {
	result := map[string]fields{}
	for name, state := range objects {
		result[name] = maps.Clone(state)
		maps.DeleteFunc(result[name], func(path string, _ any) bool { return a[name][path] != b[name][path] })
	}
	return result
}
