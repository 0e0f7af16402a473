//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/backend"
	"github.com/ferro-launch/ferro/protocol"
)

const ranTo = "CONNECTED SUBMITTED RUNNING "

// A job is a handle, with the pipe to its stdin and the file of its output.
type job struct {
	*launcher.Handle
	t      *testing.T
	ctx    context.Context
	input  *os.File
	output string
}

func launch(t *testing.T, env conf.Env, l launcher.Launcher) *job {
	stdin, input, err := os.Pipe()
	h.Must(0, err)(t)
	defer stdin.Close()
	output := h.Must(os.Create(t.TempDir() + "/output"))(t)
	defer output.Close()
	ctx, cancel := context.WithTimeout(context.Background(), h.Patience)
	l.Env, l.Dir, l.Stdin, l.Stdout, l.Stderr = env, t.TempDir(), stdin, output, output
	j := &job{h.Must(l.Start(ctx))(t), t, ctx, input, output.Name()}
	t.Cleanup(func() {
		cancel()
		input.Close()
		if <-j.Done(); strings.Contains(j.log(), "DATA RACE") || t.Failed() {
			t.Errorf("%+v\n%s", j.Info(), launcher.LastLines([]byte(j.log())))
		}
	})
	return j
}

func (j *job) log() string { return string(h.Must(os.ReadFile(j.output))(j.t)) }

// await waits until the job has printed some text.
func (j *job) await(text string) *job {
	h.Eventually(j.t, "the job prints "+text, func() bool { return j.Info().State.Final() || strings.Contains(j.log(), text) })
	return j
}

// obey gives the job all its input.
func (j *job) obey(orders string) *job {
	fmt.Fprint(j.input, orders)
	j.input.Close()
	return j
}

// expect waits for the end, and checks every state, the exit code and the reason.
func (j *job) expect(states string, code int, reason ...string) {
	j.t.Helper()
	err := j.Wait(j.ctx)
	var seen []string
	for info := range j.Changes(j.ctx) { // No reader could be slower.
		seen = append(seen, info.State.String())
	}
	h.Equal(j.t, "states", strings.TrimPrefix(strings.Join(slices.Compact(seen), " "), "UNKNOWN "), states)
	h.Equal(j.t, "exit code", j.Info().ExitCode, code)
	h.Equal(j.t, "Wait fails", err != nil, j.Info().State != launcher.Finished)
	h.Contains(j.t, fmt.Sprint(err), reason...)
}

// Rule H2, Rule H3.
func TestHandlesOnGoDrivers(t *testing.T) {
	env := withGo(t)
	cluster := h.StartMaster(t, h.Env(t))
	puppet := launcher.Launcher{Master: cluster.URL, App: gojob, Args: []string{"puppet"}, Name: "go"}

	j := launch(t, env, puppet)
	h.Eventually(t, "the handle says why it waits", func() bool { return strings.Contains(j.Info().Reason, "worker") })
	cluster.StartWorker()
	j.obey("pid\n").expect(ranTo+"FINISHED", 0)
	h.Equal(t, "the id", j.Info().AppID, cluster.Status("").Applications[0].Id)
	h.Equal(t, "the reason", j.Info().Reason, "")

	launch(t, env, puppet).obey("panic:boom\n").expect(ranTo+"FAILED", 1, "boom")
	for _, stop := range []func(*launcher.Handle){(*launcher.Handle).Stop, (*launcher.Handle).Kill} {
		j = launch(t, env, puppet)
		fmt.Fprintln(j.input, "hang")
		stop(j.await("hanging").Handle)
		_ = j.Wait(j.ctx)
		h.Equal(t, "processes at the end", len(h.Processes(env)), 0)
		j.expect(ranTo+"KILLED", j.Info().ExitCode, "told to stop")
	}
	nothingLeft(t, env)
}

// pythonPuppet runs its argument, since Spark gives Python no stdin. Without one, it waits.
const pythonPuppet = `import signal, sys, pyspark
sc = pyspark.SparkContext()
print("ready", flush=True)
exec(sys.argv[1] or "signal.pause()")
`

