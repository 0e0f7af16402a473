package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/driverrt/internal/engine"
	"github.com/ferro-launch/ferro/driverrt/internal/scheduler"
	"github.com/ferro-launch/ferro/protocol"
)

const tick = 100 * time.Millisecond

// Application is what a cluster's backend needs.
type Application struct {
	Conf      *conf.Conf
	Scheduler *scheduler.Scheduler
	Files     map[string]string // the path of each, by name
	User, URL string
	Address
	Log zerolog.Logger
}

type cluster struct {
	Application
	listener net.Listener // for executors
	master   atomic.Pointer[link]
	id       string

	expected   int                       // cores, as of the registration
	granted    atomic.Int64              // cores
	masterGone atomic.Pointer[time.Time] // since when; nil while there is one

	// Under dynamic allocation:
	wanted        int32 // executors
	executorSlots int
	toldOn        *link // the stream on which that was last said
}

// A link is a driver stream.
type link struct {
	session *protocol.Session
	stream  *protocol.Stream
}

// Cluster registers an application with a master, and returns its backend.
func Cluster(ctx context.Context, app Application) (Backend, error) {
	listener, err := app.Client.Listen(ctx, app.Bind, 0)
	if err != nil {
		return nil, err
	}
	c := &cluster{Application: app, listener: listener}
	if err := c.register(ctx); err != nil {
		listener.Close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) AppID() string { return c.id }
func (c *cluster) Cores() int    { return max(c.expected, int(c.granted.Load())) }

func (c *cluster) Run(ctx context.Context) {
	// Executors outlast the registration, so that the master sees them stopped and not lost.
	serving, stopServing := context.WithCancel(context.Background())
	var running, following sync.WaitGroup
	following.Go(func() { c.follow(ctx) })
	running.Go(func() {
		protocol.Accept(serving, c.listener, protocol.MaxConnections, func(conn *protocol.Conn) {
			_ = c.Client.Serve(conn, func(stream *protocol.Stream) { c.serve(ctx, stream) }) // A stranger costs only its connection.
		})
	})
	for ticks := time.Tick(tick); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
			c.tick()
		}
	}
	following.Wait()
	stopServing()
	running.Wait()
}

// follow keeps a driver stream open until ctx ends. A master that falls silent
// keeps its stream until another has the application, since the stream's end would end that.
func (c *cluster) follow(ctx context.Context) {
	for ctx.Err() == nil {
		current := c.master.Load()
		reading, lost := context.WithCancelCause(ctx)
		current.session.OnSilence(func() { lost(nil) })
		var reader sync.WaitGroup
		reader.Go(func() { lost(c.read(current.stream)) })
		<-reading.Done()
		err := context.Cause(reading)
		if ctx.Err() == nil && protocol.Temporary(err) {
			c.Log.Warn().Str("app", c.id).Msg("the master has gone: the executors go on, and the driver is looking for it")
			c.masterGone.Store(new(time.Now()))
			err = c.resume(ctx)
			c.masterGone.Store(nil)
		}
		if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && ctx.Err() == nil {
			c.Scheduler.Fail(fmt.Errorf("the master ended the application: %w", refusal))
			<-ctx.Done()
		}
		current.session.Close()
		reader.Wait()
	}
	c.master.Load().session.Close()
}

// read returns why a driver stream ended.
func (c *cluster) read(stream *protocol.Stream) error {
	live := map[int32]int64{} // each executor's cores
	for {
		message, err := stream.Recv()
		switch m := message.(type) {
		case nil:
			return err
		case *protocol.Notice:
			c.Log.Warn().Str("app", c.id).Msg(m.Text)
		case *protocol.Attempt:
			if live[m.Id] = int64(m.Cores); m.State.Final() {
				delete(live, m.Id)
			}
			var granted int64
			for _, cores := range live {
				granted += cores
			}
			c.granted.Store(granted)
		}
	}
}

// serve handles a stream from an executor.
func (c *cluster) serve(ctx context.Context, stream *protocol.Stream) {
	first, _ := stream.Recv()
	switch m := first.(type) {
	case *protocol.GetBlocks:
		c.Scheduler.Blocks.Serve(stream, m)
	case *protocol.RegisterExecutor:
		if m.AppId != c.id { // Its own driver had this port before.
			return
		}
		if err := sameFunctions(engine.Seal(), m.Functions); err != nil { // X1
			c.Scheduler.Fail(err)
			return
		}
		host, _, _ := net.SplitHostPort(m.Address)
		executor := c.Scheduler.Add(m.Id, host, m.Address, int(m.Cores))
		var sender sync.WaitGroup
		sender.Go(func() {
			defer stream.Close()
			for message := range executor.Outbox.All {
				if stream.Send(message) != nil {
					return
				}
			}
		})
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			c.Scheduler.Handle(executor, message)
		}
		if ctx.Err() == nil {
			c.Scheduler.Lose(executor, "its connection closed")
		} else {
			c.Scheduler.Lose(executor, "")
		}
		sender.Wait()
	}
}

func sameFunctions(driver, executor map[string]string) error {
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(driver)), maps.Keys(executor)))) {
		if driver[name] != executor[name] {
			return fmt.Errorf("the function %q is %s in the driver and %s in an executor: declare functions at package level, whatever the arguments and environment",
				name, cmp.Or(driver[name], "missing"), cmp.Or(executor[name], "missing"))
		}
	}
	return nil
}

// tick replaces silent executors, and under dynamic allocation follows the work.
func (c *cluster) tick() {
	unwanted := c.Scheduler.Tick()
	executors, tasks := c.Scheduler.Usage()
	if since := c.masterGone.Load(); since != nil && executors == 0 && time.Since(*since) > conf.RegistrationTimeout.Get(c.Conf) {
		c.Scheduler.Fail(errors.New("the master has gone, and no executor is left: run the application again"))
	}
	master := c.master.Load()
	if conf.DynamicAllocation.Get(c.Conf) {
		wanted := c.clampExecutors((tasks + c.executorSlots - 1) / c.executorSlots)
		unwanted = append(unwanted, c.Scheduler.ReleaseIdle(conf.ExecutorIdleTimeout.Get(c.Conf), wanted)...)
		if int32(wanted) != c.wanted || master != c.toldOn { // This goes first, or the master would replace those that are let go.
			c.wanted, c.toldOn = int32(wanted), master
			_ = master.stream.Send(&protocol.RequestExecutors{Total: c.wanted})
		}
	}
	for _, id := range unwanted {
		if n, err := strconv.ParseInt(id, 10, 32); err == nil {
			_ = master.stream.Send(&protocol.KillExecutors{Ids: []int32{int32(n)}})
		}
	}
}
