// Package launcher starts jobs from Go and follows them: see [Launcher] and [Handle]. A job is anything
// that `ferro submit` runs.
//
//	job := launcher.Launcher{Master: "spark://127.0.0.1:7077", App: "report.py", Stderr: os.Stderr}
//	handle, err := job.Start(ctx)
//	if err != nil {
//		return err
//	}
//	return handle.Wait(ctx)
//
// The rest of the package is phase one of a launch, which Ferro's own commands use. It turns a command line
// into the command that runs it, and starts no JVM. It may change in any release.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher/install"
)

// A Request says how to find a program's settings.
type Request struct {
	Role conf.Role
	// Sources is where they come from. LoadSite finds the conf folder.
	Sources conf.Sources
	// SparkVersion names a release to use, and to install if need be.
	SparkVersion string
	// SearchSpark allows asking Python for pyspark when nothing names a Spark.
	SearchSpark bool
	// Exports are added to the environment before spark-env.sh runs.
	Exports conf.Env
	// Command starts the calling program again, for a [Restart].
	Command  []string
	Progress install.Progress
}

// A Restart is the error that asks the caller to replace itself with Command, as when that runs
// spark-env.sh and then the caller again.
type Restart struct {
	Command []string
	Env     conf.Env // variables to add
}

func (*Restart) Error() string { return "the process has to be replaced" }

// A Site is where a program finds itself: its environment, its settings and its Spark.
type Site struct {
	conf.Sources
	Conf *conf.Conf
	// SparkHome is empty if no Spark was found.
	SparkHome string
}

// LoadSite finds Spark and the conf folder, and loads the settings.
func LoadSite(ctx context.Context, r Request) (*Site, error) {
	// The conf folder is in Spark's home unless the user names it, so the home comes first.
	site := &Site{Sources: r.Sources}
	early, err := conf.Load(0, site.Sources)
	if err != nil {
		return nil, err
	}
	home := site.Env["SPARK_HOME"]
	if conf.SparkHome.IsSet(early) {
		home = conf.SparkHome.Get(early)
	}
	if r.SparkVersion != "" {
		if home, err = install.Release(ctx, r.SparkVersion, r.Progress); err != nil {
			return nil, err
		}
	} else if home == "" && r.SearchSpark {
		home = install.PySparkHome(ctx, site.Env)
	}
	if site.Dir = findConfDir(site.Env, home, self.Path()); site.Dir != "" {
		if site.Dir, err = filepath.Abs(site.Dir); err != nil {
			return nil, err
		}
	}

	exports := r.Exports.With(conf.Env{"SPARK_HOME": home})
	if command, err := conf.AfterEnvScript(site.Env, exports, site.Dir, r.Command); command != nil {
		return nil, &Restart{Command: command}
	} else if err != nil {
		return nil, err
	}
	if !site.Env.RanEnvScript() {
		site.Env = site.Env.With(r.Exports)
	}
	if site.Conf, err = conf.Load(r.Role, site.Sources); err != nil {
		return nil, err
	}
	if site.SparkHome = home; r.SparkVersion == "" {
		site.SparkHome = cmp.Or(conf.SparkHome.Get(site.Conf), home)
	}
	return site, nil
}

// findConfDir returns the conf folder of a ferro program, or "". That of its package yields to any that is in use, and
// is passed over by a user who cannot read it.
func findConfDir(env conf.Env, sparkHome, program string) string {
	if named := env["SPARK_CONF_DIR"]; named != "" {
		return named
	}
	sparks := ""
	if sparkHome != "" {
		sparks = filepath.Join(sparkHome, "conf")
	}
	if packaged := PackageConfDir(program); inUse(packaged) && !inUse(sparks) {
		return packaged
	}
	return sparks
}

// PackageConfDir returns /etc/ferro for /usr/bin/ferro, under any root, and "" for any other program.
func PackageConfDir(program string) string {
	if root, packaged := strings.CutSuffix(program, "/usr/bin/ferro"); packaged {
		return root + "/etc/ferro"
	}
	return ""
}

// inUse reports whether a folder can be read, and holds more than templates.
func inUse(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) != ".template" })
}

// As returns the same site as another role sees it, with more flags.
func (s *Site) As(role conf.Role, flags ...conf.Value) (*Site, error) {
	other := *s
	other.Flags = slices.Concat(s.Flags, flags)
	var err error
	other.Conf, err = conf.Load(role, other.Sources)
	return &other, err
}

// ConfDir returns the conf folder for JVMs of a release.
func (s *Site) ConfDir(spark *install.Spark) string {
	return cmp.Or(s.Dir, filepath.Join(spark.Home, "conf"))
}

// LoadSpark returns the site's Spark.
func (s *Site) LoadSpark() (*install.Spark, error) {
	if s.SparkHome == "" {
		return nil, errors.New("no Spark was found: add --spark-version 4.1.2, set SPARK_HOME, or install pyspark")
	}
	return install.LoadSpark(s.SparkHome)
}

// LoadRuntime returns the site's Spark, and a Java that is not known to be too old for it.
func (s *Site) LoadRuntime() (*install.Spark, *install.Java, error) {
	spark, err := s.LoadSpark()
	if err != nil {
		return nil, nil, err
	}
	java, err := install.FindJava(s.Env)
	if err != nil {
		return nil, nil, err
	}
	return spark, java, java.Check(spark)
}
