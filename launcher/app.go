package launcher

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/classfile"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/launcher/option"
)

// A Kind is a kind of application.
type Kind int

// The kinds. All but an Executable are Spark's, and run in or beside a driver JVM.
const (
	JAR Kind = iota
	Python
	R
	Executable
)

// builtInApps are Spark's names for applications that have no file.
var builtInApps = map[string]Kind{
	"spark-internal": JAR, "spark-shell": JAR, "connect-shell": JAR, "pyspark-shell": Python, "sparkr-shell": R,
}

func isBuiltIn(app string) bool {
	_, builtIn := builtInApps[app]
	return builtIn
}

// workerScheme starts the URI of a file that every worker has.
const workerScheme = "local:"

var uriScheme = lazy.Regexp(`^[a-zA-Z][a-zA-Z0-9+.-]*:/`)

func kindOf(o *option.Options) (Kind, error) {
	app := o.App
	if kind, ok := builtInApps[app]; ok {
		return kind, nil
	}
	switch lower := strings.ToLower(app); {
	case strings.HasSuffix(app, ".py"):
		return Python, nil
	case strings.HasSuffix(lower, ".r"):
		return R, nil
	case strings.HasSuffix(lower, ".jar") || o.Has(option.Class):
		return JAR, nil
	case strings.HasPrefix(app, workerScheme):
		return Executable, nil
	case uriScheme().MatchString(app) || isZip(app):
		return JAR, nil
	case isGoPackage(app):
		return Executable, nil
	}
	_, err := findExecutable(app)
	return Executable, err
}

func isZip(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, err = file.ReadAt(magic, 0)
	return err == nil && string(magic) == "PK\x03\x04"
}

// findExecutable looks for a bare name here, as for any application, and then on PATH.
func findExecutable(app string) (string, error) {
	if path, ok := strings.CutPrefix(app, workerScheme); ok {
		app = filepath.Clean(path)
	}
	info, err := os.Stat(app)
	if !strings.Contains(app, "/") {
		if path, lookError := exec.LookPath("./" + app); lookError == nil {
			return path, nil
		}
	}
	switch path, lookError := exec.LookPath(app); {
	case lookError == nil:
		return path, nil
	case err != nil:
		return "", fmt.Errorf("the application %q is neither a file nor a command on PATH: check its path", app)
	case info.IsDir():
		return "", fmt.Errorf("the application %q is a folder with no Go files: give a JAR, a .py file, a Go main package or an executable", app)
	}
	return "", fmt.Errorf("the application %q (mode %v) is not a JAR or a .py file, and you may not execute it: use chmod +x", app, info.Mode())
}

// localPath returns the file on this machine that a path or a file: URI names.
func localPath(name string) (string, bool) {
	if !uriScheme().MatchString(name) {
		path, _, _ := strings.Cut(name, "#")
		return path, true
	}
	uri, err := url.Parse(name)
	if err != nil || uri.Scheme != "file" {
		return "", false
	}
	return uri.Path, true
}

// checkApp finds the mistakes in a local application that Spark would take seconds to report.
func (s *Submission) checkApp() error {
	app := s.Options.App
	path, local := localPath(app)
	if isBuiltIn(app) || !local || s.Kind == Executable || !s.RunsDriver() || strings.ContainsAny(path, "*?[{%") {
		return nil
	}
	class := s.Options.Get(option.Class)
	if _, err := os.Stat(path); err != nil {
		// Spark only warns of a missing JAR, since the class may be somewhere else.
		elsewhere := cmp.Or(conf.Jars.Get(s.Conf), conf.Packages.Get(s.Conf), conf.DriverClassPath.Get(s.Conf), s.Env["SPARK_DIST_CLASSPATH"]) != ""
		if s.Kind == JAR && class != "" && (elsewhere || strings.HasPrefix(class, "org.apache.spark.")) {
			return nil
		}
		return fmt.Errorf("cannot read the application %q: %w: check its path", app, errors.Unwrap(err))
	}
	if s.Kind != JAR || class != "" {
		return nil
	}
	_, err := mainClass(path)
	return err
}

var mainClassLine = lazy.Regexp(`(?im)^main-class:\s*(\S+)`)

// mainClass returns the one that a JAR's manifest names.
func mainClass(path string) (string, error) {
	jar, err := zip.OpenReader(path)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return "", fmt.Errorf("%q is not a readable JAR (%w): build or copy it again", path, err)
	}
	defer jar.Close()
	if match := mainClassLine().FindStringSubmatch(classfile.Manifest(jar)); match != nil {
		return match[1], nil
	}
	return "", fmt.Errorf("the manifest of %q names no main class: name one with --class", path)
}

// fileLists are the settings that list files.
var fileLists = []string{conf.Jars.Key, conf.Files.Key, conf.Archives.Key, conf.PyFiles.Key}

// forSpark rewrites the value of a setting that Spark would misread. In a list of files, Spark takes
// a space after a comma as part of the name, and a glob's "?" as the start of a URI's query.
func forSpark(key, value string) string {
	if !slices.Contains(fileLists, key) {
		return value
	}
	var files []string
	for _, item := range conf.List(value) {
		path, local := localPath(strings.ReplaceAll(item, "?", "%3F"))
		if !local || !strings.Contains(item, "?") {
			files = append(files, item)
			continue
		}
		matches, _ := filepath.Glob(strings.ReplaceAll(path, "%3F", "?"))
		for _, match := range matches {
			files = append(files, match+item[strings.Index(item+"#", "#"):]) // with any alias
		}
		if len(matches) == 0 {
			files = append(files, item)
		}
	}
	return strings.Join(files, ",")
}
