//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/protocol"
)

// ready starts a master and one worker, of 4 cores and 4g.
func ready(t *testing.T, env conf.Env, settings ...string) (*h.Cluster, *h.Process) {
	cluster := h.StartMasterWith(t, env, h.OwnHost(), settings...)
	return cluster, cluster.StartWorker("--cores", "4", "--memory", "4g", "--properties-file", h.WriteFile(t, t.TempDir()+"/worker.conf", strings.Join(settings, "\n")))
}

// gate returns a job that prints "waiting", and exits with a code when the function is called.
func gate(t *testing.T) (job []string, open func(code int)) {
	path := t.TempDir() + "/gate"
	return []string{"sh", "-c", `echo waiting; until [ -s "$0" ]; do sleep 0.02; done; echo opened; exit "$(cat "$0")"`, path},
		func(code int) { h.WriteFile(t, path, fmt.Sprint(code)) }
}

// builtGojob is the binary of the Go test driver, for tests that submit it many times, or as another user.
var builtGojob = sync.OnceValues(func() (string, error) {
	path := h.Path(".build/gojob-under-test")
	return path, exec.Command("go", "build", "-o", path, gojob).Run()
})

func TestAQueuedPythonJobHasItsFiles(t *testing.T) {
	env, dir := withSpark(t), t.TempDir()
	cluster := h.StartMaster(t, env)
	h.WriteFile(t, dir+"/lib/helper.py", "def twice(text): return text * 2")
	h.WriteFile(t, dir+"/data é.txt", "da")
	h.WriteFile(t, dir+"/tree/inner.txt", "in")
	h.Run(t, env, "tar", "-C", dir+"/tree", "-czf", dir+"/a tree.tar.gz", ".").Expect(0)
	job := h.WriteFile(t, dir+"/job.py", `import helper, os, pyspark, sys
read = lambda name: helper.twice(open(pyspark.SparkFiles.get(name)).read())
print(pyspark.SparkContext().parallelize(["data é.txt", "env/inner.txt", "a tree.tar.gz/inner.txt"], 1).map(read).collect())
print(open("alias").read(), open("env/inner.txt").read(), os.environ.get("NAMED"), os.environ.get("UNNAMED"), sys.argv[1:])
sys.exit(7)`)
	p := h.Start(t, env.With(conf.Env{"UNNAMED": "x", "JAVA_HOME": "/nonexistent", "PYSPARK_PYTHON": "/nonexistent"}), cluster.Submit("--wait", "-c", "spark.ferro.driverEnv.NAMED=y",
		"--py-files", dir+"/lib/*.py", "--files", dir+"/data é.txt,"+dir+"/data é.txt#alias", "--archives", dir+"/a tree.tar.gz#env,"+dir+"/a tree.tar.gz", job, "$a b", "")...)
	id := p.Await(`(driver-\S+): waiting: no worker is alive`)
	h.Must(0, os.RemoveAll(dir))(t)
	cluster.StartWorker("--cores", "2", "--memory", "2g")
	h.Equal(t, "output", p.Expect(7).Stdout(), "['dada', 'inin', 'inin']\nda in y None ['$a b', '']\n")
	status := cluster.Status(id)
	h.Equal(t, "states", fmt.Sprint(status.Submissions[0].State, status.Applications[0].State), "FAILED FAILED")
	h.Contains(t, cluster.Run("logs", status.Applications[0].Id).Expect(0).Stderr(), "Successfully registered with driver")
}

func TestTwentyAtOnceOnFourCores(t *testing.T) {
	for short, memory := range map[string]string{"of cores": "64g", "of memory": "2g"} {
		t.Run(short, func(t *testing.T) {
			env := plain(t)
			cluster := h.StartMaster(t, env)
			cluster.StartWorker("--cores", "4", "--memory", memory)
			var all []*h.Process
			for range 20 {
				all = append(all, h.Start(t, env, cluster.Submit("--wait", h.Must(builtGojob())(t), "orders", "env:SPARK_LOCAL_IP")...))
			}
			for _, p := range all {
				h.Equal(t, "output", p.Expect(0).Stdout(), "[] [127.0.0.1]\n")
			}
		})
	}
}

