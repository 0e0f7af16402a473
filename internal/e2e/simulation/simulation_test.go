// Package simulation drives the real cores of the master and the workers through seeded schedules of faults. All
// around them is a model: the network, the store, the machines with their shims, drivers and clients.
//
//	go test ./internal/e2e/simulation -v -schedules 100000
package simulation

import (
	"flag"
	"maps"
	"slices"
	"testing"
)

const quickSet = 500

var (
	schedules = flag.Uint64("schedules", quickSet, "how many schedules to run")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first schedule")
	trace     = flag.Bool("events", false, "print every message and fault")
)

// expected is what must happen in the quick set, or the checks prove little.
var expected = []string{
	"master crashed before a save", "master crashed before a send", "master deposed", "deposed leader answered", "old epoch ignored",
	"worker crashed", "worker crashed between effects", "worker left", "machine rebooted", "record vanished",
	"partition", "stream cut", "message lost", "message repeated", "registration overtaken",
	"submit repeated", "start sent again", "shim reattached", "lease lapsed", "strict lease lapsed",
	"attempt given up", "attempt RETURNED", "driver relaunched", "executor ran", "executor killed", "driver resumed",
	"submission FINISHED", "submission FAILED", "submission KILLED", "submission ERROR", "timeout", "restore compared",
}

// Rules S2, W2, W3, W4, W5, W6, W7, W8, W9, C2, C5, C7, D7, D8, L2, Q2.
func TestSchedules(t *testing.T) {
	counts := map[string]int{}
	for i := range *schedules {
		seed := *firstSeed + i
		if failure := run(seed, counts); failure != nil {
			t.Fatalf("seed %d: %v\nto repeat it: go test ./internal/e2e/simulation -v -seed %[1]d -schedules 1 -events", seed, failure)
		}
	}
	for _, event := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%10d %s", counts[event], event)
	}
	for _, event := range expected {
		if counts[event] == 0 && *schedules >= quickSet {
			t.Errorf("in no schedule was there this: %s", event)
		}
	}
}

func TestASeedRepeats(t *testing.T) {
	first, second := map[string]int{}, map[string]int{}
	for seed := range uint64(10) {
		run(seed, first)
		run(seed, second)
	}
	if !maps.Equal(first, second) {
		t.Errorf("the same seeds gave\n%v\nand then\n%v", first, second)
	}
}
