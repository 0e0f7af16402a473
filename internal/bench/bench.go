package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

// A bench is the setting of one row. It is the harness's [h.T].
type bench struct {
	env            conf.Env
	home           string // Spark's
	keepsExecutors bool   // whether the row's applications stay up between runs
	failed         bool
	cleanups       []func()
}

func newBench() *bench {
	b := &bench{}
	b.home = h.Spark(b, h.Latest)
	b.env = h.ApacheEnv(h.Env(b), b.home)
	h.Run(b, b.env, h.Ferro, "warm").Expect(0)
	return b
}

// job returns a function that runs a command, and checks that its output has want.
func (b *bench) job(env conf.Env, want string, command ...string) func() {
	return func() {
		if p := h.Run(b, env, command...).Expect(0); !strings.Contains(p.Stdout()+p.Stderr(), want) {
			b.Fatalf("%q did not print %q", command, want)
		}
	}
}

// submits returns both sides of a submission, each to its own master.
func (b *bench) submits(masters [2]string, want string, args ...string) (spark, ferro func()) {
	return b.job(b.env, want, slices.Concat([]string{b.home + "/bin/spark-submit", "--master", masters[0]}, args)...),
		b.job(b.env, want, slices.Concat([]string{h.Path("bin/submit"), "--master", masters[1]}, args)...)
}

// homes returns both sides of a command that finds Spark through SPARK_HOME.
func (b *bench) homes(want string, command func(home string) []string) (spark, ferro func()) {
	home := b.TempDir()
	h.Run(b, b.env, h.Ferro, "home", home).Expect(0)
	return b.job(b.env, want, command(b.home)...), b.job(b.env.With(conf.Env{"SPARK_HOME": home}), want, command(home)...)
}

// clusters starts one of each kind, with one worker of two cores.
func (b *bench) clusters() [2]string {
	size := []string{"--cores", "2", "--memory", "2g"}
	cluster := h.StartMaster(b, b.env)
	cluster.StartWorker(size...)
	apache, _ := h.StartApache(b, b.env, b.home, size...)
	return [2]string{apache, cluster.URL}
}

// settle waits until the last job's executors have gone, so that they do not slow the next.
func (b *bench) settle() {
	h.Eventually(b, "no executor runs", func() bool { return b.keepsExecutors || len(h.Running(b.env, h.ExecutorClass)) == 0 })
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
