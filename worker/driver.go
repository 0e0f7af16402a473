package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/protocol"
)

// planDriver builds a submission's driver as submit does in client mode.
func (w *Worker) planDriver(ctx context.Context, start *protocol.StartAttempt, dir string, env conf.Env) (p plan, err error) {
	var spark *install.Spark
	if start.Job.Needs.GetSpark() {
		if spark = w.sparks.get(start.SparkVersion); spark == nil {
			return p, fmt.Errorf("the worker has no Spark %s", start.SparkVersion)
		}
	}
	defaults := conf.Env{conf.AppName.Key: start.Job.Name}
	for _, d := range []conf.Declaration{conf.StopGrace.Declaration, conf.StartupCache.Declaration, conf.StartupCacheSize.Declaration} {
		if d.IsSet(w.Site.Conf) {
			defaults[d.Key] = d.Text(w.Site.Conf)
		}
	}
	s, err := w.Site.ResolveJob(start.Job, dir, w.client.Addresses, spark, env, defaults)
	if err != nil {
		return p, err
	}
	say := func(format string, args ...any) { w.logFor(start.Attempt.Key()).Info().Msgf(format, args...) }
	launch := launcher.Launch{ID: start.Attempt.Key().String(), Dir: filepath.Join(dir, launcher.LaunchFolder), Resources: start.Attempt.Resources}
	if err := s.Prepare(ctx, say); err != nil {
		return p, err
	}
	if launch.Settings, err = s.FetchPackages(ctx, say); err != nil {
		return p, err
	}
	launch.Settings = launcher.ManyPorts.With(launch.Settings)
	driver, err := s.Driver(ctx, launch)
	if err = cmp.Or(err, os.Mkdir(launch.Dir, 0o700)); err != nil {
		return p, err
	}
	return plan{driver.Spec, driver.Unbuilt, s.Python(ctx)}, nil
}
