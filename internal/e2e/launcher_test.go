//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/launcher/install"
)

func TestConformance(t *testing.T) {
	for _, cases := range []string{"cases.jsonl", "better.jsonl"} {
		t.Run(cases, func(t *testing.T) {
			env, dir := withSpark(t), h.Path("internal/e2e/testdata/conformance/")
			p := h.Run(t, env, "python3", dir+"/run", "--submit", submit()[0], "--cases", filepath.Join(dir, cases))
			h.Contains(t, p.Expect(0).Stdout(), " passed, 0 failed")
		})
	}
}

// The values are those that real JVMs put on the wire.
func TestUIDsComeFromTheJars(t *testing.T) {
	withSpark(t)
	for version, want := range map[string][3]int64{
		"3.5.5": {-2184441956866814275, 5278639749174223007, -5815532128903053669},
		"4.0.1": {3898290494905438830, -6901749326309445091, -8560923695513481875},
		"4.1.2": {-6062078299962416402, -6901749326309445091, -8560923695513481875},
	} {
		uids := h.Must(h.Must(install.LoadSpark(h.Spark(t, version)))(t).Offer())(t).Uids
		const spark = "org.apache.spark."
		h.Equal(t, version, [3]int64{uids[spark+"rpc.RpcEndpointRef"], uids[spark+"deploy.DeployMessages$RegisteredApplication"], uids[spark+"deploy.ExecutorState$"]}, want)
		h.Equal(t, "a declared UID", uids["scala.Some"], 1234815782226070388)
	}
}

// jvmCommand reduces a command to its options and class path, in an order that does not matter.
func jvmCommand(args []string) string {
	options := slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool { return arg == "" })
	end := slices.IndexFunc(options, func(arg string) bool { return strings.HasPrefix(arg, "org.apache.spark.") })
	at := slices.Index(options, "-cp")
	classPath := strings.ReplaceAll(options[at+1], "/:", ":")
	return strings.Join(slices.Concat(options[:at], options[at+2:end+1], []string{classPath}), "\n")
}

func TestCommandsMatchSparksLauncher(t *testing.T) {
	env := withSpark(t).With(conf.Env{"FERRO_STARTUP_CACHE": "false", "SPARK_SUBMIT_OPTS": "-Da=1", "SPARK_HISTORY_OPTS": "-Db=2", "SPARK_DAEMON_MEMORY": "2g", "SPARK_DIST_CLASSPATH": "/x.jar"})
	for _, version := range h.Supported {
		home := h.Spark(t, version)
		env := env.With(conf.Env{"SPARK_HOME": home, "SPARK_SCALA_VERSION": "2.13"})
		theirs := func(args ...string) string {
			p := h.Run(t, env, append([]string{"java", "-cp", home + "/jars/*", "org.apache.spark.launcher.Main"}, args...)...)
			return jvmCommand(strings.Split(strings.TrimPrefix(p.Expect(0).Stdout(), "\x00\n"), "\x00"))
		}
		args := []string{"--driver-class-path", "/a:b", "--driver-java-options", "-Dc=3", "--driver-memory", "600m", "--class", "Sum", h.Jobs(t)}
		dryRun, _, _ := strings.Cut(h.Run(t, env, submit(append([]string{"--dry-run"}, args...)...)...).Expect(0).Stdout(), "\n\n")
		h.Equal(t, version, jvmCommand(strings.Split(dryRun, "\n  ")[1:]), theirs(append([]string{"org.apache.spark.deploy.SparkSubmit"}, args...)...))

		const history = "org.apache.spark.deploy.history.HistoryServer"
		list := strings.Split(h.Run(t, env, binary, "class", "--list", history).Expect(0).Stdout(), "\x00")
		h.Equal(t, "phase one's exit code", list[len(list)-2], "0")
		h.Equal(t, version, jvmCommand(list[slices.IndexFunc(list, func(arg string) bool { return strings.HasSuffix(arg, "/java") }):]), theirs(history))
	}
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-env.sh", "SPARK_DRIVER_MEMORY=64m")
	h.Contains(t, h.Run(t, env, h.Path("bin/class"), "scala.util.Properties").Expect(0).Stderr(), "Scala library version 2.13")
}

