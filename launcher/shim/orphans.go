package shim

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// envMark is in the environment of a shim's command, and so of its descendants. It tells them from all others when
// the shim was killed, and they are no longer its children.
const envMark = "FERRO_SHIM="

func marked(env []string, mark string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, envMark) }), envMark+mark)
}

// killOrphans returns when no process has the mark. It misses those that cleared their environment, and all on macOS.
func killOrphans(mark string) {
	entry := []byte(envMark + mark + "\x00")
	for found := true; found; time.Sleep(attachedPoll) {
		found = false
		for pid := range processes {
			if env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ"); bytes.Contains(env, entry) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				found = true
			}
		}
	}
}
