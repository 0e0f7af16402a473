package hub

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/internal/queue"
	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/protocol"
)

// A Link is one stream to the core. It is open until either side closes it, or the term ends.
type Link struct {
	term    *term
	peer    core.Peer
	access  protocol.Access
	backlog *queue.Queue[proto.Message]
	ended   bool // whether the core has done with it, though its last messages may wait for a save
}

// Open starts a stream with its first message, which the core keeps. The caller must close it.
func (h *Hub) Open(access protocol.Access, first proto.Message) (*Link, error) {
	if err := access.Allows(first); err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.term == nil {
		return nil, errStandby
	}
	h.lastPeer++
	link := &Link{term: h.term, peer: h.lastPeer, access: access, backlog: queue.New[proto.Message]()}
	h.term.links[link.peer] = link
	h.term.step(core.Event{From: link.peer, Message: first})
	return link, nil
}

// Send gives the core a message, which it keeps. It reports whether the link was open.
func (l *Link) Send(message proto.Message) bool {
	l.term.hub.mu.Lock()
	defer l.term.hub.mu.Unlock()
	if l.ended {
		return false
	}
	l.term.step(core.Event{From: l.peer, Message: message})
	return true
}

// Messages yields what the core sends, until the link is closed and nothing is left.
func (l *Link) Messages(yield func(proto.Message) bool) {
	for message := range l.backlog.All {
		if l.access.Censor(message); !yield(message) {
			return
		}
	}
}

// Close tells the core that the peer has gone.
func (l *Link) Close() {
	l.term.hub.mu.Lock()
	defer l.term.hub.mu.Unlock()
	ended := l.ended
	if l.forget(); !ended {
		l.term.step(core.Event{From: l.peer})
	}
}

func (l *Link) forget() {
	l.ended = true
	delete(l.term.links, l.peer)
	l.backlog.Close()
}

// Ask gives this master's core one request, and returns its answer. The core keeps the request.
func Ask[Answer proto.Message](ctx context.Context, h *Hub, access protocol.Access, request proto.Message) (answer Answer, err error) {
	link, err := h.Open(access, request)
	if err != nil {
		return answer, err
	}
	defer link.Close()
	defer context.AfterFunc(ctx, link.Close)()
	for message := range link.Messages {
		if refusal, ok := message.(*protocol.Refusal); ok {
			return answer, refusal
		}
		return message.(Answer), nil
	}
	return answer, errors.New("the master stopped leading before it answered: try again")
}

// patience is longer than a failover.
const patience = 8 * time.Second

// Insist is Ask for a request that is safe to repeat, on behalf of a client that cannot find the leader or retry for
// itself. It asks whichever master leads.
func Insist[Answer proto.Message](ctx context.Context, h *Hub, access protocol.Access, request proto.Message) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for retries := protocol.Retries(); ; {
		if answer, err = Ask[Answer](ctx, h, access, request); errors.Is(err, errStandby) && h.Leader != nil {
			if leader, known := h.Leader(ctx); known {
				if answer, err = protocol.Ask[Answer](ctx, leader, request); err == nil {
					access.Censor(answer)
				}
			}
		}
		if !protocol.Temporary(err) {
			return answer, err
		}
		select {
		case <-time.After(retries.NextBackOff()):
		case <-ctx.Done():
			return answer, err
		}
	}
}