// fakeJava returns the home of a Java that says what version it is, and records that it was run.
func fakeJava(t *testing.T, version string) string {
	home := t.TempDir()
	h.WriteFile(t, home+"/bin/java", fmt.Sprintf("#!/bin/sh\ntouch \"$0.ran\"\necho 'openjdk version \"%s\"' >&2", version))
	return home
}

func TestNoJVMRunsInPhaseOne(t *testing.T) {
	env := withSpark(t)
	env["JAVA_HOME"] = fakeJava(t, "17")
	h.Contains(t, h.Run(t, env, submit("--help")...).Expect(0).Stdout(), "--total-executor-cores N")
	version := h.Run(t, env, submit("--version")...).Expect(0).Stdout()
	h.Equal(t, "Spark's version, as Livy reads it", regexp.MustCompile(`version (.*)`).FindStringSubmatch(version)[1], h.Latest)
	h.Equal(t, "Scala's version, as Livy reads it", regexp.MustCompile(`Scala version (.*), Java`).FindStringSubmatch(version)[1], "2.13.17")
	h.Run(t, env, submit("--dry-run", h.Job("rdd.py"))...).Expect(0)
	list := h.Run(t, env, binary, "class", "--list", "org.apache.spark.deploy.SparkSubmit", h.Job("rdd.py"), "a\nb").Expect(0).Stdout()
	h.Equal(t, "the command list", list, strings.Join([]string{binary, "submit", h.Job("rdd.py"), "a\nb", "0", ""}, "\x00"))
	if _, err := os.Stat(env["JAVA_HOME"] + "/bin/java.ran"); err == nil {
		t.Error("Java was run")
	}
	nothingLeft(t, env)
}

func TestDryRunGivesOriginsAndHidesSecrets(t *testing.T) {
	env := withSpark(t).With(conf.Env{"SPARK_EXECUTOR_CORES": "3"})
	dir := env["SPARK_CONF_DIR"]
	h.WriteFile(t, dir+"/spark-defaults.conf", "spark.master local[1]\nspark.db.password hunter2\nspark.driver.extraJavaOptions -Dtoken=hunter2")
	h.WriteFile(t, dir+"/ferro.toml", "spark.a = 1")
	h.WriteFile(t, dir+"/spark-env.sh", "SPARK_DRIVER_MEMORY=700m")
	p := h.Run(t, env, submit("--dry-run", "--repositories", "https://me:hunter2@repo", "--master", "local[2]", "-c", "spark.executor.extraJavaOptions=-Da", "-c", "spark.executor.extraJavaOptions=-Db",
		h.Job("rdd.py"), "--executor-memory", "2g", "--jars=x")...).Expect(0)
	h.Contains(t, p.Stdout(),
		"spark.master = local[2]  (from --master)\n      overrides local[1]  (from "+dir+"/spark-defaults.conf:1)",
		"spark.a = 1  (from "+dir+"/ferro.toml)", "spark.executor.cores = 3  (from $SPARK_EXECUTOR_CORES)",
		"spark.driver.memory = 700m  (from $SPARK_DRIVER_MEMORY in spark-env.sh)", "spark.db.password = "+conf.Redacted)
	h.Equal(t, "arguments that hold the repository", strings.Count(p.Stdout(), "  --repositories\n"), 0)
	h.Equal(t, "secrets shown", strings.Count(p.Stdout()+p.Stderr(), "hunter2"), 0)
	h.Contains(t, p.Stderr(), "spark.executor.extraJavaOptions is set twice", "--executor-memory, --jars came after")
	h.Equal(t, "warnings", strings.Count(p.Stderr(), "\n"), 2)
}

