package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
)

// A Java is an installed JVM.
type Java struct {
	Path string
	// Home and Version are empty while Path is a wrapper, such as a version manager's, that has not
	// been asked. See [Java.Identify].
	Home, Version string
}

// FindJava finds Java as Spark does: in JAVA_HOME, else on PATH.
func FindJava(env conf.Env) (*Java, error) {
	home := env["JAVA_HOME"]
	name := "java"
	if home != "" {
		name = filepath.Join(home, "bin", "java")
	}
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, noJava(home)
	}
	java := &Java{Path: path}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		home := filepath.Dir(filepath.Dir(real))
		release, _ := os.ReadFile(filepath.Join(home, "release"))
		if match := releaseVersion().FindSubmatch(release); match != nil {
			java.Home, java.Version = home, string(match[1])
		}
	}
	return java, nil
}

func noJava(home string) error {
	if home == "" {
		return errors.New("no java is on PATH, and JAVA_HOME is not set: install Java 17 or 21, or set JAVA_HOME")
	}
	if parent, ok := strings.CutSuffix(filepath.Clean(home), "/bin/java"); ok {
		return fmt.Errorf("JAVA_HOME is %q, which is the java program itself: set it to the folder %q", home, parent)
	}
	return fmt.Errorf("JAVA_HOME is %q, which has no bin/java to run: set it to the folder of Java 17 or 21, or unset it", home)
}

var (
	releaseVersion  = lazy.Regexp(`(?m)^JAVA_VERSION="([^"]+)"`)
	reportedVersion = lazy.Regexp(`(?m)^\S+ version "([^"]+)"`)
	reportedHome    = lazy.Regexp(`(?m)^ +java\.home = (.+)$`)
	majorVersion    = lazy.Regexp(`^(?:1\.)?(\d+)`)
)

// Identify fills in Home and Version, if they are unknown, by running the JVM.
func (j *Java) Identify(ctx context.Context) error {
	if j.Version != "" {
		return nil
	}
	output, err := exec.CommandContext(ctx, j.Path, "-XshowSettings:properties", "-version").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s does not run (%w: %s): install Java 17 or 21, or set JAVA_HOME", j.Path, err, LastLine(output))
	}
	if match := reportedVersion().FindSubmatch(output); match != nil {
		j.Version = string(match[1])
	}
	if match := reportedHome().FindSubmatch(output); match != nil {
		j.Home = string(match[1])
	}
	return nil
}

// Check refuses a Java that is known not to run a release.
func (j *Java) Check(s *Spark) error {
	match := majorVersion().FindStringSubmatch(j.Version)
	if match == nil {
		return nil
	}
	if major, _ := strconv.Atoi(match[1]); major < s.MinJava {
		return fmt.Errorf("%s is Java %s, and Spark %s needs Java %d or later: install Java 17 or 21, and set JAVA_HOME",
			j.Path, j.Version, s.Version, s.MinJava)
	}
	return nil
}

// LastLine returns the end of a program's output, for a one-line error.
func LastLine(output []byte) string {
	text := strings.TrimSpace(string(output))
	return strings.TrimSpace(text[strings.LastIndex(text, "\n")+1:])
}
