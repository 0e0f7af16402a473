package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/jvm"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/launcher/startup"
)

const (
	shuffleClass = "org.apache.spark.deploy.ExternalShuffleService"
	// The pauses before it is started again.
	firstShufflePause = time.Second
	lastShufflePause  = 30 * time.Second
	confinePoll       = 5 * time.Millisecond
)

var errExposed = errors.New("Spark's shuffle service binds every address") //nolint:staticcheck // It is a name.

// serveShuffles keeps Spark's external shuffle service running, until ctx ends or it cannot be made safe.
func (w *Worker) serveShuffles(ctx context.Context) error {
	for pause := firstShufflePause; ; pause = min(2*pause, lastShufflePause) {
		began := time.Now()
		err := w.runShuffleService(ctx)
		if ctx.Err() != nil {
			return nil
		} else if errors.Is(err, errExposed) {
			return err
		} else if time.Since(began) > lastShufflePause {
			pause = firstShufflePause
		}
		w.Log.Error().Err(err).Msgf("the shuffle service has ended, and starts again in %v", pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// runShuffleService runs that of the newest release, which serves the executors of older ones too.
func (w *Worker) runShuffleService(ctx context.Context) error {
	sparks, dir := w.sparks.all(), w.folder.file("shuffle")
	if len(sparks) == 0 {
		return errors.New("the worker has no Spark: give it one with --spark-home")
	}
	spark := slices.MaxFunc(sparks, func(x, y *install.Spark) int { return version.Compare(x.Version, y.Version) })
	java, err := usableJava(ctx, w.Site.Env, spark)
	if err != nil {
		return err
	}
	command, err := jvm.Class(java, spark, w.Site.Env.With(w.jobEnv()), w.Site.ConfDir(spark), shuffleClass, nil)
	if err = cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	// It keeps its list of executors under spark.local.dir, and so serves them again after a restart.
	settings := conf.Env(w.Site.Conf.Family("*")).With(conf.Env{conf.LocalDirs.Key: dir, conf.Authenticate.Key: fmt.Sprint(w.client.Secret() != "")})
	delete(settings, conf.SecretFile.Key)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		command.Options = append(command.Options, "-D"+key+"="+settings[key])
	}
	_, _ = startup.Use(w.Site.Conf, command, dir) // It is only slower without.
	spec := command.Spec(w.Site.Conf.Redactor(), dir)
	spec.Dir, spec.Grace, spec.Remove = dir, conf.StopGrace.Get(w.Site.Conf), slices.Collect(maps.Keys(spec.Files))
	process, err := startLogged(spec, os.O_TRUNC)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Stop)()
	if w.client.Secret() == "" && len(conf.TrustedNetworks.Get(w.Site.Conf)) == 0 {
		if err := keepToLoopback(process, conf.ShufflePort.Get(w.Site.Conf)); err != nil {
			process.Kill()
			process.Wait()
			return fmt.Errorf("%w, and Ferro cannot keep it to loopback here (%w): set %s", errExposed, err, conf.SecretFile.Key)
		}
	}
	w.Log.Info().Str("folder", dir).Msg("shuffle service started")
	return errors.New("it " + process.Wait().String() + lastWords(dir, w.Site.Conf.Redactor()))
}

// keepToLoopback returns when the service's port is confined, or the service has ended. It has no setting for that.
func keepToLoopback(process *shim.Process, port int) error {
	for {
		confined, err := confine(process.Pid, port)
		if confined {
			return err
		}
		pause := confinePoll
		if err != nil { // That may be because it is ending.
			pause = 200 * time.Millisecond
		}
		select {
		case <-process.Done():
			return nil
		case <-time.After(pause):
			if err != nil {
				return err
			}
		}
	}
}