func TestHowASubmissionEnds(t *testing.T) {
	env := plain(t)
	cluster, _ := ready(t, env)
	wait := func(args ...string) *h.Process {
		return h.Start(t, env, cluster.Submit(append([]string{"--wait"}, args...)...)...)
	}

	script := h.WriteFile(t, t.TempDir()+"/my job", "#!/bin/sh\necho \"$1\"; echo bad >&2; exit 3")
	failed := wait(script, "--name").Expect(3)
	h.Equal(t, "stdout", failed.Stdout(), "--name\n")
	id := airflowID.FindString(failed.Stderr())
	h.Contains(t, failed.Stderr(), "\nbad\n")
	h.Contains(t, cluster.Run("wait", id).Expect(3).Stderr(), "exited with code 3. Its log ends:\n    bad")
	var status struct{ Submissions []map[string]any }
	h.Must(0, json.Unmarshal([]byte(cluster.Run("wait", "--json", id).Expect(3).Stdout()), &status))(t)
	h.Equal(t, "JSON", fmt.Sprintln(status.Submissions[0]["state"], status.Submissions[0]["exit_code"]), "FAILED 3\n")
	h.Contains(t, wait("sh", "-c", "kill -9 $$").Expect(137).Stderr(), "SIGKILL")
	h.Contains(t, wait("local:/nonexistent").Expect(1).Stderr(), "could not start")
	h.Equal(t, "local:", wait("local:///bin/echo", "there").Expect(0).Stdout(), "there\n")

	// A job that handles SIGTERM, and has a child in a session of its own.
	stubborn := []string{"sh", "-c", "setsid sleep 999 & trap 'exit 0' TERM; echo up; wait"}
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		p := wait(stubborn...)
		p.Await(`(?m)^up$`)
		p.Signal(signal)
		h.Equal(t, "state", cluster.Status(airflowID.FindString(p.Expect(code).Stderr())).Submissions[0].State, protocol.Submission_KILLED)
		h.Equal(t, "processes", len(h.Running(env, "999")), 0)
	}
	h.Contains(t, wait(append([]string{"--timeout", "1s"}, stubborn...)...).Expect(124).Stderr(), "its timeout of 1s")
	cluster.Run("wait", cluster.Queue("--timeout", "100ms", "--driver-cores", "9", "true")).Expect(124)

	id = cluster.Queue(append([]string{"--submission-key", "k"}, stubborn...)...)
	h.Equal(t, "the same key", cluster.Queue("--submission-key", "k", "true"), id)
	cluster.AwaitState(id, protocol.Submission_RUNNING)
	cluster.Run("wait", "--timeout", "50ms", id).Expect(124)
	h.Equal(t, "--status", airflowState(cluster.Run("submit", "--status", id).Expect(0).Stdout()), "RUNNING")
	cluster.Run("kill", id).Expect(0)
	cluster.Run("wait", id).Expect(143)
	h.Contains(t, cluster.Run("submit", "--kill", id).Expect(1).Stderr(), "has already finished")

	count := t.TempDir() + "/count"
	h.Equal(t, "a supervised job", wait("--supervise", "sh", "-c", `echo x >>"$0"; wc -l <"$0"; [ "$(wc -l <"$0")" = 2 ]`, count).Expect(0).Stdout(), "1\n2\n")
}

func TestATimeoutEndsTheWaitWithNoMaster(t *testing.T) {
	env := plain(t)
	cluster, _ := ready(t, env)
	p := h.Start(t, env, cluster.Submit("--wait", "--timeout", "2s", "-c", "spark.ferro.stopGrace=200ms", "-c", "spark.ferro.connectTimeout=1s", "sleep", "999")...)
	id := p.Await(`submitted as (\S+)\n`)
	cluster.Master.Signal(syscall.SIGKILL)
	p.Expect(124)
	cluster.RestartMaster(syscall.SIGKILL)
	cluster.Run("wait", id).Expect(124)
	h.Equal(t, "processes", len(h.Running(env, "999")), 0)
}

