//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

var gojob = h.Path("internal/harness/gojob")

// withGo starts a test of Go drivers, which leave marks in a folder.
func withGo(t *testing.T) conf.Env { return plain(t).With(conf.Env{"MARKS": t.TempDir()}) }

func goPuppet(t *testing.T, env conf.Env, options ...string) *h.Process {
	p := h.Start(t, env, submit(append(options, gojob, "puppet")...)...)
	p.Await(`(?m)^ready$`)
	return p
}

// parseCounts reads lines of word<TAB>count.
func parseCounts(t *testing.T, text string) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(text) {
		word, count, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		counts[word] += h.Must(strconv.Atoi(count))(t)
	}
	h.Equal(t, "lines", strings.Count(text, "\n"), len(counts))
	return counts
}

func TestGoWordCountWithNoJava(t *testing.T) {
	env, dir := withGo(t), t.TempDir()
	inputs := []string{h.Path("README.md"), h.WriteFile(t, dir+"/empty", ""), h.WriteFile(t, dir+"/caf\xe9", "a\u00a0b\r\n\r\n c\td\xff\r\n"),
		h.WriteFile(t, dir+"/long", strings.Repeat("one hundred megabytes ", 100_000_000/22)+"and no end")}
	if testing.Short() {
		inputs = inputs[:3]
	}
	want := h.Run(t, env.With(conf.Env{"LC_ALL": "C"}), append([]string{"sh", "-c",
		`cat "$@" | tr -s '[:space:]' '\n' | grep -av '^$' | sort | uniq -c | sed -E 's/^ *([0-9]+) (.*)/\2\t\1/'`, "sh"}, inputs...)...).Expect(0).Stdout()

	tools := t.TempDir()
	for _, tool := range []string{"bash", "go"} {
		h.Must(0, os.Symlink(h.Must(exec.LookPath(tool))(t), filepath.Join(tools, tool)))(t)
	}
	env = env.With(conf.Env{"PATH": tools, "JAVA_HOME": ""})
	for _, command := range [][]string{
		submit("--master", "local-cluster[2,1,1024]", h.Path("examples/wordcount")),
		{tools + "/go", "run", "-C", h.Path("."), "./examples/wordcount"},
	} {
		p := h.Run(t, env, append(command, inputs...)...).Expect(0)
		h.Equal(t, "the counts are the coreutils'", maps.Equal(parseCounts(t, p.Stdout()), parseCounts(t, want)), true)
		h.Equal(t, "stderr", p.Stderr(), "")
	}
	refused(t, h.Run(t, env, submit(h.Path("examples/wordcount"), "absent.txt")...), `"absent.txt" matches no file`)
	nothingLeft(t, env)
}

func TestGoExamples(t *testing.T) {
	env, cluster := withGo(t), []string{"--master", "local-cluster[2,1,1024]"}
	inItsFolder := slices.Concat([]string{"env", "-C", h.Path("examples/pi")}, submit(append(cluster, ".", "-tasks", "4")...))
	h.Contains(t, h.Run(t, env, inItsFolder...).Expect(0).Stdout(), "Pi is roughly 3.14")

	// The output of each shard shows while it runs.
	p := h.Start(t, env, submit(append(cluster, h.Path("examples/shard"), "3", "sh", "-c",
		`echo "of $SHARD_COUNT"; until [ -e "$MARKS/go" ]; do sleep 0.01; done; printf err >&2; [ $SHARD_INDEX != 1 ]`)...)...)
	p.Await(`\[1\] of 3\n`)
	h.WriteFile(t, env["MARKS"]+"/go", "")
	h.Equal(t, "stdout", fmt.Sprint(slices.Sorted(strings.Lines(p.Expect(1).Stdout()))), "[[0] of 3\n [1] of 3\n [2] of 3\n]")
	h.Contains(t, p.Stderr(), "[2] err\n", "1 of 3 shards failed\nshard 1: exit status 1")

	// A reader that stalls for longer than executors may be silent does not make them run their tasks again.
	stalled := h.Run(t, env, append([]string{"bash", "-c", `"$@" | (until [ -e "$MARKS/late" ]; do sleep 0.05; done; wc -l)`, "bash"},
		submit(append(cluster, "-c", "spark.network.timeout=6s", "-c", "spark.executor.heartbeatInterval=100ms", h.Path("examples/shard"), "1",
			"sh", "-c", `(sleep 7; touch "$MARKS/late") >/dev/null 2>&1 & seq 100000`)...)...)...)
	h.Equal(t, "lines", stalled.Expect(0).Stdout(), "100000\n")

	broken := t.TempDir()
	h.WriteFile(t, broken+"/go.mod", "module broken")
	h.WriteFile(t, broken+"/main.go", "package main\nfunc main() { undefined() }")
	h.Contains(t, h.Run(t, env, submit(broken)...).Expect(1).Stderr(), "main.go:2:15: undefined", "does not build")
	nothingLeft(t, env)
}