// Rule H2, Rule H3.
func TestHandlesOnSparkDrivers(t *testing.T) {
	for name, c := range map[string]struct {
		launcher.Launcher
		run, throw, exit string
	}{
		"Java":   {launcher.Launcher{Class: "Puppet"}, "run 2\n", "boom\n", "stop\nexit 1\n"},
		"Python": {launcher.Launcher{}, "assert sc.range(9).sum() == 36", "raise ValueError('boom')", "sc.stop(); sys.exit(1)"},
	} {
		t.Run(name, func(t *testing.T) {
			env := withSpark(t)
			cluster := h.StartMaster(t, env.With(conf.Env{"TMPDIR": t.TempDir()}))
			cluster.StartWorker("--cores", "1")
			l := c.Launcher
			if l.Master, l.App, l.Name = cluster.URL, h.Jobs(t), name; l.Class == "" {
				l.App = h.WriteFile(t, t.TempDir()+"/puppet.py", pythonPuppet)
			}
			obey := func(orders string) *job {
				l.Args = []string{orders}
				return launch(t, env, l).obey(orders)
			}
			j := obey(c.run)
			j.expect(ranTo+"FINISHED", 0)
			h.Equal(t, "the id", j.Info().AppID, cluster.Status("").Applications[0].Id)
			obey(c.throw).expect(ranTo+"FAILED", 1, "boom")
			obey(c.exit).expect(ranTo+"FAILED", 1, "code 1")

			l.Args = []string{""}
			j = launch(t, env, l).await("ready\n")
			j.Stop()
			j.expect(ranTo+"KILLED", 128+int(syscall.SIGTERM))
			j = launch(t, env, l).await("ready\n")
			j.Kill()
			j.expect(ranTo+"KILLED", 128+int(syscall.SIGKILL))
			h.Equal(t, "processes at the end", len(h.Processes(env)), 0)

			if l.Class != "" {
				l.Class = "Absent"
				launch(t, env, l).expect("FAILED", 101, "Absent")
			}
		})
	}
}

func TestHandlesOnCommands(t *testing.T) {
	env := plain(t)
	script := func(text string) launcher.Launcher {
		return launcher.Launcher{App: "bash", Args: []string{"-c", text}, Conf: map[string]string{"spark.ferro.stopGrace": "200ms"}}
	}
	launch(t, env, script("true")).expect("RUNNING FINISHED", 0)
	launch(t, env, script("echo no luck >&2; exit 3")).expect("RUNNING FAILED", 3, "no luck")
	launch(t, env, launcher.Launcher{App: "absent.py"}).expect("FAILED", 1, "absent.py")

	l := script("cat")
	l.Timeout = 1e8
	launch(t, env, l).expect("RUNNING KILLED", 124, "timeout")

	l = script("trap 'exit 0' TERM; echo ready; sleep 1000 & wait")
	l.Conf = nil
	j := launch(t, env, l).await("ready")
	j.Stop()
	j.expect("RUNNING KILLED", 128+int(syscall.SIGTERM))
	j = launch(t, env, script(spawner)).await("ready")
	j.Stop()
	j.expect("RUNNING KILLED", 128+int(syscall.SIGKILL))

	l = script(`cat "$FERRO_PROPERTIES_FILE"; echo ready; cat`)
	l.Conf["spark.db.password"] = "hunter2"
	j = launch(t, env, l).await("ready")
	h.Contains(t, j.log(), "hunter2")
	h.Eventually(t, "the handle knows that it runs", func() bool { return j.Info().State == launcher.Running })
	for pid, args := range h.Processes(env) {
		h.Equal(t, fmt.Sprint(args, " shows the secret"), strings.Contains(fmt.Sprint(args), "hunter2"), false)
		if slices.Contains(args, "submit") {
			h.Must(0, syscall.Kill(pid, syscall.SIGKILL))(t)
		}
	}
	j.expect("RUNNING LOST", -1)

	for range 20 { // A stop may come at any point of the start.
		j = launch(t, env, script("cat"))
		j.Stop()
		failure, _ := errors.AsType[*launcher.Error](j.Wait(j.ctx))
		h.Equal(t, "state", failure.State, launcher.Killed)
	}
	nothingLeft(t, env)

	var output strings.Builder
	silent, input := io.Pipe()
	defer input.Close()
	l = launcher.Launcher{App: "head", Args: []string{"-1"}, Env: env, Stdin: io.MultiReader(strings.NewReader("hello\n"), silent), Stdout: &output}
	h.Must(0, h.Must(l.Start(j.ctx))(t).Wait(j.ctx))(t)
	h.Equal(t, "the output of a job whose input stays open", output.String(), "hello\n")

	_, err := (&launcher.Launcher{Options: []string{"--mastr", "local"}, App: "true"}).Start(t.Context())
	h.Contains(t, fmt.Sprint(err), "--mastr")
}

