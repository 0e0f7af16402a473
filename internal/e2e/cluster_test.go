//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

func inState(state protocol.Application_State) func(*protocol.Application) bool {
	return func(app *protocol.Application) bool { return app.State == state }
}

// withExecutors is satisfied when the application's executors, in order, have these states.
func withExecutors(states string) func(*protocol.Application) bool {
	return func(app *protocol.Application) bool {
		var got []string
		for _, e := range app.Executors {
			got = append(got, e.State.String())
		}
		return strings.Join(got, " ") == states
	}
}

func TestTheMainJobFourAtOnce(t *testing.T) {
	env, readme := withSpark(t), h.Path("README.md")
	delete(env, "SPARK_HOME")
	want := map[string]int{}
	for _, word := range strings.Fields(string(h.Must(os.ReadFile(readme))(t))) {
		want[word]++
	}
	var all []*h.Process
	for range 4 {
		all = append(all, h.Start(t, env, submit("--spark-version", h.Latest, "--master", "local-cluster[2,1,1024]", h.Path("examples/wordcount.py"), readme)...))
	}
	for _, p := range all {
		h.Equal(t, "the counts are right", maps.Equal(parseCounts(t, p.Expect(0).Stdout()), want), true)
		h.Contains(t, p.Stderr(), "Registered executor", "Executor added: app-")
	}
	nothingLeft(t, env)
}

func TestFailingExecutorsEndTheJobWithTheirLastWords(t *testing.T) {
	env := withSpark(t)
	for want, option := range map[string]string{
		"Invalid thread stack size":         "-Xssbogus",
		"stack size specified is too small": "-Xss1",
		"Initial heap size set to a large":  "-Xms9g", // The JVM says this on stdout.
	} {
		p := h.Start(t, env, submit("--master", "local-cluster[1,1,1024]", "-c", "spark.deploy.maxExecutorRetries=3",
			"-c", "spark.executor.extraJavaOptions="+option, "--class", "Sum", h.Jobs(t))...)
		_, last, _ := strings.Cut(p.Expect(1).Stderr(), "failed: 3 executors failed in a row")
		h.Contains(t, last, "exited with code 1. Its log ends:", want)
	}
	nothingLeft(t, env)
}

func TestAJobWaitsAndSaysWhy(t *testing.T) {
	env := withSpark(t)
	cluster := h.StartMaster(t, env)
	p := h.Start(t, env, submit("--master", cluster.URL, "--executor-memory", "3g", "--class", "Sum", h.Jobs(t))...)
	id := p.Await(`ferro: (app-\d{14}-0000): waiting: no worker is alive`)
	cluster.StartWorker("--cores", "2", "--memory", "2g")
	const reason = "an executor needs 1 core and 3g, but the largest worker has 2 cores and 2g"
	p.Await("waiting: " + reason)
	h.Contains(t, h.Run(t, env, binary, "status", "--master", cluster.URL).Stdout(), id+"  WAITING", reason)
	cluster.StartWorker("--cores", "2", "--memory", "3g")
	h.Equal(t, "output", p.Expect(0).Stdout(), h.SumOutput())
	h.Equal(t, "errors in the driver's log", strings.Count(p.Stderr(), " ERROR "), 0)
	h.Equal(t, "state", cluster.Status(id).Applications[0].State, protocol.Application_FINISHED)
}

func TestAMissingMasterIsReported(t *testing.T) {
	p := h.Start(t, withSpark(t), submit("--master", "spark://127.0.0.1:1", "--class", "Sum", h.Jobs(t))...)
	p.Await("ferro: no master is listening at spark://127.0.0.1:1")
	p.Signal(syscall.SIGTERM)
	p.Expect(143)
}

