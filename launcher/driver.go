package launcher

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/pyhook"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/launcher/startup"
	"github.com/ferro-launch/ferro/protocol"
)

// A Launch is what phase two adds to a submission.
type Launch struct {
	ID string
	// Dir is a private folder for the driver's files. It need not exist until the driver starts.
	Dir string
	// Master is the address of an embedded master, or "".
	Master string
	// Settings are given to the driver unless the user set them.
	Settings map[string]string
	// Resources are the driver's, unless it is a JVM that finds its own.
	Resources []*protocol.Resource
}

// NewLaunch returns a launch with an id and a temporary folder of its own.
func NewLaunch() Launch {
	temp, _ := filepath.Abs(os.TempDir())
	return Launch{ID: rand.Text(), Dir: filepath.Join(temp, "ferro-launch-"+rand.Text()[:12])}
}

// MakeDir makes the launch's folder.
func (l Launch) MakeDir() error {
	if err := os.Mkdir(l.Dir, 0o700); err != nil {
		return fmt.Errorf("%w: set TMPDIR to a folder that you can write", err)
	}
	return nil
}

// ManyPorts are the settings of a driver that shares its machine with many. Spark's web page tries only 17 ports.
var ManyPorts = conf.Env{"spark.port.maxRetries": "1000"}

// A Driver is the command that a submission runs on this machine.
type Driver struct {
	Spec shim.Spec
	// Uncached is why a JVM will not use the start-up cache, or nil.
	Uncached error
	// Unbuilt is the entry of that cache which the JVM would use if it were built, or nil.
	Unbuilt *startup.Entry
}

// Driver builds the submission's command, and touches no file.
func (s *Submission) Driver(ctx context.Context, launch Launch) (*Driver, error) {
	build := s.sparkDriver
	if s.Kind == Executable {
		build = s.executable
	}
	d, err := build(ctx, launch)
	if err != nil {
		return nil, err
	}
	d.Spec.Grace, d.Spec.Remove = conf.StopGrace.Get(s.Conf), []string{launch.Dir}
	return d, nil
}

func (l Launch) properties() string { return filepath.Join(l.Dir, "spark.properties") }

func (s *Submission) sparkDriver(ctx context.Context, launch Launch) (*Driver, error) {
	command, err := s.javaCommand()
	if err != nil {
		return nil, err
	}
	if s.RunsDriver() {
		maps.Copy(command.Env, s.addressEnv(ctx))
	}

	// Spark gets the merged settings in one file, which keeps secrets off its command line.
	settings, redactor := s.settingsForSpark(launch), s.Conf.Redactor()
	if err := s.handSecret(settings); err != nil {
		return nil, err
	}
	resourcesFile := filepath.Join(launch.Dir, "resources.json")
	if len(launch.Resources) > 0 {
		settings["spark.driver.resourcesFile"] = resourcesFile
	}
	command.Args = s.Options.ForSpark(func(key, value string) (string, bool) {
		if value = forSpark(key, value); key != "" && redactor.Sensitive(value) && strings.Contains(value, "://") {
			settings[key] = value // A URL that holds a secret works as well from the file.
			return "", false
		}
		return value, true
	})
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if pair := key + "=" + settings[key]; conf.FitsProperties(settings[key]) {
			continue
		} else if redactor.Sensitive(pair) {
			command.Options = append(command.Options, "-D"+pair)
		} else {
			command.Args = append(command.Args, "--conf", pair)
		}
		delete(settings, key)
	}
	command.Args = append(command.Args, "--properties-file", launch.properties())
	if master := s.masterFor(ctx, launch); master != conf.MasterAddress.Text(s.Conf) {
		command.Args = append(command.Args, "--master", master)
	}
	if s.Action == Submit {
		command.Args = slices.Concat(command.Args, []string{s.Options.App}, s.Options.AppArgs)
	}

	if s.Kind == Python && s.RunsDriver() {
		startup.UsePython(s.Conf, command.Env)
	}
	d := &Driver{}
	d.Unbuilt, d.Uncached = startup.Use(s.Conf, command, "")
	d.Spec = command.Spec(redactor, launch.Dir)
	d.Spec.Files[launch.properties()] = conf.FormatProperties(settings)
	if s.startsPython() {
		pyhook.PassStdin(&d.Spec, command.Env, launch.Dir)
	}
	if len(launch.Resources) > 0 {
		d.Spec.Files[resourcesFile] = resource.File("spark.driver", launch.Resources)
	}
	return d, nil
}

// handSecret gives Spark the cluster secret, in the one form that it reads, and has it guard its ports with that.
// YARN and Kubernetes have secrets of their own making.
func (s *Submission) handSecret(settings map[string]string) error {
	if s.Master().Kind == conf.External {
		return nil
	}
	secret, err := s.Conf.ClusterSecret()
	if secret != "" {
		delete(settings, conf.SecretFile.Key)
		if settings[conf.Secret.Key] = secret; !conf.Authenticate.IsSet(s.Conf) {
			settings[conf.Authenticate.Key] = "true"
		}
	}
	return err
}

// executable runs the application itself. Variables tell it of the submission.
func (s *Submission) executable(ctx context.Context, launch Launch) (*Driver, error) {
	settings := s.Conf.Family("*")
	if err := s.handSecret(settings); err != nil {
		return nil, err
	}
	settings[conf.MasterAddress.Key] = s.masterFor(ctx, launch)
	if absolute, err := filepath.Abs(s.Options.App); err == nil && !conf.AppName.IsSet(s.Conf) {
		settings[conf.AppName.Key] = filepath.Base(absolute)
	}
	env := s.Env.ForChild().With(conf.Env{protocol.EnvProperties: launch.properties(), protocol.EnvLaunchID: launch.ID}).With(resource.Env(launch.Resources))
	if conf.MasterAddress.IsSet(s.Conf) {
		env["MASTER"] = settings[conf.MasterAddress.Key]
	}
	path, name, err := s.program()
	return &Driver{Spec: shim.Spec{
		Path: path, Args: append([]string{name}, s.Options.AppArgs...), Env: env.List(),
		Files: map[string]string{launch.properties(): conf.FormatProperties(settings)},
	}}, err
}

// program returns the file that an executable application runs, and the name that it runs by.
func (s *Submission) program() (path, name string, err error) {
	if isGoPackage(s.Options.App) {
		path, err = goBinary(s.Options.App)
		return path, path, err // The folder may be ".", which names no program.
	}
	path, err = findExecutable(s.Options.App)
	return path, s.Options.App, err
}

// settingsForSpark returns what Spark would have read from --conf and its files, and Ferro's additions.
// Spark reads flags and variables for itself.
func (s *Submission) settingsForSpark(launch Launch) map[string]string {
	settings := map[string]string{}
	maps.Copy(settings, launch.Settings)
	for _, key := range s.Conf.Keys() {
		for _, value := range s.Conf.Values(key) {
			if value.Layer != conf.Flag && value.Layer != conf.Environment {
				settings[key] = forSpark(key, value.Text)
				break
			}
		}
	}
	if s.RunsDriver() {
		const prefix = "spark.executorEnv."
		// These go whatever the master, since the application may choose one for itself.
		settings[prefix+protocol.EnvLaunchID] = launch.ID
		settings[prefix+protocol.EnvSparkVersion] = s.Spark.Version
		if count := conf.ExecutorInstances.Get(s.Conf); count > 0 {
			settings[prefix+protocol.EnvExecutors] = fmt.Sprint(count)
		}
	}
	return settings
}
