package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

const (
	maxWorkerCores = 1 << 16
	maxLostWorkers = 100
)

// A worker is known by its id, through any number of streams.
type worker struct {
	*protocol.Worker
	kept        *WorkerRecord
	peer        Peer // 0 unless it is alive
	heard       time.Time
	total, free room
	attempts    map[protocol.Key]*attempt // all that hold its cores, stopping or not
	shuffles    map[string][]int32        // by owner, the attempts that have ended and that it may not forget yet

	// What its latest registration said, and [worker.confirm] makes good.
	boot string
	ends []*protocol.Attempt
}

// open reports whether the worker may be given attempts.
func (w *worker) open() bool { return w.peer != 0 && !w.Draining }

func (c *Cluster) addWorker(kept *WorkerRecord) *worker {
	w := &worker{Worker: kept.Worker, kept: kept, heard: c.now, attempts: map[protocol.Key]*attempt{}}
	c.workersByID[w.Id], c.workers = w, append(c.workers, w)
	w.resize()
	return w
}

// resize follows a change in the worker's offer.
func (w *worker) resize() {
	offer := room{w.Cores, w.MemoryMib, protocol.Count(w.Resources)}
	w.total, w.free = offer, w.free.minus(w.total).plus(offer)
}

func (c *Cluster) registerWorker(peer Peer, m *protocol.RegisterWorker) {
	if m.Id == "" || m.Id != label(m.Id) || m.Cores < 1 || m.Cores > maxWorkerCores || m.MemoryMib < 1 {
		c.finish(peer, protocol.Refuse("a worker needs an id, 1 to %d cores and at least 1 MiB: check --cores and --memory", maxWorkerCores))
		return
	}
	w := c.workersByID[m.Id]
	if w == nil {
		w = c.addWorker(&WorkerRecord{Worker: &protocol.Worker{Id: m.Id}})
	} else if at := slices.Index(c.lostWorkers, w); at >= 0 {
		c.lostWorkers, c.workers = slices.Delete(c.lostWorkers, at, at+1), append(c.workers, w)
	}
	c.hangUp(w.peer)
	wasLost := w.State == protocol.Worker_LOST
	w.Host, w.Cores, w.MemoryMib, w.Resources, w.Platform, w.WebPort = m.Host, m.Cores, m.MemoryMib, m.Resources, m.Platform, m.WebPort
	w.State, w.Reason, w.Draining, w.boot, w.ends = protocol.Worker_ALIVE, "", w.kept.Drained, m.Boot, nil
	w.peer, w.heard, w.shuffles = 0, c.now, nil // Nothing may go before the answer.
	w.resize()

	answer := &protocol.WorkerRegistered{Cluster: c.config.Cluster, Epoch: c.config.Epoch, HeartbeatMs: c.config.Heartbeat.Milliseconds()}
	unstarted := c.reconcile(w, m.Attempts)
	for _, e := range sorted(w.attempts) {
		if wasLost && e.app != nil {
			c.stopSurplus(e)
		}
		if e.Stopping {
			answer.Stop = append(answer.Stop, &protocol.StopAttempt{Owner: e.Owner, Id: e.Id})
		}
	}
	w.peer, c.peers[peer] = peer, w
	c.send(peer, answer)
	for _, e := range unstarted {
		if e.Stopping {
			w.ends = append(w.ends, &protocol.Attempt{Owner: e.Owner, Id: e.Id, State: protocol.Attempt_KILLED})
		} else {
			c.sendStart(e)
		}
	}
	if len(w.ends) == 0 {
		w.kept.Boot = w.boot
	}
	w.offer(c, m.Sparks)
}

// reconcile applies W4 to what a worker lists. It returns the attempts whose StartAttempt never reached it.
func (c *Cluster) reconcile(w *worker, listed []*protocol.Attempt) (unstarted []*attempt) {
	missing := maps.Clone(w.attempts)
	for _, record := range listed {
		if delete(missing, record.Key()); record.State.Final() {
			w.ends = append(w.ends, record)
			continue
		}
		if w.attempts[record.Key()] == nil {
			record.Stopping = c.findOwner(record.Owner) != nil
			(&attempt{Attempt: record, worker: w}).hold()
		}
		w.report(c, record)
	}
	for _, e := range sorted(missing) {
		if w.boot == w.kept.Boot && e.State == protocol.Attempt_LAUNCHING && e.owner() != nil {
			unstarted = append(unstarted, e)
		} else {
			const reason = "its worker came back with no record of it, as after a restart of the machine"
			w.ends = append(w.ends, &protocol.Attempt{Owner: e.Owner, Id: e.Id, State: protocol.Attempt_LOST, Reason: reason})
		}
	}
	return unstarted
}

// confirm ends the attempts that a registration showed to be over. It waits for a heartbeat, which a worker sends only
// when it has the answer: a registration on a stream that it has given up can arrive after a later one.
func (w *worker) confirm(c *Cluster) {
	for _, end := range w.ends {
		w.report(c, end)
		w.acknowledge(c, end)
	}
	if w.ends = nil; w.kept.Boot != w.boot {
		w.kept.Boot = w.boot
		c.workerChanged(w)
	}
}

