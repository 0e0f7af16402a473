package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

const maxEndedAttempts = 100

// An owner is what applications and submissions have in common: attempts, and those who watch them.
type owner struct {
	id       string
	live     map[protocol.Key]*attempt
	ended    []*protocol.Attempt
	watchers []Peer
	told     string // the last notice
}

// An attempt is live from its placement until a final state. It has an app or a submission, or neither if a
// worker brought it to its registration.
type attempt struct {
	*protocol.Attempt
	app        *app
	submission *submission
	worker     *worker
}

func (e *attempt) owner() *owner {
	if e.app != nil {
		return &e.app.owner
	} else if e.submission != nil {
		return &e.submission.owner
	}
	return nil
}

func sorted(attempts map[protocol.Key]*attempt) []*attempt {
	return slices.SortedFunc(maps.Values(attempts), func(a, b *attempt) int { return a.Key().Compare(b.Key()) })
}

// attempts returns all that the owner remembers, in order.
func (o *owner) attempts() []*protocol.Attempt {
	all := slices.Clone(o.ended)
	for _, e := range o.live {
		all = append(all, e.Attempt)
	}
	slices.SortFunc(all, func(x, y *protocol.Attempt) int { return cmp.Compare(x.Id, y.Id) })
	return all
}

func (c *Cluster) findOwner(id string) *owner {
	if a := c.appsByID[id]; a != nil {
		return &a.owner
	} else if s := c.submissionsByID[id]; s != nil {
		return &s.owner
	}
	return nil
}

// launch gives an attempt, which has its owner, id and worker, this much of that worker.
func (c *Cluster) launch(e *attempt, size room) {
	w := e.worker
	e.Owner, e.WorkerId, e.Host, e.State, e.PlacedUnixMs = e.owner().id, w.Id, w.Host, protocol.Attempt_LAUNCHING, c.now.UnixMilli()
	e.Cores, e.MemoryMib, e.Resources = size.cores, size.memoryMiB, w.freeResources(size.resources)
	if e.LeaseMs = c.config.AwayLimit.Milliseconds(); e.Supervised {
		e.LeaseMs = c.config.SuperviseLease.Milliseconds()
	}
	e.hold()
	c.saveAttempt(e)
	c.sendStart(e)
}

// hold enters a live attempt with its worker and its owner.
func (e *attempt) hold() {
	e.worker.attempts[e.Key()] = e
	e.worker.free = e.worker.free.minus(roomOf(e.Size()))
	if o := e.owner(); o != nil {
		if o.live == nil {
			o.live = map[protocol.Key]*attempt{}
		}
		o.live[e.Key()] = e
	}
}

func (c *Cluster) sendStart(e *attempt) {
	start := &protocol.StartAttempt{Attempt: e.Attempt}
	if s := e.submission; s != nil {
		start.SparkVersion, start.Job = s.SparkVersion, s.job
	} else {
		start.SparkVersion, start.Command, start.Python = e.app.SparkVersion, e.app.command, c.launchOf(e.app).python()
	}
	c.send(e.worker.peer, start)
}

func (c *Cluster) stop(e *attempt) {
	if !e.Stopping {
		e.Stopping, c.stale = true, true
		c.saveAttempt(e)
		c.send(e.worker.peer, &protocol.StopAttempt{Owner: e.Owner, Id: e.Id})
	}
}

// lose ends an attempt whose worker is away. With its last, the worker is written off.
func (c *Cluster) lose(e *attempt, reason string) {
	c.advance(e, &protocol.Attempt{State: protocol.Attempt_LOST, Reason: reason})
	if w := e.worker; len(w.attempts) == 0 {
		c.miss(w, protocol.Worker_LOST, w.Reason)
	}
}

// advance moves an attempt to the later state in update.
func (c *Cluster) advance(e *attempt, update *protocol.Attempt) {
	e.State, e.ExitCode, e.Reason = update.State, update.ExitCode, e.conceal(update.Reason)
	e.Folder, e.Python = cmp.Or(update.Folder, e.Folder), cmp.Or(update.Python, e.Python)
	if e.StartUnixMs == 0 && (e.State == protocol.Attempt_RUNNING || e.ExitCode != nil) {
		e.StartUnixMs = c.now.UnixMilli()
	}
	if e.State.Final() {
		e.EndUnixMs = c.now.UnixMilli()
		delete(e.worker.attempts, e.Key())
		e.worker.free = e.worker.free.plus(roomOf(e.Size()))
		if o := e.owner(); o != nil {
			delete(o.live, e.Key())
			o.ended = keepLast(append(o.ended, e.Attempt), maxEndedAttempts, c.deleteAttempt)
		}
	}
	c.changed(e.Attempt)
	c.saveAttempt(e)
	if e.app != nil {
		c.executorAdvanced(e)
	} else if e.submission != nil {
		c.driverAdvanced(e)
	}
}

// conceal takes the attempt's own secrets out of a reason, which may quote its log.
func (e *attempt) conceal(reason string) string {
	if reason == "" {
		return ""
	}
	var given conf.Env
	if s := e.submission; s != nil {
		given = conf.Env(s.job.GetSettings()).With(s.job.GetEnvironment())
	} else if e.app != nil {
		given = given.With(e.app.command.GetEnvironment())
		for _, option := range e.app.command.GetJavaOptions() {
			key, value, _ := strings.Cut(strings.TrimPrefix(option, "-D"), "=")
			given[key] = value
		}
	}
	return conf.NewRedactor(given[conf.RedactionRegex.Key]).Conceal(reason, given)
}

// ranFor returns how long an attempt that has ended was live.
func (e *attempt) ranFor() time.Duration {
	return time.Duration(e.EndUnixMs-e.PlacedUnixMs) * time.Millisecond
}

// askForLog passes a request on to the worker that has the log.
func (c *Cluster) askForLog(m *protocol.GetLog) proto.Message {
	o := c.findOwner(m.Owner)
	if o == nil {
		return unknown(m.Owner)
	}
	for _, record := range o.attempts() {
		if record.Id != m.Id {
			continue
		}
		w := c.workersByID[record.WorkerId]
		if w == nil || w.peer == 0 {
			return &protocol.Refusal{
				Reason: "the log is on " + record.WorkerId + ", which is not connected: start it again",
				Retry:  !record.State.Final() || w != nil && c.now.Sub(w.heard) < c.config.WorkerTimeout, // It may be restarting.
			}
		}
		c.send(w.peer, m)
		return &protocol.Ack{}
	}
	return protocol.Refuse("%s has no attempt %d: `ferro status %[1]s` lists those that it has", m.Owner, m.Id)
}
