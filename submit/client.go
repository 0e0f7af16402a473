package submit

import (
	"context"
	"syscall"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/protocol"
)

// runHere runs the submission's command on this machine, until it ends or ctx does.
func runHere(ctx context.Context, s *launcher.Submission, console Console) (int, error) {
	if err := s.Prepare(ctx, console.Say); err != nil {
		return 0, err
	}
	launch := launcher.NewLaunch()
	var err error
	if launch.Settings, err = s.FetchPackages(ctx, console.Say); err != nil {
		return 0, err
	}
	if console.handle != nil {
		launch.Settings = launcher.ManyPorts.With(launch.Settings)
	}
	if s.Kind == launcher.Executable {
		if launch.Resources, err = resource.Discover(ctx, s.Conf, "spark.driver"); err != nil {
			return 0, err
		}
	}
	relay, err := shim.NewRelay(launch.Dir)
	if err != nil {
		return 0, err
	}
	defer relay.Close()
	if err := launch.MakeDir(); err != nil {
		return 0, err
	}

	masters := s.Master().Addresses
	if s.Master().Kind == conf.LocalCluster {
		cluster, err := startCluster(ctx, s, launch.Dir)
		if err != nil {
			return 0, err
		}
		defer cluster.stop()
		launch.Master, masters = cluster.address, []string{cluster.address}
	}
	driver, err := s.Driver(ctx, launch)
	if err != nil {
		return 0, err
	}
	if s.Options.Has(option.Verbose) || s.Env["SPARK_PRINT_LAUNCH_COMMAND"] != "" {
		explain(console.Stderr, s, driver)
	}
	driver.Spec.Dir, driver.Spec.Attached = console.Dir, true
	outcome := &protocol.LaunchEnded{ExitCode: 1}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if len(masters) > 0 && s.RunsDriver() {
		client, err := protocol.NewClient(s.Conf, masters)
		if err != nil {
			return 0, err
		}
		defer watch(s, launch.ID, client, stop, console)(outcome)
	}
	process, err := shim.Start(driver.Spec, console.Stdin, console.Stdout, console.Stderr)
	if err != nil {
		return 0, err
	}

	if console.handle != nil {
		defer console.handle.started(s, driver, process)()
	}
	stopWaiting := context.AfterFunc(ctx, process.Stop)
	interrupted := relay.Run(process)
	exit, stopped := process.Wait(), !stopWaiting()
	if stopped && exit.Code == 0 { // It handled SIGTERM, but its work was cut short.
		exit.Code = 128 + int(syscall.SIGTERM)
	}
	outcome.ExitCode, outcome.Killed = int32(exit.Code), exit.Code != 0 && (stopped || interrupted)
	if console.handle != nil {
		console.handle.killed = outcome.Killed
	}
	if driver.Unbuilt != nil && !outcome.Killed { // Only now, so that it cannot slow the first run.
		driver.Unbuilt.StartBuilder(s.Env, conf.StartupCacheSize.Get(s.Conf))
	}
	return exit.Code, nil
}
