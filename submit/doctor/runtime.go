package doctor

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/startup"
)

// spark returns the site's Spark, or nil. Go programs and commands need none.
func (e *exam) spark() *install.Spark {
	spark, err := e.LoadSpark()
	if err == nil {
		_, err = spark.Offer()
	}
	var cached []string
	for _, home := range install.Releases() {
		cached = append(cached, filepath.Base(home))
	}
	switch {
	case err == nil:
		e.say(OK, "Spark", "%s in %s", spark.Version, spark.Home)
		return spark
	case e.SparkHome != "":
		e.say(Failure, "Spark", "%v", err)
	case cached != nil:
		e.say(Warning, "Spark", "none is chosen: add --spark-version with one that is installed (%s), or set SPARK_HOME", strings.Join(cached, ", "))
	default:
		e.say(Warning, "Spark", "%v", err)
	}
	return nil
}

// java returns a Java that runs spark, or nil.
func (e *exam) java(ctx context.Context, spark *install.Spark) *install.Java {
	java, err := install.FindJava(e.Env)
	if err == nil {
		err = java.Identify(ctx)
	}
	if err == nil && spark != nil {
		err = java.Check(spark)
	}
	switch {
	case err == nil:
		e.say(OK, "Java", "%s at %s", java.Version, java.Path)
		return java
	case spark == nil && e.Env["JAVA_HOME"] == "":
		e.say(Warning, "Java", "%v", err)
	default:
		e.say(Failure, "Java", "%v", err)
	}
	return nil
}

func (e *exam) python(ctx context.Context, spark *install.Spark) {
	level := Warning
	if conf.Python.IsSet(e.Conf) || conf.DriverPython.IsSet(e.Conf) {
		level = Failure
	}
	s := &launcher.Submission{Site: e.Site}
	driver, executors := s.Pythons()
	version, err := install.PythonVersion(ctx, e.Env, executors)
	// The driver's may be a front end such as Jupyter, which gives no version.
	driverVersion, unknown := install.PythonVersion(ctx, e.Env, driver)
	switch missing := s.CheckPython(); {
	case err != nil || version == "":
		e.say(level, "Python", "%s does not run as Python, and PySpark jobs need it: install Python 3, or name one in PYSPARK_PYTHON", executors)
	case missing != nil:
		e.say(level, "Python", "%v", missing)
	case unknown == nil && driverVersion != version:
		e.say(level, "Python", "the driver's, %s, is %s, and the executors', %s, is %s: give both the same, or unset PYSPARK_DRIVER_PYTHON",
			driver, driverVersion, executors, version)
	case spark != nil && !spark.RunsOn(ctx, e.Env, executors):
		e.say(level, "Python", "%s is %s, which cannot run Spark %s: name another in PYSPARK_PYTHON, or unset that and submit with --spark-version, which installs one",
			executors, version, spark.Version)
	default:
		e.say(OK, "Python", "%s as %s", version, executors)
	}
}

func (e *exam) startupCache(java *install.Java, spark *install.Spark) {
	if java == nil || spark == nil {
		return
	} else if !conf.StartupCache.Get(e.Conf) {
		e.say(OK, "cache", "the start-up cache is turned off by %s", conf.StartupCache.Key)
	} else if entry, err := startup.For(java, spark); err != nil {
		e.say(Warning, "cache", "%v", err)
	} else if !entry.Ready() {
		e.say(Warning, "cache", "the start-up cache is not built for this Java and Spark, so jobs start more slowly: run `ferro warm --spark-home %s`", spark.Home)
	} else {
		e.say(OK, "cache", "the start-up cache is ready in %s", entry.Dir)
	}
}
