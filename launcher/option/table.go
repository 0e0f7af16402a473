// Package option parses the options of spark-submit, and Ferro's additions to them. One table
// drives the parser and makes the help.
package option

import (
	"fmt"
	"strings"

	"github.com/ferro-launch/ferro/conf"
)

// An Option is one row of the table.
type Option struct {
	Name, Short string
	Arg         string // the value's name in the help; empty for a switch
	Doc         string // empty to hide it

	key string // the setting that it gives a value to
	// asConf marks the options that Spark turns into --conf, so that whichever comes last wins.
	asConf bool
	// forSpark marks those that the driver's JVM must get as options: Spark applies each only to some
	// masters and deploy modes.
	forSpark bool
}

// The options that Ferro's own code acts on.
var (
	Master         = &Option{Name: "--master", Arg: "URL", key: conf.MasterAddress.Key, forSpark: true, Doc: "local, local[N], local[*] (the default), local-cluster[workers,cores,MiB], spark://host:port, yarn or k8s://host:port."}
	DeployMode     = &Option{Name: "--deploy-mode", Arg: "MODE", key: conf.DeployMode.Key, forSpark: true, Doc: "Where the driver runs: client (here, the default) or cluster."}
	Wait           = &Option{Name: "--wait", Doc: "Show the driver's output, and exit with its code. Ctrl-C kills the job."}
	SubmissionKey  = &Option{Name: "--submission-key", Arg: "KEY", Doc: "Run once, however often the job is submitted with this key."}
	Class          = &Option{Name: "--class", Arg: "CLASS", forSpark: true, Doc: "The main class of a JAR, if its manifest names none."}
	Conf           = &Option{Name: "--conf", Short: "-c", Arg: "KEY=VALUE", Doc: "Any setting. May be repeated."}
	PropertiesFile = &Option{Name: "--properties-file", Arg: "FILE", Doc: "Settings to read in place of spark-defaults.conf."}
	LoadDefaults   = &Option{Name: "--load-spark-defaults", Doc: "Read spark-defaults.conf as well as --properties-file."}
	ProxyUser      = &Option{Name: "--proxy-user", Arg: "NAME", forSpark: true, Doc: "The Hadoop user to act as. Not with --principal."}
	Principal      = &Option{Name: "--principal", Arg: "NAME", key: "spark.kerberos.principal", forSpark: true, Doc: "The Kerberos principal to log in as."}
	Supervise      = &Option{Name: "--supervise", forSpark: true, Doc: "Start the driver again whenever it fails."}
	Kill           = &Option{Name: "--kill", Arg: "ID", forSpark: true, Doc: "Kill a submission."}
	Status         = &Option{Name: "--status", Arg: "ID", forSpark: true, Doc: "Show a submission's state, in the shape of Spark's REST API."}
	SparkVersion   = &Option{Name: "--spark-version", Arg: "VERSION", Doc: "Run this Spark release, and install it on first use."}
	Timeout        = &Option{Name: "--timeout", Arg: "TIME", Doc: "End the application after this long (90s, 2h), and exit with 124."}
	DryRun         = &Option{Name: "--dry-run", Doc: "Print the command and each setting with its origin, and start nothing."}
	Verbose        = &Option{Name: "--verbose", Short: "-v", forSpark: true, Doc: "Print the same on stderr, and run."}
	Version        = &Option{Name: "--version", Doc: "Print the versions of Spark, Scala, Java and Ferro."}
	Help           = &Option{Name: "--help", Short: "-h", Doc: "Print this help."}
	UsageError     = &Option{Name: "--usage-error"}
)

type group struct {
	title   string
	options []*Option
}

