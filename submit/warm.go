package submit

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/startup"
)

//go:embed training
var training embed.FS

// Warm builds the start-up cache for the site's Java and Spark, unless it is built. In the background
// it gives way to any other builder, and says nothing.
func Warm(ctx context.Context, site *launcher.Site, background bool, progress install.Progress) (*startup.Entry, error) {
	spark, java, err := site.LoadRuntime()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(java.Identify(ctx), java.Check(spark)); err != nil {
		return nil, err
	}
	entry, err := startup.For(java, spark)
	if err != nil {
		return nil, err
	}
	trainer := func(ctx context.Context, dir, javaOption string) error {
		env := entry.Env(site.Env).With(conf.Env{"JAVA_TOOL_OPTIONS": javaOption})
		startup.UsePython(site.Conf, env) // That fills Python's part of the cache.
		return train(ctx, spark, env, dir)
	}
	maxSize := conf.StartupCacheSize.Get(site.Conf)
	if background {
		return entry, entry.BuildInBackground(ctx, trainer, maxSize)
	}
	if !entry.Ready() {
		progress("building the start-up cache for Spark %s on Java %s, which takes about a minute", spark.Version, java.Version)
	}
	return entry, entry.Build(ctx, trainer, maxSize)
}

// train runs the training jobs in dir, as any job runs: through submit, on an embedded cluster.
func train(ctx context.Context, spark *install.Spark, env conf.Env, dir string) error {
	if err := os.CopyFS(dir, training); err != nil {
		return err
	}
	if spark.RunsOn(ctx, env, cmp.Or(env["PYSPARK_PYTHON"], conf.Python.Default)) {
		if err := runTraining(ctx, env, dir, filepath.Join(dir, "training", "train.py")); err != nil {
			return err
		}
	}
	return runTraining(ctx, env, dir, "-c", "spark.sql.catalogImplementation=in-memory",
		"--class", "org.apache.spark.repl.Main", "-I", filepath.Join(dir, "training", "train.scala"))
}

func runTraining(ctx context.Context, env conf.Env, dir string, job ...string) error {
	args := append([]string{"--master", "local-cluster[1,2,1024]", "--timeout", "1h",
		"-c", conf.StartupCache.Key + "=false", "-c", "spark.ui.port=0", "-c", "spark.sql.shuffle.partitions=2"}, job...)
	s, err := launcher.Resolve(ctx, env, args, nil)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "training.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer nothing.Close()
	code, err := Run(ctx, s, Console{Stdin: nothing, Stdout: log, Stderr: log, Dir: dir})
	if err == nil && code != 0 {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("the training job exited with code %d (%s): check that Spark runs jobs on this Java", code, launcher.Cause(output))
	}
	return err
}