// Rules X3, X4.
func TestGoCountsSurviveAKillInEachStage(t *testing.T) {
	env, size, out := withGo(t), 1_000_000_000, t.TempDir()+"/out"
	if testing.Short() {
		size = 10_000_000
	}
	input, want := h.Words(t, size)
	p := h.Run(t, env, submit("--master", "local-cluster[2,1,1024]", "-c", "spark.log.level=INFO", gojob, "survive", input, out)...).Expect(0)
	h.Equal(t, "the stages that saw a kill", len(h.Must(os.ReadDir(env["MARKS"]))(t)), 2)
	h.Contains(t, p.Stderr(), "stage started attempt=1 stage=0", "stage started attempt=1 stage=1")
	h.Equal(t, "the counts are exact", maps.Equal(parseCounts(t, h.Run(t, env, "sh", "-c", `cat "$0"/part-*`, out).Stdout()), want), true)
	nothingLeft(t, env)
}

func TestGoShuffleOfTenTimesTheMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves 1 GB")
	}
	p := h.Run(t, withGo(t), submit("--master", "local-cluster[1,2,100]", "--executor-memory", "100m", gojob, "flood")...).Expect(0)
	var keys, bytes, peak int
	h.Must(fmt.Sscanf(strings.Join(strings.Fields(p.Stdout()), " "), "%d keys, %d bytes, [VmHWM: %d", &keys, &bytes, &peak))(t)
	t.Logf("a shuffle of %d MB, with a peak of %d KiB", bytes/1e6, peak)
	h.Equal(t, "keys", keys, 5_200_000)
	h.Equal(t, "the shuffle is ten times the memory", bytes >= 10*100<<20, true)
	h.Equal(t, "the executor's peak is within its memory", peak <= 100<<10, true)
}

func TestGoOnARunningCluster(t *testing.T) {
	env, work := withGo(t), t.TempDir()
	cluster := h.StartMaster(t, env)
	data := h.WriteFile(t, t.TempDir()+"/data.txt", "shipped")
	// The first master is down, and no worker is up.
	p := goPuppet(t, env.With(conf.Env{"SPARK_USER": "alice"}), "--master", "spark://127.0.0.1:1,"+cluster.Address(), "--num-executors", "2",
		"--files", data+"#alias", "-c", "spark.executorEnv.COLOUR=red", "-c", "spark.executor.heartbeatInterval=100ms", "-c", "spark.network.timeout=6s",
		"-c", "spark.ferro.stopGrace=100ms")
	h.Must(0, os.Remove(data))(t)
	p.Await("waiting: no worker is alive")
	cluster.StartWorker("--cores", "2", "--memory", "2g", "--work-dir", work)
	h.Equal(t, "what tasks see", p.Ask("env:COLOUR env:SPARK_USER file:alias"), "red alice shipped")
	app := cluster.AwaitApp("gojob", withExecutors("RUNNING RUNNING"))
	h.Equal(t, "user", app.User, "alice")
	h.Equal(t, "artifacts on the worker", len(h.Must(filepath.Glob(work+"/artifacts/[^.]*"))(t)), 2)

	// Rule X2. Quick tasks go out in batches. Each pair of the last ones can end only on two cores at once.
	p.Ask("2*meet:both")
	for i := range 5 {
		p.Ask(fmt.Sprintf("%d*quick 2*meet:%d", 1000+i, i))
	}

	// Rule X3. An executor that falls silent is replaced.
	p.Ask("freeze")
	cluster.AwaitApp("gojob", func(a *protocol.Application) bool { return len(a.Executors) >= 3 })
	p.Input.Close()
	p.Expect(0)
	h.Equal(t, "state", cluster.Status(app.Id).Applications[0].State, protocol.Application_FINISHED)
	h.Eventually(t, "only the daemons run", func() bool { return len(h.Processes(env)) == 2 })
}

