//go:build linux

package jit

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A JVM that is idle stays held, and one that works steadily is let go. The JVM itself reports the flag.
func TestHoldEndsWithSteadyWork(t *testing.T) {
	java := exec.Command("java", "testdata/Flag.java")
	input, _ := java.StdinPipe()
	output, _ := java.StdoutPipe()
	if err := java.Start(); err != nil {
		t.Fatal(err)
	}
	defer java.Wait() //nolint:errcheck // It ends with its input.
	defer input.Close()
	answers := bufio.NewScanner(output)
	ask := func(order string) {
		fmt.Fprintln(input, order)
		if answers.Scan(); answers.Text() != "seen" {
			t.Fatalf("%s: got %q", order, answers.Text())
		}
	}
	ask("idle 5")
	released := make(chan error, 1)
	go func() { released <- hold(java.Process.Pid, time.Now().Add(time.Hour)) }()
	ask("idle -1")
	ask("work 5")
	if err := <-released; err != nil {
		t.Error(err)
	}
}

func TestHoldLeavesAUsersFlagAlone(t *testing.T) {
	java := exec.Command("java", "-XX:Tier3DelayOn=7", "testdata/Flag.java")
	input, _ := java.StdinPipe()
	var output strings.Builder
	java.Stdout = &output
	if err := java.Start(); err != nil {
		t.Fatal(err)
	}
	if err := hold(java.Process.Pid, time.Now().Add(time.Hour)); err == nil || !strings.Contains(err.Error(), "Tier3DelayOn is not at its default") {
		t.Errorf("got %v", err)
	}
	fmt.Fprintln(input, "idle 7")
	input.Close()
	if err := java.Wait(); err != nil || output.String() != "seen\n" {
		t.Errorf("got %q, %v", output.String(), err)
	}
}
