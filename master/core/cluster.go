// Package core is the master's one brain. It takes an event and returns what to save and what to send. It
// reads no clock, socket or disk, and knows peers only by number, so every front door shares its rules. The
// rules cited here are those of protocol/SPEC.md.
package core

//go:generate sh -c "protoc -I . -I ../../protocol --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. record.proto"

import (
	"container/list"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

// Config is the master's policy.
type Config struct {
	SpreadOut, SpreadOutDrivers bool
	WorkerPolicy                string // a value of spark.deploy.workerSelectionPolicy
	DefaultCores                int32  // 0 for no limit
	MaxDrivers                  int    // 0 for no limit
	MaxExecutorRetries          int    // below 0 for no limit
	MaxQueue                    int

	RetainedApplications, RetainedSubmissions int

	Heartbeat, WorkerTimeout time.Duration
	// AwayLimit is the lease of all attempts but supervised drivers, which have SuperviseLease.
	AwayLimit, SuperviseLease time.Duration

	// NumberApp, if set, gives the number that ends each application's id, in place of the cluster's own count.
	NumberApp func() int64

	// Cluster and Epoch name this master's term as leader.
	Cluster string
	Epoch   int64
}

// A Peer is one stream to the master, through any front door. Numbers start at 1 and are not reused.
type Peer uint64

// An Event is a message from a peer, or with no message the end of its stream. The zero Event only
// tells the time, and is due every [Tick].
type Event struct {
	From    Peer
	Message proto.Message
}

// Tick is the longest that the core may go without being told the time.
const Tick = 250 * time.Millisecond

// longestGap is the most that can pass between two events while the master runs.
const longestGap = 8 * Tick

// Effects are what an event causes. The core never touches their messages again.
type Effects struct {
	// Save must be durable, all of it or none, before this or any later Send is carried out.
	Save []store.Record
	Send []Send
	// Changed holds each worker, application, submission and attempt whose state changed, for the log.
	Changed []proto.Message
}

// A Send is a message for a peer. With no message, it closes the peer's stream.
type Send struct {
	To      Peer
	Message proto.Message
}

// A role is what a peer became with its first message.
type role interface {
	// handle reports whether the message belongs on this kind of stream.
	handle(c *Cluster, message proto.Message) bool
	// leave is called when the stream ends from the peer's side.
	leave(c *Cluster)
}

// A Cluster is the state of the cluster. It is not safe for concurrent use.
type Cluster struct {
	// Full is why the store can take no new work, or nil. The caller keeps it up to date.
	Full error

	config Config
	counts *CountsRecord
	peers  map[Peer]role

	workers     []*worker // oldest first, until they are lost and hold nothing
	lostWorkers []*worker // the others
	workersByID map[string]*worker
	sparks      []*protocol.Spark // what offered last returned, or nil

	apps     []*app // live, oldest first
	history  []*app // the others
	appsByID map[string]*app
	launches map[string]*launch

	submissions      list.List     // live, oldest first
	endedSubmissions []*submission // the others
	submissionsByID  map[string]*submission
	submissionsByKey map[string]*submission
	lines            map[string]*line     // the queue, by needs
	alarms           map[*submission]bool // those with a pause or a watcher
	timeouts         timeouts
	tally            map[string]int32 // how many submissions are in each state
	drivers          int              // live attempts of submissions
	jobBytes         int              // of live submissions

	now     time.Time // of the event in hand
	effects Effects   // of the event in hand
	unsaved unsaved   // of the event in hand
	touched []*owner  // by the event in hand, and watched
	stale   bool      // whether anything that placement depends on has changed
	credit  int       // how many workers and applications placement may look at before the next tick
}

// New returns an empty cluster.
func New(config Config) *Cluster {
	return &Cluster{
		config: config, counts: &CountsRecord{}, peers: map[Peer]role{}, workersByID: map[string]*worker{},
		appsByID: map[string]*app{}, launches: map[string]*launch{}, lines: map[string]*line{}, alarms: map[*submission]bool{},
		submissionsByID: map[string]*submission{}, submissionsByKey: map[string]*submission{}, tally: map[string]int32{},
	}
}

// Step applies one event. It keeps the event's message.
func (c *Cluster) Step(now time.Time, event Event) Effects {
	if gap := now.Sub(c.now); gap > longestGap { // The master was paused, and that is no worker's silence.
		for _, w := range c.workers {
			w.heard = w.heard.Add(gap)
		}
	}
	c.now, c.effects = now, Effects{}
	switch role, known := c.peers[event.From]; {
	case event.From == 0:
		c.expireWorkers()
		c.expireAbsent()
		c.expireSubmissions()
		c.ringAlarms()
		c.stale = true // Pauses end, and reasons come due.
	case known && event.Message == nil:
		delete(c.peers, event.From)
		role.leave(c)
	case known:
		if !role.handle(c, event.Message) {
			c.finish(event.From, misplaced(event.Message))
			role.leave(c)
		}
	case event.Message != nil:
		c.open(event.From, event.Message)
	}
	if c.stale && c.affordsSchedule(event.From == 0) {
		c.schedule()
		c.stale = false
	}
	c.tellWatchers()
	c.effects.Save = c.unsaved.take()
	return c.effects
}

// open handles a stream's first message.
func (c *Cluster) open(peer Peer, message proto.Message) {
	switch m := message.(type) {
	case *protocol.RegisterWorker:
		c.registerWorker(peer, m)
	case *protocol.RegisterApplication:
		c.registerApp(peer, m)
	case *protocol.ResumeApplication:
		c.resumeApp(peer, m.AppId)
	case *protocol.WatchLaunch:
		c.watchLaunch(peer, m)
	case *protocol.Watch:
		c.watch(peer, m.Id)
	case *protocol.Submit:
		c.finish(peer, c.submit(m))
	case *protocol.Kill:
		c.finish(peer, c.kill(m))
	case *protocol.Drain:
		c.finish(peer, c.drain(m))
	case *protocol.GetLog:
		c.finish(peer, c.askForLog(m))
	case *protocol.GetStatus:
		c.finish(peer, c.status(m))
	case *protocol.ClearHistory:
		c.trimHistory(0, 0)
		c.finish(peer, &protocol.Ack{})
	default:
		c.finish(peer, misplaced(message))
	}
}

func misplaced(message proto.Message) *protocol.Refusal {
	return protocol.Refuse("%s does not belong here: see protocol/SPEC.md", message.ProtoReflect().Descriptor().Name())
}

// send queues a copy of message. Peer 0 is nobody.
func (c *Cluster) send(to Peer, message proto.Message) {
	if to != 0 {
		c.effects.Send = append(c.effects.Send, Send{to, proto.Clone(message)})
	}
}

// finish sends a stream's last message, closes the stream and forgets the peer.
func (c *Cluster) finish(peer Peer, last proto.Message) {
	c.send(peer, last)
	c.hangUp(peer)
}

func (c *Cluster) hangUp(peer Peer) {
	c.send(peer, nil)
	delete(c.peers, peer)
}

func (c *Cluster) changed(record proto.Message) {
	c.effects.Changed = append(c.effects.Changed, proto.Clone(record))
	c.stale = true
}

// keepLast drops the oldest items beyond limit, and passes each to drop.
func keepLast[T any](items []T, limit int, drop func(T)) []T {
	excess := max(0, len(items)-limit)
	for _, item := range items[:excess] {
		drop(item)
	}
	clear(items[:excess])
	return items[excess:]
}
