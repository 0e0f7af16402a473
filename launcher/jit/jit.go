// Package jit holds back a new JVM's profiling until its start-up is over.
//
// HotSpot first compiles a method with counters on every branch and call, to guide its optimizing
// compiler. That code is slow, most of all when threads share it, and a short job ends before the
// profile pays off. HotSpot skips the counters for as long as it believes that the optimizer is
// overloaded, and four of its flags say when that is. No option or tool can change them in a running
// JVM, so Hold sets them in its memory, where the JVM's table for debuggers says they are.
//
// The flags are only heuristics, so any value is safe. TieredStopAtLevel would gain more, but it also
// changes the memory barriers in compiled code. Where the flags cannot be reached (not Linux, not
// HotSpot, or no right to debug a child), the JVM simply runs as it always does.
package jit

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ferro-launch/ferro/internal/proc"
)

// held lists the flags, each with its default and its value during the hold.
var held = map[string]struct{ usual, value int64 }{
	// Even an empty queue counts as an overloaded optimizer.
	"Tier3DelayOn": {5, -1}, "Tier3DelayOff": {2, -1},
	// A method is profiled regardless after five million calls, and not the usual two thousand.
	"TieredOldPercentage": {1000, 2_500_000},
	// So is a loop after a million turns, and not sixteen thousand.
	"Tier2BackedgeNotifyFreqLog": {14, 20},
}

const (
	// The hold ends when the JVM has spent steadyWork of CPU time with little new code to compile,
	// which bounds what a long job can lose, and at the latest after maxHold.
	steadyWork = 500 * time.Millisecond
	maxHold    = 20 * time.Second
	sampling   = 100 * time.Millisecond
)

// Hold holds back the JVM that a child process is about to become, and returns when it has let go.
func Hold(pid int) error { return hold(pid, time.Now().Add(maxHold)) }

func hold(pid int, deadline time.Time) error {
	process := fmt.Sprintf("/proc/%d", pid)
	// By the time it has compilers, the JVM has checked its flags. It would refuse these values.
	compiler, err := waitForCompiler(process, deadline)
	if err != nil {
		return err
	}
	memory, err := os.OpenFile(process+"/mem", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	vm := &vm{memory: memory}
	flags := vm.findFlags(process)
	for name, flag := range held {
		if vm.int64(flags[name]) != flag.usual && vm.err == nil {
			return fmt.Errorf("%s is not at its default", name)
		}
	}
	for name, flag := range held {
		vm.setInt64(flags[name], flag.value)
	}
	if vm.err != nil {
		return vm.err
	}
	waitForSteadyWork(process, compiler, deadline)
	for name, flag := range held {
		vm.setInt64(flags[name], flag.usual)
	}
	return vm.err
}

// waitForCompiler returns the folder of the JVM's quick compiler thread.
func waitForCompiler(process string, deadline time.Time) (string, error) {
	for ; time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		threads, err := os.ReadDir(process + "/task")
		if err != nil {
			return "", err
		}
		for _, thread := range threads {
			dir := filepath.Join(process, "task", thread.Name())
			if name, _ := os.ReadFile(dir + "/comm"); bytes.HasPrefix(name, []byte("C1 CompilerThre")) {
				return dir, nil
			}
		}
	}
	return "", fmt.Errorf("%s has no compiler thread", process)
}

func waitForSteadyWork(process, compiler string, deadline time.Time) {
	var steady, total, compiling time.Duration
	for steady < steadyWork && time.Now().Before(deadline) {
		time.Sleep(sampling)
		newTotal, newCompiling := cpuTime(process), cpuTime(compiler)
		if newTotal < total {
			return // It has ended.
		}
		spent := newTotal - total
		if spent < sampling/2 { // That is too little to judge by, as when the JVM is idle or the machine busy.
			continue
		} else if newCompiling-compiling < spent/10 {
			steady += spent
		}
		total, compiling = newTotal, newCompiling
	}
}

// cpuTime returns what a process or thread has used, or -1 if it is gone.
func cpuTime(dir string) time.Duration {
	const tick = 10 * time.Millisecond
	stat := proc.ReadStat(dir)
	user, _ := stat.Number(proc.UserTicks)
	system, alive := stat.Number(proc.SystemTicks)
	if !alive {
		return -1
	}
	return time.Duration(user+system) * tick
}