// Rule Q3.
func TestLogsAreWholeThroughRestarts(t *testing.T) {
	env := plain(t)
	cluster, worker := ready(t, env)
	job, open := gate(t)
	job[2] = "seq 200000; printf '\\377' >&2; " + job[2]
	p := h.Start(t, env, cluster.Submit(append([]string{"--wait"}, job...)...)...)
	p.Await("\nwaiting\n")
	id := airflowID.FindString(p.Stderr())
	h.Equal(t, "the tail", cluster.Run("logs", id, "--tail", "15").Expect(0).Stdout(), "200000\nwaiting\n")
	cluster.RestartMaster(syscall.SIGKILL)
	worker.Signal(syscall.SIGTERM)
	worker.Expect(0)
	open(5) // It ends while its worker is down.
	h.Eventually(t, "the job has ended", func() bool { return len(h.Running(env, job[3])) == 1 })
	worker.Restart(syscall.SIGTERM)
	want := h.Run(t, env, "seq", "200000").Stdout() + "waiting\nopened\n"
	h.Equal(t, "the output is whole", p.Expect(5).Stdout() == want, true)
	h.Equal(t, "stderr", cluster.Run("logs", id).Expect(0).Stderr(), "\xff")
	refused(t, cluster.Run("logs", id, "--attempt", "7"), "no log of attempt 7")
}

func TestOutputUnderWait(t *testing.T) {
	env := plain(t)
	cluster, _ := ready(t, env)
	reopened := h.Run(t, env, cluster.Submit("--wait", "sh", "-c", "echo first; echo second >/dev/stdout; echo third | tee /dev/stderr")...)
	h.Equal(t, "stdout", reopened.Expect(0).Stdout(), "first\nsecond\nthird\n")

	piped := h.Run(t, env, append([]string{"bash", "-c", `set -o pipefail; "$@" | head -1`, "-"}, cluster.Submit("--wait", "sh", "-c", "while echo y; do sleep 0.01; done")...)...)
	cluster.AwaitState(piped.Expect(141).Await(`submitted as (\S+)`), protocol.Submission_KILLED)

	h.Start(t, env, cluster.Submit("--wait", "--supervise", "false")...).Await("it starts again after [0-9]+s, for the driver .* exited with code 1")
}

