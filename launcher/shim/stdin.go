package shim

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
)

// offerStdin applies [Spec.StdinSocket]. It must be called before the command starts.
func offerStdin(path string) error {
	back, err := os.Open(".")
	if err != nil {
		return err
	}
	defer back.Close()
	listener, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(listener)
	if err := os.Chdir(filepath.Dir(path)); err != nil { // A socket's address is too short for a whole path.
		return err
	}
	err = syscall.Bind(listener, &syscall.SockaddrUnix{Name: filepath.Base(path)})
	if err = cmp.Or(err, back.Chdir(), syscall.Listen(listener, 1)); err != nil {
		return err
	}
	go func() {
		defer syscall.Close(listener)
		if taker, _, err := syscall.Accept(listener); err == nil {
			defer syscall.Close(taker)
			_ = syscall.Sendmsg(taker, []byte{0}, syscall.UnixRights(0), nil, 0)
		}
	}()
	return nil
}
