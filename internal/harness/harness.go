// Package harness runs real Ferro and Spark processes, for the end-to-end tests and the benchmarks.
package harness

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/install"
)

// T is the part of testing.TB that the harness needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Cleanup(func())
	Failed() bool
	TempDir() string
}

// Latest is the Spark release that a test uses unless it is about releases.
const Latest = "4.1.2"

// Supported has one release of each supported line.
var Supported = []string{"3.5.5", "4.0.1", Latest}

// ExecutorClass is an argument of every Spark executor.
const ExecutorClass = "org.apache.spark.executor.CoarseGrainedExecutorBackend"

// Patience is how long anything may take. It is only ever reached by a failure.
const Patience = 5 * time.Minute

// Path returns the absolute path of a file in the checkout.
func Path(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", name)
}

// Must fails on an error, and otherwise returns the value.
func Must[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

// Eventually waits until done returns true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(min(time.Since(start)/50+time.Millisecond, 20*time.Millisecond)) {
		if time.Since(start) > Patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// WriteFile writes a file and the folders above it. A script is made executable.
func WriteFile(t T, path, text string) string {
	t.Helper()
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	Must(0, os.MkdirAll(filepath.Dir(path), 0o755))(t)
	// A child that another test forks would inherit the open file, and make it too busy to execute.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return Must(path, os.WriteFile(path, []byte(text), mode))(t)
}

// Spark returns the home of a release, which it installs on first use.
func Spark(t T, version string) string {
	t.Helper()
	return Must(install.Release(context.Background(), version, t.Logf))(t)
}

// Env returns an environment with none of the caller's Spark settings, and state of its own.
func Env(t T) conf.Env {
	env := conf.Env{"LANG": "C.UTF-8", "XDG_STATE_HOME": t.TempDir(), "TMPDIR": t.TempDir(), "SPARK_CONF_DIR": t.TempDir()}
	for name, value := range conf.Environ() {
		switch name {
		case "PATH", "HOME", "JAVA_HOME", "XDG_CACHE_HOME", "FERRO_BIN", "SSL_CERT_FILE":
			env[name] = value
		default:
			if strings.HasPrefix(name, "GO") {
				env[name] = value
			}
		}
	}
	return env
}

// buildJobs compiles against the oldest release, so that the jar runs on all.
var buildJobs = sync.OnceValues(func() (string, error) {
	home, err := install.Release(context.Background(), Supported[0], func(string, ...any) {})
	if err != nil {
		return "", err
	}
	classes, err := os.MkdirTemp("", "jobs-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(classes)
	sources, _ := filepath.Glob(Path("internal/harness/jobs/*.java"))
	jar := Path(".build/jobs.jar")
	draft := fmt.Sprint(jar, ".", os.Getpid()) // Another test binary may be reading the jar.
	for _, command := range [][]string{
		{"mkdir", "-p", filepath.Dir(jar)},
		append([]string{"javac", "--release", "17", "-proc:none", "-Xlint:all,-classfile,-path", "-Werror", "-cp", home + "/jars/*", "-d", classes}, sources...),
		{"jar", "--create", "--file", draft, "-C", classes, "."},
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command[0], err, output)
		}
	}
	return jar, os.Rename(draft, jar)
})

// Jobs returns a jar of the Java programs in the jobs folder.
func Jobs(t T) string {
	t.Helper()
	return Must(buildJobs())(t)
}

// Job returns the path of a Python program in the jobs folder.
func Job(name string) string { return Path("internal/harness/jobs/" + name) }

// SumOutput is what the Java job Sum prints.
func SumOutput() string {
	var sums []string
	for digit := range 10 {
		sums = append(sums, fmt.Sprintf("%d=%d", digit, 10_000*digit+10*9_999*10_000/2))
	}
	return "{" + strings.Join(sums, ", ") + "}\n"
}
