package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// Ferro is the command that runs the binary under test.
var Ferro = Path("bin/ferro")

// A Cluster is the masters of a Ferro cluster.
type Cluster struct {
	URL    string
	Master *Process // the first

	t   T
	env conf.Env
}

// StartMaster starts a master on a free port, with these lines of a properties file.
func StartMaster(t T, env conf.Env, settings ...string) *Cluster {
	t.Helper()
	return StartMasterWith(t, env, []string{"--port", "0"}, settings...)
}

// StartMasterWith is StartMaster with these flags in place of the port.
func StartMasterWith(t T, env conf.Env, flags []string, settings ...string) *Cluster {
	t.Helper()
	properties := WriteFile(t, t.TempDir()+"/master.conf", strings.Join(settings, "\n"))
	master := Start(t, env, append([]string{Ferro, "master", "--properties-file", properties}, flags...)...)
	return &Cluster{master.Await(`spark://[\d.:]+`), master, t, env}
}

// OwnHost returns flags that give a master a loopback address of its own. It has its usual ports there, and gets them
// again after a restart.
func OwnHost() []string {
	return []string{"--host", fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(250), 2+rand.IntN(250))}
}

// RestartMaster ends the master with a signal, and starts it again.
func (c *Cluster) RestartMaster(signal syscall.Signal) {
	c.t.Helper()
	c.Master = c.Master.Restart(signal)
	c.Master.Await("master ready")
}

// StartWorker starts a worker with these flags, and waits until it has registered.
func (c *Cluster) StartWorker(flags ...string) *Process {
	c.t.Helper()
	worker := Start(c.t, c.env, slices.Concat([]string{Ferro, "worker", c.URL, "--webui-port", "0"}, flags)...)
	worker.Await("worker registered")
	return worker
}

// Address returns the master's host and port.
func (c *Cluster) Address() string { return strings.TrimPrefix(c.URL, "spark://") }

// Client returns a client of the cluster, with any secret in its environment.
func (c *Cluster) Client() protocol.Client {
	settings := Must(conf.Load(conf.Submit, conf.Sources{Env: c.env}))(c.t)
	client := Must(protocol.NewClient(settings, strings.Split(c.Address(), ",")))(c.t)
	client.Patience = Patience
	return client
}

// Status returns the status of a submission or an application, or with no id of the cluster.
func (c *Cluster) Status(id string) *protocol.Status {
	c.t.Helper()
	return Must(protocol.Insist[*protocol.Status](context.Background(), c.Client(), func(error) {}, &protocol.GetStatus{Id: id}))(c.t)
}

// Submit returns a command that submits to the cluster in cluster mode.
func (c *Cluster) Submit(args ...string) []string {
	return append([]string{Ferro, "submit", "--master", c.URL, "--deploy-mode", "cluster"}, args...)
}

// Queue runs that command, and returns the id.
func (c *Cluster) Queue(args ...string) string {
	c.t.Helper()
	return strings.TrimSpace(Run(c.t, c.env, c.Submit(args...)...).Expect(0).Stdout())
}

// Run runs one of ferro's commands that ask a master, to its end.
func (c *Cluster) Run(command string, args ...string) *Process {
	c.t.Helper()
	return Run(c.t, c.env, append([]string{Ferro, command, "--master", c.URL}, args...)...)
}

// AwaitState waits until a submission is in a state, and returns it with its attempts.
func (c *Cluster) AwaitState(id string, state protocol.Submission_State) (s *protocol.Submission) {
	c.t.Helper()
	Eventually(c.t, id+" is "+state.String(), func() bool {
		c.t.Helper()
		if s = c.Status(id).Submissions[0]; s.State.Final() && s.State != state {
			c.t.Fatalf("want %v, got %v", state, s)
		}
		return s.State == state
	})
	return s
}

// AwaitApp waits until the application of that name satisfies done, and returns it with its executors.
func (c *Cluster) AwaitApp(name string, done func(*protocol.Application) bool) (app *protocol.Application) {
	c.t.Helper()
	Eventually(c.t, "the application "+name+" is as wanted", func() bool {
		for _, listed := range c.Status("").Applications {
			if listed.Name == name {
				app = c.Status(listed.Id).Applications[0]
			}
		}
		return app != nil && done(app)
	})
	return app
}

// StartApache starts one of Apache's own masters, and one worker with these flags. It returns the URL, and
// the port of the REST API.
func StartApache(t T, env conf.Env, home string, workerFlags ...string) (url, restPort string) {
	t.Helper()
	env = ApacheEnv(env, home).With(conf.Env{"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=true -Dspark.master.rest.port=0 -Dspark.master.rest.host=127.0.0.1"})
	daemon := func(class string, args ...string) *Process {
		return Start(t, env, slices.Concat([]string{home + "/bin/spark-class", "org.apache.spark.deploy." + class, "--host", "127.0.0.1", "--port", "0", "--webui-port", "0"}, args)...)
	}
	master := daemon("master.Master")
	url, restPort = master.Await(`Starting Spark master at (spark://\S+)`), master.Await(`Started REST server .* port (\d+)`)
	daemon("worker.Worker", slices.Concat([]string{"--work-dir", t.TempDir()}, workerFlags, []string{url})...).Await("Successfully registered")
	return url, restPort
}

// ApacheEnv returns env for the scripts of the Spark at home, which it keeps on loopback.
func ApacheEnv(env conf.Env, home string) conf.Env {
	return env.With(conf.Env{"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1"})
}
