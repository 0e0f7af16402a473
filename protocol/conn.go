package protocol

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// HandshakeTimeout is how long a new connection has to say what it is, and to be admitted (B4).
	HandshakeTimeout = 10 * time.Second
	// MaxConnections is the limit of B7, for servers that have no setting for it.
	MaxConnections = 10_000

	// acceptPause is the wait after a failed accept, as when descriptors have run out.
	acceptPause = 100 * time.Millisecond
	// excessTimeout is all the time that a connection over the limit gets, to hear its refusal.
	excessTimeout = time.Second
)

// A Conn is a connection whose first bytes can be looked at before they are read.
type Conn struct {
	net.Conn
	// Encrypted says whether this is the inside of TLS.
	Encrypted bool

	in     *bufio.Reader
	proven bool  // whether that TLS proved the cluster secret
	excess error // the refusal, if it is over the limit
}

// NewConn wraps a new connection, and gives it [HandshakeTimeout] as its deadline.
func NewConn(conn net.Conn) *Conn {
	_ = conn.SetDeadline(time.Now().Add(HandshakeTimeout)) // If it is closed, reads say so.
	return &Conn{Conn: conn, in: bufio.NewReader(conn)}
}

func (c *Conn) over(secure net.Conn, proven bool) *Conn {
	return &Conn{secure, true, bufio.NewReader(secure), proven, c.excess}
}

func (c *Conn) Read(p []byte) (int, error) { return c.in.Read(p) }

// FirstByte returns the next byte, and leaves it to be read.
func (c *Conn) FirstByte() (byte, error) {
	first, err := c.in.Peek(1)
	if err != nil {
		return 0, err
	}
	return first[0], nil
}

// Accept calls handle on each connection, in a goroutine of its own, and then closes it. Beyond limit at once, no
// [Guard] admits them. When ctx ends it closes the listener and every connection, and returns once those calls have.
func Accept(ctx context.Context, listener net.Listener, limit int, handle func(*Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	context.AfterFunc(ctx, func() { listener.Close() })
	var open atomic.Int64
	for {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		conn := NewConn(raw)
		if open.Add(1) > int64(limit) {
			conn.excess = Refuse("it is at its limit of %d connections: close some, or raise spark.ferro.master.maxConnections", limit)
			time.AfterFunc(excessTimeout, func() { raw.Close() })
		}
		handlers.Go(func() {
			defer open.Add(-1)
			defer raw.Close()
			defer context.AfterFunc(ctx, func() { raw.Close() })()
			handle(conn)
		})
	}
}
