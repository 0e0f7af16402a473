package worker

import (
	"errors"

	"golang.org/x/sys/unix"
)

// bootID changes at each start of the machine.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func confine(int, int) (bool, error) { return false, errors.ErrUnsupported }
