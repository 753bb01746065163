package reconcilertest

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// replayVariable names the environment variable that makes Explore run one schedule.
const replayVariable = "HEADWAY_FAULTS"

// Explore runs a scenario without faults, and then again with each [Fault] at each
// call, up to the given number of faults at a time. One is usually enough; each
// further one multiplies the runs by several times the number of calls.
//
// Every run must pass and end the same: with the same objects and children, but for
// versions, times and messages, and with the same value from the scenario. Return the
// state of the outside world there. A failure prints the shortest schedule of faults
// that shows it, and how to replay that.
//
// While [MissedState] holds the controller back, the scenario's assertions do not count.
//
// The scenario makes all its state anew, passes its own t to [New] and to any
// assertions, and ends with [Sim.Settle]. Explore returns the number of runs.
func Explore[W any](t TB, maxFaults int, scenario func(t TB) (world W)) (runs int) {
	t.Helper()
	if maxFaults < 1 {
		t.Errorf("Explore was given %d faults at a time: give it at least 1", maxFaults)
		return 0
	}
	known := applies{}
	run := func(s schedule) *trial {
		runs++
		trial := &trial{schedule: s, applies: known}
		trial.run(func() any { return scenario(trial) })
		return trial
	}
	calm := run(nil)
	shifted := func(by offsets) func() end {
		return sync.OnceValue(func() end {
			trial := &trial{offsets: by, applies: known}
			if trial.run(func() any { return scenario(trial) }); len(trial.errors) > 0 {
				return calm.end // The scenario counts on the usual numbers.
			}
			return trial.end
		})
	}
	expected := baseline{calm.end, run(nil).end, shifted(offsets{version: 1000}), shifted(offsets{version: 1000, generation: 1000})}
	reversed := expected
	reversed.calm, reversed.again = expected.again, expected.calm
	if problem := calm.problem(reversed); problem != "" {
		t.Errorf("the scenario fails, or ends differently each time, even without faults:\n%s", problem)
		return runs
	}
	level := calm.extensions()
	if replay := strings.TrimSpace(os.Getenv(replayVariable)); replay != "" {
		s, err := parseSchedule(replay)
		if err != nil {
			t.Errorf("%s: %v", replayVariable, err)
			return runs
		}
		level, maxFaults = []schedule{s}, 1
	}
	for depth := 1; depth <= maxFaults; depth++ { // Breadth first, so the first failure is a shortest one.
		var next []schedule
		for _, s := range level {
			trial := run(s)
			if problem := trial.problem(expected); problem != "" {
				t.Errorf("the scenario goes wrong with %s.\nReplay it with %s=%s go test%s\n\n%s",
					trial.describe(), replayVariable, s, runFlag(t), problem)
				return runs
			}
			if depth < maxFaults {
				next = append(next, trial.extensions()...)
			}
		}
		level = next
	}
	return runs
}

func runFlag(t TB) string {
	if named, ok := t.(interface{ Name() string }); ok {
		return " -run '^" + named.Name() + "$'"
	}
	return ""
}

// strike is a fault at the call of that number.
type strike struct {
	call  int
	fault Fault
}

type schedule []strike

func (s schedule) has(fault Fault) bool {
	return slices.ContainsFunc(s, func(s strike) bool { return s.fault == fault })
}

func (s schedule) String() string {
	parts := make([]string, len(s))
	for i, strike := range s {
		parts[i] = strconv.Itoa(strike.call) + ":" + string(strike.fault)
	}
	return strings.Join(parts, ",")
}

func parseSchedule(text string) (s schedule, err error) {
	for part := range strings.SplitSeq(text, ",") {
		number, name, _ := strings.Cut(part, ":")
		call, err := strconv.Atoi(strings.TrimSpace(number))
		fault := Fault(strings.ToLower(strings.TrimSpace(name)))
		if err != nil || call < 1 || !slices.Contains(allFaults, fault) {
			return nil, fmt.Errorf("%q is not like 3:crash, a call's number and one of %v", part, allFaults)
		}
		s = append(s, strike{call, fault})
	}
	return s, nil
}
