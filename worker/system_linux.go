package worker

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// bootID changes at each start of the machine.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}

// confine makes the socket on which a descendant listens at a port take only connections that come over loopback. It
// reports whether there is such a socket yet.
func confine(pid, port int) (bool, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false, err
	}
	defer unix.Close(process)
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		if info, err := os.Stat(dir + entry.Name()); err != nil || info.Mode()&os.ModeSocket == 0 {
			continue
		}
		socket, err := unix.PidfdGetfd(process, number, 0)
		if errors.Is(err, unix.EBADF) {
			continue
		} else if err != nil {
			return false, err
		}
		bound := 0
		switch address, _ := unix.Getsockname(socket); a := address.(type) {
		case *unix.SockaddrInet4:
			bound = a.Port
		case *unix.SockaddrInet6:
			bound = a.Port
		}
		if bound == port {
			return true, errors.Join(unix.BindToDevice(socket, "lo"), unix.Close(socket))
		}
		unix.Close(socket)
	}
	return false, nil
}
