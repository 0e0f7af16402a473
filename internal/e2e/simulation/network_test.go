package simulation

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// An end is one side of an ordered stream to a master.
type end struct {
	*world
	name    string
	far     *end
	machine *machine            // where the client is, or nil for one that no partition affects
	receive func(proto.Message) // gets nil when the stream has ended
	due     time.Duration       // when the last that it sent arrives
	lostAt  time.Duration       // what it sends is lost if it would arrive later; 0 until a cut
	closed  bool
}

// dial returns a stream to a master that thinks that it leads, or nil.
func (w *world) dial(name string, from *machine, receive func(proto.Message)) *end {
	to := w.leader
	if w.deposed.talking() && (to == nil || w.oneIn(2)) {
		to = w.deposed
	}
	if to == nil || from.apart() {
		return nil
	}
	near := &end{world: w, name: name, machine: from, receive: receive}
	near.far = &end{world: w, name: "master", machine: from, far: near}
	w.streams = append(w.streams, near)
	to.accept(near.far)
	return near
}

func (e *end) send(message proto.Message) {
	if e.closed {
		return
	}
	if e.mishap(40) {
		e.count("message repeated")
		again := proto.Clone(message)
		if _, start := message.(*protocol.StartAttempt); start {
			e.carry(again) // A worker knows a repeat only until ForgetAttempt, which order keeps behind it.
		} else {
			e.after(e.upTo(2*time.Second), func() { e.send(again) })
		}
	}
	e.carry(message)
}

// carry holds a message back through a partition, and until the next try after it, as TCP does.
func (e *end) carry(message proto.Message) {
	wait := e.lag(100, 4*time.Second)
	if _, registers := message.(*protocol.RegisterWorker); registers {
		wait = e.lag(6, protocol.HandshakeTimeout*3/2)
	}
	if e.name == "master" && e.machine != nil && e.now < storm {
		wait += e.machine.slowness
	}
	if e.machine.apart() {
		wait += e.machine.apartUntil - e.now + e.upTo(3*time.Second)
	}
	e.due = max(e.due, e.now+wait)
	e.after(e.due-e.now, func() {
		if e.lostAt == 0 || e.now < e.lostAt {
			e.far.arrive(message)
		} else if message != nil {
			e.count("message lost")
		}
	})
}

func (e *end) arrive(message proto.Message) {
	if e.closed {
		return
	}
	if *trace {
		fmt.Printf("%9.3f %s → %s: %T %[4]v\n", e.now.Seconds(), e.far.name, e.name, message)
	}
	e.closed = message == nil
	e.receive(message)
}

// close ends the stream behind all that was sent.
func (e *end) close() {
	if e != nil && !e.closed {
		e.closed = true
		e.carry(nil)
	}
}

// cut loses some suffix in each direction. Each end learns of it in its own time.
func (e *end) cut() {
	for _, side := range []*end{e, e.far} {
		if side.lostAt == 0 {
			side.lostAt = e.now + 1 + e.upTo(max(side.due-e.now, 1)*2)
			e.after(side.lostAt-e.now+e.lag(2, 12*time.Second), func() { side.far.arrive(nil) })
		}
	}
}

// drop is the end of the process that has this end.
func (e *end) drop() {
	if e != nil && !e.closed {
		e.closed = true
		e.cut()
	}
}

// insist sends a request on one stream after another, until answer returns true.
func (w *world) insist(request func() proto.Message, answer func(proto.Message) bool) {
	retry := func() { w.after(w.upTo(time.Second), func() { w.insist(request, answer) }) }
	var stream *end
	if stream = w.dial("client", nil, func(message proto.Message) {
		if message == nil {
			retry()
		} else if answer(message) {
			stream.close()
		}
	}); stream == nil {
		retry()
	} else {
		stream.send(request())
	}
}
