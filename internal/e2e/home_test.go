//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

// withHome starts a test whose SPARK_HOME is Ferro's, on a cluster whose processes are not those of env.
func withHome(t *testing.T) (conf.Env, *h.Cluster) {
	env, home := withSpark(t), t.TempDir()+"/a home"
	h.Run(t, env, binary, "home", home).Expect(0)
	env["SPARK_HOME"] = home
	cluster := h.StartMaster(t, env.With(conf.Env{"TMPDIR": t.TempDir()}))
	cluster.StartWorker("--cores", "1")
	return env, cluster
}

func TestAHomeOverwritesNothing(t *testing.T) {
	env, dir := withSpark(t), t.TempDir()
	spark := env["SPARK_HOME"]
	listing := func() string {
		return h.Run(t, env, "find", spark, "-maxdepth", "2", "-not", "-path", "*/__pycache__*", "-not", "-type", "d", "-printf", "%p %s %T@\n").Stdout()
	}
	before := listing()

	mine := h.WriteFile(t, dir+"/mine/file", "mine")
	refused(t, h.Run(t, env, binary, "home", filepath.Dir(mine)), "did not make it")
	refused(t, h.Run(t, env, binary, "home", mine), "did not make it")
	refused(t, h.Run(t, env, binary, "home", spark), "did not make it")
	refused(t, h.Run(t, env, binary, "home", spark+"/new"), "must not change")

	home := dir + "/home"
	h.Run(t, env, binary, "home", home).Expect(0)
	defaults := h.WriteFile(t, home+"/conf/spark-defaults.conf", "spark.app.name kept")
	h.Run(t, env, binary, "home", "--spark-version", h.Supported[0], home).Expect(0)
	h.Equal(t, "the settings", string(h.Must(os.ReadFile(defaults))(t)), "spark.app.name kept")
	h.Contains(t, h.Run(t, env, home+"/bin/spark-submit", "--version").Expect(0).Stdout(), "version "+h.Supported[0])
	h.Contains(t, string(h.Must(os.ReadFile(home+"/RELEASE"))(t)), "Spark "+h.Supported[0])
	h.Contains(t, h.Run(t, env, home+"/bin/spark-class", "org.apache.hadoop.util.VersionInfo").Expect(0).Stdout(), "Hadoop 3.3")
	h.Equal(t, "the original", listing(), before)
}

func TestSparksOwnLauncherUsesAHome(t *testing.T) {
	env, cluster := withHome(t)
	for class, state := range map[string]string{"Sum": "FINISHED", "Puppet": "KILLED"} {
		p := h.Start(t, env, "java", "-cp", h.Jobs(t)+":"+env["SPARK_HOME"]+"/jars/*", "Launch", cluster.URL, h.Jobs(t), class)
		p.Await(`(?m)^` + state + ` `)
		h.Eventually(t, "only the launcher is left", func() bool { return len(h.Processes(env)) == 1 })
		h.Equal(t, "it printed the sums", strings.Contains(p.Stdout(), h.SumOutput()), class == "Sum")
		p.Input.Close()
		p.Expect(0)
	}
	for _, app := range cluster.Status("").Applications {
		cluster.AwaitApp(app.Name, func(app *protocol.Application) bool { return app.Cores == 0 })
	}
}

func TestPlainPythonUsesAHome(t *testing.T) {
	env, cluster := withHome(t)
	home := env["SPARK_HOME"]
	env["PYTHONPATH"] = strings.Join(h.Must(filepath.Glob(home+"/python/lib/*.zip"))(t), ":")
	p := h.Start(t, env, "python3", "-c", `import sys
from pyspark.sql import SparkSession
print("sum", SparkSession.builder.master(sys.argv[1]).getOrCreate().sparkContext.range(9).sum(), flush=True)
sys.stdin.read()`, cluster.URL)
	h.Equal(t, "the sum", p.Await(`sum (\d+)\n`), "36")
	h.Equal(t, "Ferro's submits", len(h.Running(env, "submit")), 1)
	p.Input.Close()
	p.Expect(0)
	noProcessLeft(t, env)
}

func TestAHomesDaemonScripts(t *testing.T) {
	env, dir := withSpark(t), t.TempDir()
	h.Run(t, env, binary, "home", dir+"/home").Expect(0)
	env["SPARK_PID_DIR"] = dir
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-env.sh", "SPARK_MASTER_PORT=0\r\nSPARK_WORKER_CORES=3\r\nSPARK_WORKER_INSTANCES=2\r\n"+
		"SPARK_MASTER_OPTS='-Xmx1g -Dspark.deploy.defaultCores=1'\r\n")
	script := func(name string, args ...string) *h.Process {
		return h.Run(t, env, append([]string{dir + "/home/sbin/" + name + ".sh"}, args...)...)
	}
	t.Cleanup(func() { script("stop-worker"); script("stop-master") })

	_, log, _ := strings.Cut(strings.TrimSpace(script("start-master").Expect(0).Stdout()), "logging to ")
	url := h.Run(t, env, "cat", log).Await(`spark://[\d.:]+`)
	h.Contains(t, script("start-master").Expect(1).Stderr(), "stop it first")
	h.Contains(t, script("start-worker", "--cores", "many", url).Expect(1).Stderr(), "many")
	script("start-worker", url).Expect(0)
	status := func() *protocol.Status {
		return h.Must(protocol.Ask[*protocol.Status](t.Context(), protocol.Client{Addresses: []string{strings.TrimPrefix(url, "spark://")}}, &protocol.GetStatus{}))(t)
	}
	h.Eventually(t, "two workers are up", func() bool { return len(status().Workers) == 2 })
	h.Equal(t, "a worker's cores", status().Workers[1].Cores, 3)
	p := goPuppet(t, env.With(conf.Env{"MARKS": dir}), "--master", url)
	p.Ask("pid")
	h.Equal(t, "the application's cores", status().Applications[0].Cores, 1)
	p.Input.Close()
	p.Expect(0)

	env["SPARK_HISTORY_OPTS"] = "-Dspark.history.ui.port=0 -Dspark.history.fs.logDirectory=" + t.TempDir()
	env["SPARK_LOCAL_IP"], env["SPARK_HOME"] = "127.0.0.1", dir+"/home"
	script("start-history-server").Expect(0)
	h.Contains(t, script("stop-history-server").Expect(0).Stdout(), "stopping org.apache.spark.deploy.history.HistoryServer")

	script("stop-worker").Expect(0)
	script("stop-master").Expect(0)
	h.Contains(t, script("stop-master").Expect(0).Stdout(), "no org.apache.spark.deploy.master.Master to stop")
	noProcessLeft(t, env)
}