func TestGoFailures(t *testing.T) {
	env := withGo(t)
	cluster := h.StartMaster(t, env)
	cluster.StartWorker()
	for name, c := range map[string]struct {
		order, setting string
		want           []string
	}{
		"panic": {"panic:boom", "spark.a=1", []string{"(attempt 4): panic: boom", "gojob/main.go:"}},
		"crash": {"exit", "spark.task.maxFailures=2", []string{"(attempt 2): its executor was lost", "exited with code 9"}},
		// Rule X1.
		"mismatch": {"pid", "spark.executorEnv.GOJOB_EXTRA=1", []string{`the function "extra" is missing in the driver and func(`}},
	} {
		p := goPuppet(t, env, "--master", cluster.URL, "--name", name, "-c", c.setting)
		fmt.Fprintln(p.Input, c.order)
		h.Contains(t, p.Expect(1).Stderr(), c.want...)
		cluster.AwaitApp(name, inState(protocol.Application_FAILED))
	}
	logs := t.TempDir()
	p := goPuppet(t, env, "--master", cluster.URL, "--name", "interrupted", "-c", "spark.eventLog.enabled=true", "-c", "spark.eventLog.dir="+logs)
	fmt.Fprintln(p.Input, "hang")
	p.Await("hanging")
	p.Signal(syscall.SIGINT)
	h.Contains(t, p.Expect(130).Stderr(), "stopped by a signal")
	id := cluster.AwaitApp("interrupted", inState(protocol.Application_KILLED)).Id
	h.Contains(t, string(h.Must(os.ReadFile(filepath.Join(logs, id)))(t)), "JobFailed", "SparkListenerApplicationEnd")
}

// Rule F3.
func TestAFileCannotLeaveItsExecutorsFolder(t *testing.T) {
	cluster := h.StartMaster(t, plain(t))
	session := h.Must(cluster.Client().Connect(context.Background()))(t)
	defer session.Close()
	upload := h.Must(artifact.Stat("/bin/true", "../escaped"))(t)
	file := h.Must(upload.Artifact, upload.Upload(session, nil))(t)
	stream := h.Must(session.Request(&protocol.RegisterApplication{
		Profile: &protocol.Profile{MemoryMib: 1}, Command: &protocol.Command{Program: file, Platform: protocol.Platform, Files: []*protocol.Artifact{file}},
	}))(t)
	var err error
	for err == nil {
		_, err = stream.Recv()
	}
	h.Contains(t, err.Error(), `"../escaped" is not a plain file name`)
}

func TestGoDynamicAllocation(t *testing.T) {
	env := withGo(t)
	cluster := h.StartMaster(t, env)
	cluster.StartWorker("--cores", "8", "--memory", "8g")
	p := goPuppet(t, env, "--master", cluster.URL, "-c", "spark.dynamicAllocation.enabled=true",
		"-c", "spark.dynamicAllocation.maxExecutors=2", "-c", "spark.dynamicAllocation.executorIdleTimeout=300ms")
	cluster.AwaitApp("gojob", withExecutors(""))
	p.Ask("2*meet:x 9*quick")
	cluster.AwaitApp("gojob", func(a *protocol.Application) bool { return len(a.Executors) == 2 && a.Cores == 0 })
	p.Ask("pid")
	h.Equal(t, "executors in all", len(cluster.AwaitApp("gojob", inState(protocol.Application_RUNNING)).Executors), 3)
}

func TestGoProgressBarOnATerminal(t *testing.T) {
	env := withGo(t)
	terminal, line := openTerminal(t)
	cmd := exec.Command(submit()[0], gojob, "puppet")
	cmd.Env, cmd.Stdin, cmd.Stderr = env.List(), strings.NewReader("quick hang\n"), line
	h.Must(0, cmd.Start())(t)
	defer cmd.Wait()                          //nolint:errcheck // It is stopped.
	defer cmd.Process.Signal(syscall.SIGTERM) //nolint:errcheck
	line.Close()
	for screen := []byte{}; !regexp.MustCompile(`Stage 0 \[=+ +\] 1/2`).Match(screen); {
		more := make([]byte, 1024)
		screen = append(screen, more[:h.Must(terminal.Read(more))(t)]...)
	}
}