func TestTheOutcomeIsTrue(t *testing.T) {
	env := withSpark(t)
	cluster := h.StartMaster(t, env)
	cluster.StartWorker("--cores", "1", "--memory", "1g")
	for name, c := range map[string]struct {
		end  func(*h.Process)
		want protocol.Application_State
	}{
		"throws after stop": {func(p *h.Process) { p.Ask("stop"); fmt.Fprintln(p.Input, "throw"); p.Expect(1) }, protocol.Application_FAILED},
		"terminated":        {func(p *h.Process) { p.Signal(syscall.SIGTERM); p.Expect(143) }, protocol.Application_KILLED},
		"submit is killed":  {func(p *h.Process) { p.Signal(syscall.SIGKILL); p.Wait() }, protocol.Application_ENDED},
	} {
		p := puppet(t, env, submit("--master", cluster.URL, "--name", name)...)
		p.Ask("run 1")
		c.end(p)
		h.Equal(t, name, cluster.AwaitApp(name, func(a *protocol.Application) bool { return a.State > protocol.Application_STOPPING }).State, c.want)
	}
	h.Eventually(t, "only the daemons run", func() bool { return len(h.Processes(env)) == 2 && cluster.Status("").Workers[0].CoresUsed == 0 })
}

func TestExecutorsAreCountedConfiguredAndReplaced(t *testing.T) {
	env := withSpark(t)
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-defaults.conf",
		"spark.db.password hunter2\nspark.executor.extraJavaOptions -Dwho={{APP_ID}}/{{EXECUTOR_ID}} -Dtoken=\"hunter2 \\\\\\\\ é\"")
	cluster := h.StartMaster(t, env)
	advertised := h.WriteFile(t, t.TempDir()+"/worker.conf", "spark.ferro.worker.advertisedHost localhost")
	worker := cluster.StartWorker("--cores", "8", "--memory", "8g", "--properties-file", advertised)
	p := puppet(t, env, submit("--master", cluster.URL, "--name", "🚀\x1b[2J", "--num-executors", "2", "-c", "spark.executorEnv.HADOOP_CONF_DIR=/my/hadoop")...)
	app := cluster.AwaitApp("🚀\x1b[2J", withExecutors("RUNNING RUNNING"))
	h.Equal(t, "cores", app.Cores, 2)
	h.Equal(t, "the advertised host", app.Executors[0].Host, "localhost")
	h.Contains(t, p.Ask("property java.class.path"), ":/my/hadoop")
	h.Contains(t, p.Ask("property who"), app.Id+"/")
	h.Contains(t, h.Run(t, env, binary, "status", app.Id, "--master", cluster.URL).Stdout(), `"🚀\x1b[2J"`, app.Executors[1].Folder)
	h.Eventually(t, "both have logged", func() bool {
		return strings.Contains(string(h.Must(os.ReadFile(app.Executors[0].Folder+"/stderr"))(t)), "Successfully registered") &&
			strings.Contains(string(h.Must(os.ReadFile(app.Executors[1].Folder+"/stderr"))(t)), "Successfully registered")
	})

	// The job gets its secrets, which show in no argument list, and all its ports are on loopback.
	h.Equal(t, "the secret setting", p.Ask("conf spark.db.password"), "hunter2")
	h.Equal(t, "the secret option", p.Ask("property token"), `hunter2 \ é`)
	processes := h.Processes(env)
	h.Equal(t, "secrets in arguments", strings.Count(fmt.Sprint(processes), "hunter2"), 0)
	listeners := 0
	for line := range strings.Lines(string(h.Must(exec.Command("ss", "-Hltnp").Output())(t))) {
		for pid := range processes {
			if strings.Contains(line, fmt.Sprintf("pid=%d,", pid)) {
				listeners++
				h.Contains(t, strings.Fields(line)[3], "127.0.0.1")
			}
		}
	}
	h.Equal(t, "the master, the driver and the executors listen", listeners >= 5, true)

	h.Must(0, syscall.Kill(h.Running(env, h.ExecutorClass)[0], syscall.SIGKILL))(t)
	p.Await(`ferro: app-\S+ executor \d on \S+ failed: it was killed by SIGKILL`)
	cluster.AwaitApp(app.Name, func(a *protocol.Application) bool {
		return len(a.Executors) == 3 && a.Executors[2].State == protocol.Attempt_RUNNING
	})

	// The executors go with a worker that leaves, and the job goes on with another.
	worker.Signal(syscall.SIGINT)
	worker.Expect(0)
	h.Equal(t, "executors left", len(h.Running(env, h.ExecutorClass)), 0)
	p.Await("Master removed worker")
	cluster.StartWorker("--cores", "1", "--memory", "1g")
	h.Equal(t, "who ran the task", p.Ask("run 1"), "[3]")
	h.Equal(t, "killExecutor", p.Ask("kill 3"), "true")
	cluster.AwaitApp(app.Name, func(a *protocol.Application) bool { return a.Executors[3].State == protocol.Attempt_KILLED })
	p.Input.Close()
	p.Expect(0)
}

