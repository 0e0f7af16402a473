package launcher

import (
	"context"
	"errors"
	"slices"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/jvm"
)

// SubmitClass is the class that stands for a submission.
const SubmitClass = "org.apache.spark.deploy.SparkSubmit"

// daemonCommands are Ferro's own commands for Spark's daemons, whose flags they take.
var daemonCommands = map[string]string{"org.apache.spark.deploy.master.Master": "master", "org.apache.spark.deploy.worker.Worker": "worker"}

// CommandList is phase one for bin/class: it returns the command that runs one of Spark's main
// classes. For a submission that is `ferro submit`, for Spark's master and worker it is Ferro's, and for
// any other class it is Java.
func CommandList(ctx context.Context, env conf.Env, classAndArgs []string, progress install.Progress) ([]string, error) {
	if len(classAndArgs) == 0 {
		return nil, errors.New("no class was given: write `bin/class CLASS [ARGS...]`")
	}
	class, args := classAndArgs[0], classAndArgs[1:]
	if daemon, ok := daemonCommands[class]; ok {
		list := append([]string{self.Path(), daemon}, args...)
		if at := slices.Index(list, "-h"); at >= 0 && at+1 < len(list) { // To Spark's daemons it does not mean help.
			list[at] = "--host"
		}
		return list, nil
	}
	build := classCommand
	if class == SubmitClass {
		build = submitCommand
	}
	list, err := build(ctx, env, class, args, progress)
	if restart, ok := errors.AsType[*Restart](err); ok {
		return restart.Command, nil
	}
	return list, err
}

func submitCommand(ctx context.Context, env conf.Env, _ string, args []string, progress install.Progress) ([]string, error) {
	s, err := Resolve(ctx, env, args, progress)
	if err != nil {
		return nil, err
	}
	list := append([]string{self.Path(), "submit"}, args...)
	if s.Spark != nil && env["SPARK_HOME"] == "" { // Spare phase two the search.
		return withEnv(env, conf.Env{"SPARK_HOME": s.Spark.Home}, list), nil
	}
	return list, nil
}

func classCommand(ctx context.Context, env conf.Env, class string, args []string, progress install.Progress) ([]string, error) {
	site, err := LoadSite(ctx, Request{
		Sources: conf.Sources{Env: env}, SearchSpark: true, Progress: progress,
		Command: append([]string{self.Path(), "class", class}, args...),
	})
	if err != nil {
		return nil, err
	}
	spark, java, err := site.LoadRuntime()
	if err != nil {
		return nil, err
	}
	command, err := jvm.Class(java, spark, site.Env, site.ConfDir(spark), class, args)
	if err != nil {
		return nil, err
	}
	return withEnv(env, command.Env, command.Argv()), nil
}

// withEnv makes a command list set the variables that differ from env.
func withEnv(env, wanted conf.Env, list []string) []string {
	have := env.List()
	changes := slices.DeleteFunc(wanted.List(), func(entry string) bool { return slices.Contains(have, entry) })
	if len(changes) == 0 {
		return list
	}
	return slices.Concat([]string{"/usr/bin/env"}, changes, list)
}