func TestGoAndSparkShareACluster(t *testing.T) {
	env := withSpark(t)
	cluster := h.StartMaster(t, env)
	cluster.StartWorker("--cores", "2", "--memory", "2g")
	options := []string{"--master", cluster.URL, "--total-executor-cores", "1"}
	inGo, inJava := goPuppet(t, env, options...), puppet(t, env, submit(options...)...)
	for range 2 {
		h.Equal(t, "Go", inGo.Ask("empty 100"), "100")
		h.Equal(t, "Spark", inJava.Ask("run 2"), "[0]")
	}
	h.Equal(t, "cores in use", cluster.Status("").Workers[0].CoresUsed, 2)
}

func TestEmbeddedClustersNeverShareAnID(t *testing.T) {
	env, logs := withGo(t), t.TempDir()
	start := func() *h.Process {
		return h.Start(t, env, binary, "submit", "--master", "local-cluster[1,1,1024]", "-c", "spark.eventLog.enabled=true", "-c", "spark.eventLog.dir="+logs,
			h.Path("examples/wordcount"), h.Path("README.md"))
	}
	for range 4 {
		for _, p := range []*h.Process{start(), start(), start()} {
			p.Expect(0)
		}
	}
	names := h.Must(filepath.Glob(logs + "/app-??????????????-????"))(t)
	h.Equal(t, fmt.Sprint(names), len(names), 12)
}

func TestTheHistoryServerShowsGoApplications(t *testing.T) {
	env, logs := withSpark(t), t.TempDir()
	for _, compress := range []string{"false", "true"} {
		logged := []string{"--master", "local-cluster[2,1,1024]", "-c", "spark.eventLog.enabled=true", "-c", "spark.eventLog.dir=file://" + logs,
			"-c", "spark.eventLog.compress=" + compress, "-c", "spark.default.parallelism=3", "--name", "compress-" + compress}
		h.Run(t, env, submit(append(logged, h.Path("examples/wordcount"), h.Path("README.md"))...)...).Expect(0)
	}
	failing := goPuppet(t, env, "-c", "spark.eventLog.enabled=true", "-c", "spark.eventLog.dir="+logs)
	fmt.Fprintln(failing.Input, "panic:boom")
	failing.Expect(1)

	server := h.Start(t, h.ApacheEnv(env, env["SPARK_HOME"]).With(conf.Env{"SPARK_HISTORY_OPTS": "-Dspark.history.ui.port=0 -Dspark.history.fs.logDirectory=" + logs}),
		h.Path("bin/class"), "org.apache.spark.deploy.history.HistoryServer")
	url := "http://127.0.0.1:" + server.Await(`Bound HistoryServer .*:(\d+)`)
	fetch := func(path string) []byte {
		response := h.Must(http.Get(url + path))(t)
		defer response.Body.Close()
		h.Equal(t, path, response.StatusCode, http.StatusOK)
		return h.Must(io.ReadAll(response.Body))(t)
	}
	list := func(path string, fields ...string) (rows []string) {
		var items []map[string]any
		h.Must(0, json.Unmarshal(fetch("/api/v1/applications"+path), &items))(t)
		for _, item := range items {
			row := ""
			for _, field := range fields {
				row += fmt.Sprint("|", item[field])
			}
			rows = append(rows, row[1:])
		}
		slices.Sort(rows)
		return rows
	}
	h.Eventually(t, "it lists all three", func() bool { return len(list("", "id")) == 3 })
	for _, app := range list("", "name", "id") {
		name, id, _ := strings.Cut(app, "|")
		jobs, stages := list("/"+id+"/jobs", "status", "numCompletedTasks"), list("/"+id+"/stages", "name", "status", "numCompleteTasks")
		if name == "gojob" {
			h.Equal(t, name, fmt.Sprint(jobs, stages), "[FAILED|0] [Parallelize → obey → Collect|FAILED|0]")
			h.Contains(t, list("/"+id+"/stages/0/0/taskList", "errorMessage")[0], "panic: boom")
		} else {
			h.Equal(t, name, fmt.Sprint(jobs, stages), "[SUCCEEDED|4] [TextFile → split → sum|COMPLETE|1 sum → Collect|COMPLETE|3]")
			h.Equal(t, name, fmt.Sprint(list("/"+id+"/stages/1/0/taskList", "status")), "[SUCCESS SUCCESS SUCCESS]")
		}
		for _, page := range []string{"jobs/", "jobs/job/?id=0", "stages/", "stages/stage/?id=0&attempt=0", "environment/"} {
			fetch("/history/" + id + "/" + page)
		}
	}
}
