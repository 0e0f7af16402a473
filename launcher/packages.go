package launcher

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/launcher/shim"
)

// FetchPackages makes --packages safe, and returns the settings that the driver then needs.
//
// Ivy takes no locks, so drivers that fill a cold cache together corrupt it. The first submission to
// want some packages therefore fetches them in a JVM of its own, under a lock. Drivers find the cache
// warm, and only read it.
func (s *Submission) FetchPackages(ctx context.Context, progress install.Progress) (map[string]string, error) {
	if !s.RunsDriver() || s.Spark == nil || conf.Packages.Get(s.Conf) == "" {
		return nil, nil
	}
	dir, settings, err := ivyDir(s)
	if err != nil {
		return nil, err
	}
	key := sha256.New()
	for _, setting := range []conf.Setting[string]{conf.Packages, conf.ExcludePackages, conf.Repositories, conf.IvySettings} {
		fmt.Fprintf(key, "%q", setting.Get(s.Conf))
	}
	// The mark is inside Ivy's cache, so that it goes when that is cleared.
	fetched := filepath.Join(dir, "cache", fmt.Sprintf("ferro-%s-%x", s.Spark.Version, key.Sum(nil)[:12]))
	if exists(fetched) && exists(filepath.Join(dir, "jars")) {
		return settings, nil
	}
	lock := flock.New(filepath.Join(dir, "ferro.lock"))
	if err = os.MkdirAll(filepath.Dir(fetched), 0o755); err == nil {
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s for packages: %w: set spark.jars.ivy to a folder that you can write", dir, err)
	}
	defer lock.Close()
	if exists(fetched) && exists(filepath.Join(dir, "jars")) {
		return settings, nil
	}
	progress("fetching %s", conf.Packages.Get(s.Conf))
	if err := resolvePackages(ctx, s, settings); err != nil {
		return nil, err
	}
	return settings, os.WriteFile(fetched, nil, 0o644)
}

// ivyDir returns where Ivy keeps packages, with a setting that says so if Spark's default will not do.
func ivyDir(s *Submission) (string, map[string]string, error) {
	home := ""
	if account, err := user.Current(); err == nil { // Java takes the home from here, and not from HOME.
		home = account.HomeDir
	}
	if dir := conf.IvyDir.Get(s.Conf); dir != "" {
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = filepath.Join(home, rest)
		}
		return dir, nil, nil
	}
	dir := filepath.Join(home, ".ivy2.5.2")
	if strings.HasPrefix(s.Spark.Version, "3.") {
		dir = filepath.Join(home, ".ivy2")
	}
	if filepath.IsAbs(home) && (unix.Access(dir, unix.W_OK) == nil || unix.Access(home, unix.W_OK) == nil) {
		return dir, nil, nil
	}
	dir, err := private.CacheDir(strings.TrimPrefix(filepath.Base(dir), "."))
	return dir, map[string]string{conf.IvyDir.Key: dir}, err
}

var thrown = lazy.Regexp(`(?m)^(?:Exception in thread "main" |: )?[\w.$]+(?:Exception|Error): (.+)$`)

// Cause picks from a failed JVM's output the line that best says why.
func Cause(output []byte) string {
	if matches := thrown().FindAllSubmatch(output, -1); matches != nil {
		return string(matches[len(matches)-1][1])
	}
	return install.LastLine(output)
}

// resolvePackages has Spark fetch the submission's packages, by running an application that does nothing.
func resolvePackages(ctx context.Context, s *Submission, settings map[string]string) error {
	fetch := *s
	var err error
	if fetch.Options, err = option.Parse([]string{"--master", "local", "--class", "scala.util.Properties", "spark-internal"}); err != nil {
		return err
	}
	// It keeps the settings that concern packages, and the -D options, which may name a proxy. An agent
	// that waits for a debugger would hang it.
	site := *s.Site
	fetch.Site, fetch.Kind, site.Conf = &site, JAR, &conf.Conf{}
	for _, key := range s.Conf.Keys() {
		if v, _ := s.Conf.Lookup(key); strings.HasPrefix(key, "spark.jars.") || strings.HasPrefix(key, "spark.ferro.") || key == conf.DriverClassPath.Key {
			site.Conf.Add(conf.Value{Key: key, Text: v.Text, Layer: conf.ConfFlag})
		}
	}
	var properties []string
	submitOptions, _ := conf.SplitOptions(s.Env["SPARK_SUBMIT_OPTS"])
	for _, o := range slices.Concat(submitOptions, conf.DriverDefaultJavaOptions.Get(s.Conf), conf.DriverJavaOptions.Get(s.Conf)) {
		if strings.HasPrefix(o, "-D") {
			properties = append(properties, o)
		}
	}
	site.Env = s.Env.With(conf.Env{"SPARK_SUBMIT_OPTS": conf.JoinOptions(properties), "SPARK_REMOTE": ""})

	launch := NewLaunch()
	launch.Settings = settings
	driver, err := fetch.Driver(ctx, launch)
	if err == nil {
		err = launch.MakeDir()
	}
	if err != nil {
		return err
	}
	defer os.RemoveAll(launch.Dir)
	output, exit, err := shim.Output(ctx, driver.Spec)
	if err != nil || exit.Code == 0 {
		return err
	}
	return fmt.Errorf("cannot fetch --packages: %s: check the coordinates and --repositories", Cause(output))
}
