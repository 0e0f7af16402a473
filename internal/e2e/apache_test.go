//go:build linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

// apache starts Apache's own spark-submit, of the Spark at home.
func apache(t *testing.T, env conf.Env, home string, args ...string) *h.Process {
	return h.Start(t, h.ApacheEnv(env, home), append([]string{home + "/bin/spark-submit"}, args...)...)
}

// jobs returns the arguments of the Java, PySpark and SQL jobs. All print [h.SumOutput].
func jobs(t *testing.T) [][]string {
	return [][]string{{"--class", "Sum", h.Jobs(t)}, {h.Job("rdd.py")}, {h.Job("sql.py")}}
}

func TestApachesSubmitOfEveryReleaseOnOneCluster(t *testing.T) {
	env := withSpark(t)
	cluster, flags := h.StartMaster(t, env), []string{"--cores", "2", "--memory", "2g", "--spark-home", h.Spark(t, "3.5.0")}
	for _, version := range h.Supported {
		flags = append(flags, "--spark-home", warmSpark(t, env, version))
	}
	cluster.StartWorker(flags...)
	for _, version := range h.Supported {
		for i, job := range jobs(t) {
			name := fmt.Sprint(version, "-", i)
			p := apache(t, env, h.Spark(t, version), append([]string{"--master", cluster.URL, "--name", name, "-c", "spark.log.level=WARN"}, job...)...)
			h.Contains(t, p.Expect(0).Stdout(), h.SumOutput())
			h.Equal(t, "errors in the driver's log", strings.Count(p.Stderr(), " ERROR "), 0)
			h.Equal(t, "the executors' release", cluster.AwaitApp(name, inState(protocol.Application_ENDED)).SparkVersion, version)
		}
	}
}

func TestADriverOfAnotherReleaseIsTold(t *testing.T) {
	env := withSpark(t).With(conf.Env{"FERRO_STARTUP_CACHE": "false"})
	cluster := h.StartMaster(t, env)
	cluster.StartWorker("--spark-home", h.Spark(t, "3.5.5"))
	job := append([]string{"--master", cluster.URL}, jobs(t)[0]...)
	for want, start := range map[string]func() *h.Process{
		"not compatible with any that the workers have. They have Spark 3.5.5": func() *h.Process { return apache(t, env, h.Spark(t, "3.5.0"), job...) },
		"They have Spark 3.5.5: submit with one of those":                      func() *h.Process { return apache(t, env, h.Spark(t, "4.0.1"), job...) },
		"runs Spark 3.5.0, which no worker has. They have Spark 3.5.5": func() *h.Process {
			return h.Start(t, env, submit(append([]string{"--spark-version", "3.5.0"}, job...)...)...)
		},
	} {
		log := start().Expect(1).Stderr()
		h.Contains(t, log, "Master removed our application: ", want)
		h.Equal(t, "tasks started", strings.Count(log, "Starting task"), 0)
	}
	for _, app := range cluster.Status("").Applications {
		h.Equal(t, "state", app.State, protocol.Application_FAILED)
		h.Equal(t, "executors", len(cluster.Status(app.Id).Applications[0].Executors), 0)
	}
}

// The master has never seen this release, so it has to learn from the driver how to answer it.
func TestApachesShellWaitsForAWorker(t *testing.T) {
	env := withSpark(t)
	cluster, home := h.StartMaster(t, env), env["SPARK_HOME"]
	shell := h.Start(t, h.ApacheEnv(env, home).With(conf.Env{"PYSPARK_DRIVER_PYTHON_OPTS": "-i", "PYTHONPATH": home + "/python/lib/pyspark.zip"}), home+"/bin/pyspark", "--master", cluster.URL)
	shell.Await("WARN .*waiting: no worker is alive")
	cluster.StartWorker()
	fmt.Fprintln(shell.Input, "print('groups', sc.parallelize(range(99), 2).groupBy(lambda n: n % 7).count())")
	shell.Await("groups 7")
	shell.Input.Close()
	shell.Expect(0)
	h.Eventually(t, "its JVM has gone", func() bool { return len(h.Processes(env)) == 2 })
}

func TestWhatTheMasterDoesNotServeIsRefusedByName(t *testing.T) {
	env := withSpark(t)
	cluster, home := h.StartMaster(t, env), env["SPARK_HOME"]
	worker := h.Start(t, h.ApacheEnv(env, home), home+"/bin/spark-class", "org.apache.spark.deploy.worker.Worker", "--webui-port", "0", "-d", t.TempDir(), cluster.URL)
	h.Contains(t, worker.Expect(1).Stderr(), "is an Apache Spark worker, and this is a Ferro master: run `ferro worker`")
	cluster.Master.Await("is an Apache Spark worker")
	apache(t, env, home, slices.Concat([]string{"--master", cluster.URL, "-c", "spark.authenticate=true", "-c", "spark.authenticate.secret=x"}, jobs(t)[0])...).Await("Ferro: .*secret")
	status := cluster.Status("")
	h.Equal(t, "what was started", len(status.Workers)+len(status.Applications), 0)
}