func TestDynamicAllocation(t *testing.T) {
	for _, version := range []string{"3.5.5", h.Latest} { // Scala 2.12 and 2.13 write collections differently.
		t.Run(version, func(t *testing.T) {
			env := withSpark(t)
			env["SPARK_HOME"] = warmSpark(t, env, version)
			cluster := h.StartMaster(t, env)
			cluster.StartWorker("--cores", "4", "--memory", "4g")
			p := puppet(t, env, submit("--master", cluster.URL, "--name", "elastic", "--executor-cores", "1", "--num-executors", "0",
				"-c", "spark.dynamicAllocation.enabled=true", "-c", "spark.dynamicAllocation.executorIdleTimeout=10s",
				"-c", "spark.dynamicAllocation.maxExecutors=1")...)
			cluster.AwaitApp("elastic", withExecutors(""))
			h.Equal(t, "who ran the tasks", p.Ask("run 3"), "[0]")
			cluster.AwaitApp("elastic", withExecutors("KILLED"))
			h.Equal(t, "who ran the next", p.Ask("run 1"), "[1]")
		})
	}
}

func TestAWorkersPythonIsChecked(t *testing.T) {
	env := withSpark(t)
	cluster, job := h.StartMaster(t, env), h.WriteFile(t, t.TempDir()+"/idle.py", "import pyspark, time\npyspark.SparkContext()\ntime.sleep(600)")
	theirs, ours := t.TempDir(), t.TempDir()
	h.WriteFile(t, theirs+"/jobpython", "#!/bin/sh\necho 3.1")
	h.WriteFile(t, ours+"/jobpython", "#!/bin/sh\nexec python3 \"$@\"")
	for _, path := range []string{env["PATH"], theirs + ":" + env["PATH"]} {
		h.Start(t, env.With(conf.Env{"PATH": path}), binary, "worker", "--cores", "1", cluster.URL).Await("worker registered")
	}
	p := h.Start(t, env.With(conf.Env{"PATH": ours + ":" + env["PATH"], "PYSPARK_PYTHON": "jobpython"}), submit("--master", cluster.URL, job)...)
	p.Await(`jobpython is Python 3\.1, and the driver has Python 3\.\d+`)
	p.Await(`jobpython does not run, and the driver has Python 3\.\d+`)
}

func TestAWorkerOffersAReleaseInstalledLater(t *testing.T) {
	env := withSpark(t)
	home, cache := env["SPARK_HOME"], t.TempDir()
	cluster := h.StartMaster(t, env.With(conf.Env{"SPARK_HOME": "", "XDG_CACHE_HOME": cache}))
	cluster.StartWorker()
	h.Must(0, os.Symlink(home, cache+"/ferro/spark/"+h.Latest))(t)
	h.Eventually(t, "it is on offer", func() bool { return slices.Contains(cluster.Status("").Workers[0].SparkVersions, h.Latest) })
}
