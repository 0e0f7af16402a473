package simulation

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// A process is a driver or an executor, with its shim.
type process struct {
	*machine
	attempt *protocol.Attempt
	state   protocol.Attempt_State
	code    *int32
	onExit  func()

	ending          bool // whether it is in its grace period
	started, looked time.Duration

	// A driver's.
	link    *end
	app     string
	working bool
}

// spawn starts a shim, which runs nothing if its lease has lapsed.
func (m *machine) spawn(attempt *protocol.Attempt) *process {
	p := &process{machine: m, attempt: attempt, state: protocol.Attempt_RUNNING, started: m.now, looked: m.now}
	if p.lapsed() {
		p.state = protocol.Attempt_RETURNED
		return p
	}
	m.processes = append(m.processes, p)
	m.checkStart(p)
	if j := m.jobsByID[attempt.Owner]; j == nil {
		p.execute()
	} else if j.Needs.Executor == nil {
		p.work(j)
	} else {
		m.after(m.upTo(time.Second), func() { p.drive(j) })
	}
	return p
}

func (p *process) lease() time.Duration { return time.Duration(p.attempt.LeaseMs) * ms }

func (p *process) lapsed() bool {
	if p.attempt.Supervised {
		return p.now-p.heard > p.lease()
	}
	return p.now-max(p.answered, p.started) > p.lease()
}

// watchLease looks about twenty times in a lease. A strict one allows no grace period.
func (p *process) watchLease() {
	if p.now-p.looked < p.lease()/20 {
		return
	}
	if p.looked = p.now; p.lapsed() && p.attempt.Supervised {
		p.count("strict lease lapsed")
		p.exit(protocol.Attempt_LOST, nil)
	} else if p.lapsed() && !p.ending {
		p.count("lease lapsed")
		p.end(protocol.Attempt_LOST, nil)
	}
}

func (p *process) stop() {
	if p != nil {
		p.end(protocol.Attempt_KILLED, new(pick[int32](p.world, 0, 143)))
	}
}

// end settles the outcome, and gives the process's descendants their grace period.
func (p *process) end(state protocol.Attempt_State, code *int32) {
	if !p.ending {
		p.ending = true
		p.after(p.lag(3, 3*time.Second), func() { p.exit(state, code) })
	}
}

func (p *process) exit(state protocol.Attempt_State, code *int32) {
	if p.state.Final() {
		return
	}
	p.state, p.code, p.ending = state, code, true
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == p })
	if p.link.drop(); p.onExit != nil {
		p.onExit()
	}
}

func (p *process) finish(code int32) {
	if code == 0 {
		p.end(protocol.Attempt_EXITED, &code)
	} else {
		p.end(protocol.Attempt_FAILED, &code)
	}
}

// execute runs an executor until it is stopped, or fails. Only if the master may forget its application, and so take
// it for another cluster's, does it notice that its driver has gone.
func (p *process) execute() {
	p.count("executor ran")
	if p.mishap(6) {
		p.after(p.upTo(3*time.Second), func() { p.finish(1) })
	} else if p.config.RetainedApplications == 1 {
		p.after(time.Minute, func() { p.finish(0) })
	}
}

// work runs a job's main program. A supervised one succeeds in the end.
func (p *process) work(j *job) {
	p.working = true
	p.after(p.upTo(j.length), func() {
		code := pick[int32](p.world, 0, 0, 3)
		if p.link != nil && p.oneIn(2) {
			p.link.send(&protocol.UnregisterApplication{})
		}
		if j.Supervise && p.now > storm {
			code = 0
		}
		p.finish(code)
	})
}

// drive keeps a driver's application registered, and starts its work when an executor runs.
func (p *process) drive(j *job) {
	if p.ending {
		return
	}
	retry := func() { p.after(p.upTo(500*ms), func() { p.drive(j) }) }
	p.link = p.dial(p.attempt.Key().String(), p.machine, func(message proto.Message) {
		switch m := message.(type) {
		case nil:
			retry()
		case *protocol.Refusal:
			p.finish(1)
		case *protocol.ApplicationRegistered:
			if p.app != "" {
				p.count("driver resumed")
			}
			p.app, p.drivers[m.AppId] = m.AppId, p
		case *protocol.Attempt:
			if m.State == protocol.Attempt_RUNNING && !p.working {
				p.work(j)
			} else if !m.State.Final() && p.mishap(4) {
				p.after(p.upTo(5*time.Second), func() { p.killExecutor(m.Id) })
			}
		}
	})
	switch size := j.Needs.Executor; {
	case p.link == nil:
		retry()
	case p.app != "":
		p.link.send(&protocol.ResumeApplication{AppId: p.app})
	default:
		p.link.send(&protocol.RegisterApplication{
			LaunchId: p.attempt.Key().String(), SparkVersion: "4", Command: &protocol.Command{}, MaxCores: 1 + p.Int32N(3),
			Profile: &protocol.Profile{Cores: p.Int32N(2), MemoryMib: size.MemoryMib, Resources: size.Resources},
		})
	}
}

func (p *process) killExecutor(id int32) {
	if p.link != nil && !p.link.closed {
		p.count("executor killed")
		p.link.send(&protocol.KillExecutors{Ids: []int32{id}})
	}
}
