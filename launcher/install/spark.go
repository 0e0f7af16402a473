// Package install finds the Spark, Java and Python that a job runs on, and installs Spark releases
// on request. It learns about Spark and Java from their files, and so starts no JVM to do it.
package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ferro-launch/ferro/internal/classfile"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/protocol"
)

// A Spark is an installed release.
type Spark struct {
	Home    string
	Version string   // such as "4.1.2"
	Scala   string   // such as "2.13.17"
	Jars    []string // the names in its jars folder, in the order in which Java expands a wildcard

	MinJava       int      // the oldest Java that runs it
	ModuleOptions []string // what its launcher gives every JVM
	SubmitOptions []string // what its launcher also gives a driver

	// Offer describes the release to a master. Only the first call does any work.
	Offer func() (*protocol.Spark, error)
}

var (
	coreJar  = lazy.Regexp(`^spark-core_[\d.]+-(.+)\.jar$`)
	scalaJar = lazy.Regexp(`^scala-library-(.+)\.jar$`)
)

// LoadSpark reads the installation at home.
func LoadSpark(home string) (*Spark, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return nil, err
	}
	s := &Spark{Home: home}
	if err := s.load(); err != nil {
		return nil, fmt.Errorf("%s is not a Spark installation (%w): name the folder that holds Spark's jars and bin, or use --spark-version", home, err)
	}
	s.Offer = sync.OnceValues(s.offer)
	return s, nil
}

func (s *Spark) load() error {
	names, err := ListJars(s.JarsDir())
	if err != nil {
		return errors.New("it has no readable jars folder")
	}
	s.Jars = names
	for _, name := range names {
		if match := coreJar().FindStringSubmatch(name); match != nil {
			s.Version = match[1]
		} else if match := scalaJar().FindStringSubmatch(name); match != nil {
			s.Scala = match[1]
		}
	}
	if s.Version == "" || s.Scala == "" {
		return errors.New("it lacks the spark-core or scala-library jar")
	}
	jars, err := classfile.Open(s.Find("spark-launcher_")...)
	if err != nil {
		return err
	}
	defer jars.Close()
	builder, err := jars.Class("org.apache.spark.launcher.SparkSubmitCommandBuilder")
	if err != nil {
		return err
	}
	s.MinJava, s.SubmitOptions = builder.Java, withPrefix(builder.Strings, "-D")
	if modules, err := jars.Class("org.apache.spark.launcher.JavaModuleOptions"); err == nil { // since Spark 3.3
		s.ModuleOptions = withPrefix(modules.Strings, "-")
	}
	return nil
}

// ListJars returns the names that the class path entry dir/* stands for, in the folder's own order.
func ListJars(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasSuffix(name, ".jar") && !strings.HasSuffix(name, ".JAR")
	}), err
}

func withPrefix(texts []string, prefix string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.HasPrefix(text, prefix) })
}

// JarsDir returns the folder of the release's jars.
func (s *Spark) JarsDir() string { return filepath.Join(s.Home, "jars") }

// Find returns the paths of the jars whose names start with any of the prefixes.
func (s *Spark) Find(prefixes ...string) (paths []string) {
	for _, prefix := range prefixes {
		for _, name := range withPrefix(s.Jars, prefix) {
			paths = append(paths, filepath.Join(s.JarsDir(), name))
		}
	}
	return paths
}

// ClassPath returns the release's own part of a class path, as its launcher writes it.
func (s *Spark) ClassPath() []string {
	all := filepath.Join(s.JarsDir(), "*")
	if strings.HasPrefix(s.Version, "3.") {
		return []string{all}
	}
	return append(s.Find("slf4j-api-"), all)
}

// ConnectClassPath is ClassPath for a Spark Connect client, whose jars replace those of Spark SQL.
func (s *Spark) ConnectClassPath() []string {
	client := filepath.Join(s.JarsDir(), "connect-repl")
	if !exists(client) {
		return s.ClassPath()
	}
	replaced := s.Find("spark-sql_", "spark-sql-api_", "spark-connect_", "spark-connect-common_")
	kept := slices.DeleteFunc(s.Find("slf4j-api-", ""), func(jar string) bool { return slices.Contains(replaced, jar) })
	return append(kept, filepath.Join(client, "*"))
}

// ScalaLine returns Scala's binary version, such as "2.13".
func (s *Spark) ScalaLine() string { return strings.TrimSuffix(s.Scala, filepath.Ext(s.Scala)) }