func TestBadSubmissionsQueueNothing(t *testing.T) {
	env, dir := plain(t), t.TempDir()
	cluster := h.StartMaster(t, env)
	one, other, huge := h.WriteFile(t, dir+"/a/f", "1"), h.WriteFile(t, dir+"/b/f", "2"), h.WriteFile(t, dir+"/huge", "")
	h.Must(0, os.Truncate(huge, 17<<30))(t)
	for want, args := range map[string][]string{
		"write local:/PATH, or list its folder in spark.ferro.workerPaths": {"--class", "A", dir + "/gone.jar"},
		`cannot upload "gone"`:           {"gone"},
		`gone.*": no such file`:          {"--files", dir + "/gone.*", "true"},
		"is a folder":                    {"--files", dir, "true"},
		"limit is 16 GiB":                {"--archives", huge, "true"},
		`the name "f" is taken`:          {"--files", one + "," + other, "true"},
		`"../f" is not a plain file`:     {"--files", one + "#../f", "true"},
		`the name "stdout" is taken`:     {"--files", one + "#stdout", "true"},
		`the name ".launch" is taken`:    {"--files", one + "#.launch", "true"},
		"must end in .zip":               {"--archives", one, "true"},
		"one that Spark misreads":        {"--archives", h.WriteFile(t, dir+"/a.zip", "") + "#my env", h.Job("rdd.py")},
		"download it first":              {"--files", "http://127.0.0.1:1/f", "true"},
		"starts an alias":                {"--files", filepath.Dir(h.WriteFile(t, dir+"/c/c#d", "")) + "/*", "true"},
		"use chmod +x":                   {one},
		"is not UTF-8":                   {"true", "\xff"},
		"a shell needs this terminal":    {"pyspark-shell"},
		"spark.driver.resource.a.amount": {"-c", "spark.driver.resource.a.amount=x", "true"},
	} {
		refused(t, h.Run(t, env, cluster.Submit(args...)...), want)
	}
	for _, command := range []string{"status", "logs", "wait", "kill", "drain"} {
		refused(t, cluster.Run(command, "driver-0"), `"driver-0": `+"`ferro status` lists")
	}
	h.Equal(t, "--status", airflowState(cluster.Run("submit", "--status", "driver-0").Expect(1).Stdout()), "UNKNOWN")
	refused(t, h.Run(t, env, submit("--master", "spark://127.0.0.1:1", "--deploy-mode", "cluster", "-c", "spark.ferro.connectTimeout=1ms", "true")...), "no master is listening")
	h.Contains(t, h.Run(t, env, cluster.Submit("--dry-run", "--files", one, "true")...).Expect(0).Stdout(), "f  (1 bytes, from "+one)
	h.Equal(t, "submissions", len(cluster.Status("").Submissions), 0)

	cluster.StartWorker()
	h.Run(t, env, "tar", "-P", "-cf", dir+"/bad.tar", one).Expect(0)
	h.Contains(t, h.Run(t, env, cluster.Submit("--wait", "--archives", dir+"/bad.tar", "true")...).Expect(1).Stderr(), "is outside its folder")
	shared := h.Run(t, env, cluster.Submit("--wait", "-c", "spark.ferro.workerPaths="+dir, "--files", huge, h.WriteFile(t, dir+"/job", "#!/bin/sh\necho $0; ls"))...)
	h.Equal(t, "a job under spark.ferro.workerPaths", shared.Expect(0).Stdout(), dir+"/job\nstderr\nstdout\n")
}

func procNumber(t *testing.T, p *h.Process, file, name string) int {
	text := h.Must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, file)))(t)
	return h.Must(strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(text)[1])))(t)
}

func TestALargeUploadIsStreamedOnce(t *testing.T) {
	env := plain(t)
	delete(env, "FERRO_BIN") // The race detector would take the memory.
	cluster, file := h.StartMaster(t, env), h.WriteFile(t, t.TempDir()+"/large", "")
	h.Must(0, os.Truncate(file, 400<<20))(t)
	incoming := env["XDG_STATE_HOME"] + "/ferro/master-any/artifacts/.incoming/*"
	drafts := func() int { return len(h.Must(filepath.Glob(incoming))(t)) }

	// It is paused, so that the upload cannot end before it is cut.
	cut := h.Start(t, env, cluster.Submit("--files", file, "true")...)
	h.Eventually(t, "the upload has begun", func() bool {
		cut.Signal(syscall.SIGCONT)
		defer cut.Pause()
		time.Sleep(time.Millisecond)
		return drafts() == 1
	})
	cut.Signal(syscall.SIGKILL)
	h.Eventually(t, "nothing of it is left", func() bool { return drafts() == 0 })

	p := h.Start(t, env, cluster.Submit("--wait", "--files", file, "true")...)
	p.Await("submitted as")
	for _, process := range []*h.Process{p, cluster.Master} {
		h.Equal(t, "it stayed under 100 MB", procNumber(t, process, "status", "VmHWM") < 100_000, true)
	}
	before := procNumber(t, cluster.Master, "io", "rchar")
	cluster.Queue("--files", file+"#another", "true")
	h.Equal(t, "the second sent nothing", procNumber(t, cluster.Master, "io", "rchar")-before < 100_000, true)
}

func rest(t *testing.T, method, url, body string) (status int, text string) {
	response := h.Must(http.DefaultClient.Do(h.Must(http.NewRequest(method, url, strings.NewReader(body)))(t)))(t)
	defer response.Body.Close()
	return response.StatusCode, string(h.Must(io.ReadAll(response.Body))(t))
}

