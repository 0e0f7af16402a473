package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

// describe returns the application's registration, as yet without its artifacts.
func (c *cluster) describe() (*protocol.RegisterApplication, error) {
	settings := c.Conf
	env := conf.Env{"SPARK_USER": c.User}.With(settings.Family("spark.executorEnv.*"))
	resources, err := settings.Amounts("spark.executor")
	profile := &protocol.Profile{
		MemoryMib: conf.ExecutorMemory.Get(settings).MiB(), Cores: int32(conf.ExecutorCores.Get(settings)),
		TaskCores: int32(conf.TaskCores.Get(settings)), Resources: resources,
	}
	app := &protocol.RegisterApplication{
		Name: conf.AppName.Get(settings), User: c.User, UiUrl: c.URL, LaunchId: os.Getenv(protocol.EnvLaunchID),
		Profile: profile, MaxCores: int32(conf.CoresMax.Get(settings)),
		Command: &protocol.Command{Platform: protocol.Platform, Environment: env, Arguments: []string{
			executorRole, "--driver-url", net.JoinHostPort(c.Host, fmt.Sprint(protocol.Port(c.listener))),
			"--app-id", "{{APP_ID}}", "--executor-id", "{{EXECUTOR_ID}}", "--hostname", "{{HOSTNAME}}", "--cores", "{{CORES}}",
			"--task-cores", fmt.Sprint(conf.TaskCores.Get(settings)), "--memory", fmt.Sprint(int64(conf.ExecutorMemory.Get(settings))),
			"--heartbeat", conf.HeartbeatInterval.Get(settings).String(), "--timeout", conf.NetworkTimeout.Get(settings).String(),
		}},
	}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		app.Command.Arguments = append(app.Command.Arguments, "--file", name)
	}
	for _, pair := range conf.Env(resource.TaskAmounts(settings)).List() {
		app.Command.Arguments = append(app.Command.Arguments, "--task-resource", pair)
	}
	if count := int32(conf.ExecutorInstances.Get(settings)); conf.DynamicAllocation.Get(settings) {
		// It counts executors, so they need a known size.
		c.wanted = int32(c.clampExecutors(int(count)))
		profile.Executors, profile.Cores = new(c.wanted), max(profile.Cores, profile.TaskCores)
	} else if count > 0 {
		app.SetExecutorCount(count)
	}
	return app, err
}

func (c *cluster) clampExecutors(count int) int {
	most := conf.MaxExecutors.Get(c.Conf)
	if most == 0 {
		most = math.MaxInt32
	}
	return min(max(count, conf.MinExecutors.Get(c.Conf)), most)
}

// register tries every master, again and again, until one accepts or refuses the application.
func (c *cluster) register(ctx context.Context) error {
	app, err := c.describe()
	if err != nil {
		return err
	}
	program, err := artifact.Stat(self.Image(), filepath.Base(os.Args[0]))
	files := []artifact.File{program}
	for name, path := range c.Files {
		file, unfit := artifact.Stat(path, name)
		files, app.Command.Files, err = append(files, file), append(app.Command.Files, file.Artifact), cmp.Or(err, unfit)
	}
	if err != nil {
		return err
	}
	app.Command.Program, c.executorSlots = program.Artifact, int(app.Profile.Cores/app.Profile.TaskCores)
	timeout, strangers := conf.RegistrationTimeout.Get(c.Conf), 0
	for deadline, retries := time.Now().Add(timeout), protocol.Retries(); ; {
		registered, err := c.open(ctx, files, app)
		if errors.Is(err, protocol.ErrNotFerro) { // One of Ferro's that dies as it is called looks the same, once.
			strangers++
		}
		if err == nil {
			c.id, c.expected = registered.AppId, int(registered.Cores)
			return nil
		} else if !protocol.Temporary(err) {
			return err
		} else if strangers == 5 {
			return fmt.Errorf("%w: a Go driver needs a Ferro master", err)
		} else if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %v: %w", timeout, err)
		}
		select {
		case <-time.After(retries.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// resume tries to have the leader take the application over, until that is settled or ctx ends (D8).
func (c *cluster) resume(ctx context.Context) error {
	for retries := protocol.Retries(); ; {
		if _, err := c.open(ctx, nil, &protocol.ResumeApplication{AppId: c.id}); !protocol.Temporary(err) {
			return err
		}
		select {
		case <-time.After(retries.NextBackOff()):
		case <-ctx.Done():
			return nil
		}
	}
}

// open uploads files, and makes a new driver stream the current one.
func (c *cluster) open(ctx context.Context, files []artifact.File, first proto.Message) (_ *protocol.ApplicationRegistered, err error) {
	session, err := c.Client.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { session.Close() })()
	defer func() {
		if err != nil {
			session.Close()
		}
	}()
	for _, file := range files {
		if err := file.Upload(session, nil); err != nil {
			return nil, err
		}
	}
	stream, err := session.Request(first)
	if err != nil {
		return nil, err
	}
	answer, err := stream.Recv()
	registered, ok := answer.(*protocol.ApplicationRegistered)
	if !ok {
		return nil, fmt.Errorf("the master did not register the application: %w", err)
	}
	c.master.Store(&link{session, stream})
	return registered, nil
}
