package conf

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Sources says where settings come from.
type Sources struct {
	Env            Env
	Dir            string  // the conf folder; empty for none
	PropertiesFile string  // as in Spark, it takes the place of spark-defaults.conf...
	LoadDefaults   bool    // ...unless this is set
	Flags          []Value // from the command line, in order
}

// Load merges the sources, and checks the settings that role reads.
func Load(role Role, s Sources) (*Conf, error) {
	c := &Conf{}
	c.addEnv(role, s.Env)
	if s.Dir != "" {
		if s.PropertiesFile == "" || s.LoadDefaults {
			if err := c.addFile(filepath.Join(s.Dir, "spark-defaults.conf"), SparkDefaults); err != nil {
				return nil, err
			}
		}
		if err := c.addFile(filepath.Join(s.Dir, "ferro.toml"), FerroTOML); err != nil {
			return nil, err
		}
	}
	if s.PropertiesFile != "" {
		if err := c.addFile(s.PropertiesFile, PropertiesFile); err != nil {
			return nil, err
		}
	}
	if err := c.addDaemonOptions(role, s.Env); err != nil {
		return nil, err
	}
	for _, v := range s.Flags {
		c.Add(v)
	}
	if role == Master {
		c.warnOfFilters()
	}
	return c, c.Check(role)
}

// warnOfFilters names the settings that guard Spark's master, and not Ferro's.
func (c *Conf) warnOfFilters() {
	for _, key := range []string{"spark.ui.filters", "spark.master.rest.filters", "spark.acls.enable"} {
		if v, _ := c.Lookup(key); v.Text != "" && v.Text != "false" {
			c.warn("%s from %s does not apply to Ferro's master, which admits its own user and those with %s", key, v.Origin, Secret.Key)
		}
	}
}

// addFile merges a file. Only one that the user named has to exist.
func (c *Conf) addFile(path string, layer Layer) error {
	text, err := readText(path)
	if absent(err) && layer != PropertiesFile {
		return nil
	} else if err != nil {
		return err
	}
	parse := parseProperties
	if layer == FerroTOML {
		parse = parseTOML
	}
	values, err := parse(path, text, layer)
	for _, v := range values {
		c.Add(v)
	}
	return err
}

func (c *Conf) addEnv(role Role, env Env) {
	for _, d := range declarations {
		for _, name := range slices.Backward(d.Env) {
			switch text := env[name]; {
			case d.Roles&role == 0 || text == "":
			case strings.HasPrefix(text, "tcp://"):
				c.warn("ignoring %s=%s, which looks like a service link injected by Kubernetes or Docker", name, text)
			default:
				c.Add(Value{d.Key, text, Environment, env.origin(name)})
			}
		}
	}
}

// addDaemonOptions reads the -Dspark.* options that Spark's own daemon of this role would get.
func (c *Conf) addDaemonOptions(role Role, env Env) error {
	own, isDaemon := map[Role]string{Master: "SPARK_MASTER_OPTS", Worker: "SPARK_WORKER_OPTS"}[role]
	if !isDaemon {
		return nil
	}
	for _, name := range []string{"SPARK_DAEMON_JAVA_OPTS", own} {
		options, err := SplitOptions(env[name])
		if err != nil {
			return fmt.Errorf("cannot read the options in %s: %w", name, err)
		}
		for _, option := range options {
			if key, text, _ := strings.Cut(option, "="); strings.HasPrefix(key, "-Dspark.") {
				c.Add(Value{key[len("-D"):], text, ConfFlag, "$" + name})
			}
		}
	}
	return nil
}