func TestBadRuntimes(t *testing.T) {
	env, job := withSpark(t), h.Job("rdd.py")
	onlyBash := t.TempDir()
	h.Must(0, os.Symlink(h.Must(exec.LookPath("bash"))(t), onlyBash+"/bash"))(t)
	released := fakeJava(t, "")
	h.WriteFile(t, released+"/release", `JAVA_VERSION="11.0.2"`)
	for want, change := range map[string]conf.Env{
		"no java is on PATH":                             {"PATH": onlyBash, "JAVA_HOME": ""},
		"which is the java program itself":               {"JAVA_HOME": released + "/bin/java"},
		"is Java 11.0.2, and Spark 4.1.2 needs Java 17":  {"JAVA_HOME": released},
		"is Java 1.8.0_4, and Spark 4.1.2 needs Java 17": {"JAVA_HOME": fakeJava(t, "1.8.0_4")},
		"no Spark was found":                             {"SPARK_HOME": "", "PATH": onlyBash},
		"is not a Spark installation":                    {"SPARK_HOME": onlyBash},
		`the driver's Python, "python0"`:                 {"PYSPARK_PYTHON": "python0"},
		"cannot read the options in SPARK_SUBMIT_OPTS":   {"SPARK_SUBMIT_OPTS": `"`},
	} {
		refused(t, h.Run(t, env.With(change), submit(job)...), want)
	}
	for want, args := range map[string][]string{
		"spark.driver.extraJavaOptions is":      {"--driver-java-options", `-Da="b`, job},
		"each worker of local-cluster[1,1,512]": {"--master", "local-cluster[1,1,512]", "--executor-memory", "1g", job},
		"names no main class":                   {h.Jobs(t)},
		"is not a readable JAR":                 {h.WriteFile(t, onlyBash+"/cut.jar", "PK")},
		`cannot read the application "x.jar"`:   {"--class", "X", "x.jar"},
	} {
		refused(t, h.Run(t, env, submit(args...)...), want)
	}
	refused(t, h.Run(t, env.With(conf.Env{"PATH": onlyBash}), submit("--spark-version", "9.9.9", job)...), "no micromamba, mamba, conda or pip")
	nothingLeft(t, env)
}

func TestAnInstalledPySparkAndPathsWithSpaces(t *testing.T) {
	env, dir := withSpark(t), t.TempDir()+"/a b"
	java := h.Must(install.FindJava(env))(t)
	h.Must(0, java.Identify(t.Context()))(t)
	job := h.WriteFile(t, dir+"/my job.py", string(h.Must(os.ReadFile(h.Job("rdd.py")))(t)))
	h.Must(0, os.Symlink(java.Home, dir+"/jdk"))(t)
	h.Must(0, os.Symlink(env["SPARK_HOME"], dir+"/pyspark"))(t)
	env = env.With(conf.Env{"SPARK_HOME": "", "PYTHONPATH": dir, "JAVA_HOME": dir + "/jdk", "TMPDIR": dir})
	p := h.Run(t, env, submit("-v", "--master", "local-cluster[1,1,1024]", job)...).Expect(0)
	h.Equal(t, "output", p.Stdout(), h.SumOutput())
	h.Contains(t, p.Stderr(), "Spark: 4.1.2 in "+dir+"/pyspark\nStart-up cache: used")
}

func TestAPythonDriverHasStdin(t *testing.T) {
	env, dir := withSpark(t), t.TempDir()
	env["TMPDIR"] = filepath.Dir(h.WriteFile(t, dir+"/"+strings.Repeat("long", 30)+"/file", ""))
	env["PYTHONPATH"] = filepath.Dir(h.WriteFile(t, dir+"/own/sitecustomize.py", "mine = 'mine'"))
	job := h.WriteFile(t, dir+"/job.py", `import os, pyspark, sitecustomize, sys
print(pyspark.SparkContext().parallelize(sys.stdin.read().split(), 1).map(str.upper).collect())
print(sitecustomize.mine, "ferro-launch" in str([sys.path, os.environ["PYTHONPATH"], os.getcwd()]))`)
	p := h.Start(t, env, submit(job)...)
	fmt.Fprintln(p.Input, "a b")
	p.Input.Close()
	h.Equal(t, "output", p.Expect(0).Stdout(), "['A', 'B']\nmine False\n")
}

