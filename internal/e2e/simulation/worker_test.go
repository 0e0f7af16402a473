package simulation

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/worker/core"
)

// A machine has a worker's folder and its shims, which outlive the worker.
type machine struct {
	*world
	offer      *protocol.RegisterWorker
	daemon     *daemon // nil while it is down
	processes  []*process
	apartUntil time.Duration
	slowness   time.Duration // of all that a master sends it, during the storm
	bootedAt   time.Duration
	overtaken  bool // whether a master has taken one of its registrations after a later one

	// The folder.
	follows         core.Leader
	records         []*record
	heard, answered time.Duration
}

type record struct {
	attempt *protocol.Attempt // as it was given
	shim    *process          // nil until there is one
}

func newMachine(w *world, index int) *machine {
	m := &machine{world: w, offer: &protocol.RegisterWorker{
		Id: fmt.Sprint("w", index), Cores: 2 + w.Int32N(3), MemoryMib: 4 + w.Int64N(4), Sparks: []*protocol.Spark{{Version: "4"}},
	}}
	if w.oneIn(5) {
		m.slowness = w.upTo(2 * time.Second)
	}
	if index == 0 {
		m.offer.Resources = []*protocol.Resource{{Name: "gpu", Addresses: []string{"0", "1"}}}
	}
	w.after(w.upTo(time.Second), m.startDaemon)
	return m
}

func (m *machine) apart() bool { return m != nil && m.now < m.apartUntil }

func (m *machine) tick() {
	for _, p := range slices.Clone(m.processes) {
		p.watchLease()
	}
	m.daemon.step(core.Tick{})
}

// reboot ends every process. Nothing about an attempt is synced, so each record may be gone or out of date.
func (m *machine) reboot() {
	m.daemon.crash("machine rebooted")
	m.bootedAt = m.now
	for _, p := range slices.Clone(m.processes) {
		p.exit(protocol.Attempt_LOST, nil)
	}
	m.records = slices.DeleteFunc(m.records, func(r *record) bool {
		if r.shim == nil || m.oneIn(2) {
			m.count("record vanished")
			return true
		} else if m.oneIn(2) {
			r.shim = &process{state: protocol.Attempt_LOST}
		}
		return false
	})
}

// reattachTime is how long a daemon takes to find a shim, and as long again to see that it has ended.
const reattachTime = 50 * ms

// A daemon is one run of a worker. It carries out its core's effects as package worker does.
type daemon struct {
	*machine
	core    *core.Worker
	link    *end
	stopped map[protocol.Key]bool
	leaving bool
	began   time.Duration
}

func (m *machine) startDaemon() {
	offer := proto.CloneOf(m.offer)
	offer.Boot = m.bootedAt.String()
	d := &daemon{machine: m, began: m.now, stopped: map[protocol.Key]bool{}}
	for _, r := range m.records {
		offer.Attempts = append(offer.Attempts, proto.CloneOf(r.attempt))
		d.later(m.upTo(reattachTime), func() { d.reattach(r) })
	}
	m.daemon, d.core = d, core.New(offer, m.follows)
	d.connect()
}

func (d *daemon) alive() bool { return d != nil && d.daemon == d }

// later does something unless the daemon has ended by then.
func (d *daemon) later(wait time.Duration, do func()) {
	d.after(wait, func() {
		if d.alive() {
			do()
		}
	})
}

func (d *daemon) crash(event string) {
	if d.alive() {
		d.count(event)
		d.link.drop()
		d.daemon = nil
		d.after(d.lag(2, 10*time.Second), d.startDaemon)
	}
}

func (d *daemon) connect() {
	if d.link = d.dial(d.offer.Id, d.machine, func(message proto.Message) {
		if message == nil {
			d.reconnect()
		} else {
			d.step(core.Received{Message: message})
		}
	}); d.link != nil {
		d.step(core.Connected{})
		return
	}
	if !d.apart() {
		d.step(core.Leaderless{})
	}
	d.later(d.upTo(500*ms), d.connect)
}

func (d *daemon) reconnect() {
	if d.alive() && d.link != nil {
		d.link.close()
		d.link = nil
		d.step(core.Disconnected{})
		d.later(d.upTo(100*ms), d.connect)
	}
}

// survives reports whether the daemon lives to carry out one more effect.
func (d *daemon) survives() bool {
	if d.mishap(400) {
		d.crash("worker crashed between effects")
	}
	return d.alive()
}

func (d *daemon) step(event core.Event) {
	if !d.alive() {
		return
	}
	d.leaving = d.leaving || event == core.Leave{}
	effects := d.core.Step(d.clock(), event)
	d.checkWorker(event, effects)
	if effects.Follow != nil && d.survives() {
		d.follows = *effects.Follow
	}
	for _, key := range effects.Stop {
		if d.stopped[key] = true; d.survives() {
			d.find(key).stop()
		}
	}
	if !effects.Heard.IsZero() && d.survives() {
		d.heard = effects.Heard.Sub(origin)
	}
	if !effects.Answered.IsZero() && d.survives() {
		d.answered = effects.Answered.Sub(origin)
	}
	for _, start := range effects.Start {
		d.later(d.lag(10, 200*ms), func() { d.prepare(start) })
	}
	for _, key := range effects.Forget {
		if d.survives() {
			d.records = slices.DeleteFunc(d.records, func(r *record) bool { return r.attempt.Key() == key })
		}
	}
	for _, message := range effects.Send {
		if d.survives() {
			d.link.send(message)
		}
	}
	if effects.Disconnect {
		d.reconnect()
	}
	if effects.Left {
		d.crash("worker left")
	}
}

// find returns an attempt's process if it is running.
func (m *machine) find(key protocol.Key) *process {
	if at := slices.IndexFunc(m.processes, func(p *process) bool { return p.attempt.Key() == key }); at >= 0 {
		return m.processes[at]
	}
	return nil
}

// prepare records an attempt, fetches its files and starts its shim.
func (d *daemon) prepare(start *protocol.StartAttempt) {
	r := &record{attempt: start.Attempt}
	r.attempt.ServesShuffle = start.Command != nil && d.oneIn(2)
	d.records = append(d.records, r)
	d.later(d.lag(5, 8*time.Second), func() {
		switch {
		case !d.survives():
		case d.stopped[r.attempt.Key()]:
			d.report(r.attempt, protocol.Attempt_RETURNED, nil)
		case d.mishap(40):
			d.unstartable[r.attempt.Key()] = true
			d.report(r.attempt, protocol.Attempt_FAILED, nil)
		default:
			if r.shim = d.spawn(r.attempt); d.survives() {
				d.follow(r)
			}
		}
	})
}

func (d *daemon) reattach(r *record) {
	if r.shim == nil {
		d.report(r.attempt, protocol.Attempt_RETURNED, nil)
		return
	}
	d.count("shim reattached")
	d.follow(r)
}

// follow reports that a shim has started, even one that then found its lease lapsed, and later its end.
func (d *daemon) follow(r *record) {
	d.report(r.attempt, protocol.Attempt_RUNNING, nil)
	r.shim.onExit = func() { d.later(d.upTo(reattachTime), func() { d.report(r.attempt, r.shim.state, r.shim.code) }) }
	if r.shim.state.Final() {
		r.shim.onExit()
	}
}

func (d *daemon) report(attempt *protocol.Attempt, state protocol.Attempt_State, code *int32) {
	d.step(core.Advanced{Attempt: &protocol.Attempt{Owner: attempt.Owner, Id: attempt.Id, State: state, ExitCode: code, ServesShuffle: attempt.ServesShuffle}})
}
