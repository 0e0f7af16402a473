// Package submit is phase two of a launch. It carries out a submission's action, and stays to watch
// the driver.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/backend"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
)

// A Console is where a submission reads and writes. Stdout belongs to the application.
type Console struct {
	Stdin, Stdout, Stderr *os.File
	// Dir is where the driver runs, or "" for here.
	Dir string

	handle *handle // nil unless a Launcher started this submit
}

// notify shows why an application waits or has failed.
func (c Console) notify(notice *protocol.Notice) {
	c.Say("%s", strings.TrimPrefix(notice.Id+": "+notice.Text, ": "))
	if c.handle != nil {
		c.handle.backend.Send(notice)
	}
}

// Say writes one of Ferro's own messages.
func (c Console) Say(format string, args ...any) {
	fmt.Fprintf(c.Stderr, "ferro: "+format+"\n", args...)
}

// Main does both phases of a command line, and returns the exit code. With an error, nothing was started.
func Main(ctx context.Context, env conf.Env, args []string, console Console) (int, error) {
	s, err := launcher.Resolve(ctx, env, args, console.Say)
	if _, restarts := errors.AsType[*launcher.Restart](err); restarts {
		return 0, err
	} else if env[backend.EnvSubmitSecret] != "" {
		return runForHandle(ctx, env, s, err, console)
	} else if err != nil {
		return 0, err
	}
	return Run(ctx, s, console)
}

// Run carries out a submission, and returns the exit code. With an error, nothing was started.
func Run(ctx context.Context, s *launcher.Submission, console Console) (int, error) {
	switch s.Action {
	case launcher.Help:
		_, err := io.WriteString(console.Stdout, option.Usage())
		return 0, err
	case launcher.Version:
		_, err := io.WriteString(console.Stdout, versions(s))
		return 0, err
	}
	for _, warning := range s.Warnings {
		console.Say("warning: %s", warning)
	}
	if s.AsksMaster() {
		return askMaster(ctx, s, console)
	} else if s.Options.Has(option.DryRun) {
		driver, err := s.Driver(ctx, launcher.NewLaunch())
		if err == nil {
			explain(console.Stdout, s, driver)
		}
		return 0, err
	}
	ctx, cancel := withTimeout(ctx, s.Timeout)
	defer cancel()
	code, err := runHere(ctx, s, console)
	if errors.Is(context.Cause(ctx), errTimeout) && (code != 0 || err != nil) {
		console.Say("the application was stopped at its --timeout of %v", s.Timeout)
		return protocol.TimedOut, nil
	}
	return code, err
}

var errTimeout = errors.New("timed out")

// withTimeout applies --timeout, where 0 is none.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, cmp.Or(timeout, protocol.Forever), errTimeout)
}

// versions keeps to what Livy parses: Spark's version after the first "version ", and Scala's
// between "Scala version " and ", Java".
func versions(s *launcher.Submission) string {
	text := "No Spark was found.\n"
	if s.Spark != nil {
		java := "not found"
		if s.Java != nil {
			java = s.Java.Version + " at " + s.Java.Path
		}
		text = fmt.Sprintf("Spark version %s\nUsing Scala version %s, Java %s\n", s.Spark.Version, s.Spark.Scala, java)
	}
	return text + "Ferro " + version.Ferro + "\n"
}
