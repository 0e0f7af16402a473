package harness

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
)

// Main builds the ferro under test at binary, and runs a package's tests. If they have the race detector, so does it.
func Main(m *testing.M, binary string) {
	build := exec.Command("go", "build", "-o", binary)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	build.Args = append(build.Args, Path("cmd/ferro"))
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, output)
		os.Exit(1)
	}
	// Under nohup, or in the background, these come ignored. A signal that has a handler is not passed on so.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	os.Setenv("FERRO_BIN", binary)
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}
