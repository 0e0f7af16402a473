package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/option"
)

// An Action is what a command line asks for.
type Action int

// The actions.
const (
	Submit Action = iota
	Kill
	Status
	Version
	Help
)

// A Submission is a command line, resolved and checked.
type Submission struct {
	Options *option.Options
	Action  Action
	Kind    Kind
	Timeout time.Duration // 0 for none
	// Site is nil for Help.
	*Site
	// Spark and Java are nil unless the action needs them, and for Version unless they were found.
	Spark *install.Spark
	Java  *install.Java
	// Warnings describes input that was accepted but is probably a mistake.
	Warnings []string

	folder string // where the driver runs, if not here
}

// Resolve is phase one of a submission. The error may be a [Restart].
func Resolve(ctx context.Context, env conf.Env, args []string, progress install.Progress) (*Submission, error) {
	options, err := option.Parse(args)
	if err != nil {
		return nil, err
	}
	s := &Submission{Options: options}
	if s.Action, err = actionOf(options); err != nil || s.Action == Help {
		return s, err
	}
	if options.Has(option.Timeout) {
		if s.Timeout, err = conf.ParseDuration(options.Get(option.Timeout)); err != nil {
			return nil, fmt.Errorf("--timeout is %q: %w", options.Get(option.Timeout), err)
		}
	}
	request := Request{
		Role: conf.Submit, SparkVersion: options.Get(option.SparkVersion), Progress: progress,
		Command: append([]string{self.Path(), "submit"}, args...),
		Sources: conf.Sources{
			Env: env, Flags: slices.Concat(concealed(env), options.Settings),
			PropertiesFile: options.Get(option.PropertiesFile), LoadDefaults: options.Has(option.LoadDefaults),
		},
	}
	var unknownKind error // An application that is not here may yet be on the workers.
	if s.Action == Submit {
		s.Kind, unknownKind = kindOf(options)
	}
	// A standalone cluster has a Spark of its own. If the options alone show that, none is sought or installed here.
	if s.Site = (&Site{Conf: &conf.Conf{}}); s.Action != Version {
		for _, value := range options.Settings {
			s.Conf.Add(value)
		}
	}
	if s.AsksMaster() {
		request.SparkVersion = ""
	} else if s.Kind != Executable {
		// Python's hashes must agree between the driver and the executors.
		request.SearchSpark, request.Exports = true, conf.Env{"PYTHONHASHSEED": "0"}
	}
	if s.Action == Version {
		request.Role = 0 // A bad setting is no reason to withhold it.
	}
	if s.Site, err = LoadSite(ctx, request); err != nil {
		return nil, err
	}
	if s.Action == Version {
		s.Java, _ = install.FindJava(s.Env)
		if s.SparkHome != "" {
			s.Spark, err = s.LoadSpark()
		}
		return s, err
	}
	s.Warnings = slices.Clone(s.Conf.Warnings)
	if stray := options.Stray(); len(stray) > 0 && s.Kind != Executable {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s came after %s, so the application gets it: if it is meant for submit, move it in front",
			strings.Join(stray, ", "), options.App))
	}
	if unknownKind != nil && !s.AsksMaster() {
		return nil, unknownKind
	} else if err := s.check(); err != nil {
		return nil, err
	}
	if s.Kind != Executable && !s.AsksMaster() {
		s.Spark, s.Java, err = s.LoadRuntime()
	}
	return s, err
}

func actionOf(o *option.Options) (Action, error) {
	switch {
	case o.Has(option.Help):
		return Help, nil
	case o.Has(option.UsageError):
		return 0, errors.New("--usage-error was given: `ferro submit --help` lists the options")
	case o.Has(option.Version):
		return Version, nil
	case o.Has(option.Kill) && o.Has(option.Status):
		return 0, errors.New("--kill and --status were both given: use one at a time")
	case o.Has(option.Kill):
		return Kill, nil
	case o.Has(option.Status):
		return Status, nil
	case o.App == "":
		return 0, errors.New("no application was given: put a JAR, a .py file or an executable after the options, and see `ferro submit --help`")
	}
	return Submit, nil
}

