package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/ferro-launch/ferro/protocol"
)

// A handover passes a worker's stream to the reader that asked for it.
type handover struct {
	stream chan *protocol.Stream
	done   chan struct{}
}

// ReadLog passes each chunk of a log to write, straight from the worker that has it (Q3). It returns nil only at
// the log's end.
func (h *Hub) ReadLog(ctx context.Context, access protocol.Access, request *protocol.GetLog, write func(*protocol.Chunk) error) error {
	request.Token = rand.Text()
	meeting := handover{make(chan *protocol.Stream), make(chan struct{})}
	h.logs.Store(request.Token, meeting)
	defer h.logs.Delete(request.Token)
	defer close(meeting.done)
	if _, err := Ask[*protocol.Ack](ctx, h, access, request); err != nil {
		return err
	}
	cut := &protocol.Refusal{Reason: "the worker that has the log went away: try again", Retry: true}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(protocol.HandshakeTimeout):
		return cut
	case stream := <-meeting.stream:
		defer context.AfterFunc(ctx, stream.Close)()
		for {
			silence := time.AfterFunc(protocol.MissedHeartbeats*protocol.LogHeartbeat, stream.Close)
			message, err := stream.Recv()
			silence.Stop()
			if _, refused := errors.AsType[*protocol.Refusal](err); refused {
				return err
			}
			switch m := message.(type) {
			case *protocol.Chunk:
				if err := write(m); err != nil {
					return err
				}
			case *protocol.Heartbeat:
			case *protocol.Ack:
				return nil
			default:
				return cut
			}
		}
	}
}

// PutLog gives a worker's stream to its reader, and returns when that has done with it.
func (h *Hub) PutLog(stream *protocol.Stream, token string) {
	if value, waiting := h.logs.LoadAndDelete(token); waiting {
		meeting := value.(handover)
		select {
		case meeting.stream <- stream:
			<-meeting.done
		case <-meeting.done:
		}
	}
}