// Rule H4.
func TestOnlyADisconnectedJobOutlivesItsLauncher(t *testing.T) {
	env, dir := plain(t), t.TempDir()
	h.Run(t, env, "go", "build", "-C", h.Path("."), "-o", dir, "./examples/handle").Expect(0)
	h.Equal(t, "states", h.Run(t, env, dir+"/handle", "sh", "-c", "echo noise; exit 5").Expect(5).Stdout(), "RUNNING\nFAILED\n")
	h.Run(t, env.With(conf.Env{"FERRO_BIN": h.Ferro}), dir+"/handle", "true").Expect(0) // That script must not run itself.
	p := h.Start(t, env, dir+"/handle", "sleep", "1000")
	p.Await("RUNNING")
	p.Signal(syscall.SIGKILL)
	nothingLeft(t, env)

	stdin, input, _ := os.Pipe()
	output, stdout, _ := os.Pipe()
	l := launcher.Launcher{App: "sh", Args: []string{"-ec", `cat; seq 100000; touch "$0"`, dir + "/done"}, Env: env, Stdin: stdin, Stdout: stdout}
	ctx, cancel := context.WithCancel(t.Context())
	handle := h.Must(l.Start(ctx))(t)
	handle.Disconnect()
	h.Equal(t, "state", handle.Info().State, launcher.Lost)
	cancel()
	handle.Kill()
	for _, end := range []*os.File{output, stdout, stdin, input} {
		end.Close()
	}
	nothingLeft(t, env)
	h.Must(os.Stat(dir + "/done"))(t)
}

// Rule H1.
func TestASecretWorksOnce(t *testing.T) {
	env := withSpark(t)
	j := launch(t, env, launcher.Launcher{App: "sh", Args: []string{"-c", "env; echo ready; cat"}}).await("\nready\n")
	given := conf.Env{}
	for line := range strings.Lines(j.log()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		given[name] = value
	}
	address, secret := given[backend.EnvAddress], given[backend.EnvDriverSecret]
	h.Equal(t, "submit's own secret", given[backend.EnvSubmitSecret], "")

	driver := h.Must(backend.Join(t.Context(), address, secret))(t)
	driver.Report(protocol.LaunchChanged_SUBMITTED, "first")
	driver.Send(&protocol.LaunchEnded{Killed: true})
	h.Eventually(t, "the handle has the id", func() bool { return j.Info().AppID == "first" })
	driver.Close()
	for _, bad := range []string{secret, "wrong"} {
		_, err := backend.Join(t.Context(), address, bad)
		h.Contains(t, fmt.Sprint(err), "the secret is wrong, or has been used")
		stranger := env.With(conf.Env{backend.EnvPort: given[backend.EnvPort], backend.EnvDriverSecret: bad})
		h.Run(t, stranger, submit("--class", "Sum", h.Jobs(t))...)
	}
	silent := h.Must(net.Dial("tcp", address))(t)
	defer silent.Close()
	j.obey("").expect("RUNNING FINISHED", 0)
	h.Equal(t, "the id", j.Info().AppID, "first")
}

// It is not parallel, so that it can count this process's goroutines and descriptors.
func TestManyHandlesLeakNothing(t *testing.T) {
	env, dir, count := h.Env(t).With(conf.Env{"MARKS": t.TempDir()}), t.TempDir(), 200
	if testing.Short() {
		count = 20
	}
	h.Run(t, env, "go", "build", "-C", gojob, "-o", dir).Expect(0)
	descriptors := func() int { return len(h.Must(os.ReadDir("/proc/self/fd"))(t)) }
	goroutines, open := runtime.NumGoroutine(), descriptors()

	var jobs []*job
	for n := range count {
		jobs = append(jobs, launch(t, env, launcher.Launcher{Master: "local[1]", App: dir + "/gojob", Args: []string{"puppet"}}))
		if n >= 20 { // More that start at once could starve this process past the handshake's timeout.
			jobs[n-20].await("ready\n")
		}
	}
	for _, j := range jobs {
		j.await("ready\n")
	}
	for i, j := range jobs {
		if i%3 == 2 {
			j.Kill()
		} else {
			j.obey([]string{"pid\n", "panic:boom\n"}[i%3])
		}
	}
	for i, j := range jobs {
		j.expect(ranTo+[]string{"FINISHED", "FAILED", "KILLED"}[i%3], []int{0, 1, 137}[i%3])
		j.input.Close()
	}
	nothingLeft(t, env)
	h.Eventually(t, "no goroutine or descriptor is left", func() bool { return runtime.NumGoroutine() <= goroutines && descriptors() <= open })
}