func TestRESTRepliesHaveSparksShape(t *testing.T) {
	env := withSpark(t)
	cluster, _ := ready(t, env)
	host := strings.TrimSuffix(cluster.Address(), ":7077")
	varying := regexp.MustCompile(`driver-[\d-]+|worker-[^"]+|127[\d.:]+`)
	same := func(capture, method, path, body string) string {
		t.Helper()
		recorded := string(h.Must(os.ReadFile(h.Path("protocol/spark/testdata/4.1.2/rest-" + capture + ".response.http")))(t))
		status, text := rest(t, method, "http://"+host+":6066"+path, body)
		h.Contains(t, varying.ReplaceAllString(recorded, "X"), fmt.Sprint("HTTP/1.1 ", status), "\r\n\r\n"+varying.ReplaceAllString(text, "X"))
		return text
	}
	// This is how Spark's own documentation submits Python.
	script := h.WriteFile(t, t.TempDir()+"/idle.py", "import os, time\nprint(os.environ['LISTED'])\ntime.sleep(600)")
	create := fmt.Sprintf(`{"action": "CreateSubmissionRequest", "appResource": "", "mainClass": "org.apache.spark.deploy.SparkSubmit", "appArgs": ["--driver-memory", "3g", %q],
		"clientSparkVersion": "", "sparkProperties": {"spark.master": "spark://elsewhere:7077"}, "environmentVariables": {"LISTED": "listed"}}`, script)
	id := airflowID.FindString(same("create", "POST", "/v1/submissions/create", create))
	h.Start(t, env, binary, "logs", "-f", "--master", cluster.URL, id).Await("listed")
	h.Equal(t, "JVMs with the heap that the master kept room for", len(h.Running(env, fmt.Sprint("-Xmx", conf.Size(cluster.Status(id).Submissions[0].MemoryMib)*conf.MiB))), 1)
	same("create", "GET", "/v1/submissions/status/"+id, "")
	same("kill", "POST", "/v1/submissions/kill/"+id, "")
	same("status-unknown", "GET", "/v1/submissions/status/driver-none", "")
	same("bad-version", "GET", "/v2/submissions/status/x", "")
	same("readyz", "GET", "/v1/submissions/readyz", "")
	cluster.AwaitState(id, protocol.Submission_KILLED)

	url, queued := "http://"+cluster.Address()+"/v1/submissions/", cluster.Queue("--driver-cores", "9", "true")
	for path, want := range map[string]int{"create": 400, "kill": 400, "status/" + queued: 405, "nothing": 400} {
		status, text := rest(t, "POST", url+path, "{")
		h.Equal(t, path, fmt.Sprint(status, strings.Count(text, `"action" : "ErrorResponse"`)), fmt.Sprint(want, 1))
	}
	_, text := rest(t, "POST", url+"killall", "")
	h.Contains(t, text, `"action" : "KillAllSubmissionResponse"`)
	h.Equal(t, "Airflow's poll", airflowState(h.Run(t, env, "curl", "-s", url+"status/"+queued).Expect(0).Stdout()), "KILLED")
	rest(t, "POST", url+"clear", "")
	h.Equal(t, "what is left", len(cluster.Status("").Submissions), 0)
}

