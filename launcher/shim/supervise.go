package shim

import (
	"context"
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/launcher/jit"
)

// The roles that this package starts its own program in, as that program's first argument.
const (
	shimRole    = "shim"
	witnessRole = "shim-witness"
)

// Main must be called first by any program that uses this package. If the program was started as a
// shim or a witness, Main does that work and never returns.
func Main() {
	switch {
	case len(os.Args) == 3 && os.Args[1] == shimRole:
		fd, _ := strconv.Atoi(os.Args[2])
		supervise(fd)
	case len(os.Args) == 3 && os.Args[1] == witnessRole:
		witness(os.Args[2])
	default:
		return
	}
	syscall.Exit(0) // Under the race detector, os.Exit would first sleep for a second.
}

func supervise(fd int) {
	runtime.LockOSThread() // The command is killed when the thread that started it ends.
	signals := make(chan os.Signal, len(relayed))
	notify(signals)
	syscall.CloseOnExec(fd)
	owner := os.NewFile(uintptr(fd), "owner")
	requests, reports := gob.NewDecoder(owner), gob.NewEncoder(owner)
	var o order
	if requests.Decode(&o) != nil {
		return
	}
	var file *os.File
	if o.Record != "" {
		syscall.CloseOnExec(fd + 1)
		file = os.NewFile(uintptr(fd+1), o.Record)
	}
	exit, lapsed := Exit{Unstarted: true}, o.Lease.watch()
	pid, err := 0, record{Pid: os.Getpid()}.save(file)
	files, finish := []uintptr{0, 1, 2}, func() {}
	if err == nil && o.Piped {
		files, finish, err = pipeOutputs()
	}
	if o.StdinSocket != "" {
		_ = offerStdin(o.StdinSocket) // Without it a Python driver has no input, as in Spark.
	}
	if err == nil && !lapsed() {
		pid, err = start(o, files)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	_ = reports.Encode(started{pid, errno})
	if pid > 0 {
		if o.HoldJIT {
			go jit.Hold(pid) //nolint:errcheck // Without it the JVM is only slower to start.
		}
		exit = watch(pid, o.Spec, signals, requests, lapsed)
		finish()
	}
	for _, folder := range o.Remove {
		_ = os.RemoveAll(folder)
	}
	_ = record{os.Getpid(), &exit}.save(file)
	_ = reports.Encode(exit)
}

func start(o order, files []uintptr) (int, error) {
	attr := &syscall.ProcAttr{Dir: o.Dir, Env: o.Env, Files: files, Sys: adopt(&syscall.SysProcAttr{Setpgid: true, Pgid: o.Group})}
	pid, err := syscall.ForkExec(o.Path, o.Args, attr)
	// If the owner has just written the program, a child that it was forking may still have it open.
	for tries := 0; errors.Is(err, syscall.ETXTBSY) && tries < 100; tries++ {
		time.Sleep(10 * time.Millisecond)
		pid, err = syscall.ForkExec(o.Path, o.Args, attr)
	}
	return pid, err
}

// watch passes signals to the command until it ends or must stop, and then ends all that is left.
func watch(pid int, spec Spec, signals chan os.Signal, requests *gob.Decoder, lapsed func() bool) Exit {
	stopping, stop := context.WithCancel(context.Background())
	forcing, force := context.WithCancel(context.Background())
	defer stop()
	defer force()
	go func() {
		for r := (request{}); requests.Decode(&r) == nil; r = (request{}) {
			if r.Signal != 0 {
				signals <- r.Signal
				continue
			} else if r.Force {
				force()
			}
			stop()
		}
		if spec.Lease.Length == 0 {
			stop()
		}
	}()
	exited, childless, late := make(chan Exit, 1), make(chan struct{}), make(chan struct{})
	go reap(pid, exited, childless)
	if spec.Lease.Length > 0 {
		go func() { // It goes on through a grace period, which a strict lease cuts short.
			for !lapsed() {
				time.Sleep(spec.Lease.interval())
			}
			if spec.Lease.Strict {
				force()
			}
			close(late)
		}()
	}
	end := func(hasLapsed bool) Exit {
		running := len(exited) == 0
		endTree(childless, forcing.Done(), spec.Grace)
		exit := <-exited
		exit.Stopped, exit.Lapsed = running && !hasLapsed, running && hasLapsed
		return exit
	}
	for {
		select {
		case s := <-signals:
			if spec.Record != "" && s == syscall.SIGTERM { // from an owner that is not its parent
				return end(false)
			}
			_ = syscall.Kill(pid, s.(syscall.Signal))
		case exit := <-exited:
			endTree(childless, forcing.Done(), spec.Grace)
			return exit
		case <-stopping.Done():
			return end(false)
		case <-late:
			return end(true)
		}
	}
}

// reap collects every child, orphans among them. An orphan becomes the shim's child, so when it has
// no child it has no descendant.
func reap(command int, exited chan<- Exit, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.ECHILD):
			return
		case pid == command && status.Signaled():
			exited <- killedBy(status.Signal())
		case pid == command:
			exited <- Exit{Code: status.ExitStatus()}
		}
	}
}

// endTree returns when no descendant is left that this user can signal.
func endTree(childless, force <-chan struct{}, grace time.Duration) {
	gone := func(wait time.Duration, unless <-chan struct{}) bool {
		select {
		case <-childless:
			return true
		case <-unless:
			return false
		case <-time.After(wait):
			return false
		}
	}
	if gone(time.Millisecond, nil) { // The usual case, which needs no look at the process table.
		return
	}
	select {
	case <-force:
	default:
		signalTree(syscall.SIGTERM, syscall.SIGCONT)
	}
	for wait, unless := grace, force; !gone(wait, unless) && signalTree(syscall.SIGKILL); {
		wait, unless = 10*time.Millisecond, nil // One may have forked since the look.
	}
}

// signalTree signals every descendant, and reports whether it reached any.
func signalTree(signals ...syscall.Signal) (reached bool) {
	children := map[int][]int{}
	for pid, parent := range processes {
		children[parent] = append(children[parent], pid)
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		queue = append(queue, children[queue[0]]...)
		delete(children, queue[0])
		for _, s := range signals {
			reached = syscall.Kill(queue[0], s) == nil || reached
		}
	}
	return reached
}

// relayed are the signals that a command gets in place of its owner.
var relayed = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGABRT, syscall.SIGWINCH,
}

// notify catches the relayed signals, but for any that this process was started ignoring. Those stay
// ignored, down to the command.
func notify(signals chan<- os.Signal) {
	for _, s := range relayed {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
}
