package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

// Limits from SPEC.md.
const (
	maxGreeting = 1 << 10
	maxMessage  = 16 << 20
	maxStreams  = 256

	// window keeps a transfer going while either end waits for a processor.
	window       = 2 << 20
	pingInterval = time.Second
)

// ErrNotFerro means that the other end of a connection speaks some other protocol, or closed it at once.
var ErrNotFerro = errors.New("it does not speak Ferro's protocol")

func (c *Conn) greet(greeting proto.Message) error { return writeFrame(c, []byte(Magic), greeting) }

func (c *Conn) readGreeting(greeting proto.Message) error {
	magic := make([]byte, len(Magic))
	_, err := io.ReadFull(c, magic)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return err
	} else if string(magic) != Magic {
		return ErrNotFerro
	}
	return protodelim.UnmarshalOptions{MaxSize: maxGreeting}.UnmarshalFrom(c.in, greeting)
}

// A Session is an authenticated connection to a server, which carries streams.
type Session struct{ mux *yamux.Session }

// Dial connects to the server at address, and applies A3.
func (g Guard) Dial(ctx context.Context, address string) (*Session, error) {
	return g.dial(ctx, address, true)
}

func (g Guard) dial(ctx context.Context, address string, checked bool) (*Session, error) {
	raw, err := (&net.Dialer{Timeout: HandshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn, welcome := NewConn(raw), &Welcome{}
	if g.keys != nil {
		conn, err = g.encrypt(conn)
	}
	if err == nil {
		err = cmp.Or(conn.greet(&Hello{MinVersion: Version, MaxVersion: Version}), conn.readGreeting(welcome))
	}
	switch {
	case err != nil:
	case welcome.Version != Version:
		err = &Refusal{Reason: welcome.Refusal, Retry: welcome.Retry}
	case checked && endpoint(raw.RemoteAddr()).Addr().IsLoopback():
		_, err = Guard{trusted: g.trusted}.Admit(conn, conn.proven)
	}
	if err != nil {
		raw.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	mux, err := multiplex(conn, yamux.Client)
	return &Session{mux}, err
}

func multiplex(conn *Conn, side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) (*yamux.Session, error) {
	_ = conn.SetDeadline(time.Time{})
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize = window
	config.LogOutput = io.Discard
	config.ConnectionWriteTimeout = 2 * time.Minute
	config.EnableKeepAlive = false // It would end the session of a peer that is only suspended.
	return side(conn, config)
}

// Open starts a stream.
func (s *Session) Open() (*Stream, error) {
	raw, err := s.mux.OpenStream()
	if err != nil {
		return nil, err
	}
	return newStream(raw), nil
}

// Request starts a stream with its first message.
func (s *Session) Request(first proto.Message) (*Stream, error) {
	stream, err := s.Open()
	if err != nil {
		return nil, err
	}
	return stream, stream.Send(first)
}

// Close ends the connection and all its streams.
func (s *Session) Close() error { return s.mux.Close() }

// OnSilence calls silent whenever the server is slow to answer a ping, as a paused or unreachable one is, until the
// session ends.
func (s *Session) OnSilence(silent func()) {
	go func() {
		for {
			select {
			case <-s.mux.CloseChan():
				return
			case <-time.After(pingInterval):
				late := time.AfterFunc(MissedHeartbeats*pingInterval, silent)
				_, _ = s.mux.Ping()
				late.Stop()
			}
		}
	}()
}

// Serve answers a client's handshake, and calls handle on each of its streams in a goroutine of its own. It admits
// only full access. It returns when the connection and all those calls have ended. The caller closes conn.
func (g Guard) Serve(conn *Conn, handle func(*Stream)) error {
	return g.ServeIf(conn, Access.NeedFull, func(stream *Stream, _ Access) { handle(stream) })
}

// ServeIf is Serve for any client that the guard admits and welcome does not refuse.
func (g Guard) ServeIf(conn *Conn, welcome func(Access) error, handle func(*Stream, Access)) error {
	conn, err := g.Decrypt(conn, nil)
	hello := &Hello{}
	if err == nil {
		err = conn.readGreeting(hello)
	}
	if err != nil {
		return err
	}
	access, err := g.Admit(conn, conn.proven)
	if err == nil && (hello.MinVersion > Version || hello.MaxVersion < Version) {
		err = fmt.Errorf("the client speaks protocol versions %d to %d, and the server %d to %d: use the same release of Ferro for both",
			hello.MinVersion, hello.MaxVersion, Version, Version)
	} else if err == nil {
		err = welcome(access)
	}
	if err != nil {
		refusal, _ := errors.AsType[*Refusal](err)
		return errors.Join(err, conn.greet(&Welcome{Refusal: err.Error(), Retry: refusal.GetRetry()}))
	}
	if err := conn.greet(&Welcome{Version: Version}); err != nil {
		return err
	}
	mux, err := multiplex(conn, yamux.Server)
	if err != nil {
		return err
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer mux.Close()
	for open := semaphore.NewWeighted(maxStreams); ; {
		raw, err := mux.AcceptStream()
		if err != nil {
			return nil // The client has gone.
		}
		stream := newStream(raw)
		if !open.TryAcquire(1) {
			_ = stream.Send(Refuse("over the limit of %d streams on one connection: open another", maxStreams))
			stream.Close()
			continue
		}
		handlers.Go(func() {
			defer open.Release(1)
			defer stream.Close()
			handle(stream, access)
		})
	}
}