func TestShells(t *testing.T) {
	const scalaJob = `println("sum=" + sc.range(0, 9).map(_ * 2).sum.toInt)`
	// A slow job makes the file that %q stands for, and then sleeps. Spark 4's Scala shell cannot cancel one.
	for name, c := range map[string]struct{ command, prompt, job, slow, quit string }{
		"Scala": {"$SPARK_HOME/bin/spark-shell", "scala> ", scalaJob, "", ""},
		"Scala 2.12": {h.Path("bin/shell") + " --spark-version " + h.Supported[0], "scala> ", scalaJob,
			`sc.range(0, 1).foreach { _ => new java.io.File(%q).mkdir(); Thread.sleep(999999) }`, ":quit"},
		"Python": {h.Path("bin/shell") + " python --spark-version " + h.Latest, ">>> ", `print("sum=%d" % sc.range(9).map(lambda n: n * 2).sum())`,
			`import os, time; sc.range(1).foreach(lambda _: (os.mkdir(%q), time.sleep(999)))`, "exit()"},
		"SQL": {"$SPARK_HOME/bin/spark-sql", "spark-sql (default)> ", `select concat('sum=', sum(id * 2)) from range(9);`,
			`select reflect('org.apache.hadoop.fs.FileUtil', 'symLink', '/', %q), reflect('java.lang.Thread', 'sleep', id + 999999) from range(1);`, "quit;"},
	} {
		t.Run(name, func(t *testing.T) {
			env, cluster := withHome(t)
			terminal, line := openTerminal(t)
			h.Must(0, unix.IoctlSetWinsize(int(line.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 200}))(t)
			modes := *h.Must(unix.IoctlGetTermios(int(line.Fd()), unix.TCGETS))(t)
			command := strings.Fields(c.command + " --master " + cluster.URL)
			cmd := exec.Command(strings.Replace(command[0], "$SPARK_HOME", env["SPARK_HOME"], 1), command[1:]...)
			cmd.Env, cmd.Dir = env.With(conf.Env{"TERM": "xterm"}).List(), t.TempDir()
			cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = line, line, line, &syscall.SysProcAttr{Setsid: true, Setctty: true}
			h.Must(0, cmd.Start())(t)
			defer cmd.Process.Kill() //nolint:errcheck // Only a failure leaves it running.

			screen := h.Must(os.Create(t.TempDir() + "/screen"))(t)
			go io.Copy(screen, terminal) //nolint:errcheck // It ends when the terminal closes.
			unread := func(from int) string { return string(h.Must(os.ReadFile(screen.Name()))(t)[from:]) }
			defer func() {
				if screen.Close(); t.Failed() {
					t.Logf("%q", unread(0))
				}
			}()
			read := 0
			expect := func(text string) {
				h.Eventually(t, "the screen shows "+text, func() bool { return strings.Contains(unread(read), text) })
				read += strings.Index(unread(read), text) + len(text)
			}
			expect(c.prompt)
			fmt.Fprint(terminal, c.job[1:]+"\x01"+c.job[:1]+"\r") // Ctrl-A goes back for the first letter.
			expect("sum=72")
			expect(c.prompt)

			if c.slow != "" {
				fmt.Fprintf(terminal, c.slow+"\r", cmd.Dir+"/started")
				h.Eventually(t, "the slow job runs", func() bool { _, err := os.Lstat(cmd.Dir + "/started"); return err == nil })
				fmt.Fprint(terminal, "\x03") // Ctrl-C
				expect("Exception")
				expect(c.prompt)
			}
			h.Equal(t, "applications", len(cluster.Status("").Applications), 1)
			if c.quit == "" { // Its line editor has no chance to put the terminal back.
				h.Must(0, syscall.Kill(h.Running(env, "org.apache.spark.deploy.SparkSubmit")[0], syscall.SIGKILL))(t)
			} else {
				fmt.Fprint(terminal, c.quit+"\r")
			}
			h.Equal(t, "it succeeds", cmd.Wait() == nil, c.quit != "")
			h.Equal(t, "the terminal's modes", *h.Must(unix.IoctlGetTermios(int(line.Fd()), unix.TCGETS))(t), modes)
			noProcessLeft(t, env)
		})
	}
}

func TestADebuggerCanAttach(t *testing.T) {
	env := withSpark(t)
	p := h.Start(t, env, submit("--driver-java-options", "-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:0",
		"--class", "Sum", h.Jobs(t))...)
	debugger := h.Start(t, env, "jdb", "-attach", "127.0.0.1:"+p.Await(`dt_socket at address: (\d+)\n`))
	debugger.Await(`main\[1\]`)
	fmt.Fprint(debugger.Input, "stop in Sum.main\ncont\n")
	debugger.Await(`Breakpoint hit`)
	debugger.Input.Close()
	h.Contains(t, p.Expect(0).Stdout(), h.SumOutput())
}
