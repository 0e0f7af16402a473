package simulation

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

// overlap is how long a deposed leader goes on answering. The hub's aim is none, and a lease's margin allows this much.
const overlap = 350 * ms

// A master is one term. It carries out its core's effects as the hub does.
type master struct {
	*world
	cluster *core.Cluster
	links   []*end               // by peer, from 1
	ended   map[core.Peer]bool   // those that the core has done with
	unsaved []core.Effects       // those that wait for the store
	heard   map[*machine]hearing // for the checks
	began   time.Duration
	until   time.Duration // when it falls silent; 0 while it leads
}

type hearing struct {
	at   time.Duration
	peer core.Peer // the latest of the machine's streams to have registered
}

func (w *world) lead() {
	w.config.Epoch++
	w.leader = &master{world: w, cluster: w.restore(), ended: map[core.Peer]bool{}, heard: map[*machine]hearing{}, began: w.now}
	w.checkKept(w.leader.cluster)
}

func (w *world) restore() *core.Cluster {
	var records []store.Record
	for _, key := range slices.Sorted(maps.Keys(w.store)) {
		records = append(records, store.Record{Key: key, Value: w.store[key]})
	}
	cluster, err := core.Restore(w.config, records, w.clock())
	w.require(err == nil, "the store restores", "%v", err)
	return cluster
}

func (m *master) talking() bool { return m != nil && (m.until == 0 || m.now < m.until) }

func (m *master) crash(event string) { m.resign(event, 0, 10*time.Second) }

func (m *master) depose() { m.resign("master deposed", overlap, overlap/4) }

// resign ends the term. Its master talks on for a time, and the next leads within gap.
func (m *master) resign(event string, talks, gap time.Duration) {
	if m == nil || m != m.leader {
		return
	}
	if m.count(event); len(m.unsaved) == 0 {
		m.checkRestore()
	}
	m.leader, m.deposed, m.until = nil, m, m.now+talks
	m.after(talks, func() {
		for _, link := range m.links {
			link.drop()
		}
	})
	m.after(m.lag(3, gap), m.lead)
	for _, machine := range m.machines {
		for range 3 * talks / overlap { // A worker that comes now may find either, in any order.
			m.after(m.upTo(talks), func() { machine.daemon.reconnect() })
		}
	}
}

func (m *master) accept(link *end) {
	m.links = append(m.links, link)
	peer, fromWorker := core.Peer(len(m.links)), false
	link.receive = func(message proto.Message) {
		if m.ended[peer] || !m.talking() {
			return
		}
		_, registers := message.(*protocol.RegisterWorker)
		if fromWorker = fromWorker || registers; fromWorker && message != nil {
			latest := m.heard[link.machine].peer
			if registers && peer < latest {
				m.count("registration overtaken")
				link.machine.overtaken = true
			}
			m.heard[link.machine] = hearing{m.now, max(peer, latest)}
		}
		m.step(core.Event{From: peer, Message: message})
	}
}

func (m *master) step(event core.Event) {
	m.counts["master's events"]++
	effects := m.cluster.Step(m.clock(), event)
	for _, send := range effects.Send {
		if send.Message == nil {
			m.ended[send.To] = true
		}
	}
	if m != m.leader {
		m.answerUnsaved(effects.Send)
		return
	}
	m.checkGivenUp(effects.Changed, event)
	if len(effects.Save)+len(m.unsaved) == 0 {
		m.deliver(effects)
	} else if m.unsaved = append(m.unsaved, effects); len(m.unsaved) == 1 {
		m.after(m.lag(30, time.Second), m.save)
	}
}

// answerUnsaved sends what the hub does while its saves fail.
func (m *master) answerUnsaved(sends []core.Send) {
	for _, send := range sends {
		switch send.Message.(type) {
		case *protocol.Heartbeat, *protocol.WorkerRegistered:
			m.count("deposed leader answered")
			m.links[send.To-1].send(send.Message)
		}
	}
}

func (m *master) save() {
	if m.mishap(100) {
		m.crash("master crashed before a save")
	}
	if m != m.leader {
		return
	}
	batch := m.unsaved
	m.unsaved = nil
	for _, effects := range batch {
		for _, record := range effects.Save {
			if m.store[record.Key] = record.Value; record.Value == nil {
				delete(m.store, record.Key)
			}
		}
		for _, record := range effects.Changed {
			m.checkDurable(record)
		}
	}
	for _, effects := range batch {
		m.deliver(effects)
	}
}

func (m *master) deliver(effects core.Effects) {
	for _, send := range effects.Send {
		if len(effects.Save) > 0 && m.mishap(150) {
			m.crash("master crashed before a send")
		}
		if link := m.links[send.To-1]; m != m.leader {
			return
		} else if send.Message == nil {
			link.close()
		} else {
			m.checkSent(send.Message)
			link.send(send.Message)
		}
	}
}

// status asks a core, behind the back of its hub.
func (w *world) status(cluster *core.Cluster, id string) *protocol.Status {
	const peer = 1 << 40
	effects := cluster.Step(w.clock(), core.Event{From: peer, Message: &protocol.GetStatus{Id: id}})
	w.require(len(effects.Save) == 0, "status changes nothing", "it saved %v", effects.Save)
	status, _ := effects.Send[0].Message.(*protocol.Status)
	return status
}
