package jvm

import (
	"maps"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/protocol"
)

// Executor returns the command of an executor, with the placeholders of protocol/SPEC.md filled. env
// is the worker's, and the executor binds bindHost.
func Executor(java *install.Java, spark *install.Spark, env conf.Env, confDir string, start *protocol.StartAttempt, bindHost string) (*Command, error) {
	e, command := start.Attempt, start.Command
	c, err := New(java, spark, env.With(command.GetEnvironment()), confDir, command.GetClassPath()...)
	if err != nil {
		return nil, err
	}
	maps.Copy(c.Env, conf.Env{"SPARK_LOCAL_IP": bindHost, "SPARK_LOCAL_HOSTNAME": e.Host, "SPARK_LAUNCH_WITH_SCALA": "0"})
	maps.Copy(c.Env, command.GetEnvironment())
	if path := command.GetLibraryPath(); len(path) > 0 {
		c.SetLibraryPath(strings.Join(path, ":"), command.Environment[LibraryPath], env[LibraryPath])
	}

	id := strconv.Itoa(int(e.Id))
	c.SetHeap(conf.Size(e.MemoryMib) * conf.MiB)
	ids := strings.NewReplacer("{{APP_ID}}", e.Owner, "{{EXECUTOR_ID}}", id)
	for _, option := range command.GetJavaOptions() {
		c.Options = append(c.Options, ids.Replace(option))
	}

	c.Main, c.Args = command.GetMainClass(), start.Arguments()
	if bindHost != strings.Trim(e.Host, "[]") {
		c.Args = append(c.Args, "--bind-address", bindHost)
	}
	return c, nil
}
