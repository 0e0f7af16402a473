// Package core holds a worker's decisions. Like the master's core, it takes an event and returns what
// to do, and reads no clock, socket or disk. The rules cited here are those of protocol/SPEC.md.
package core

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// An Event is one of the types below.
type Event any

type (
	// Tick only tells the time. It is due every [TickInterval].
	Tick struct{}
	// Connected says that a new stream to a master is open.
	Connected struct{}
	// Disconnected says that the stream has ended.
	Disconnected struct{}
	// Leaderless says that a master's machine has answered, and that no master leads there.
	Leaderless struct{}
	// Received is a message from the master.
	Received struct{ Message proto.Message }
	// Offered gives all the releases that the worker now has.
	Offered struct{ Sparks []*protocol.Spark }
	// Advanced gives the later state of an attempt: that its process is running, or that it and all its
	// descendants are gone.
	Advanced struct{ Attempt *protocol.Attempt }
	// Noticed is something that an application's user should know.
	Noticed struct{ Notice *protocol.Notice }
	// Leave asks the worker to end its attempts, and then itself.
	Leave struct{}
)

// TickInterval is the longest that the core may go without being told the time.
const TickInterval = 100 * time.Millisecond

// A Leader names one term of one cluster's masters.
type Leader struct {
	Cluster string
	Epoch   int64
}

// Effects are what an event causes, to be carried out in this order. The core never touches their messages again.
type Effects struct {
	Follow *Leader // to be saved
	Stop   []protocol.Key
	// Heard renews the leases of supervised attempts, and Answered those of all others. They may be zero (W8).
	Heard, Answered time.Time
	Start           []*protocol.StartAttempt // Each must be on record before its process starts.
	Forget          []protocol.Key
	Logs            []*protocol.GetLog
	Send            []proto.Message
	Disconnect      bool
	Left            bool // whether Leave is complete
}

// A Worker is the state of one worker. It is not safe for concurrent use.
type Worker struct {
	offer    *protocol.RegisterWorker
	attempts map[protocol.Key]*protocol.Attempt // from Start until Forget
	leader   Leader                             // the latest that it has known

	connected, registered bool
	heartbeat             time.Duration
	heard, beat           time.Time // when the master last spoke, and when it was last sent a heartbeat
	leaving               bool
	idleSince             time.Time // when it was leaving, and the last attempt ended

	now     time.Time // of the event in hand
	effects Effects   // of the event in hand
}

// New returns a worker that offers what registration says, and has the attempts that it lists. It keeps registration.
func New(registration *protocol.RegisterWorker, leader Leader) *Worker {
	w := &Worker{offer: registration, attempts: map[protocol.Key]*protocol.Attempt{}, leader: leader}
	for _, attempt := range registration.Attempts {
		w.attempts[attempt.Key()] = attempt
	}
	registration.Attempts = nil
	return w
}

// Attempts returns those that it has, in order. The caller must not change them.
func (w *Worker) Attempts() []*protocol.Attempt {
	return slices.SortedFunc(maps.Values(w.attempts), func(a, b *protocol.Attempt) int { return a.Key().Compare(b.Key()) })
}

// Registration returns what it would now tell a master.
func (w *Worker) Registration() *protocol.RegisterWorker {
	registration := proto.CloneOf(w.offer)
	registration.Attempts = w.Attempts()
	return proto.CloneOf(registration)
}

// Registered reports whether a master has accepted its present stream.
func (w *Worker) Registered() bool { return w.registered }

// Step applies one event.
func (w *Worker) Step(now time.Time, event Event) Effects {
	w.now, w.effects = now, Effects{}
	switch e := event.(type) {
	case Tick:
		w.tick()
	case Connected: // W3
		w.connected, w.registered, w.heard, w.beat = true, false, now, now
		w.send(w.Registration())
		w.drain()
	case Disconnected:
		w.connected, w.registered = false, false
	case Leaderless:
		w.effects.Answered = now
	case Received:
		if w.connected {
			w.heard = now
			w.receive(e.Message)
		}
	case Offered:
		w.offer.Sparks = e.Sparks
		w.send(&protocol.SparkOffer{Sparks: e.Sparks})
	case Advanced:
		w.advance(e.Attempt)
	case Noticed:
		w.send(e.Notice)
	case Leave:
		w.leaving = true
		w.drain()
		for _, attempt := range w.Attempts() {
			w.stop(attempt.Key())
		}
	}
	w.finishLeaving()
	return w.effects
}

// send drops a message when there is no master, since the next registration tells all.
func (w *Worker) send(message proto.Message) {
	if w.connected {
		w.effects.Send = append(w.effects.Send, proto.Clone(message))
	}
}

func (w *Worker) drain() {
	if w.leaving {
		w.send(&protocol.Drain{})
	}
}

// sendHeartbeat waits for the answer to the registration, since the master takes a heartbeat as proof of that.
func (w *Worker) sendHeartbeat() {
	if w.registered {
		w.beat = w.now
		w.send(&protocol.Heartbeat{SentUnixMs: w.now.UnixMilli()})
	}
}

