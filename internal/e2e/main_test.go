//go:build linux

// Package e2e tests Ferro as its users run it: the real binary, with real Spark, Java and Python.
// With -short, only the tests that need no Spark run.
package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

// binary is the ferro under test.
var binary = h.Path(".build/ferro-under-test")

func TestMain(m *testing.M) { h.Main(m, binary) }

// plain starts a test that needs no Spark.
func plain(t *testing.T) conf.Env {
	t.Parallel()
	return h.Env(t)
}

// withSpark starts a test on the latest Spark, whose start-up cache is built.
func withSpark(t *testing.T) conf.Env {
	if testing.Short() {
		t.Skip("it runs Spark")
	}
	env := plain(t)
	env["SPARK_HOME"] = warmSpark(t, env, h.Latest)
	return env
}

// warmSpark returns the home of a release whose start-up cache is built, so that no job starts a builder.
func warmSpark(t *testing.T, env conf.Env, version string) string {
	h.Run(t, env, binary, "warm", "--spark-version", version).Expect(0)
	return h.Spark(t, version)
}

// asRoot skips a test that changes users or namespaces, unless it can.
func asRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
}

// submit returns a command for bin/submit.
func submit(args ...string) []string { return append([]string{h.Path("bin/submit")}, args...) }

// puppet starts the job that obeys its stdin, and waits for its context.
func puppet(t *testing.T, env conf.Env, command ...string) *h.Process {
	p := h.Start(t, env, append(command, "--class", "Puppet", h.Jobs(t))...)
	p.Await(`(?m)^ready$`)
	return p
}

// refused checks the answer to bad input: exit code 1, and one line on stderr with these parts.
func refused(t *testing.T, p *h.Process, parts ...string) {
	t.Helper()
	h.Contains(t, p.Expect(1).Stderr(), parts...)
	if strings.Count(p.Stderr(), "\n") != 1 || p.Stdout() != "" {
		t.Errorf("%q: want one line on stderr, got %q and %q", p.Args, p.Stdout(), p.Stderr())
	}
}

// noProcessLeft waits until no process remains of what env started.
func noProcessLeft(t *testing.T, env conf.Env) {
	t.Helper()
	h.Eventually(t, "no process is left", func() bool { return len(h.Processes(env)) == 0 })
}

// nothingLeft waits until no process and no temporary file remains of what env started.
func nothingLeft(t *testing.T, env conf.Env) {
	t.Helper()
	h.Eventually(t, "nothing is left", func() bool {
		files, _ := os.ReadDir(env["TMPDIR"])
		return len(h.Processes(env)) == 0 && len(files) == 0
	})
}