// Master returns where the application runs.
func (s *Submission) Master() conf.MasterURL { return conf.MasterAddress.Get(s.Conf) }

// RunsDriver reports whether the submission starts a driver on this machine.
func (s *Submission) RunsDriver() bool {
	return s.Action == Submit && conf.DeployMode.Get(s.Conf) == "client"
}

// AsksMaster reports whether the submission is a request to a standalone master, which needs no JVM here.
func (s *Submission) AsksMaster() bool {
	return s.Action <= Status && !s.RunsDriver() && s.Master().Kind == conf.Standalone
}

// Waits reports whether a submission in cluster mode is followed to its end.
func (s *Submission) Waits() bool { return s.Options.Has(option.Wait) || conf.Wait.Get(s.Conf) }

// check refuses options and settings that cannot go together.
func (s *Submission) check() error {
	c, master := s.Conf, s.Master()
	local := master.Kind == conf.Local || master.Kind == conf.LocalCluster
	name := conf.MasterAddress.Text(c)
	switch {
	case s.Action != Submit && local:
		return fmt.Errorf("the master is %s, which has no submissions to kill or query: name the cluster with --master", name)
	case s.Action != Submit:
		return nil
	case conf.Remote.IsSet(c) && (conf.MasterAddress.IsSet(c) || conf.DeployMode.IsSet(c)):
		return c.Invalid(conf.Remote.Key, errors.New("--remote takes the place of a master and a deploy mode: remove one or the other"))
	case !s.RunsDriver() && local:
		return c.Invalid(conf.DeployMode.Key, fmt.Errorf("the master %s has no cluster to run a driver in: use client mode", name))
	case !s.RunsDriver() && s.Kind == Executable && !s.AsksMaster():
		return c.Invalid(conf.DeployMode.Key, errors.New("only a Ferro cluster can run an executable: use client mode"))
	case s.Options.Has(option.SubmissionKey) && !s.AsksMaster():
		return errors.New("--submission-key needs a master that remembers it: use --deploy-mode cluster with a spark:// master")
	case s.AsksMaster() && s.Options.App != "spark-internal" && isBuiltIn(s.Options.App):
		return c.Invalid(conf.DeployMode.Key, errors.New("a shell needs this terminal: use client mode"))
	case s.Options.Has(option.ProxyUser) && (len(c.Values("spark.kerberos.principal")) > 0 || len(c.Values("spark.yarn.principal")) > 0):
		return errors.New("--proxy-user and a Kerberos principal were both given: use one")
	case name == "yarn" && s.Kind != Executable && s.Env["HADOOP_CONF_DIR"] == "" && s.Env["YARN_CONF_DIR"] == "":
		return errors.New("the master is yarn, and its settings are missing: set HADOOP_CONF_DIR or YARN_CONF_DIR")
	case conf.ExecutorInstances.IsSet(c) && conf.ExecutorInstances.Get(c) <= 0 && !conf.DynamicAllocation.Get(c):
		return c.Invalid(conf.ExecutorInstances.Key, errors.New("give a number of executors above 0, or turn on dynamic allocation"))
	}
	if master.Kind == conf.LocalCluster { // No larger worker will ever join.
		// A Spark job may lower the default in its own code.
		if memory := conf.ExecutorMemory.Get(c); memory > master.Memory && conf.ExecutorMemory.IsSet(c) {
			return fmt.Errorf("an executor needs %v, but each worker of %s has %v: lower --executor-memory, or raise the last number", memory, name, master.Memory)
		}
		if cores := conf.ExecutorCores.Get(c); cores > master.Cores {
			return fmt.Errorf("an executor needs %d cores, but each worker of %s has %d: lower --executor-cores, or raise the second number", cores, name, master.Cores)
		}
	}
	return s.checkApp()
}
