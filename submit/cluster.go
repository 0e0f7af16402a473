package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// A cluster is a standalone cluster, Ferro's or Apache's, as a client in cluster mode sees it.
type cluster interface {
	// submit returns the id of a new submission. If ctx ends first, either there is none, or it still returns the id.
	submit(ctx context.Context) (id string, err error)
	// status and kill answer as Spark's REST API does.
	status(ctx context.Context, id string) (spark.Reply, error)
	kill(ctx context.Context, id string) (spark.Reply, error)
	// follow returns the outcome of a submission.
	follow(ctx context.Context, id string) (*protocol.LaunchEnded, error)
}

// askMaster carries out a submission in cluster mode, a --status or a --kill.
func askMaster(ctx context.Context, s *launcher.Submission, console Console) (int, error) {
	client, err := protocol.NewClient(s.Conf, s.Master().Addresses)
	if err != nil {
		return 0, err
	}
	client.Unchecked = s.Action != launcher.Submit
	own := &ferroCluster{client: client, s: s, console: console}
	if s.Action == launcher.Submit {
		if own.job, own.files, own.unfit = s.Job(ctx, true, console.Say); s.Options.Has(option.DryRun) && own.unfit == nil {
			explainJob(console.Stdout, s, own.job, own.files)
		} else if s.Options.Has(option.Verbose) && own.unfit == nil {
			explainJob(console.Stderr, s, own.job, own.files)
		}
	}
	if s.Options.Has(option.DryRun) {
		return 0, own.unfit
	}
	code, err := act(ctx, s, own, console)
	if errors.Is(err, errApache) {
		return askApache(ctx, s, console)
	}
	return code, err
}

func act(ctx context.Context, s *launcher.Submission, c cluster, console Console) (int, error) {
	var reply spark.Reply
	var err error
	switch {
	case s.Action == launcher.Status:
		reply, err = c.status(ctx, s.Options.Get(option.Status))
	case s.Action == launcher.Kill:
		reply, err = c.kill(ctx, s.Options.Get(option.Kill))
	case s.Waits() || console.handle != nil:
		return submitAndWait(ctx, c, console)
	default:
		id, err := c.submit(ctx)
		if err == nil {
			_, err = fmt.Fprintln(console.Stdout, id)
		}
		return 0, err
	}
	if err != nil {
		return 0, err
	}
	if fmt.Fprintln(console.Stdout, reply); !reply.Succeeded() {
		return 0, errors.New(cmp.Or(reply.Text(), fmt.Sprintf("the master knows no submission %q: check the id and --master", reply.SubmissionID)))
	}
	return 0, nil
}

// An interruption is a signal, as the cause of a context's end.
type interruption syscall.Signal

func (i interruption) Error() string { return "stopped by a signal: " + syscall.Signal(i).String() }

// submitAndWait follows a new submission to its end. A signal, or the end of ctx, kills the job first.
func submitAndWait(ctx context.Context, c cluster, console Console) (int, error) {
	following, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	wanted, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed stdout is then an error, and not the end.
	go func() {
		select {
		case s := <-signals:
			stop(interruption(s.(syscall.Signal)))
		case <-following.Done():
		}
	}()
	exitCode := func(code int) int {
		if s, ok := errors.AsType[interruption](context.Cause(wanted)); ok {
			return 128 + int(s)
		} else if errors.Is(context.Cause(wanted), errTimeout) {
			return protocol.TimedOut
		}
		return code
	}

	id, err := c.submit(wanted)
	if err != nil && exitCode(0) != 0 {
		return exitCode(0), nil
	} else if err != nil {
		return 0, err
	}
	console.Say("submitted as %s", id)
	if h := console.handle; h != nil {
		h.backend.Send(&protocol.LaunchChanged{State: protocol.LaunchChanged_SUBMITTED, SubmissionId: id})
		defer context.AfterFunc(h.left, leave)()
	}
	defer context.AfterFunc(wanted, func() {
		console.Say("killing %s", id)
		// Once the kill is on record, or is slow to be, another signal may end this process at once.
		time.AfterFunc(3*time.Second, func() { signal.Stop(signals) })
		if _, err := c.kill(following, id); err != nil && following.Err() == nil {
			console.Say("cannot kill it: %v", err)
			leave()
		}
		signal.Stop(signals)
	})()
	outcome, err := c.follow(following, id)
	if _, unwritten := errors.AsType[*fs.PathError](err); unwritten { // A driver in client mode would end too.
		outcome = &protocol.LaunchEnded{ExitCode: 1, Killed: true, Reason: fmt.Sprintf("it is killed, since submit cannot %v", err)}
		if errors.Is(err, syscall.EPIPE) {
			outcome.ExitCode = 128 + int32(syscall.SIGPIPE)
		}
		_, err = c.kill(following, id)
	}
	if err != nil {
		outcome = &protocol.LaunchEnded{ExitCode: 1, Lost: true, Reason: "its outcome is unknown: " + err.Error()}
	}
	if outcome.ExitCode != 0 {
		outcome.ExitCode = int32(exitCode(int(outcome.ExitCode)))
		console.Say("%s: %s", id, protocol.Brief(outcome.Reason)) // The log has been shown.
	}
	if console.handle != nil {
		console.handle.outcome = outcome
	}
	return int(outcome.ExitCode), nil
}