func TestHandlesInClusterMode(t *testing.T) {
	env := plain(t)
	cluster, _ := ready(t, env)
	start := func(job ...string) *job {
		return launch(t, env, launcher.Launcher{Master: cluster.URL, DeployMode: "cluster", App: job[0], Args: job[1:]})
	}
	driver := start(h.Must(builtGojob())(t), "orders", "exit")
	driver.expect("SUBMITTED RUNNING FAILED", 1, "Its log ends")
	h.Contains(t, driver.Info().AppID, "app-")

	job, open := gate(t)
	stopped := start(job...).await("waiting\n")
	stopped.Stop()
	stopped.expect("SUBMITTED RUNNING KILLED", 143, "killed on request")

	left := start(job...).await("waiting\n")
	left.Disconnect()
	var output strings.Builder
	attach := launcher.Launcher{Master: cluster.URL, Env: env, Stdout: &output}
	handle := h.Must(attach.Attach(t.Context(), left.Info().SubmissionID))(t)
	attach.Stdout = nil
	passing, leave := context.WithCancel(t.Context())
	watcher := h.Must(attach.Attach(passing, left.Info().SubmissionID))(t)
	leave()
	<-watcher.Done()
	cluster.RestartMaster(syscall.SIGKILL)
	open(4)
	<-handle.Done()
	h.Equal(t, "the outcomes", fmt.Sprintln(watcher.Info().State, handle.Info().State, handle.Info().ExitCode, output.String()), "LOST FAILED 4 waiting\nopened\n\n")

	handle = h.Must(attach.Attach(t.Context(), cluster.Queue("--driver-cores", "9", "true")))(t)
	for info := range handle.Changes(t.Context()) {
		if strings.Contains(info.Reason, "its driver needs 9 cores") {
			handle.Stop()
		}
	}
	h.Equal(t, "its state", handle.Info().State, launcher.Killed)
	_, err := attach.Attach(t.Context(), "driver-0")
	h.Contains(t, fmt.Sprint(err), "knows no submission")
}

func TestKillingAnApplicationInClientMode(t *testing.T) {
	env := withGo(t)
	cluster, _ := ready(t, env)
	p := goPuppet(t, env, "--master", cluster.URL, "--name", "victim", "-c", "spark.ferro.stopGrace=100ms")
	id := cluster.AwaitApp("victim", withExecutors("RUNNING")).Id
	cluster.Run("kill", id).Expect(0)
	h.Equal(t, "it failed", p.Wait() != 0, true)
	h.Equal(t, "wait failed", cluster.Run("wait", id).Wait() != 0, true)
	h.Equal(t, "its state", cluster.Status(id).Applications[0].State, protocol.Application_KILLED)
}

// withGPUs returns the settings of a worker with GPUs a, b and c.
func withGPUs(t *testing.T) []string {
	script := h.WriteFile(t, t.TempDir()+"/gpus", `#!/bin/sh
echo '{"name": "gpu", "addresses": ["a", "b", "c"]}'`)
	return []string{"spark.worker.resource.gpu.amount 3", "spark.worker.resource.gpu.discoveryScript " + script}
}

func TestGoDriversGetResources(t *testing.T) {
	env := withGo(t)
	cluster, _ := ready(t, env, withGPUs(t)...)
	gpus := func(driver, executor string) []string {
		return cluster.Submit("--wait", "-c", "spark.driver.resource.gpu.amount="+driver, "-c", "spark.executor.resource.gpu.amount="+executor,
			"-c", "spark.task.resource.gpu.amount=1", h.Must(builtGojob())(t), "orders", "env:FERRO_RESOURCE_GPU", "resource:gpu")
	}
	output := h.Run(t, env, gpus("1", "2")...).Expect(0).Stdout()
	h.Equal(t, output, slices.Contains([]string{"[a] [b,c b]\n", "[a] [b,c c]\n"}, output), true)
	h.Start(t, env, gpus("4", "1")...).Await("its driver needs 1 core, 1g and 4 gpu, but the largest worker has 4 cores, 4g and 3 gpu")
}

