package reconcilertest

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// trial is one run of a scenario, and the scenario's TB.
type trial struct {
	schedule schedule
	offsets  offsets
	applies  applies // Shared by all runs.
	calls    []site
	sims     []triedSim
	errors   []string
	end      end
}

// triedSim is a simulation of any type.
type triedSim interface {
	endState() simEnd
	story() Timeline
	inGap() bool
}

// site is a call, with the faults that are worth trying there.
type site struct {
	Call
	possible, skipped []Fault
	// missable is set if a state that the controller first saw here did not last.
	missable bool
}

// inGap reports whether MissedState holds a controller back. What the scenario
// expects of it cannot be true then. A run that ends so proves nothing.
func (t *trial) inGap() bool { return slices.ContainsFunc(t.sims, triedSim.inGap) }

func (t *trial) Helper() {}

func (t *trial) Errorf(format string, args ...any) {
	if !t.inGap() {
		t.errors = append(t.errors, fmt.Sprintf(format, args...))
	}
}

func (t *trial) FailNow() {
	if t.inGap() {
		return
	}
	if len(t.errors) == 0 {
		t.Errorf("FailNow was called")
	}
	runtime.Goexit()
}

func (t *trial) run(scenario func() any) {
	done := make(chan struct{})
	go func() { // Its own goroutine, for FailNow to end.
		defer close(done)
		defer func() {
			if t.inGap() {
				_ = recover() // The scenario has used something that the controller has yet to make.
			}
		}()
		t.end.World = scenario()
		for _, s := range t.sims {
			t.end.Sims = append(t.end.Sims, s.endState())
		}
		if len(t.sims) == 0 {
			t.Errorf("no Sim was made with the scenario's t, so no fault can strike: pass it to reconcilertest.New")
		}
	}()
	<-done
}

// next returns the fault for the next call, if there is one.
func (t *trial) next(c Call, possible, skipped []Fault) Fault {
	t.calls = append(t.calls, site{Call: c, possible: possible, skipped: skipped})
	for _, s := range t.schedule {
		if s.call == len(t.calls) && slices.Contains(possible, s.fault) {
			return s.fault
		}
	}
	return ""
}

// extensions returns the trial's schedule with one more fault, in every way.
func (t *trial) extensions() (all []schedule) {
	first := 0
	if len(t.schedule) > 0 {
		first = t.schedule[len(t.schedule)-1].call
	}
	for i := first; i < len(t.calls); i++ {
		at := t.calls[i]
		for _, fault := range at.possible {
			if !slices.Contains(at.skipped, fault) && (fault != MissedState || at.missable) {
				all = append(all, append(slices.Clip(t.schedule), strike{i + 1, fault}))
			}
		}
	}
	return all
}

func (t *trial) describe() string {
	parts := make([]string, len(t.schedule))
	for i, s := range t.schedule {
		parts[i] = fmt.Sprintf("%s at call %d", s.fault, s.call)
		if s.call <= len(t.calls) {
			parts[i] += " (" + t.calls[s.call-1].String() + ")"
		}
	}
	return strings.Join(parts, ", then ")
}

// problem returns what is wrong with the trial, or nothing.
func (t *trial) problem(expected baseline) (problem string) {
	switch {
	case len(t.errors) > 0:
		problem = t.errors[0]
	case t.inGap():
		return ""
	default:
		if problem = expected.diff(t.end, t.schedule); problem == "" {
			return ""
		}
		problem = "It ends differently (- without faults, + with them):\n" + problem
		for _, s := range t.sims {
			problem += "\n" + s.story().String()
		}
	}
	if t.schedule.has(MissedState) {
		problem += "\nA controller that is down or busy sees only the later of two changes. " +
			"If the scenario counts on it seeing both, add MissedState to Config.SkipFaults."
	}
	return problem
}
