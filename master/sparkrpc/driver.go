package sparkrpc

import (
	"encoding/json"
	"strconv"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// serveDriver opens the driver stream, and starts relaying what the core says on it.
func (c *conn) serveDriver(envelope spark.Envelope, m spark.RegisterApplication) {
	app := describe(m)
	app.Callback, _ = json.Marshal(callback{envelope.From, c.way, c.seen}) // It holds only text and numbers.
	link, err := c.door.Hub.Open(c.access, app)
	if err == nil {
		c.link = link
		c.speak(envelope, spark.DriverEndpoint, func(p *peer) { c.relay(p, false) })
	} else if !protocol.Temporary(err) { // A master that stands by keeps silent, and the one that leads answers.
		c.refused = err
		c.speak(envelope, spark.DriverEndpoint, func(p *peer) { p.tell(p.writer().ApplicationRemoved(err.Error())) })
	}
}

func profile(p spark.Profile, executors *int32) *protocol.Profile {
	return &protocol.Profile{Id: p.ID, MemoryMib: p.MemoryMiB, Cores: p.Cores, TaskCores: p.TaskCores, Resources: p.Resources, Executors: executors}
}

// describe translates a registration, with what submit has sent through the driver.
func describe(m spark.RegisterApplication) *protocol.RegisterApplication {
	env := m.Command.Environment
	app := &protocol.RegisterApplication{
		Name: m.Name, User: m.User, UiUrl: m.UIURL,
		LaunchId: env[protocol.EnvLaunchID], SparkVersion: env[protocol.EnvSparkVersion],
		Profile: profile(m.Profile, m.ExecutorLimit),
		Command: &protocol.Command{
			MainClass: m.Command.MainClass, Arguments: m.Command.Arguments, Environment: env,
			ClassPath: m.Command.ClassPath, LibraryPath: m.Command.LibraryPath, JavaOptions: m.Command.JavaOptions,
		},
	}
	if m.MaxCores != nil {
		app.MaxCores = *m.MaxCores
	}
	// Under dynamic allocation the driver asks for its executors itself.
	if n, _ := strconv.ParseInt(env[protocol.EnvExecutors], 10, 32); n > 0 && m.ExecutorLimit == nil {
		app.SetExecutorCount(int32(n))
	}
	return app
}

// forward passes a driver's request to the core, and reports whether it was taken.
func (c *conn) forward(message any) bool {
	switch m := message.(type) {
	case spark.RequestExecutors:
		request := &protocol.RequestExecutors{}
		for _, wanted := range m.Wanted {
			if wanted.ID == 0 {
				request.Total = wanted.Total
			} else {
				request.Profiles = append(request.Profiles, profile(wanted.Profile, &wanted.Total))
			}
		}
		return c.link.Send(request)
	case spark.KillExecutors:
		kill := &protocol.KillExecutors{}
		for _, text := range m.IDs {
			if id, err := strconv.ParseInt(text, 10, 32); err == nil {
				kill.Ids = append(kill.Ids, int32(id))
			}
		}
		return c.link.Send(kill)
	}
	return c.link.Send(&protocol.UnregisterApplication{})
}

var executorStates = map[protocol.Attempt_State]spark.ExecutorState{
	protocol.Attempt_RUNNING: spark.Running, protocol.Attempt_EXITED: spark.Exited, protocol.Attempt_FAILED: spark.Failed,
	protocol.Attempt_KILLED: spark.Killed, protocol.Attempt_LOST: spark.Lost, protocol.Attempt_RETURNED: spark.Killed,
}

// relay says to the driver what the core says on its stream. If the term ends, it hangs up, as a master that dies would.
func (c *conn) relay(p *peer, resumed bool) {
	w, told := p.writer(), false
	defer func() {
		if !told {
			c.Close()
		}
	}()
	for message := range c.link.Messages {
		switch m := message.(type) {
		case *protocol.SparkOffer:
			c.link.Send(&protocol.SparkChoice{Version: p.choose(m.Sparks)})
		case *protocol.ApplicationRegistered:
			if resumed {
				p.tell(w.MasterChanged(p.master, c.door.WebURL))
			} else {
				p.tell(w.RegisteredApplication(m.AppId, p.master))
			}
		case *protocol.Attempt:
			p.tell(executorMessage(w, m))
		case *protocol.WorkerLost:
			p.tell(w.WorkerRemoved(m.Id, m.Host, m.Reason))
		case *protocol.Notice:
			c.fail(0, m.Id+": "+m.Text)
		case *protocol.Refusal:
			p.tell(w.ApplicationRemoved(m.Reason))
			told = true
		case *protocol.Ack:
			told = true
		}
	}
}

func executorMessage(w spark.Writer, e *protocol.Attempt) []byte {
	switch state := executorStates[e.State]; e.State {
	case protocol.Attempt_LAUNCHING:
		return w.ExecutorAdded(e.Id, e.WorkerId, e.Host, e.Cores, int32(e.MemoryMib))
	case protocol.Attempt_LOST:
		return w.ExecutorUpdated(e.Id, state, e.Reason, nil, e.Host)
	case protocol.Attempt_KILLED: // An exit status would blame the application.
		return w.ExecutorUpdated(e.Id, state, e.Reason, nil, "")
	default:
		return w.ExecutorUpdated(e.Id, state, e.Reason, e.ExitCode, "")
	}
}