func (w *worker) handle(c *Cluster, message proto.Message) bool {
	w.heard = c.now
	switch m := message.(type) {
	case *protocol.Heartbeat:
		w.confirm(c)
		c.send(w.peer, m)
	case *protocol.SparkOffer:
		w.offer(c, m.Sparks)
	case *protocol.Attempt:
		w.report(c, m)
		w.acknowledge(c, m)
	case *protocol.Notice:
		if a := c.appsByID[m.Id]; a != nil {
			c.notify(a, m.Text)
		}
	case *protocol.Drain:
		w.Draining = true
		c.workerChanged(w)
	default:
		return false
	}
	return true
}

func (w *worker) report(c *Cluster, m *protocol.Attempt) {
	if e := w.attempts[m.Key()]; e != nil && m.State > e.State {
		c.advance(e, m)
	}
}

// acknowledge applies W7 to a report that has been taken.
func (w *worker) acknowledge(c *Cluster, m *protocol.Attempt) {
	if !m.State.Final() {
		return
	}
	if a := c.appsByID[m.Owner]; m.ServesShuffle && a != nil && a.kept.Live {
		if a.failuresOn[w.Id] += 0; w.shuffles == nil {
			w.shuffles = map[string][]int32{}
		}
		w.shuffles[m.Owner] = append(w.shuffles[m.Owner], m.Id)
	} else {
		c.send(w.peer, &protocol.ForgetAttempt{Owner: m.Owner, Id: m.Id})
	}
}

func (w *worker) forgetShuffles(c *Cluster, owner string) {
	for _, id := range w.shuffles[owner] {
		c.send(w.peer, &protocol.ForgetAttempt{Owner: owner, Id: id})
	}
	delete(w.shuffles, owner)
}

func (w *worker) offer(c *Cluster, sparks []*protocol.Spark) {
	w.kept.Sparks, w.SparkVersions = sparks, versionsOf(sparks)
	c.workerChanged(w)
}

func (c *Cluster) workerChanged(w *worker) {
	c.sparks = nil
	c.changed(w.Worker)
	c.unsaved.put("worker/"+w.Id, w.kept)
}

func (c *Cluster) drain(m *protocol.Drain) proto.Message {
	w := c.workersByID[m.WorkerId]
	if w == nil {
		return protocol.Refuse("the master knows no worker %.100q: `ferro status` lists those that it does", m.WorkerId)
	}
	w.kept.Drained, w.Draining = !m.Undo, !m.Undo
	c.workerChanged(w)
	return &protocol.Ack{}
}

// usedResources returns the addresses that attempts hold, by name.
func (w *worker) usedResources() map[string][]string {
	used := map[string][]string{}
	for _, e := range w.attempts {
		for _, r := range e.Resources {
			used[r.Name] = append(used[r.Name], r.Addresses...)
		}
	}
	return used
}

// freeResources picks addresses that no attempt holds. The worker must have room for them.
func (w *worker) freeResources(counts map[string]int32) (picked []*protocol.Resource) {
	for _, r := range w.Resources {
		if count := counts[r.Name]; count > 0 {
			used := w.usedResources()[r.Name]
			unused := slices.DeleteFunc(slices.Clone(r.Addresses), func(address string) bool { return slices.Contains(used, address) })
			picked = append(picked, &protocol.Resource{Name: r.Name, Addresses: unused[:min(int(count), len(unused))]})
		}
	}
	return picked
}

// leave applies W2.
func (w *worker) leave(c *Cluster) { c.miss(w, protocol.Worker_AWAY, "its connection closed") }

// miss takes a worker out of service. One that runs nothing is not waited for.
func (c *Cluster) miss(w *worker, state protocol.Worker_State, reason string) {
	w.peer, w.State, w.Reason = 0, state, reason
	if len(w.attempts) == 0 {
		w.State = protocol.Worker_LOST
		c.writeOff(w)
	}
	c.workerChanged(w)
}

// expireWorkers applies W2 as time passes.
func (c *Cluster) expireWorkers() {
	for _, w := range slices.Clone(c.workers) {
		silence := c.now.Sub(w.heard)
		if limit := c.config.WorkerTimeout; silence > limit && w.State != protocol.Worker_LOST {
			c.hangUp(w.peer)
			c.miss(w, protocol.Worker_LOST, fmt.Sprintf("it sent no heartbeat for %v", limit))
		} else if limit = protocol.MissedHeartbeats * c.config.Heartbeat; silence > limit && w.peer != 0 {
			c.hangUp(w.peer)
			c.miss(w, protocol.Worker_AWAY, fmt.Sprintf("it sent no heartbeat for %v", limit))
		}
		if w.peer != 0 || len(w.attempts) == 0 {
			continue
		}
		for _, e := range sorted(w.attempts) {
			// The margin is for the shim, which looks at its lease twenty times in that time, and for clocks that drift.
			if lease := time.Duration(e.LeaseMs) * time.Millisecond; silence > lease+lease/10+Tick {
				c.lose(e, fmt.Sprintf("its worker was away for more than %v", lease))
			}
		}
	}
}

// writeOff moves a worker that holds nothing to the history.
func (c *Cluster) writeOff(w *worker) {
	c.workers = slices.DeleteFunc(c.workers, func(other *worker) bool { return other == w })
	for _, a := range c.apps {
		if _, used := a.failuresOn[w.Id]; used {
			c.send(a.peer, &protocol.WorkerLost{Id: w.Id, Host: w.Host, Reason: cmp.Or(w.Reason, "it is lost")})
		}
	}
	c.lostWorkers = keepLast(append(c.lostWorkers, w), maxLostWorkers, func(old *worker) {
		delete(c.workersByID, old.Id)
		c.unsaved.put("worker/"+old.Id, nil)
	})
}