func TestProfilesResourcesAndTheShuffleService(t *testing.T) {
	env := withSpark(t)
	port := fmt.Sprint("spark.shuffle.service.port=", 20_000+os.Getpid()%10_000)
	cluster, worker := ready(t, env, append(withGPUs(t), "spark.shuffle.service.enabled true", port)...)
	worker.Await("shuffle service started")
	h.Contains(t, h.Run(t, env, "ss", "-Hltn", "sport", "=", ":"+strings.Split(port, "=")[1]).Stdout(), "%lo:")
	mark := t.TempDir() + "/go"
	job := h.WriteFile(t, t.TempDir()+"/job.py", `import os, pyspark, sys, time
from pyspark.resource import *
sc = pyspark.SparkContext()
pairs = sc.parallelize([1], 1).map(lambda n: (n, os.getpid())).partitionBy(1)
first = pairs.values().collect()
print("driver", sc.resources["gpu"].addresses, flush=True)
while not os.path.exists(sys.argv[1]): time.sleep(0.02)
profile = ResourceProfileBuilder().require(ExecutorResourceRequests().cores(1).memory("600m").resource("gpu", 2)).require(TaskResourceRequests().resource("gpu", 2)).build
print(pairs.map(lambda pair: ([pair[1]] == first, sorted(pyspark.TaskContext.get().resources()["gpu"].addresses))).withResources(profile).collect())`)
	p := h.Start(t, env, cluster.Submit("--wait", "--name", "staged", "-c", "spark.driver.resource.gpu.amount=1", "-c", "spark.shuffle.service.enabled=true", "-c", port,
		"--executor-cores", "1", "-c", "spark.dynamicAllocation.enabled=true", "-c", "spark.dynamicAllocation.shuffleTracking.enabled=false",
		"-c", "spark.dynamicAllocation.executorIdleTimeout=5s", "-c", "spark.dynamicAllocation.maxExecutors=1", job, mark)...)
	p.Await(`driver \['a'\]`)
	// The map's output outlives both its executor and the service's process.
	app := cluster.AwaitApp("staged", func(a *protocol.Application) bool { return a.Cores == 0 })
	h.Must(0, syscall.Kill(h.Running(env, "org.apache.spark.deploy.ExternalShuffleService")[0], syscall.SIGKILL))(t)
	worker.Await(`(?s)shuffle service started.*shuffle service started`)
	h.WriteFile(t, mark, "")
	h.Contains(t, p.Expect(0).Stdout(), "[(True, ['b', 'c'])]")
	executors := cluster.Status(app.Id).Applications[0].Executors
	last := executors[len(executors)-1]
	h.Equal(t, "the profile's executor", fmt.Sprint(last.Profile, last.MemoryMib), "1 600")
	h.Eventually(t, "the scratch files have gone", func() bool { return !exists(executors[0].Folder + "/.scratch") })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestDrainingAndCleaning(t *testing.T) {
	env := plain(t)
	cluster, _ := ready(t, env, "spark.worker.cleanup.interval 500ms", "spark.ferro.worker.cleanup.maxSize 1m", "spark.ferro.artifacts.maxAge 1ms")
	state := env["XDG_STATE_HOME"] + "/ferro/"
	theirs := h.WriteFile(t, state+"worker-7077/app-1/0/stdout", strings.Repeat("x", 2<<20))
	h.WriteFile(t, state+"worker-7077/app-1/0.ended", "not a record")
	job, open := gate(t)
	job[2] = "head -c 2000000 /dev/zero >big; " + job[2]
	running := cluster.AwaitState(cluster.Queue(job...), protocol.Submission_RUNNING)

	cluster.Run("drain", running.WorkerId).Expect(0)
	queued := cluster.Queue("--files", h.WriteFile(t, t.TempDir()+"/needed", "1"), "sh", "-c", "cat needed && head -c 2000000 /dev/zero >big")
	cluster.Run("kill", cluster.Queue("--files", h.WriteFile(t, t.TempDir()+"/unneeded", "2"), "true")).Expect(0)
	h.Contains(t, cluster.Run("status").Stdout(), "DRAINING", queued+": every worker is draining")
	artifacts := func() int { return len(h.Must(filepath.Glob(state + "*/artifacts/[^.]*"))(t)) }
	h.Eventually(t, "only the needed artifact is left", func() bool { return artifacts() == 1 })
	cluster.Run("drain", "--undo", running.WorkerId).Expect(0)
	ended := cluster.AwaitState(queued, protocol.Submission_FINISHED).Attempts[0].Folder
	h.Eventually(t, "its files have gone", func() bool { return !exists(filepath.Dir(ended)) && artifacts() == 0 })
	h.Contains(t, cluster.Run("logs", queued).Expect(1).Stderr(), "no longer has that log")
	h.Equal(t, "what must stay", exists(theirs) && exists(running.Attempts[0].Folder+"/big"), true)
	open(0)
	cluster.Run("wait", running.Id).Expect(0)
}
