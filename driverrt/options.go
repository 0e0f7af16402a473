package driverrt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/driverrt/internal/backend"
	"github.com/ferro-launch/ferro/driverrt/internal/report"
	"github.com/ferro-launch/ferro/driverrt/internal/scheduler"
	"github.com/ferro-launch/ferro/driverrt/status"
	"github.com/ferro-launch/ferro/protocol"
)

// An Option configures a context.
type Option func(*config)

type config struct {
	settings  []conf.Value
	listeners []status.Listener
}

// Set gives a setting a value. As in Spark, it beats what `ferro submit` was given.
func Set(key, value string) Option { return set(key, value, conf.Flag, "the program") }

// Default gives a setting the value that it has unless `ferro submit` was given another.
func Default(key, value string) Option {
	return set(key, value, conf.Environment, "the program's defaults")
}

func set(key, value string, layer conf.Layer, origin string) Option {
	return func(c *config) {
		c.settings = append(c.settings, conf.Value{Key: key, Text: value, Layer: layer, Origin: origin})
	}
}

// Listen adds a listener, which gets every event from the application's start to its end.
func Listen(listener status.Listener) Option {
	return func(c *config) { c.listeners = append(c.listeners, listener) }
}

type poolKey struct{}

// WithPool puts the jobs that run under ctx in a pool. With spark.scheduler.mode=FAIR, pools get equal
// shares of the cores, and within a pool the oldest job goes first. A job in no pool is a pool of its own.
func WithPool(ctx context.Context, pool string) context.Context {
	return context.WithValue(ctx, poolKey{}, pool)
}

// load merges the options with what submit passed on, and checks the result.
func (c *config) load() (*conf.Conf, error) {
	settings, err := conf.Load(conf.GoDriver, conf.Sources{Env: backend.GuardEnv(), PropertiesFile: os.Getenv(protocol.EnvProperties), Flags: c.settings})
	if err != nil {
		return nil, err
	}
	switch kind := conf.MasterAddress.Get(settings).Kind; {
	case !conf.MasterAddress.IsSet(settings) || conf.AppName.Get(settings) == "":
		return nil, errors.New("a context needs spark.master and spark.app.name: use driverrt.Main or `ferro submit`, or set them with driverrt.Set")
	case kind == conf.LocalCluster:
		return nil, settings.Invalid(conf.MasterAddress.Key, errors.New("only submit can start that cluster: name it in `ferro submit --master`"))
	case kind == conf.External:
		return nil, settings.Invalid(conf.MasterAddress.Key, errors.New("a Go driver runs on local[N] or a Ferro cluster"))
	case kind == conf.Standalone && conf.HeartbeatInterval.Get(settings) >= conf.NetworkTimeout.Get(settings):
		return nil, fmt.Errorf("%s is not less than %s, so every executor would be lost: lower it", conf.HeartbeatInterval.Key, conf.NetworkTimeout.Key)
	}
	return settings, nil
}

func schedulerConfig(c *conf.Conf, bus *report.Bus, stdout, stderr io.Writer) scheduler.Config {
	config := scheduler.Config{
		Fair: conf.SchedulerMode.Get(c) == "FAIR", MaxFailures: conf.TaskMaxFailures.Get(c), MaxStageAttempts: conf.StageMaxAttempts.Get(c),
		TaskCores: conf.TaskCores.Get(c), MaxResultSize: conf.MaxResultSize.Get(c), Timeout: conf.NetworkTimeout.Get(c),
		Bus: bus, Stdout: stdout, Stderr: stderr,
	}
	if master := conf.MasterAddress.Get(c); master.Kind == conf.Local && !conf.TaskMaxFailures.IsSet(c) {
		config.MaxFailures = master.Failures
	}
	return config
}

// findFiles returns the path of each of --files, by the name that tasks know it by.
func findFiles(c *conf.Conf) (map[string]string, error) {
	files := map[string]string{}
	for _, item := range conf.List(conf.Files.Get(c)) {
		pattern, alias, _ := strings.Cut(item, "#")
		inputs, err := findInputs(pattern, false)
		if err != nil {
			return nil, fmt.Errorf("--files: %w", err)
		}
		for _, input := range inputs {
			name := cmp.Or(alias, filepath.Base(input.path))
			if files[name] != "" && files[name] != input.path || name != filepath.Base(name) || !filepath.IsLocal(name) || name == "stdout" || name == "stderr" {
				return nil, fmt.Errorf("--files: the name %q is taken or is not a plain name: give the file another, as in %s#NAME", name, input.path)
			}
			files[name] = input.path
		}
	}
	return files, nil
}
