package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
)

// Pythons returns the interpreters of the driver and of the executors, as Spark picks them.
func (s *Submission) Pythons() (driver, executors string) {
	executors = conf.Python.Get(s.Conf)
	own, hasOwn := s.Conf.Lookup(conf.DriverPython.Key)
	shared, _ := s.Conf.Lookup(conf.Python.Key)
	if hasOwn && (own.Layer != conf.Environment || shared.Layer == conf.Environment) {
		return own.Text, executors
	}
	return executors, executors
}

// Python returns what a Python driver expects of its executors, or nil.
func (s *Submission) Python(ctx context.Context) *protocol.Python {
	if s.Kind == Python && !s.IsGateway() {
		driver, executors := s.Pythons()
		if version, err := install.PythonVersion(ctx, s.Env, driver); err == nil {
			return &protocol.Python{Executable: executors, Version: version}
		}
	}
	return nil
}

// Prepare completes the checks and choices that need a process, which phase one leaves out.
func (s *Submission) Prepare(ctx context.Context, progress install.Progress) error {
	if s.Kind == Executable && isGoPackage(s.Options.App) {
		return buildGo(ctx, s.Env, s.Options.App, progress)
	}
	if s.Java == nil {
		return nil
	}
	if err := cmp.Or(s.Java.Identify(ctx), s.Java.Check(s.Spark)); err != nil {
		return err
	}
	if !s.startsPython() {
		return nil
	}
	return s.PreparePython(ctx, progress)
}

// startsPython reports whether the submission's JVM starts a Python driver on this machine.
func (s *Submission) startsPython() bool { return s.Kind == Python && s.RunsDriver() && !s.IsGateway() }

// IsGateway reports whether the application is a Python process that is running already, and started submit.
func (s *Submission) IsGateway() bool { return s.Options.App == "pyspark-shell" }

// PreparePython is the part of Prepare that chooses and checks the driver's Python.
func (s *Submission) PreparePython(ctx context.Context, progress install.Progress) error {
	if s.Options.Has(option.SparkVersion) && !conf.Python.IsSet(s.Conf) && !conf.DriverPython.IsSet(s.Conf) {
		python, err := s.Spark.Python(ctx, s.Env, progress)
		if err != nil || python == conf.Python.Default {
			return err
		}
		s.Env = s.Env.With(conf.Env{"PYSPARK_PYTHON": python})
		s.Conf.Add(conf.Value{Key: conf.Python.Key, Text: python, Layer: conf.Environment, Origin: "--spark-version"})
	}
	return s.CheckPython()
}

// CheckPython refuses a driver's Python that is not there.
func (s *Submission) CheckPython() error {
	python, _ := s.Pythons()
	// On a worker, a relative path is into the job's archives, and is not from this process's folder.
	if _, err := exec.LookPath(python); err != nil && !errors.Is(err, exec.ErrDot) && !exists(filepath.Join(s.folder, python)) {
		cure := "set PYSPARK_PYTHON"
		for _, key := range []string{conf.Python.Key, conf.DriverPython.Key} {
			if v, _ := s.Conf.Lookup(key); v.Text == python {
				cure = "change " + key + " (from " + v.Origin + ")"
			}
		}
		return fmt.Errorf("cannot run the driver's Python, %q: install it, or %s to one that exists", python, cure)
	}
	return nil
}
