package launcher

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// launcherServer serves every handle of this program. It listens only while there is one. The rules cited here
// are those of protocol/SPEC.md.
var launcherServer = &server{secrets: map[string]claim{}}

// guard admits only this OS user, whatever secret the cluster has.
var guard protocol.Guard

type server struct {
	mu      sync.Mutex
	secrets map[string]claim // those not yet used
	handles int
	address string
	stop    func() // closes the listener, and waits
}

// A claim is what a secret proves.
type claim struct {
	handle *Handle
	by     int
}

// add starts taking a handle's secrets, and returns the server's address.
func (s *server) add(h *Handle) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handles == 0 {
		listener, err := guard.Listen(context.Background(), "127.0.0.1", 0)
		if err != nil {
			return "", err
		}
		ctx, cancel := context.WithCancel(context.Background())
		var accepting sync.WaitGroup
		accepting.Go(func() { protocol.Accept(ctx, listener, protocol.MaxConnections, s.serve) })
		s.address, s.stop = listener.Addr().String(), func() { cancel(); accepting.Wait() }
	}
	s.handles++
	for by, secret := range h.secrets {
		s.secrets[secret] = claim{h, by}
	}
	return s.address, nil
}

// forget stops taking a handle's secrets.
func (s *server) forget(h *Handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range h.secrets {
		delete(s.secrets, secret)
	}
}

// remove undoes add.
func (s *server) remove(h *Handle) {
	s.forget(h)
	s.mu.Lock()
	s.handles--
	last, stop := s.handles == 0, s.stop
	s.mu.Unlock()
	if last {
		stop()
	}
}

// redeem applies H1. If the secret is good, the caller must mark its handle's stream as done.
func (s *server) redeem(secret string) (claim, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, good := s.secrets[secret]
	if delete(s.secrets, secret); good {
		c.handle.streams.Add(1)
	}
	return c, good
}

func (s *server) serve(conn *protocol.Conn) {
	if first, _ := conn.FirstByte(); first != spark.LauncherFirstByte {
		// A connection has as long for its secret as for its hello.
		unproven := time.AfterFunc(protocol.HandshakeTimeout, func() { conn.Close() })
		defer unproven.Stop()
		_ = guard.Serve(conn, func(stream *protocol.Stream) { s.serveStream(stream, unproven) }) // A stranger costs only its connection.
	} else if _, err := guard.Admit(conn, false); err == nil {
		s.serveJVM(conn)
	}
}

func (s *server) serveStream(stream *protocol.Stream, unproven *time.Timer) {
	first, _ := stream.Recv()
	join, _ := first.(*protocol.JoinHandle)
	c, good := s.redeem(join.GetSecret())
	if !good {
		_ = stream.Send(protocol.Refuse("the secret is wrong, or has been used"))
		return
	}
	unproven.Stop()
	h := c.handle
	defer h.streams.Done()
	if c.by == byDriver {
		_ = stream.Send(&protocol.Ack{}) // The next read says if it has gone.
		h.advance(&protocol.LaunchChanged{State: protocol.LaunchChanged_CONNECTED})
	} else {
		defer h.joined(stream)()
	}
	for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
		switch m := message.(type) {
		case *protocol.LaunchChanged:
			h.advance(m)
		case *protocol.Notice:
			h.update(func(info *Info) { info.Reason = m.Text })
		case *protocol.LaunchEnded:
			if c.by == bySubmit {
				h.update(func(*Info) { h.ended = m })
			}
		}
	}
}

// joined gives the handle its stream to submit. The function that it returns is for the stream's end.
func (h *Handle) joined(stream *protocol.Stream) (ended func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.submit = stream
	h.order(&protocol.Ack{}) // Only now may submit start the job, which Stop then knows.
	for _, order := range h.orders {
		h.order(order)
	}
	return func() {
		h.update(func(info *Info) {
			if h.leaving && h.ended == nil {
				info.State, info.Reason = Lost, "the handle was disconnected"
			}
		})
	}
}

var sparkStates = map[string]protocol.LaunchChanged_State{"SUBMITTED": protocol.LaunchChanged_SUBMITTED, "RUNNING": protocol.LaunchChanged_RUNNING}

// serveJVM reads Spark's own launcher protocol. It never sends Stop, after which a JVM would live on.
func (s *server) serveJVM(conn *protocol.Conn) {
	var h *Handle
	for message := range spark.LauncherMessages(conn) {
		if h != nil {
			h.advance(&protocol.LaunchChanged{State: sparkStates[message.State], AppId: message.AppID})
			continue
		}
		c, good := s.redeem(message.Secret)
		if !good {
			// A JVM's second context comes with the used secret, and would throw if its next write failed.
			_ = conn.SetDeadline(time.Now().Add(time.Second))
			_, _ = io.Copy(io.Discard, conn)
			return
		}
		h = c.handle
		defer h.streams.Done()
		_ = conn.SetDeadline(time.Time{})
		h.advance(&protocol.LaunchChanged{State: protocol.LaunchChanged_CONNECTED})
	}
}