var table = []group{
	{"Application", []*Option{
		Master,
		DeployMode,
		{Name: "--remote", Arg: "URL", key: conf.Remote.Key, forSpark: true, Doc: "A Spark Connect server (sc://host:port), in place of a master."},
		Class,
		{Name: "--name", Arg: "NAME", key: conf.AppName.Key, forSpark: true, Doc: "The application's name."},
		SparkVersion, Timeout,
	}},
	{"Settings", []*Option{Conf, PropertiesFile, LoadDefaults}},
	{"Dependencies (lists are separated by commas)", []*Option{
		{Name: "--jars", Arg: "LIST", key: conf.Jars.Key, forSpark: true, Doc: "Jars for the driver and the executors."},
		{Name: "--packages", Arg: "LIST", key: conf.Packages.Key, forSpark: true, Doc: "Maven packages, as group:artifact:version."},
		{Name: "--exclude-packages", Arg: "LIST", key: conf.ExcludePackages.Key, forSpark: true, Doc: "Packages to leave out, as group:artifact."},
		{Name: "--repositories", Arg: "LIST", key: conf.Repositories.Key, forSpark: true, Doc: "More Maven repositories to search."},
		{Name: "--py-files", Arg: "LIST", key: conf.PyFiles.Key, forSpark: true, Doc: ".py, .zip and .egg files for PYTHONPATH."},
		{Name: "--files", Arg: "LIST", key: conf.Files.Key, forSpark: true, Doc: "Files for each executor's folder."},
		{Name: "--archives", Arg: "LIST", key: conf.Archives.Key, forSpark: true, Doc: "Archives to unpack in each executor's folder."},
	}},
	{"Driver", []*Option{
		{Name: "--driver-memory", Arg: "SIZE", key: conf.DriverMemory.Key, asConf: true, Doc: "Its heap, such as 512m or 2g (default 1g)."},
		{Name: "--driver-java-options", Arg: "OPTIONS", key: conf.DriverJavaOptions.Key, asConf: true, Doc: "Options for its JVM."},
		{Name: "--driver-class-path", Arg: "PATH", key: conf.DriverClassPath.Key, asConf: true, Doc: "Entries for the front of its class path."},
		{Name: "--driver-default-class-path", Arg: "PATH", key: conf.DriverDefaultClassPath.Key, asConf: true, Doc: "Entries that follow those."},
		{Name: "--driver-library-path", Arg: "PATH", key: conf.DriverLibraryPath.Key, asConf: true, Doc: "Folders of native libraries."},
	}},
	{"Cluster mode", []*Option{
		Wait, SubmissionKey,
		{Name: "--driver-cores", Arg: "N", key: conf.DriverCores.Key, forSpark: true, Doc: "The driver's cores (default 1)."},
		Supervise, Kill, Status,
	}},
	{"Executors", []*Option{
		{Name: "--executor-memory", Arg: "SIZE", key: conf.ExecutorMemory.Key, forSpark: true, Doc: "Each one's heap (default 1g)."},
		{Name: "--executor-cores", Arg: "N", key: conf.ExecutorCores.Key, forSpark: true, Doc: "Each one's cores (default: all that its worker has free)."},
		{Name: "--num-executors", Arg: "N", key: conf.ExecutorInstances.Key, forSpark: true, Doc: "How many to run. They have one core each, unless another option says more."},
		{Name: "--total-executor-cores", Arg: "N", key: conf.CoresMax.Key, forSpark: true, Doc: "The most cores to take in all."},
	}},
	{"Hadoop", []*Option{
		{Name: "--queue", Arg: "NAME", key: "spark.yarn.queue", forSpark: true, Doc: "The YARN queue."},
		ProxyUser, Principal,
		{Name: "--keytab", Arg: "FILE", key: "spark.kerberos.keytab", forSpark: true, Doc: "The principal's keytab."},
	}},
	{"Other", []*Option{DryRun, Verbose, Version, Help, UsageError}},
}

func find(name string) *Option {
	for _, group := range table {
		for _, option := range group.options {
			if name == option.Name || name == option.Short && name != "" {
				return option
			}
		}
	}
	return nil
}

// Usage returns the help.
func Usage() string {
	var out strings.Builder
	out.WriteString(`Usage: ferro submit [options] APP [ARGS...]
       ferro submit --master URL --kill ID
       ferro submit --master URL --status ID

APP is a JAR, a .py or .R file, the folder of a Go main package, or any executable. All that
follows it is the application's.
`)
	for _, group := range table {
		fmt.Fprintf(&out, "\n%s:\n", group.title)
		for _, option := range group.options {
			if option.Doc == "" {
				continue
			}
			names := strings.Join(strings.Fields(option.Short+" "+option.Name), ", ")
			fmt.Fprintf(&out, "  %-33s %s\n", names+" "+option.Arg, wrap(option.Doc, 64, 36))
		}
	}
	return out.String()
}

// wrap breaks text into lines of at most width, and indents all but the first.
func wrap(text string, width, indent int) string {
	if len(text) <= width {
		return text
	}
	at := strings.LastIndex(text[:width+1], " ")
	return text[:at] + "\n" + strings.Repeat(" ", indent) + wrap(text[at+1:], width, indent)
}
