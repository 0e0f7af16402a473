//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

// runLoggingClasses runs the Java job on an embedded cluster. It returns how many of its two JVMs
// loaded Spark from an archive, and what they logged.
func runLoggingClasses(t *testing.T, env conf.Env) (cached int, stderr string) {
	logs := t.TempDir()
	option := "-Xlog:class+load:file=" + logs + "/%p"
	p := h.Run(t, env, submit("--master", "local-cluster[1,1,1024]", "--driver-java-options", option,
		"-c", "spark.executor.extraJavaOptions="+option, "--class", "Sum", h.Jobs(t))...)
	h.Equal(t, "output", p.Expect(0).Stdout(), h.SumOutput())
	files, _ := filepath.Glob(logs + "/*")
	h.Equal(t, "JVMs", len(files), 2)
	for _, file := range files {
		cached += strings.Count(string(h.Must(os.ReadFile(file))(t)), " org.apache.spark.SparkEnv source: shared objects file")
	}
	return cached, p.Stderr()
}

func TestTheCacheWorksWithAConfFolder(t *testing.T) {
	env := withSpark(t)
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/log4j2.properties", `rootLogger.level = info
rootLogger.appenderRef.a.ref = a
appender.a.type = Console
appender.a.name = a
appender.a.target = SYSTEM_ERR
appender.a.layout.type = PatternLayout
appender.a.layout.pattern = mine: %m%n`)
	cached, stderr := runLoggingClasses(t, env)
	h.Equal(t, "cached JVMs", cached, 2)
	h.Contains(t, stderr, "mine: Running Spark")

	cached, _ = runLoggingClasses(t, env.With(conf.Env{"FERRO_STARTUP_CACHE": "false"}))
	h.Equal(t, "cached JVMs, switched off", cached, 0)

	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/org/apache/spark/mllib/util/DataValidators.class", "")
	cached, _ = runLoggingClasses(t, env)
	h.Equal(t, "cached JVMs, when the folder hides a class of Spark's", cached, 0)
}

func TestTheCacheChangesNoResource(t *testing.T) {
	env := withSpark(t)
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/yarn-default.xml", "<configuration/>")
	var answers []string
	for _, cache := range []string{"true", "false"} {
		log := t.TempDir() + "/classes"
		p := puppet(t, env.With(conf.Env{"FERRO_STARTUP_CACHE": cache}), submit("--driver-class-path", h.Jobs(t), "--driver-java-options", "-Xlog:class+load:file="+log)...)
		answers = append(answers, p.Ask("resources /")+p.Ask("resources /yarn-default.xml")+p.Ask("resources /META-INF/MANIFEST.MF"))
		h.Equal(t, "cached", fmt.Sprint(strings.Contains(string(h.Must(os.ReadFile(log))(t)), "spark.SparkEnv source: shared")), cache)
	}
	h.Contains(t, answers[0], "[file:"+env["SPARK_CONF_DIR"]+"/yarn-default.xml, jar:")
	h.Equal(t, "resources", answers[0], answers[1])
}

func TestTheCacheUnlocksNoOption(t *testing.T) {
	env := withSpark(t)
	job := submit("--driver-java-options", "-XX:+DebugNonSafepoints", "--class", "Sum", h.Jobs(t))
	h.Contains(t, h.Run(t, env, job...).Expect(1).Stderr(), "must be enabled via")
	h.Run(t, env.With(conf.Env{"JAVA_TOOL_OPTIONS": "-XX:+UnlockDiagnosticVMOptions"}), job...).Expect(0)
}

// This one also covers Java 21, and a machine with no Python.
func TestOneBuilderBuildsTheCacheInTheBackground(t *testing.T) {
	env := withSpark(t).With(conf.Env{"XDG_CACHE_HOME": t.TempDir(), "PYSPARK_PYTHON": "false", "JAVA_HOME": os.Getenv("FERRO_TEST_JAVA21")})
	if env["JAVA_HOME"] == "" {
		t.Skip("it needs the Java 21 that bin/test installs")
	}
	// Each submit's output is a pipe, whose reader must not have to wait for the builder.
	var all []*h.Process
	for range 3 {
		all = append(all, h.Start(t, env, append([]string{"sh", "-c", `"$@" 2>&1 3>&1 | cat`, "sh"}, submit("--class", "scala.util.Properties", "spark-internal")...)...))
	}
	for _, p := range all {
		h.Contains(t, p.Expect(0).Stdout(), "Scala library")
	}
	h.Eventually(t, "one builder is at work, at the lowest priority", func() bool {
		builders := h.Running(env, "--background")
		if len(builders) != 1 {
			return false
		}
		priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, builders[0])
		return 20-priority == 19
	})
	// On busy cores it would take for ever. One that dies leaves nothing in the next one's way.
	h.Must(0, syscall.Kill(h.Running(env, "--background")[0], syscall.SIGKILL))(t)
	nothingLeft(t, env)
	h.Contains(t, h.Run(t, env, binary, "warm").Expect(0).Stderr(), "on Java 21")
	cached, _ := runLoggingClasses(t, env)
	h.Equal(t, "cached JVMs", cached, 2)
}
