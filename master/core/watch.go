package core

import (
	"slices"

	"google.golang.org/protobuf/proto"
)

// A watcher is told of each change to one submission or application (Q2).
type watcher struct {
	peer  Peer
	owner *owner
}

func (c *Cluster) watch(peer Peer, id string) {
	o := c.findOwner(id)
	if o == nil || c.isFinal(o) {
		c.finish(peer, c.statusOf(id))
		return
	}
	o.watchers, o.told, c.peers[peer] = append(o.watchers, peer), "", watcher{peer, o}
	c.send(peer, c.statusOf(id))
	if s := c.submissionsByID[id]; s != nil {
		c.alarms[s] = true
		for _, id := range s.apps {
			if a := c.appsByID[id]; a != nil {
				a.told = ""
			}
		}
	}
}

func (watcher) handle(*Cluster, proto.Message) bool { return false }

func (w watcher) leave(*Cluster) {
	w.owner.watchers = slices.DeleteFunc(w.owner.watchers, func(peer Peer) bool { return peer == w.peer })
}

func (c *Cluster) isFinal(o *owner) bool {
	if s := c.submissionsByID[o.id]; s != nil {
		return s.State.Final()
	}
	return c.appsByID[o.id].State.Final()
}

// touch notes that the event in hand has changed an owner.
func (c *Cluster) touch(o *owner) {
	if len(o.watchers) > 0 && !slices.Contains(c.touched, o) {
		c.touched = append(c.touched, o)
	}
}

// tellWatchers ends an event. Only then may what has ended be forgotten.
func (c *Cluster) tellWatchers() {
	for _, o := range c.touched {
		status := c.statusOf(o.id)
		for _, peer := range o.watchers {
			if c.send(peer, status); c.isFinal(o) {
				c.hangUp(peer)
			}
		}
		if c.isFinal(o) {
			o.watchers = nil
		}
	}
	c.touched = nil
	c.trimHistory(c.config.RetainedApplications, c.config.RetainedSubmissions)
}
