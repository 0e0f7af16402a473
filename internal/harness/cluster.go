package harness

import (
	"context"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// Ferro is the command that runs the binary under test.
var Ferro = Path("bin/ferro")

// A Cluster is a Ferro master on a free port.
type Cluster struct {
	URL    string
	Master *Process

	t   T
	env conf.Env
}

// StartMaster starts a master with these lines of a properties file.
func StartMaster(t T, env conf.Env, settings ...string) *Cluster {
	t.Helper()
	properties := WriteFile(t, t.TempDir()+"/master.conf", strings.Join(settings, "\n"))
	master := Start(t, env, Ferro, "master", "--port", "0", "--properties-file", properties)
	return &Cluster{master.Await(`spark://[\d.:]+`), master, t, env}
}

// StartWorker starts a worker with these flags, and waits until it has registered.
func (c *Cluster) StartWorker(flags ...string) *Process {
	c.t.Helper()
	worker := Start(c.t, c.env, slices.Concat([]string{Ferro, "worker", c.URL}, flags)...)
	worker.Await("worker registered")
	return worker
}

// Address returns the master's host and port.
func (c *Cluster) Address() string { return strings.TrimPrefix(c.URL, "spark://") }

// Status returns the status of an application, or with no id of the cluster.
func (c *Cluster) Status(id string) *protocol.Status {
	c.t.Helper()
	return Must(protocol.Ask[*protocol.Status](context.Background(), protocol.Client{Addresses: []string{c.Address()}}, &protocol.GetStatus{Id: id}))(c.t)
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

// StartApache starts one of Apache's own masters, and one worker with these flags. It returns the URL.
func StartApache(t T, env conf.Env, home string, workerFlags ...string) string {
	t.Helper()
	env = ApacheEnv(env, home).With(conf.Env{"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"})
	daemon := func(class string, args ...string) *Process {
		return Start(t, env, slices.Concat([]string{home + "/bin/spark-class", "org.apache.spark.deploy." + class, "--host", "127.0.0.1", "--port", "0", "--webui-port", "0"}, args)...)
	}
	url := daemon("master.Master").Await(`Starting Spark master at (spark://\S+)`)
	daemon("worker.Worker", slices.Concat([]string{"--work-dir", t.TempDir()}, workerFlags, []string{url})...).Await("Successfully registered")
	return url
}

// ApacheEnv returns env for the scripts of the Spark at home, which it keeps on loopback.
func ApacheEnv(env conf.Env, home string) conf.Env {
	return env.With(conf.Env{"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1"})
}