// finishLeaving waits for the answer to one more heartbeat, which shows that the master has stored all before it.
func (w *Worker) finishLeaving() {
	if !w.leaving || slices.ContainsFunc(w.Attempts(), func(a *protocol.Attempt) bool { return !a.State.Final() }) {
		return
	}
	if w.idleSince.IsZero() {
		w.idleSince = w.now
		w.sendHeartbeat()
	}
	w.effects.Left = !w.connected || w.effects.Heard.UnixMilli() >= w.idleSince.UnixMilli() && !w.effects.Heard.IsZero()
}

func (w *Worker) disconnect() { w.connected, w.registered, w.effects.Disconnect = false, false, true }

// tick applies W1 and W3.
func (w *Worker) tick() {
	switch silence := w.now.Sub(w.heard); {
	case !w.connected:
	case silence > protocol.HandshakeTimeout || w.registered && silence > protocol.MissedHeartbeats*w.heartbeat:
		w.disconnect()
	case w.now.Sub(w.beat)+TickInterval > w.heartbeat:
		w.sendHeartbeat()
	}
}

func (w *Worker) receive(message proto.Message) {
	if m, ok := message.(*protocol.WorkerRegistered); ok && !w.registered {
		w.follow(m)
	}
	if !w.registered {
		return
	}
	switch m := message.(type) {
	case *protocol.Heartbeat:
		w.effects.Heard, w.effects.Answered = time.UnixMilli(m.SentUnixMs), w.now
	case *protocol.StartAttempt:
		w.start(m)
	case *protocol.StopAttempt:
		w.stop(protocol.Key{Owner: m.Owner, ID: m.Id})
	case *protocol.ForgetAttempt: // W7
		if attempt := w.attempts[protocol.Key{Owner: m.Owner, ID: m.Id}]; attempt.GetState().Final() {
			delete(w.attempts, attempt.Key())
			w.effects.Forget = append(w.effects.Forget, attempt.Key())
		}
	case *protocol.GetLog:
		w.effects.Logs = append(w.effects.Logs, m)
	}
}

// follow applies W9.
func (w *Worker) follow(m *protocol.WorkerRegistered) {
	leader := Leader{m.Cluster, m.Epoch}
	if leader.Cluster == w.leader.Cluster && leader.Epoch < w.leader.Epoch {
		w.disconnect()
		return
	} else if leader != w.leader {
		w.leader, w.effects.Follow = leader, &leader
	}
	w.registered, w.heartbeat = true, time.Duration(m.HeartbeatMs)*time.Millisecond
	w.effects.Heard, w.effects.Answered = w.beat, w.now
	w.sendHeartbeat()
	for _, stop := range m.Stop {
		w.stop(protocol.Key{Owner: stop.Owner, ID: stop.Id})
	}
}

// start applies W5.
func (w *Worker) start(m *protocol.StartAttempt) {
	if m.Attempt == nil || w.attempts[m.Attempt.Key()] != nil {
		return
	}
	attempt := proto.CloneOf(m.Attempt)
	fits := w.fits(attempt)
	if w.attempts[attempt.Key()] = attempt; w.leaving || !fits {
		w.advance(&protocol.Attempt{Owner: attempt.Owner, Id: attempt.Id, State: protocol.Attempt_RETURNED, Reason: "its worker has no room for it"})
		return
	}
	w.effects.Start = append(w.effects.Start, m)
}

// fits reports whether the offer has room for one more attempt, with the very devices that it names.
func (w *Worker) fits(attempt *protocol.Attempt) bool {
	cores, memory := attempt.Cores, attempt.MemoryMib
	var held []*protocol.Resource
	for _, other := range w.attempts {
		if !other.State.Final() {
			cores, memory, held = cores+other.Cores, memory+other.MemoryMib, append(held, other.Resources...)
		}
	}
	for _, wanted := range attempt.Resources {
		for _, address := range wanted.Addresses {
			has := func(r *protocol.Resource) bool { return r.Name == wanted.Name && slices.Contains(r.Addresses, address) }
			if !slices.ContainsFunc(w.offer.Resources, has) || slices.ContainsFunc(held, has) {
				return false
			}
		}
	}
	return cores <= w.offer.Cores && memory <= w.offer.MemoryMib
}

func (w *Worker) stop(key protocol.Key) {
	if attempt := w.attempts[key]; attempt != nil && !attempt.State.Final() && !attempt.Stopping {
		attempt.Stopping = true
		w.effects.Stop = append(w.effects.Stop, key)
	}
}

func (w *Worker) advance(update *protocol.Attempt) {
	if attempt := w.attempts[update.Key()]; attempt != nil && !attempt.State.Final() {
		if proto.Merge(attempt, update); w.leaving && attempt.State == protocol.Attempt_KILLED {
			attempt.Reason = "its worker was stopped, with its jobs"
		}
		w.send(attempt)
	}
}
