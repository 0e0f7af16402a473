package driverrt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/driverrt/internal/backend"
	"github.com/ferro-launch/ferro/driverrt/internal/engine"
	"github.com/ferro-launch/ferro/driverrt/internal/report"
	"github.com/ferro-launch/ferro/driverrt/internal/scheduler"
	"github.com/ferro-launch/ferro/driverrt/status"
	launcherbackend "github.com/ferro-launch/ferro/launcher/backend"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/web"
)

// ErrStopped is the error of a job whose context has stopped.
var ErrStopped = errors.New("the driverrt context has stopped")

// A Context is one application: its settings, its executors and its jobs. It is safe for concurrent use,
// and jobs from several goroutines run at once.
type Context struct {
	conf      *conf.Conf
	log       zerolog.Logger
	console   report.Console
	bus       *report.Bus
	scheduler *scheduler.Scheduler
	backend   backend.Backend

	stops    []func() error // of the parts that have started, in that order
	stopOnce sync.Once
	stopped  error

	mu         sync.Mutex                    // guards broadcasts
	broadcasts map[string]*scheduler.Dataset // replaced, never changed
}

// Start starts a context, which lasts until Stop or the end of ctx. It needs a master and a name, from
// `ferro submit` or from options. Most programs should call [Main] instead.
//
// In a process that a worker started as an executor, Start serves the driver and never returns. So call it
// before reading arguments, or doing anything else that only the driver should do.
func Start(ctx context.Context, options ...Option) (*Context, error) {
	backend.ExecutorMain()
	engine.Seal()
	var config config
	for _, option := range options {
		option(&config)
	}
	c := &Context{}
	var err error
	if c.conf, err = config.load(); err != nil {
		return nil, err
	}
	if err := c.start(ctx, config.listeners); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	lifetime, end := context.WithCancel(ctx)
	c.onStop(func() error { end(); return nil })
	context.AfterFunc(lifetime, func() { _ = c.Stop() }) // A later Stop gives the error.
	return c, nil
}

// start starts the parts in order, and notes how to stop each.
func (c *Context) start(ctx context.Context, listeners []status.Listener) error {
	settings, stderr := c.conf, c.console.Writer(os.Stderr)
	files, err := findFiles(settings)
	if err != nil {
		return err
	}
	eventLogDir := ""
	if conf.EventLog.Get(settings) {
		if eventLogDir, err = report.EventLogDir(settings); err != nil {
			return err
		}
	}
	var closeLog func() error
	if c.log, closeLog, err = report.OpenLog(settings, stderr); err != nil {
		return err
	}
	c.onStop(closeLog)
	app := c.describe()

	// The event log needs the application's id, and so starts late. It stops after the bus that feeds it.
	closeEventLog := func() error { return nil }
	c.onStop(func() error { return closeEventLog() })
	c.bus = report.NewBus(c.log)
	c.onStop(func() error { c.bus.Close(); return nil })
	if conf.ConsoleProgress.Get(settings) {
		c.run(func(ctx context.Context) { c.console.ShowProgress(ctx, c.bus) })
	}
	address, err := backend.FindAddress(ctx, settings)
	if err != nil {
		return err
	}
	if conf.UIEnabled.Get(settings) {
		listener, err := address.Client.ListenNear(ctx, address.Bind, conf.UIPort.Get(settings))
		if err != nil {
			return err
		}
		app.URL = "http://" + net.JoinHostPort(address.Host, fmt.Sprint(protocol.Port(listener))) + "/"
		server := web.Server{Guard: address.Client.Guard, Handler: report.Pages(c.bus), Names: []string{address.Host}}
		c.run(func(ctx context.Context) { server.Serve(ctx, listener, nil) })
	}

	handle := launcherbackend.JoinAsDriver(ctx)
	c.onStop(handle.Close)
	handle.Report(protocol.LaunchChanged_SUBMITTED, "")
	c.scheduler = scheduler.New(schedulerConfig(settings, c.bus, c.console.Writer(os.Stdout), stderr))
	if conf.MasterAddress.Get(settings).Kind == conf.Local {
		c.backend, err = backend.Local(settings, c.scheduler, files)
	} else {
		c.backend, err = backend.Cluster(ctx, backend.Application{Conf: settings, Scheduler: c.scheduler, Files: files, User: app.User, URL: app.URL, Address: address, Log: c.log})
	}
	if err != nil {
		return err
	}
	app.ID = c.backend.AppID()
	handle.Report(protocol.LaunchChanged_RUNNING, app.ID)
	c.bus.Post(app)
	c.onStop(func() error { app.End = time.Now(); c.bus.Post(app); return nil })
	c.run(c.backend.Run)
	c.onStop(func() error { c.scheduler.Close(ErrStopped); return nil })
	c.run(c.heartbeat)

	listeners = append(listeners, report.LogEvents(c.log))
	if eventLogDir != "" {
		eventLog, err := report.CreateEventLog(eventLogDir, app.ID, conf.EventLogCompress.Get(settings))
		if err != nil {
			return err
		}
		listeners, closeEventLog = append(listeners, eventLog.Listen), eventLog.Close
	}
	c.bus.Deliver(listeners)
	return nil
}

// describe returns the application as it starts, and applies spark.logConf.
func (c *Context) describe() status.Application {
	app := status.Application{Span: status.Span{Start: time.Now()}, Name: conf.AppName.Get(c.conf), User: os.Getenv("SPARK_USER"), Settings: map[string]string{}}
	if account, err := user.Current(); err == nil {
		app.User = cmp.Or(app.User, account.Username)
	}
	redactor := c.conf.Redactor()
	for _, key := range c.conf.Keys() {
		app.Settings[key] = redactor.Value(key, c.conf.Values(key)[0].Text)
	}
	if conf.LogConf.Get(c.conf) {
		c.log.Log().Any("settings", app.Settings).Msg("starting")
	}
	for _, warning := range c.conf.Warnings {
		c.log.Warn().Msg(warning)
	}
	return app
}

func (c *Context) heartbeat(ctx context.Context) {
	for ticks := time.Tick(conf.HeartbeatInterval.Get(c.conf)); ctx.Err() == nil; {
		c.bus.RecordMemory("driver", engine.MemoryInUse())
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

func (c *Context) onStop(stop func() error) { c.stops = append(c.stops, stop) }

// run starts a part that works until its context ends.
func (c *Context) run(part func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { part(ctx) })
	c.onStop(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// Stop ends the running jobs with [ErrStopped], gives the executors back, and finishes the logs. It may be
// called again, but not from a listener.
func (c *Context) Stop() error {
	c.stopOnce.Do(func() {
		for _, stop := range slices.Backward(c.stops) {
			c.stopped = errors.Join(c.stopped, stop())
		}
	})
	return c.stopped
}

// Status returns the application's jobs, stages and executors as they are now.
func (c *Context) Status() status.Snapshot { return c.bus.Snapshot() }

// Setting returns the value of a setting, or "".
func (c *Context) Setting(key string) string {
	value, _ := c.conf.Lookup(key)
	return value.Text
}

// parallelism returns how many partitions to make when nothing else says.
func (c *Context) parallelism() int {
	return cmp.Or(conf.Parallelism.Get(c.conf), 2*max(c.backend.Cores(), 2))
}
