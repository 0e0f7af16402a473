// Package shim runs a command under a small supervisor, the shim, which reports how it ended and
// leaves none of its descendants behind. The shim is this same program in another role: see [Main].
//
// A socket joins the shim to its owner. When the owner's end closes, even by SIGKILL, the shim ends
// the command, unless that has a lease. A later owner then takes it over, by the shim's record.
package shim

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ferro-launch/ferro/internal/self"
)

// A Spec is what a shim runs.
type Spec struct {
	Path      string
	Args, Env []string
	Dir       string            // empty for the owner's
	Grace     time.Duration     // between SIGTERM and SIGKILL
	Files     map[string]string // written, by path and for this user only, before the command starts
	Remove    []string          // folders to remove when all has ended
	HoldJIT   bool              // whether the command is a JVM for [jit.Hold], which must outlive any owner
	// Attached makes the command stand in for its owner. It joins the owner's process group, and so
	// has its terminal, and it inherits the descriptors that the owner inherited.
	Attached bool
	// Piped puts a pipe before each output. If that were a file, the command would empty it by opening /dev/stderr.
	Piped bool
	// StdinSocket, if set, is a path in a private folder. The first to connect there is sent the command's stdin.
	StdinSocket string
	// Record, if set, names a new file in which the shim keeps the command's fate: see [Attach].
	Record string
	// Lease, if set, is how long the command outlives its owner.
	Lease Lease
}

// An Exit is how a command ended.
type Exit struct {
	Code   int            // its exit code, or 128 plus Signal
	Signal syscall.Signal // the one that killed it, or 0

	Stopped bool // it was still running when it was asked to stop
	Lapsed  bool // it was still running when its lease lapsed
	// With a record, there may be no code: the command never ran, or its shim was killed, and it too.
	Unstarted, Lost bool
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return "was killed by " + unix.SignalName(e.Signal)
	}
	return fmt.Sprintf("exited with code %d", e.Code)
}

// The messages between owner and shim. The owner sends an order, then requests. The shim answers with
// started, and then with an Exit.
type (
	order struct {
		Spec
		Group int // the process group to join, or 0 for a new one
	}
	started struct {
		Pid   int
		Errno syscall.Errno
	}
	request struct {
		Signal syscall.Signal // for the command, or 0 to end it and its descendants
		Force  bool           // without the grace period
	}
)

// A Process is a command under a shim. Its methods are safe for concurrent use.
type Process struct {
	// Pid is the command's, or after [Attach] its shim's. It is 0 if that had not begun.
	Pid int

	done    chan struct{}
	exit    Exit
	request func(request)
}

// Start runs a command with the given stdin, stdout and stderr.
func Start(spec Spec, stdin, stdout, stderr *os.File) (*Process, error) {
	for path, text := range spec.Files {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	mark := cmp.Or(spec.Record, rand.Text())
	spec.Env = marked(spec.Env, mark)
	syscall.ForkLock.RLock()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(ends[0], true) // Waiting on it then takes no thread.
	socket := os.NewFile(uintptr(ends[0]), "shim")

	files, first := []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}, order{Spec: spec}
	if spec.Attached {
		first.Group = syscall.Getpgrp()
		for fd := uintptr(len(files)); inherited(fd); fd++ { // The socket must not take their place.
			files = append(files, fd)
		}
	}
	pid, err := spawn(files, uintptr(ends[1]), spec.Record)
	unix.Close(ends[1])
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("cannot start the shim: %w", err)
	}
	shim, _ := os.FindProcess(pid)
	release := func() {
		socket.Close()
		_, _ = shim.Wait()
	}

	var sending sync.Mutex
	requests, reports := gob.NewEncoder(socket), gob.NewDecoder(socket)
	p := &Process{done: make(chan struct{}), request: func(r request) {
		sending.Lock()
		defer sending.Unlock()
		_ = requests.Encode(r) // It fails only when the command has ended.
	}}
	var answer started
	if err = requests.Encode(first); err == nil {
		err = reports.Decode(&answer)
	}
	if p.Pid = answer.Pid; err != nil || answer.Errno != 0 {
		if release(); err != nil { // It may have been killed just after it started the command.
			killOrphans(mark)
		}
		return nil, explain(spec.Path, answer.Errno, err)
	}
	go func() {
		defer close(p.done)
		if reports.Decode(&p.exit) != nil { // The shim was killed, and the command with it.
			if p.exit = killedBy(syscall.SIGKILL); !spec.Attached && p.Pid > 0 { // 0 would be this program's own group.
				_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
			}
			killOrphans(mark)
		}
		release()
	}()
	return p, nil
}

// spawn starts a shim. After files it gets its socket, and then any record.
func spawn(files []uintptr, socket uintptr, record string) (pid int, err error) {
	// It must survive a SIGKILL to the owner's whole group, and with a record the end of the owner's terminal.
	attr := &syscall.ProcAttr{Files: append(files, socket), Env: []string{"GOMAXPROCS=1"}, Sys: &syscall.SysProcAttr{Setpgid: record == "", Setsid: record != ""}}
	if record != "" {
		file, err := lockRecord(record)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		attr.Files = append(attr.Files, file.Fd())
	}
	return syscall.ForkExec(self.Image(), []string{"ferro", shimRole, strconv.Itoa(len(files))}, attr)
}

// Output runs a command with no input until it or ctx ends, and returns its stdout and stderr as one.
func Output(ctx context.Context, spec Spec) ([]byte, Exit, error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, Exit{}, err
	}
	defer nothing.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, Exit{}, err
	}
	defer reader.Close()
	process, err := Start(spec, nothing, writer, writer)
	writer.Close()
	if err != nil {
		return nil, Exit{}, err
	}
	defer context.AfterFunc(ctx, process.Stop)()
	output, err := io.ReadAll(reader)
	return output, process.Wait(), err
}

func inherited(fd uintptr) bool {
	flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

func killedBy(signal syscall.Signal) Exit { return Exit{Code: 128 + int(signal), Signal: signal} }

// explain gives the cause and the cure of a failed exec.
func explain(path string, errno syscall.Errno, shimError error) error {
	_, statError := os.Stat(path)
	switch {
	case shimError != nil:
		return fmt.Errorf("the shim for %s ended before it began: %w", path, shimError)
	case errno == syscall.ENOENT && statError == nil:
		return fmt.Errorf("cannot run %s: its interpreter is missing: check its #! line, and that it has no Windows line ends", path)
	case errno == syscall.ENOEXEC:
		return fmt.Errorf("cannot run %s: it is not a program for this machine: give a script a #! line, or build it for this platform", path)
	case errors.Is(errno, syscall.E2BIG):
		return fmt.Errorf("cannot run %s: its arguments and environment are too long: move settings to a properties file", path)
	}
	return fmt.Errorf("cannot run %s: %w", path, errno)
}

// Signal sends a signal to the command alone.
func (p *Process) Signal(signal syscall.Signal) { p.request(request{Signal: signal}) }

// Stop ends the command and its descendants: SIGTERM, then SIGKILL after the grace period.
func (p *Process) Stop() { p.request(request{}) }

// Kill is Stop with no grace period. It also cuts short that of an earlier Stop.
func (p *Process) Kill() { p.request(request{Force: true}) }

// Done is closed when the command and all its descendants have ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the command ended, once Done is closed.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}
