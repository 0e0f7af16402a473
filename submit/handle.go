package submit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/backend"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/protocol"
)

// A handle is submit's side of the handle that started it. The rules cited here are those of protocol/SPEC.md.
type handle struct {
	backend *backend.Backend
	forced  context.Context       // ends at Kill
	left    context.Context       // ends at Disconnect
	killed  bool                  // whether the driver ended because it was asked to
	outcome *protocol.LaunchEnded // of a job in cluster mode
}

// runForHandle is Run for a submit that a Launcher started. refusal is the error of phase one.
func runForHandle(ctx context.Context, env conf.Env, s *launcher.Submission, refusal error, console Console) (code int, err error) {
	b, err := backend.Join(ctx, env[backend.EnvAddress], env[backend.EnvSubmitSecret])
	if err != nil {
		return 0, err
	}
	defer b.Close()
	if refusal != nil {
		b.Send(&protocol.LaunchEnded{ExitCode: 1, Reason: refusal.Error()})
		return 0, refusal
	}

	ctx, stop := context.WithCancel(ctx)
	forced, force := context.WithCancel(context.Background())
	left, leave := context.WithCancel(context.Background())
	defer stop()
	defer force()
	defer leave()
	go obey(b, stop, force, leave)
	console.handle = &handle{backend: b, forced: forced, left: left}
	finish, err := relayOutput(&console)
	if err != nil {
		return 0, err
	}
	code, err = Run(ctx, s, console)
	ended, log := &protocol.LaunchEnded{ExitCode: int32(code), Killed: console.handle.killed}, finish()
	switch {
	case console.handle.outcome != nil:
		ended = console.handle.outcome
	case code == protocol.TimedOut && ended.Killed:
		ended.Reason = fmt.Sprintf("it did not end within its timeout of %v", s.Timeout)
	case ended.Killed || ctx.Err() != nil && err != nil:
		ended.Killed, ended.Reason = true, "it was told to stop"
	case err != nil:
		ended.Reason = strings.ToValidUTF8(err.Error(), "?")
	case code != 0:
		ended.Reason = fmt.Sprintf("it exited with code %d%s", code, launcher.Quote(launcher.LastLines(log), s.Conf.Redactor()))
	}
	b.Send(ended)
	return code, err
}

// obey applies H4.
func obey(b *backend.Backend, stop, force, leave func()) {
	for {
		switch order := b.Recv().(type) {
		case *protocol.Disconnect:
			b.Close()
			leave()
			return
		case *protocol.StopLaunch:
			if order.Force {
				force()
			}
			stop()
		case nil:
			stop()
			return
		}
	}
}

// started is called when the driver's process has. The function that it returns is for when that has ended.
func (h *handle) started(s *launcher.Submission, driver *launcher.Driver, process *shim.Process) func() bool {
	if s.Kind == launcher.Executable && !launcher.UsesDriverrt(driver.Spec.Path) { // A driver speaks for itself.
		h.backend.Report(protocol.LaunchChanged_RUNNING, "")
	}
	return context.AfterFunc(h.forced, process.Kill)
}

// relayOutput passes the console's output through this process, which drops it if its reader has gone (H4).
// finish waits for the last of it, and returns the end of stderr.
func relayOutput(console *Console) (finish func() []byte, err error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A write then fails, and does not kill this process.
	var copying sync.WaitGroup
	var tail []byte
	relay := func(out *os.File, keep bool) *os.File {
		reader, writer, pipeError := os.Pipe()
		if err = errors.Join(err, pipeError); pipeError != nil {
			return out
		}
		copying.Go(func() {
			defer reader.Close()
			_, _ = io.Copy(writerFunc(func(p []byte) {
				if _, _ = out.Write(p); keep {
					tail = append(tail[max(0, len(tail)-launcher.TailBytes):], p...)
				}
			}), reader)
		})
		return writer
	}
	stdout, _ := console.Stdout.Stat()
	stderr, _ := console.Stderr.Stat()
	if console.Stderr = relay(console.Stderr, true); os.SameFile(stdout, stderr) { // One pipe keeps the order.
		console.Stdout = console.Stderr
	} else {
		console.Stdout = relay(console.Stdout, false)
	}
	relayed := *console
	return func() []byte {
		relayed.Stdout.Close()
		relayed.Stderr.Close()
		copying.Wait()
		return tail
	}, err
}

// A writerFunc is a writer that never fails.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
