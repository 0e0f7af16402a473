package worker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/jvm"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/launcher/startup"
	"github.com/ferro-launch/ferro/protocol"
)

// planExecutor builds an executor's command, and makes its scratch folders.
func (w *Worker) planExecutor(ctx context.Context, start *protocol.StartAttempt, dir string, env conf.Env) (p plan, err error) {
	scratch := w.scratchFolders(start.Attempt.Key())
	env = w.Site.Env.With(env).With(conf.Env{"SPARK_EXECUTOR_DIRS": strings.Join(scratch, ":")})
	private := filepath.Join(dir, launcher.LaunchFolder)
	if start.Command.GetProgram() != nil {
		p, err = w.planProgram(ctx, start, env)
	} else {
		p, err = w.planJVM(ctx, start, dir, private, env)
	}
	for _, folder := range append(scratch, private) {
		if err == nil {
			_ = os.MkdirAll(filepath.Dir(folder), 0o700)
			err = os.Mkdir(folder, 0o700) // It must be new, since others may write to its parent.
		}
	}
	if p.spec.Grace, p.spec.Remove = conf.StopGrace.Get(w.Site.Conf), []string{private}; !start.Attempt.ServesShuffle {
		p.spec.Remove = append(p.spec.Remove, scratch...)
	}
	return p, err
}

func (w *Worker) planProgram(ctx context.Context, start *protocol.StartAttempt, env conf.Env) (plan, error) {
	command := start.Command
	program, err := w.fetch(ctx, command.Program)
	return plan{spec: shim.Spec{
		Path: program, Args: append([]string{command.Program.Name}, start.Arguments()...), Env: env.ForChild().With(command.Environment).List(),
	}}, err
}

// planJVM builds a Spark executor's command. private is for its secrets.
func (w *Worker) planJVM(ctx context.Context, start *protocol.StartAttempt, dir, private string, env conf.Env) (plan, error) {
	spark := w.sparks.get(start.SparkVersion)
	if start.Command == nil {
		return plan{}, errors.New("the master gave it no command")
	} else if spark == nil {
		return plan{}, fmt.Errorf("the worker has no Spark %s", start.SparkVersion)
	}
	java, err := usableJava(ctx, env.With(start.Command.Environment), spark)
	if err != nil {
		return plan{}, err
	}
	command, err := jvm.Executor(java, spark, env, w.Site.ConfDir(spark), start, w.bindHost)
	if err != nil {
		return plan{}, err
	}
	resources, file := start.Attempt.Resources, filepath.Join(private, "resources.json")
	if len(resources) > 0 {
		command.Args = append(command.Args, "--resourcesFile", file)
	}
	if start.Python != nil {
		startup.UsePython(w.Site.Conf, command.Env)
	}
	var p plan
	p.unbuilt, _ = startup.Use(w.Site.Conf, command, dir)
	if p.spec = command.Spec(w.Site.Conf.Redactor(), private); len(resources) > 0 {
		p.spec.Files[file] = resource.File("spark.executor", resources)
	}
	return p, nil
}

// scratchFolders returns where an executor keeps its shuffle and spill files.
func (w *Worker) scratchFolders(key protocol.Key) (folders []string) {
	for _, root := range conf.List(conf.LocalDirs.Get(w.Site.Conf)) {
		if root, err := filepath.Abs(root); err == nil {
			folders = append(folders, filepath.Join(root, url.PathEscape(fmt.Sprintf("ferro-%s-%d-%s", key.Owner, key.ID, w.id))))
		}
	}
	if len(folders) == 0 {
		return []string{filepath.Join(w.folder.of(key), ".scratch")}
	}
	return folders
}
