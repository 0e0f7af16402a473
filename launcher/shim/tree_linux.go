package shim

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ferro-launch/ferro/internal/proc"
)

// adopt makes this process the parent of its descendants' orphans. It returns attr, set so that the
// command does not outlive the shim.
func adopt(attr *syscall.SysProcAttr) *syscall.SysProcAttr {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	_ = os.WriteFile("/proc/self/comm", []byte("ferro-shim"), 0) // It would be listed as "exe".
	attr.Pdeathsig = syscall.SIGKILL
	return attr
}

// processes yields each process's id with its parent's.
func processes(yield func(pid, parent int) bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if parent, alive := proc.ReadStat("/proc/" + entry.Name()).Number(proc.Parent); alive && !yield(pid, parent) {
			return
		}
	}
}
