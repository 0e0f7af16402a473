package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// A launch is one run of a driver's process, for as long as its end can be learnt: from the submit that watches
// it, or in cluster mode from its attempt.
type launch struct {
	*protocol.WatchLaunch
	apps        []*app
	driver      *attempt
	peer        Peer      // 0 for an attempt, or if submit has yet to come back to this leader
	absentUntil time.Time // how long that submit has to come back
}

const unreported = "its submit went away without saying how the driver ended"

// launchOf returns an application's launch, or nil.
func (c *Cluster) launchOf(a *app) *launch { return c.launches[a.kept.LaunchId] }

func (l *launch) attempt() *attempt {
	if l == nil {
		return nil
	}
	return l.driver
}

func (l *launch) python() *protocol.Python {
	if l == nil {
		return nil
	} else if l.driver != nil {
		return l.driver.Python
	}
	return l.Python
}

func (l *launch) adopt(a *app) {
	l.apps, a.kept.Watched = append(l.apps, a), true
	if l.driver != nil {
		a.SubmissionId = l.driver.Owner
		l.driver.submission.apps = keepLast(append(l.driver.submission.apps, a.id), maxEndedAttempts, func(string) {})
	}
}

func (c *Cluster) watchLaunch(peer Peer, m *protocol.WatchLaunch) {
	old := c.launches[m.Id]
	if m.Id == "" || old.attempt() != nil {
		c.finish(peer, protocol.Refuse("a launch needs an id of its own"))
		return
	} else if old != nil {
		c.finish(old.peer, protocol.Refuse("launch %s is now watched on another stream", m.Id))
	}
	l := &launch{WatchLaunch: m, peer: peer}
	for _, a := range slices.Concat(c.history, c.apps) {
		if a.kept.LaunchId == m.Id {
			l.adopt(a)
			c.saveApp(a)
		}
	}
	c.launches[m.Id], c.peers[peer] = l, l
	c.send(peer, &protocol.LaunchWatched{})
}

func (l *launch) handle(c *Cluster, message proto.Message) bool {
	ended, ok := message.(*protocol.LaunchEnded)
	if ok {
		l.end(c, ended)
		c.finish(l.peer, &protocol.Ack{})
	}
	return ok
}

func (l *launch) leave(c *Cluster) {
	delete(c.launches, l.Id)
	for _, a := range l.apps {
		if a.State == protocol.Application_STOPPING {
			c.setState(a, protocol.Application_ENDED, unreported)
		}
	}
}

// end gives the launch's applications the outcome of its process.
func (l *launch) end(c *Cluster, ended *protocol.LaunchEnded) {
	state, reason, code := protocol.Application_FINISHED, "", &ended.ExitCode
	switch {
	case ended.Lost && l.driver != nil:
		state, reason, code = protocol.Application_FAILED, "the driver was lost with its worker", nil
	case ended.Lost:
		state, code = protocol.Application_ENDED, nil
	case ended.Killed:
		state, reason = protocol.Application_KILLED, "the driver was told to stop"
	case ended.ExitCode != 0:
		state, reason = protocol.Application_FAILED, fmt.Sprintf("the driver exited with code %d", ended.ExitCode)
	}
	for _, a := range l.apps {
		if a.kept.Live { // The end of its connection is still on its way.
			c.dismiss(a, protocol.Application_STOPPING, "the driver's process has ended")
		}
		if a.ExitCode, a.kept.Watched = code, false; a.State == protocol.Application_STOPPING {
			c.setState(a, state, reason)
		}
		c.saveApp(a)
	}
	delete(c.launches, l.Id)
}

// expireAbsent gives up on the drivers and submits that have not come back to this leader (D8).
func (c *Cluster) expireAbsent() {
	for _, a := range slices.Clone(c.apps) {
		if a.peer == 0 && c.now.After(a.absentUntil) {
			a.leave(c)
		}
	}
	absent := maps.Clone(c.launches)
	maps.DeleteFunc(absent, func(_ string, l *launch) bool { return l.peer != 0 || l.driver != nil || c.now.Before(l.absentUntil) })
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		absent[id].leave(c)
	}
}
