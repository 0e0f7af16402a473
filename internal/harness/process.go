package harness

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/conf"
)

// A Process is a running command. It is stopped, if need be, when the test ends.
type Process struct {
	*exec.Cmd
	Input io.WriteCloser // its stdin
	Took  time.Duration  // from its start to its end, once it has ended

	t              T
	env            conf.Env
	stdout, stderr string // the paths of real files, so that a descendant cannot hold up Wait
	done           chan struct{}
}

// Start starts a command in an empty folder and a process group of its own.
func Start(t T, env conf.Env, command ...string) *Process {
	t.Helper()
	logs := t.TempDir()
	p := &Process{Cmd: exec.Command(command[0], command[1:]...), t: t, env: env, stdout: logs + "/stdout", stderr: logs + "/stderr", done: make(chan struct{})}
	stdout, stderr := Must(os.Create(p.stdout))(t), Must(os.Create(p.stderr))(t)
	defer stdout.Close()
	defer stderr.Close()
	p.Env, p.Dir, p.Cmd.Stdout, p.Cmd.Stderr, p.SysProcAttr = env.List(), t.TempDir(), stdout, stderr, &syscall.SysProcAttr{Setpgid: true}
	p.Input = Must(p.StdinPipe())(t)
	began := time.Now()
	Must(0, p.Start())(t)
	go func() {
		defer close(p.done)
		_ = p.Cmd.Wait()
		p.Took = time.Since(began)
	}()
	t.Cleanup(func() {
		p.Input.Close()
		p.Signal(syscall.SIGCONT)
		if slices.Contains(command, "worker") { // That ends its jobs too.
			p.Signal(syscall.SIGINT)
		} else {
			p.Signal(syscall.SIGTERM)
		}
		select {
		case <-p.done:
		case <-time.After(30 * time.Second):
			p.Signal(syscall.SIGKILL)
			<-p.done
		}
		if stderr := p.Stderr(); strings.Contains(stderr, "DATA RACE") {
			t.Fatalf("%s", stderr)
		} else if t.Failed() {
			t.Logf("%q\nstdout: %s\nstderr: %s", command, brief(p.Stdout()), brief(stderr))
		}
	})
	return p
}

var chatter = regexp.MustCompile(`(?m)^(\S+ \S+ INFO |\tat ).*\n`)

func brief(log string) string {
	log = chatter.ReplaceAllString(log, "")
	return log[max(0, len(log)-3000):]
}

// Run runs a command with no input, to its end.
func Run(t T, env conf.Env, command ...string) *Process {
	t.Helper()
	p := Start(t, env, command...)
	p.Input.Close()
	p.Wait()
	return p
}

// Restart ends the process with a signal, and starts its command again.
func (p *Process) Restart(signal syscall.Signal) *Process {
	p.t.Helper()
	p.Signal(signal)
	p.Wait()
	return Start(p.t, p.env, p.Args...)
}

// Signal signals the process, if it is still running.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Process.Signal(signal) }

// Pause stops the process, and returns when none of its threads runs.
func (p *Process) Pause() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	Eventually(p.t, "it has stopped", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.Process.Pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, err := os.ReadFile(path)
			return err == nil && !bytes.Contains(status, []byte("\nState:\tT"))
		})
	})
}

// Wait returns the exit code, or -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%q has not ended", p.Args)
	}
	return p.ProcessState.ExitCode()
}

// Expect waits for the process to exit with code, and returns it.
func (p *Process) Expect(code int) *Process {
	p.t.Helper()
	if got := p.Wait(); got != code {
		p.t.Fatalf("%q exited with %d, want %d", p.Args, got, code)
	}
	return p
}

// Stdout returns all that it has written there so far.
func (p *Process) Stdout() string { return string(Must(os.ReadFile(p.stdout))(p.t)) }

// Stderr returns all that it has written there so far.
func (p *Process) Stderr() string { return string(Must(os.ReadFile(p.stderr))(p.t)) }

// Await waits until its output matches a pattern, and returns the pattern's last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	var match []string
	expression := regexp.MustCompile(pattern)
	Eventually(p.t, "the output matches "+pattern, func() bool {
		p.t.Helper()
		ended := false
		select {
		case <-p.done:
			ended = true
		default:
		}
		if match = expression.FindStringSubmatch(p.Stdout()); match == nil {
			match = expression.FindStringSubmatch(p.Stderr())
		}
		if match == nil && ended {
			p.t.Fatalf("%q ended with no output that matches %s", p.Args, pattern)
		}
		return match != nil
	})
	return match[len(match)-1]
}

// Ask gives a puppet, a job that obeys its stdin, an order. It returns the answer.
func (p *Process) Ask(order string) string {
	p.t.Helper()
	earlier := strings.Count(p.Stdout(), order+" -> ")
	fmt.Fprintln(p.Input, order)
	return p.Await(fmt.Sprintf(`(?s:.*?%s -> ){%d}(.*)\n`, regexp.QuoteMeta(order), earlier+1))
}

// Processes returns the arguments, by process id, of every live process with env's TMPDIR: that is,
// of all that was started with env, and its descendants.
func Processes(env conf.Env) map[int][]string {
	found := map[int][]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		environ, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && slices.Contains(strings.Split(string(environ), "\x00"), "TMPDIR="+env["TMPDIR"]) {
			args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
			found[pid] = strings.Split(string(bytes.TrimSuffix(args, []byte{0})), "\x00")
		}
	}
	return found
}

// Running returns the ids of those [Processes] that have an argument.
func Running(env conf.Env, arg string) (pids []int) {
	for pid, args := range Processes(env) {
		if slices.Contains(args, arg) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}
