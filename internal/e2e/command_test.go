//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	h "github.com/ferro-launch/ferro/internal/harness"
)

func TestACommandRunsAsIfDirectly(t *testing.T) {
	env := plain(t)
	for _, master := range []string{"local", "local-cluster[2,1,64]", "spark://127.0.0.1:1"} {
		p := h.Start(t, env, submit("--master", master, "sh", "-c", `printf '[%s]' "$@"; cat; echo oops >&2; exit 7`, "sh", "", "a b", "\r\n\xff", "caf\xe9", "\xf0\x9f", "\x01\x7f", "--master")...)
		_, _ = io.WriteString(p.Input, "in\x00put")
		p.Input.Close()
		h.Equal(t, "stdout", p.Expect(7).Stdout(), "[][a b][\r\n\xff][caf\xe9][\xf0\x9f][\x01\x7f][--master]in\x00put")
		h.Equal(t, "stderr", p.Stderr(), "oops\n")
	}
	h.Run(t, env, submit("sh", "-c", "kill -SEGV $$")...).Expect(128 + 11)
	inherited := h.Run(t, env, "bash", "-c", `"$0" sh -c 'cat <&3; cat "$0"' <(echo two) 3< <(echo one)`, submit()[0])
	h.Equal(t, "inherited descriptors", inherited.Expect(0).Stdout(), "one\ntwo\n")
	nothingLeft(t, env)
}

func TestACommandIsToldOfItsSubmission(t *testing.T) {
	p := h.Run(t, plain(t), submit("--master", "local-cluster[2,3,64]", "-c", "spark.my.token=s3",
		"sh", "-c", `cat "$FERRO_PROPERTIES_FILE"; until [ "$("$FERRO_BIN" status | grep -c 'ALIVE  *0/3  *0/64m')" = 2 ]; do :; done`)...)
	h.Contains(t, p.Expect(0).Stdout(), "spark.my.token=s3\n", `spark.master=spark\://127.0.0.1\:`)
}

// counter prints the name of each signal, as often as it comes, and exits at SIGUSR2.
const counter = `
import os, signal
names = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2]
signal.pthread_sigmask(signal.SIG_BLOCK, names)
print("ready", os.isatty(0) and input(), flush=True)
while (number := signal.sigwait(names)) != signal.SIGUSR2:
    print(signal.Signals(number).name, flush=True)
print("done")`

func TestEachSignalArrivesOnce(t *testing.T) {
	p := h.Start(t, plain(t), submit("python3", "-c", counter)...)
	want := "ready False\n"
	p.Await(want)
	for _, target := range []int{p.Process.Pid, -p.Process.Pid} { // submit alone, and its whole group
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1} {
			h.Must(0, syscall.Kill(target, signal))(t)
			want += unix.SignalName(signal) + "\n"
			p.Await(want)
		}
	}
	p.Signal(syscall.SIGUSR2)
	h.Equal(t, "stdout", p.Expect(0).Stdout(), want+"done\n")
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	p := h.Run(t, plain(t), "sh", "-c", `trap '' INT HUP; exec "$0" grep SigIgn /proc/self/status`, submit()[0])
	h.Equal(t, "ignored signals", p.Expect(0).Stdout(), "SigIgn:\t0000000000000003\n")
}

// openTerminal returns both ends of a pseudo-terminal: the user's, and the program's.
func openTerminal(t *testing.T) (terminal, line *os.File) {
	terminal = h.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))(t)
	h.Must(0, unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPTLCK, 0))(t)
	number := h.Must(unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPTN))(t)
	line = h.Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0))(t)
	t.Cleanup(func() { terminal.Close(); line.Close() })
	return terminal, line
}

func TestATerminalWorks(t *testing.T) {
	env := plain(t)
	terminal, line := openTerminal(t)
	output := h.Must(os.Create(t.TempDir() + "/output"))(t)
	defer output.Close()
	cmd := exec.Command(submit()[0], "python3", "-c", counter)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = env.List(), line, output, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	h.Must(0, cmd.Start())(t)
	defer cmd.Process.Kill() //nolint:errcheck // Only a failure leaves it running.
	seen := ""
	expect := func(text string) {
		seen += text
		h.Eventually(t, "the output has "+text, func() bool { return strings.HasPrefix(string(h.Must(os.ReadFile(output.Name()))(t)), seen) })
	}
	fmt.Fprint(terminal, "typed\n")
	expect("ready typed\n")
	fmt.Fprint(terminal, "\x03") // Ctrl-C
	expect("SIGINT\n")
	h.Must(0, cmd.Process.Signal(syscall.SIGUSR2))(t)
	h.Must(0, cmd.Wait())(t)
	h.Equal(t, "output", string(h.Must(os.ReadFile(output.Name()))(t)), seen+"done\n")
}

// spawner leaves descendants that are hard to end: in a session of their own, orphaned, deaf to SIGTERM
// and stopped. Then it waits for its stdin to close.
const spawner = `trap '' TERM
(setsid sleep 1000 &)
sleep 1000 & kill -STOP $!
echo ready; exec cat`

func TestNothingIsLeftBehind(t *testing.T) {
	for name, end := range map[string]func(*h.Process){
		"the command exits":      func(p *h.Process) { p.Input.Close(); p.Expect(0) },
		"submit gets SIGKILL":    func(p *h.Process) { p.Signal(syscall.SIGKILL) },
		"its group gets SIGKILL": func(p *h.Process) { _ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			env := plain(t)
			p := h.Start(t, env, submit("--master", "local-cluster[1,1,64]", "-c", "spark.ferro.stopGrace=200ms", "bash", "-c", spawner)...)
			p.Await("ready")
			h.Eventually(t, "both descendants run", func() bool { return len(h.Processes(env)) >= 4 })
			end(p)
			nothingLeft(t, env)
		})
	}
}

func TestTimeout(t *testing.T) {
	env := plain(t)
	for _, script := range []string{spawner, "trap 'exit 0' TERM; sleep 1000 & wait"} {
		p := h.Start(t, env, submit("--timeout", "1s", "-c", "spark.ferro.stopGrace=200ms", "bash", "-c", script)...)
		h.Contains(t, p.Expect(124).Stderr(), "--timeout of 1s")
		h.Equal(t, "processes left when submit ends", len(h.Processes(env)), 0)
	}
}

func TestBadCommands(t *testing.T) {
	env, dir := plain(t), t.TempDir()
	noShebang := h.WriteFile(t, dir+"/no-shebang", "echo hello")
	h.Must(0, os.Chmod(noShebang, 0o755))(t)
	for want, args := range map[string][]string{
		"no application was given":       {},
		"neither a file nor a command":   {"no-such-command"},
		"use chmod +x":                   {h.WriteFile(t, dir+"/plain", "text")},
		"Windows line ends":              {h.WriteFile(t, dir+"/crlf", "#!/bin/sh\r\ntrue\r\n")},
		"give a script a #! line":        {noShebang},
		`--timeout is "soon"`:            {"--timeout", "soon", "true"},
		"write spark://host:port":        {"--master", "spark://nowhere", "true"},
		"(from --executor-memory): give": {"--executor-memory", "1.5g", "true"},
		"is not a release":               {"--spark-version", "../4", "x.py"},
	} {
		refused(t, h.Run(t, env, submit(args...)...), want)
	}
	nothingLeft(t, env)
}
