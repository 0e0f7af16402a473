package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

const (
	// maxDescription bounds a RegisterApplication or a Job. The kernel would refuse a longer command anyway.
	maxDescription = 2 << 20
	maxLabel       = 256
)

// An app is an application. It is live until its driver leaves.
type app struct {
	*protocol.Application
	owner
	kept    *ApplicationRecord
	command *protocol.Command // nil unless it is live

	peer        Peer      // 0 if its driver has left, or has yet to come back to this leader
	absentUntil time.Time // how long that driver has to come back
	release     release

	failures    int            // of executors, in a row
	failuresOn  map[string]int // by the id of each worker that it has used
	pausedUntil time.Time      // no executor is placed before this
	reasonSince time.Time      // when it began to wait for its present reason
}

// label shortens a name that is only shown.
func label(text string) string { return shorten(text, maxLabel) }

func shorten(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// take returns one of the cluster's counts, and adds one to it.
func (c *Cluster) take(count *int64) int64 {
	*count++
	c.unsaved.put("counts", c.counts)
	return *count - 1
}

func (c *Cluster) newID(kind string, number int64) string {
	return fmt.Sprintf("%s-%s-%04d", kind, c.now.Format("20060102150405"), number)
}

func (c *Cluster) registerApp(peer Peer, m *protocol.RegisterApplication) {
	p := m.Profile
	switch size := proto.Size(m); {
	case size > maxDescription:
		c.finish(peer, protocol.Refuse("the executors' command has %d bytes, and the limit is %d: shorten their options or environment", size, maxDescription))
		return
	case m.Command == nil || p == nil || p.Id != 0 || !least(p).valid() || min(p.Cores, p.TaskCores, m.MaxCores, p.GetExecutors()) < 0:
		c.finish(peer, protocol.Refuse("an application needs a command, executor memory and no negative number: check spark.executor.memory, spark.executor.cores and spark.cores.max"))
		return
	case c.Full != nil:
		c.finish(peer, protocol.Refuse("%v", c.Full))
		return
	}
	order := c.take(&c.counts.Applications)
	id := c.newID("app", order)
	if c.config.NumberApp != nil {
		id = c.newID("app", c.config.NumberApp())
	}
	a := c.addApp(&ApplicationRecord{
		Application: &protocol.Application{
			Id: id, Name: label(m.Name), User: label(m.User), UiUrl: label(m.UiUrl), SparkVersion: label(m.SparkVersion),
			StartUnixMs: c.now.UnixMilli(), ExecutorMemoryMib: p.MemoryMib, ExecutorResources: p.Resources,
		},
		Order: order, Live: true, LaunchId: m.LaunchId, MaxCores: m.MaxCores, Profiles: []*protocol.Profile{p}, Callback: m.Callback,
	})
	a.command, a.peer, c.peers[peer] = m.Command, peer, a
	c.unsaved.put("command/"+id, a.command)
	if l := c.launchOf(a); l != nil {
		l.adopt(a)
	}
	c.setState(a, protocol.Application_WAITING, "")
	if cores := least(p).cores; m.MaxCores == 0 && c.config.DefaultCores > 0 {
		a.kept.MaxCores = max(c.config.DefaultCores, cores)
	} else if m.MaxCores > 0 && m.MaxCores < cores {
		c.fail(a, fmt.Sprintf("spark.cores.max is %d, but one executor needs %d cores: raise it, or lower spark.executor.cores", m.MaxCores, cores))
	}
}

func (c *Cluster) addApp(kept *ApplicationRecord) *app {
	a := &app{Application: kept.Application, owner: owner{id: kept.Application.Id}, kept: kept, failuresOn: map[string]int{}}
	if c.appsByID[a.id] = a; kept.Live {
		c.apps = append(c.apps, a)
	} else {
		c.history = append(c.history, a)
	}
	return a
}

// resumeApp applies D8.
func (c *Cluster) resumeApp(peer Peer, id string) {
	a := c.appsByID[id]
	if a == nil || !a.kept.Live {
		c.finish(peer, protocol.Refuse("the master has no live application %.100q, so it has ended or was away too long: run it again", id))
		return
	}
	c.hangUp(a.peer)
	a.peer, a.release, c.peers[peer], c.stale = peer, release{}, a, true
	c.send(peer, &protocol.ApplicationRegistered{AppId: id})
	for _, record := range a.attempts() {
		c.send(peer, record)
	}
}

func (a *app) handle(c *Cluster, message proto.Message) bool {
	switch m := message.(type) {
	case *protocol.SparkChoice:
		a.choose(m.Version)
	case *protocol.RequestExecutors:
		a.request(m)
	case *protocol.KillExecutors:
		for _, id := range m.Ids {
			if e := a.live[protocol.Key{Owner: a.id, ID: id}]; e != nil && e.worker.peer == 0 {
				c.lose(e, "its driver gave it up while its worker was away")
			} else if e != nil {
				c.stop(e)
			}
		}
	case *protocol.UnregisterApplication:
		c.finish(a.peer, &protocol.Ack{})
		a.leave(c)
	default:
		return false
	}
	c.saveApp(a)
	c.stale = true
	return true
}

// request replaces the profiles. As in Spark, one that says nothing of executors has the default's.
func (a *app) request(m *protocol.RequestExecutors) {
	first := a.kept.Profiles[0]
	first.Executors, a.kept.Profiles = new(max(m.Total, 0)), a.kept.Profiles[:1]
	for _, p := range m.Profiles {
		if p.Cores == 0 && p.MemoryMib == 0 && len(p.Resources) == 0 {
			p.Resources = first.Resources
		}
		p.Cores, p.MemoryMib = cmp.Or(p.Cores, first.Cores), cmp.Or(p.MemoryMib, first.MemoryMib)
		if p.Id != 0 && p.GetExecutors() > 0 && least(p).valid() {
			a.kept.Profiles = append(a.kept.Profiles, p)
		}
	}
}

// leave applies L2: only a launch can still tell the outcome.
func (a *app) leave(c *Cluster) {
	if c.retire(a); c.launchOf(a) != nil {
		c.setState(a, protocol.Application_STOPPING, "")
	} else if a.kept.Watched {
		c.setState(a, protocol.Application_ENDED, unreported)
	} else {
		c.setState(a, protocol.Application_ENDED, "")
	}
}

// fail refuses a live application.
func (c *Cluster) fail(a *app, reason string) {
	if c.launchOf(a) != nil {
		c.notify(a, "failed: "+reason)
	}
	c.dismiss(a, protocol.Application_FAILED, reason)
}

// dismiss ends a live application, and tells its driver why.
func (c *Cluster) dismiss(a *app, state protocol.Application_State, reason string) {
	c.finish(a.peer, &protocol.Refusal{Reason: reason})
	c.retire(a)
	c.setState(a, state, reason)
}

// retire applies D7, and moves the application to the history.
func (c *Cluster) retire(a *app) {
	for _, e := range sorted(a.live) {
		c.stop(e)
	}
	a.peer, a.command, a.kept.Live, a.kept.Callback, a.EndUnixMs = 0, nil, false, nil, c.now.UnixMilli()
	for _, id := range slices.Sorted(maps.Keys(a.failuresOn)) {
		if w := c.workersByID[id]; w != nil {
			w.forgetShuffles(c, a.id)
		}
	}
	c.unsaved.put("command/"+a.id, nil) // It can be large, and can hold secrets.
	c.apps = slices.DeleteFunc(c.apps, func(other *app) bool { return other == a })
	c.history = append(c.history, a)
}

func (c *Cluster) setState(a *app, state protocol.Application_State, reason string) {
	a.State, a.Reason = state, reason
	c.changed(a.Application)
	c.saveApp(a)
}

// notify applies L1. It drops a repeat of the last notice.
func (c *Cluster) notify(a *app, text string) {
	if text == a.told {
		return
	}
	a.told = text
	to := []Peer{a.peer}
	if l := c.launchOf(a); l.attempt() != nil {
		to = l.driver.submission.watchers
	} else if l != nil {
		to = []Peer{l.peer}
	}
	for _, peer := range slices.Concat(to, a.watchers) {
		c.send(peer, &protocol.Notice{Id: a.id, Text: text})
	}
}
