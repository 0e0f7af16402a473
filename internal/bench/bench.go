package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

// binary is Ferro as it is installed, with no script in front to see whether it needs building.
var binary = h.Path(".build/ferro")

// A bench is the setting of one row. It is the harness's [h.T].
type bench struct {
	env            conf.Env
	home           string // Spark's
	keepsExecutors bool   // whether the row's applications stay up between runs
	needsNoWarmUp  bool
	forgotten      string // a folder that is removed before each run
	note           string // for Ferro's cell
	failed         bool
	cleanups       []func()
}

func newBench() *bench {
	b := &bench{}
	b.home = h.Spark(b, h.Latest)
	b.env = h.ApacheEnv(h.Env(b), b.home)
	h.WriteFile(b, b.env["SPARK_CONF_DIR"]+"/spark-defaults.conf", "spark.bench.unused true\n") // No real conf folder is empty.
	h.Run(b, b.env, h.Ferro, "warm").Expect(0)
	return b
}

// run runs a command, and checks that its output has want.
func (b *bench) run(env conf.Env, want string, command ...string) *h.Process {
	p := h.Run(b, env, command...).Expect(0)
	if !strings.Contains(p.Stdout()+p.Stderr(), want) {
		b.Fatalf("%q did not print %q", command, want)
	}
	return p
}

// command returns a side that times one.
func (b *bench) command(name string, env conf.Env, want string, command ...string) side {
	return side{name, func() figure { return figure{value: b.run(env, want, command...).Took.Seconds()} }}
}

// submits returns both sides of a submission, each to its own master.
func (b *bench) submits(masters [2]string, want string, args ...string) []side {
	return []side{
		b.command("Spark", b.env, want, slices.Concat([]string{b.home + "/bin/spark-submit", "--master", masters[0]}, args)...),
		b.command("", b.env, want, slices.Concat([]string{h.Path("bin/submit"), "--master", masters[1]}, args)...),
	}
}

// homes returns both sides of a command that finds Spark through SPARK_HOME.
func (b *bench) homes(want string, command func(home string) []string) []side {
	home := b.TempDir()
	h.Run(b, b.env, h.Ferro, "home", home).Expect(0)
	return []side{b.command("Spark", b.env, want, command(b.home)...), b.command("", b.env.With(conf.Env{"SPARK_HOME": home}), want, command(home)...)}
}

var workerSize = []string{"--cores", "2", "--memory", "2g"}

func (b *bench) cluster() *h.Cluster {
	cluster := h.StartMaster(b, b.env)
	cluster.StartWorker(workerSize...)
	return cluster
}

// clusters starts one of each kind, with one worker of two cores.
func (b *bench) clusters() [2]string {
	apache, _ := h.StartApache(b, b.env, b.home, workerSize...)
	return [2]string{apache, b.cluster().URL}
}

// built returns the binary of a Go package.
func (b *bench) built(dir string) string {
	program := b.TempDir() + "/program"
	h.Run(b, b.env, "go", "build", "-C", h.Path(dir), "-o", program).Expect(0)
	return program
}

// memory returns a line of one of a process's files in /proc, which counts KiB.
func (b *bench) memory(pid int, file, name string) float64 {
	_, rest, _ := strings.Cut(string(h.Must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))(b)), "\n"+name+":")
	return 1024 * h.Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(b)
}

// within calls work with a bench of its own, whose processes end with it.
func (b *bench) within(work func(*bench) figure) func() figure {
	return func() figure {
		inner := &bench{home: b.home}
		defer inner.close()
		inner.env = b.env.With(conf.Env{"XDG_STATE_HOME": inner.TempDir(), "TMPDIR": inner.TempDir()})
		cost := work(inner)
		b.note = cmp.Or(inner.note, b.note)
		return cost
	}
}

// settle waits until the last job's executors have gone, so that they do not slow the next.
func (b *bench) settle() {
	h.Eventually(b, "no executor runs", func() bool { return b.keepsExecutors || len(h.Running(b.env, h.ExecutorClass)) == 0 })
	h.Must(0, os.RemoveAll(b.forgotten))(b)
}

func (b *bench) Helper()          {}
func (b *bench) Failed() bool     { return b.failed }
func (b *bench) Cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

func (b *bench) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (b *bench) Fatalf(format string, args ...any) {
	b.failed = true
	b.close()
	b.Logf(format, args...)
	os.Exit(1)
}

func (b *bench) TempDir() string {
	dir := h.Must(os.MkdirTemp("", "bench-"))(b)
	b.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (b *bench) close() {
	for len(b.cleanups) > 0 {
		last := b.cleanups[len(b.cleanups)-1]
		b.cleanups = b.cleanups[:len(b.cleanups)-1]
		last()
	}
}
