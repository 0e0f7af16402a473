package submit

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

// explain prints the command, and each setting with its origin and the values that it beat.
func explain(out io.Writer, s *launcher.Submission, driver *launcher.Driver) {
	redactor := s.Conf.Redactor()
	var text strings.Builder
	text.WriteString("Command:\n")
	for _, arg := range redactor.Args(driver.Spec.Args) {
		fmt.Fprintf(&text, "  %s\n", quote(arg))
	}
	if s.Master().Kind == conf.LocalCluster {
		text.WriteString("\nMaster: embedded, on a free port of 127.0.0.1\n")
	}
	if s.Spark != nil {
		fmt.Fprintf(&text, "\nSpark: %s in %s\n", s.Spark.Version, s.Spark.Home)
		if driver.Uncached != nil {
			fmt.Fprintf(&text, "Start-up cache: not used: %v\n", driver.Uncached)
		} else {
			text.WriteString("Start-up cache: used\n")
		}
	}
	explainSettings(&text, s)
	_, _ = io.WriteString(out, text.String())
}

// explainJob is explain for cluster mode.
func explainJob(out io.Writer, s *launcher.Submission, job *protocol.Job, files []artifact.File) {
	var text strings.Builder
	text.WriteString("Submitted on a worker, in client mode:\n")
	for _, arg := range s.Conf.Redactor().Args(job.Arguments) {
		fmt.Fprintf(&text, "  %s\n", quote(arg))
	}
	text.WriteString("\nUploads:\n")
	for _, file := range files {
		fmt.Fprintf(&text, "  %s  (%d bytes, from %s)\n", quote(file.Name), file.Size, quote(file.Path))
	}
	explainSettings(&text, s)
	_, _ = io.WriteString(out, text.String())
}

func explainSettings(text *strings.Builder, s *launcher.Submission) {
	redactor := s.Conf.Redactor()
	text.WriteString("\nSettings:\n")
	for _, d := range []conf.Declaration{conf.MasterAddress.Declaration, conf.DeployMode.Declaration, conf.DriverMemory.Declaration} {
		if !d.IsSet(s.Conf) {
			fmt.Fprintf(text, "  %s = %s  (default)\n", d.Key, d.Default)
		}
	}
	for _, key := range s.Conf.Keys() {
		for i, v := range s.Conf.Values(key) {
			if value := quote(redactor.Value(key, v.Text)); i == 0 {
				fmt.Fprintf(text, "  %s = %s  (from %s)\n", quote(key), value, v.Origin)
			} else {
				fmt.Fprintf(text, "      overrides %s  (from %s)\n", value, v.Origin)
			}
		}
	}
}

var unclear = lazy.Regexp(`^$|^\s|\s$|\pC`)

// quote leaves text as it is, unless that would hide some of it.
func quote(text string) string {
	if unclear().MatchString(text) {
		return strconv.Quote(text)
	}
	return text
}