func TestAHostNameThatSparkCannotUse(t *testing.T) {
	asRoot(t)
	p := h.Run(t, withSpark(t), append([]string{"unshare", "--uts", "--net", "sh", "-c", `ip link set lo up && echo ci_runner_7 >/proc/sys/kernel/hostname && exec "$@"`, "sh"},
		submit("--master", "local-cluster[1,1,1024]", "--class", "Sum", h.Jobs(t))...)...)
	h.Contains(t, p.Expect(0).Stdout(), h.SumOutput()) // Log4j complains of the name there too.
}

// repository writes a Maven repository whose package a:top:1 needs ten others, and returns the options
// that use it and nothing else.
func repository(t *testing.T, dir string) []string {
	jar, dependencies := string(h.Must(os.ReadFile(h.Jobs(t)))(t)), ""
	publish := func(name, dependencies string) string {
		id := "<groupId>a</groupId><artifactId>" + name + "</artifactId><version>1</version>"
		h.WriteFile(t, fmt.Sprintf("%s/a/%s/1/%[2]s-1.jar", dir, name), jar)
		h.WriteFile(t, fmt.Sprintf("%s/a/%s/1/%[2]s-1.pom", dir, name), "<project><modelVersion>4.0.0</modelVersion>"+id+"<dependencies>"+dependencies+"</dependencies></project>")
		return "<dependency>" + id + "</dependency>"
	}
	for i := range 10 {
		dependencies += publish(fmt.Sprint("leaf", i), "")
	}
	publish("top", dependencies)
	return []string{"--packages", "a:top:1", "--class", "scala.util.Properties", "spark-internal"}
}

func TestParallelPackagesOnAColdCache(t *testing.T) {
	env, repo, ivy := withSpark(t), t.TempDir(), t.TempDir()
	env["DEFAULT_ARTIFACT_REPOSITORY"] = "file://" + repo
	command := submit(append([]string{"-c", "spark.jars.ivy=" + ivy}, repository(t, repo)...)...)
	var all []*h.Process
	for range 16 {
		all = append(all, h.Start(t, env, command...))
	}
	fetches := 0
	for _, p := range all {
		h.Contains(t, p.Expect(0).Stderr(), "0 artifacts copied, 11 already retrieved")
		fetches += strings.Count(p.Stderr(), "ferro: fetching")
	}
	h.Equal(t, "fetches", fetches, 1)
	missing := h.Run(t, env, submit("-c", "spark.jars.ivy="+ivy, "--packages", "a:absent:1", h.Job("rdd.py"))...)
	h.Contains(t, missing.Expect(1).Stderr(), "ferro: cannot fetch --packages: [unresolved dependency: a#absent;1: not found]")
}

func TestPackagesForAUserWithNoHome(t *testing.T) {
	env := withSpark(t)
	as, theirs, dir := stranger(t, env)
	h.Must(exec.Command("cp", "-r", env["SPARK_HOME"], dir+"/spark").Output())(t)
	theirs = theirs.With(conf.Env{"SPARK_HOME": dir + "/spark", "DEFAULT_ARTIFACT_REPOSITORY": "file://" + dir + "/repo", "FERRO_STARTUP_CACHE": "false"})
	p := h.Run(t, theirs, slices.Concat(as, []string{dir + "/ferro", "submit"}, repository(t, dir+"/repo"))...)
	h.Contains(t, p.Expect(0).Stderr(), "11 already retrieved")
}