// This also shows that the expected results are those of Apache's own cluster.
func TestSubmitToAnApacheCluster(t *testing.T) {
	env := withSpark(t)
	url, restPort := h.StartApache(t, env, env["SPARK_HOME"], "--cores", "3", "--memory", "3g")
	for _, job := range jobs(t) {
		p := h.Run(t, env, submit(append([]string{"--master", url}, job...)...)...)
		h.Equal(t, "output", p.Expect(0).Stdout(), h.SumOutput())
		h.Equal(t, "Ferro's messages", strings.Count(p.Stderr(), "ferro: "), 0)
	}
	hinted := h.Start(t, env.With(conf.Env{"FERRO_SECRET": "a secret that it lacks"}), submit(append([]string{"--master", url}, jobs(t)[0]...)...)...)
	hinted.Await("ferro: the master is not Ferro's: .*spark.authenticate=false")
	hinted.Signal(syscall.SIGKILL)

	// Cluster mode needs no Java here. The API is found from the master's own port, or at the port that is named.
	env = env.With(conf.Env{"JAVA_HOME": "/nonexistent", "SPARK_HOME": ""})
	rest, cluster := "spark://127.0.0.1:"+restPort, []string{"--master", url, "-c", "spark.master.rest.port=" + restPort, "--deploy-mode", "cluster"}
	wait := func(args ...string) *h.Process {
		return h.Start(t, env, submit(slices.Concat(cluster, []string{"--wait"}, args)...)...)
	}
	wait(jobs(t)[0]...).Expect(0)
	h.Contains(t, wait("--class", "Missing", h.Jobs(t)).Expect(1).Stderr(), "the driver is FAILED")
	stuck := wait(append([]string{"--executor-memory", "9g"}, jobs(t)[0]...)...)
	id := stuck.Await(`(driver-\S+): the driver is RUNNING`)
	h.Equal(t, "its state", airflowState(h.Run(t, env, submit("--master", rest, "--status", id)...).Expect(0).Stdout()), "RUNNING")
	h.Run(t, env, submit("--master", rest, "--kill", id)...).Expect(0)
	stuck.Expect(143)
	h.Run(t, env, submit("--master", rest, "--status", "driver-0")...).Expect(1)
	refused(t, h.Run(t, env, submit(append(cluster, h.Job("rdd.py"))...)...), "runs only JARs")
}

// airflowState reads a status as Airflow's hook does. "" is a reply after which it asks again.
func airflowState(text string) string {
	valid, state := false, ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if valid = valid || strings.Contains(line, "submissionId"); strings.Contains(line, "driverState") {
			state = strings.TrimSpace(strings.NewReplacer(",", "", `"`, "").Replace(strings.Split(line, " : ")[1]))
		}
	}
	if valid && state == "" {
		return "UNKNOWN"
	}
	return state
}

// logAtInfo has no console appender, on which Spark would hide INFO.
const logAtInfo = `rootLogger = info, out
appender.out.type = File
appender.out.name = out
appender.out.fileName = /dev/stdout`

var airflowID = regexp.MustCompile(`driver-[0-9\-]+`)

func TestApachesClientsInClusterMode(t *testing.T) {
	for _, version := range h.Supported {
		t.Run(version, func(t *testing.T) {
			env := withSpark(t).With(conf.Env{"SUBMITTERS_OWN": "x"})
			cluster, home := h.StartMaster(t, env), warmSpark(t, env, version)
			h.Start(t, env.With(conf.Env{"SUBMITTERS_OWN": ""}), binary, "worker", cluster.URL, "--cores", "2", "--memory", "2g", "--webui-port", "0",
				"--spark-home", home, "--spark-home", env["SPARK_HOME"]).Await("worker registered")
			client := func(args ...string) *h.Process {
				return apache(t, env, home, append([]string{"--master", cluster.URL}, args...)...)
			}
			inCluster := func(args ...string) *h.Process {
				return client(append([]string{"--deploy-mode", "cluster"}, args...)...)
			}

			byRPC := inCluster(append([]string{"-c", "spark.master.rest.enabled=false"}, jobs(t)[0]...)...)
			id := byRPC.Await(`submitted as (driver-\S+)`)
			h.Equal(t, "the driver's release", cluster.AwaitState(id, protocol.Submission_RUNNING).SparkVersion, version)
			for pid, args := range h.Processes(env) {
				if environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); strings.Contains(strings.Join(args, " "), id) {
					h.Equal(t, "the submitter's variables", strings.Count(string(environ), "SUBMITTERS_OWN=x"), 0)
				}
			}
			h.Equal(t, "output", cluster.Run("logs", "-f", id).Expect(0).Stdout(), h.SumOutput())
			h.Contains(t, byRPC.Expect(0).Stderr(), "State of "+id+" is ")

			byREST := inCluster(append([]string{"-c", "spark.master.rest.enabled=true", "--driver-cores", "9"}, jobs(t)[0]...)...).Expect(0)
			id = airflowID.FindString(byREST.Stderr())
			h.WriteFile(t, env["SPARK_CONF_DIR"]+"/log4j2.properties", logAtInfo) // By default it prints no status, whoever the master.
			status := client("--status", id).Expect(0).Stdout()
			h.Equal(t, "its state", airflowState(status), "SUBMITTED")
			h.Contains(t, status, "its driver needs 9 cores and 1g, but the largest worker has 2 cores and 2g")
			if version == h.Latest {
				client("--kill", id).Expect(0)
				failing := inCluster("-c", "spark.master.rest.enabled=false", "-c", conf.Wait.Key+"=true", "--class", "Missing", h.Jobs(t))
				h.Contains(t, failing.Expect(255).Stdout(), "exited with code 101")
			} else {
				byRPC = h.Start(t, h.ApacheEnv(env, home), home+"/bin/spark-class", "org.apache.spark.deploy.Client", "kill", cluster.URL, id)
				client("--kill", cluster.Queue("--driver-cores", "9", "true")).Expect(0)
				byRPC.Expect(0)
			}
			for _, s := range cluster.Status("").Submissions {
				h.Equal(t, "it was killed", s.State == protocol.Submission_KILLED, s.Cores == 9)
			}
		})
	}
}
