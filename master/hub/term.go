package hub

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/internal/queue"
	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

const (
	// maxBacklog is how many messages may wait for a peer before it counts as gone. It is above what one
	// event can send to one peer in a real cluster.
	maxBacklog = 1 << 18
	maxProbe   = 4 << 20
	savePause  = 250 * time.Millisecond
)

// A term is one time in the lead. Its core may be ahead of the store, and nobody is told so: when it ends, the next
// starts from what was saved, as after a crash.
type term struct {
	store.Term
	hub     *Hub
	cluster *core.Cluster
	links   map[core.Peer]*Link
	writes  *queue.Queue[core.Effects]
	waiting int        // how many effects are in writes, or being saved
	stalled bool       // whether the store is failing them
	saving  sync.Mutex // allows one caller of Save
}

// A failure is a save that failed.
type failure struct {
	err  error
	size int
}

func newTerm(h *Hub, lead store.Term, cluster *core.Cluster) *term {
	return &term{Term: lead, hub: h, cluster: cluster, links: map[core.Peer]*Link{}, writes: queue.New[core.Effects]()}
}

func (t *term) run(ctx context.Context) {
	var writer sync.WaitGroup
	writer.Go(t.write)
	for ticks, over := time.Tick(core.Tick), false; !over; {
		select {
		case <-ticks:
			t.probe()
			t.hub.mu.Lock()
			t.step(core.Event{})
			t.hub.mu.Unlock()
		case <-t.Done():
			over = true
		case <-ctx.Done():
			over = true
		}
	}
	t.hub.mu.Lock()
	t.end()
	t.hub.mu.Unlock()
	writer.Wait()
}

// end closes every link, with no word to the core, since those peers have not left. The caller holds the lock.
func (t *term) end() {
	if t.hub.term == t {
		t.hub.term = nil
	}
	for _, link := range t.links {
		link.ended = true
		link.backlog.Close()
	}
	clear(t.links)
	t.writes.Close()
}

// step gives the core an event. The caller holds the lock.
func (t *term) step(event core.Event) {
	if t.hub.term != t {
		return
	}
	switch event.Message.(type) {
	case *protocol.Submit, *protocol.RegisterApplication:
		if t.cluster.Full = t.Room(); t.hub.failure != nil {
			t.cluster.Full = t.hub.failure.err
		}
	}
	effects := t.cluster.Step(time.Now(), event)
	for _, send := range effects.Send {
		if link := t.links[send.To]; link != nil && send.Message == nil {
			link.ended = true
		}
	}
	if t.hub.failure != nil {
		effects.Send = t.deliverHarmless(effects.Send, event.From)
	}
	if len(effects.Save) == 0 && t.waiting == 0 {
		t.deliver(effects)
	} else if len(effects.Save)+len(effects.Send)+len(effects.Changed) > 0 {
		t.waiting++
		t.writes.Push(effects)
	}
}

// deliverHarmless sends a peer what promises nothing of the store, and returns the rest. So while the store fails,
// running work keeps its leases, and users can see why.
func (t *term) deliverHarmless(sends []core.Send, peer core.Peer) (held []core.Send) {
	passed := false
	for _, send := range sends {
		switch send.Message.(type) {
		case *protocol.Heartbeat, *protocol.WorkerRegistered, *protocol.Status, *protocol.Refusal:
			passed = send.To == peer
		case nil:
			passed = passed && send.To == peer
		default:
			passed = false
		}
		if passed {
			t.deliver(core.Effects{Send: []core.Send{send}})
		} else {
			held = append(held, send)
		}
	}
	return held
}

// deliver carries out effects whose records are saved. The caller holds the lock.
func (t *term) deliver(effects core.Effects) {
	if !t.Leading() {
		t.end()
		return
	}
	for _, record := range effects.Changed {
		t.hub.logChange(record)
	}
	for _, send := range effects.Send {
		link := t.links[send.To]
		if link == nil {
			continue
		}
		if send.Message == nil {
			link.forget()
		} else if link.backlog.Push(send.Message); link.backlog.Len() > maxBacklog {
			go link.Close()
		}
	}
}

// write saves all that has gathered in one go, and then delivers it.
func (t *term) write() {
	defer t.End()
	for batch := range t.writes.Batches {
		var records []store.Record
		for _, effects := range batch {
			records = append(records, effects.Save...)
		}
		if len(records) > 0 && !t.save(records) {
			return
		}
		t.hub.mu.Lock()
		for _, effects := range batch {
			t.deliver(effects)
		}
		t.waiting, t.stalled = t.waiting-len(batch), false
		t.hub.mu.Unlock()
	}
}

// save reports whether the records are durable. If not, the term must end.
//
// The first failure ends it, which drops any submission that has not been acknowledged. The next term takes no new
// work until the store is well, so it can afford to try again and again.
func (t *term) save(records []store.Record) bool {
	for h := t.hub; ; time.Sleep(savePause) {
		t.saving.Lock()
		err := t.Save(records)
		t.saving.Unlock()
		if err == nil {
			return true
		}
		h.mu.Lock()
		first, current := h.failure == nil, h.term == t && t.Leading()
		if t.stalled = true; first && current {
			h.log.Error().Err(err).Msg("cannot save, and refusing new work")
			h.failure = &failure{err: fmt.Errorf("the master cannot save its state, so it takes no new work: %w", err)}
			for _, record := range records {
				h.failure.size += len(record.Value)
			}
		}
		if first || !current {
			t.end()
			h.mu.Unlock()
			return false
		}
		h.mu.Unlock()
	}
}

// probe ends a failure when the store takes as much as it failed to.
func (t *term) probe() {
	t.hub.mu.Lock()
	failed := t.hub.failure
	t.hub.mu.Unlock()
	if failed == nil || !t.saving.TryLock() {
		return
	}
	defer t.saving.Unlock()
	if t.Room() == nil && t.Save([]store.Record{{Key: "probe", Value: make([]byte, min(failed.size, maxProbe))}}) == nil && t.Save([]store.Record{{Key: "probe"}}) == nil {
		t.hub.log.Info().Msg("saving again")
		t.hub.mu.Lock()
		defer t.hub.mu.Unlock()
		if !t.stalled {
			t.hub.failure = nil
		}
	}
}

func (h *Hub) logChange(record proto.Message) {
	entry := h.log.Info()
	var kind, reason string
	switch r := record.(type) {
	case *protocol.Worker:
		kind, reason = "worker "+r.State.String(), r.Reason
		entry.Str("worker", r.Id).Int32("cores", r.Cores).Int64("memory_mib", r.MemoryMib).Strs("spark", r.SparkVersions).Bool("draining", r.Draining)
	case *protocol.Application:
		kind, reason = "application "+r.State.String(), r.Reason
		entry.Str("id", r.Id).Str("name", r.Name)
	case *protocol.Submission:
		kind, reason = "submission "+r.State.String(), r.Reason
		entry.Str("id", r.Id).Str("name", r.Name)
	case *protocol.Attempt:
		kind, reason = "attempt "+r.State.String(), r.Reason
		entry.Str("id", r.Owner).Int32("attempt", r.Id).Str("worker", r.WorkerId)
	}
	if reason != "" {
		entry.Str("reason", reason)
	}
	entry.Msg(kind)
}
