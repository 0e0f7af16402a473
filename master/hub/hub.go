// Package hub joins the master's front doors to its core. It gives the core events one at a time,
// with the time, and carries out their effects: first what they save, and then what they send.
package hub

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

var errStandby = &protocol.Refusal{Reason: "this master does not lead: name all the masters, as in spark://HOST1:PORT,HOST2:PORT", Retry: true}

// A Hub is safe for concurrent use.
type Hub struct {
	// Leader, if set, returns a client of the master that leads, for [Insist] to use when this one does not.
	Leader func(context.Context) (protocol.Client, bool)

	config core.Config
	log    zerolog.Logger
	logs   sync.Map // by token, the readers that wait for a worker's PutLog

	mu       sync.Mutex // guards the fields below, and those of the term and its links
	term     *term      // nil unless this master leads
	lastPeer core.Peer
	failure  *failure // of the store, until it has taken as much again
}

// New returns a hub that does not lead yet.
func New(config core.Config, log zerolog.Logger) *Hub { return &Hub{config: config, log: log} }

// Lead restores the cluster from a term's records, and starts serving it. The function that it returns serves on,
// until the term or ctx ends, and then ends every stream.
func (h *Hub) Lead(lead store.Term) (run func(context.Context), err error) {
	config := h.config
	config.Cluster, config.Epoch = lead.Cluster(), lead.Epoch()
	cluster, err := core.Restore(config, lead.Records(), time.Now())
	if err != nil {
		return nil, fmt.Errorf("the master's store is damaged: %w: restore it from a backup, or move it away to start afresh", err)
	}
	t := newTerm(h, lead, cluster)
	t.probe()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.term = t
	return t.run, nil
}

// Leading returns nil if this master leads, and otherwise a refusal that says so.
func (h *Hub) Leading() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.term == nil || !h.term.Leading() {
		return errStandby
	}
	return nil
}

// view returns something of the cluster, or the zero value if this master does not lead.
func view[T any](h *Hub, read func(*core.Cluster) T) (value T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.term != nil {
		value = read(h.term.cluster)
	}
	return value
}

// Sparks returns every release that the cluster knows, the workers' newest first. The caller must not change them.
func (h *Hub) Sparks() []*protocol.Spark { return view(h, (*core.Cluster).Sparks) }

// Absent returns, by id, the callbacks of the drivers that this leader has to call.
func (h *Hub) Absent() map[string][]byte { return view(h, (*core.Cluster).Absent) }

// Artifacts returns the digests that live work needs, or nil if this master does not lead.
func (h *Hub) Artifacts() map[string]bool { return view(h, (*core.Cluster).Artifacts) }
