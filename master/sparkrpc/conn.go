// Package sparkrpc is the master's front door for Spark's own RPC. It turns what each JVM says into the messages
// of the native protocol, so that no Spark type reaches the core.
package sparkrpc

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/master/hub"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
	"github.com/ferro-launch/ferro/protocol/spark/auth"
	"github.com/ferro-launch/ferro/protocol/spark/serial"
)

const (
	// maxFirstFrame bounds what is read from a peer that has not been admitted.
	maxFirstFrame = 4 << 10
	writeTimeout  = time.Minute
)

// A Door serves JVMs, and calls them.
type Door struct {
	Guard           protocol.Guard
	Hub             *hub.Hub
	TLS             *tls.Config // for calling
	Address, WebURL string      // this master's
	Log             zerolog.Logger
}

// A conn is one JVM's connection. One goroutine reads it. Once the JVM has said what it is, a
// second one, the speaker, sends it all that is not a plain answer.
type conn struct {
	net.Conn
	door   Door
	access protocol.Access
	way    way

	seen     spark.UIDs       // in the JVM's messages, until the speaker starts
	link     *hub.Link        // set if the JVM is a driver
	requests chan request     // set if it is a client of cluster mode
	peer     *peer            // set when the speaker starts
	answers  chan spark.Frame // to the speaker's probes; closed when the reader stops
	speaker  sync.WaitGroup
	refused  error // why the JVM was turned away, for the log
}

// A way is how a JVM secures its connections.
type way struct {
	TLS  bool
	Auth auth.Mode // empty for none
}

func (d Door) newConn(raw net.Conn, w way) *conn {
	return &conn{Conn: raw, door: d, way: w, seen: spark.UIDs{}, answers: make(chan spark.Frame, 1)}
}

// Serve handles a connection until it ends. The caller closes it.
func (d Door) Serve(raw *protocol.Conn) error {
	c := d.newConn(raw, way{TLS: raw.Encrypted})
	frame, err := spark.ReadFrame(c, maxFirstFrame)
	if err != nil {
		return err
	}
	proven := frame.IsAuthentication()
	if proven {
		if c.Conn, c.way.Auth, err = auth.Accept(raw, frame, d.Guard.Secret()); err != nil {
			// The JVM closes first, or the handshake's deadline passes. Closing here would interrupt it before it logs why.
			_, _ = io.CopyN(io.Discard, raw, maxFirstFrame)
			return err
		}
		if frame, err = spark.ReadFrame(c, serial.MaxBytes); err != nil {
			return err
		}
	}
	if c.access, err = d.Guard.Admit(raw, proven); err != nil {
		c.fail(frame.ID, err.Error()+", or spark.authenticate.secret with spark.authenticate=true")
		return err
	}
	return c.read(c.handle(frame))
}

// read handles frames until the connection ends, or err is not nil.
func (c *conn) read(err error) error {
	_ = c.SetDeadline(time.Time{}) // Drivers send no heartbeats.
	for err == nil {
		var frame spark.Frame
		if frame, err = spark.ReadFrame(c, serial.MaxBytes); err == nil {
			err = c.handle(frame)
		}
	}
	close(c.answers)
	if c.link != nil {
		c.link.Close()
	} else if c.requests != nil {
		close(c.requests)
	}
	c.Close()
	c.speaker.Wait()
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) {
		return c.refused
	}
	return err
}

func (c *conn) handle(frame spark.Frame) error {
	if frame.Kind == spark.Response || frame.Kind == spark.Failure {
		select {
		case c.answers <- frame:
		default: // Nothing was asked.
		}
		return nil
	}
	envelope, err := spark.ParseEnvelope(frame.Body)
	if err != nil {
		return err
	}
	message, uids, err := spark.ParseMessage(envelope.Object)
	if err != nil {
		c.fail(frame.ID, err.Error())
		return err
	}
	if c.peer == nil {
		maps.Copy(c.seen, uids)
	}
	done := true
	switch m := message.(type) {
	case spark.CheckExistence:
		done = m.Name == spark.MasterEndpoint
	case spark.RegisterApplication:
		if c.peer == nil { // A driver repeats this until it is answered.
			c.serveDriver(envelope, m)
		}
	case spark.RequestExecutors, spark.KillExecutors, spark.UnregisterApplication:
		done = c.link != nil && c.forward(m)
	case spark.SubmitDriver, spark.DriverStatus, spark.KillDriver:
		return c.serveClient(envelope, request{frame.ID, m})
	case spark.RegisterWorker:
		c.refuseWorker(envelope, m)
	case spark.Other:
		if frame.Kind == spark.Request {
			c.fail(frame.ID, fmt.Sprintf("this master does not serve %.100s: see `ferro --help` for its own commands", m.Name))
		}
		return nil
	}
	if frame.Kind == spark.Request {
		c.write(spark.Frame{Kind: spark.Response, ID: frame.ID, Body: spark.Boolean(done)})
	}
	return nil
}

func (c *conn) refuseWorker(envelope spark.Envelope, m spark.RegisterWorker) {
	if c.peer != nil {
		return
	}
	reason := fmt.Sprintf("%.200s is an Apache Spark worker, and this is a Ferro master: run `ferro worker` in its place", m.ID)
	c.refused = errors.New(reason)
	c.speak(envelope, spark.WorkerEndpoint, func(p *peer) { p.tell(p.writer().RegisterWorkerFailed(reason)) })
}

// speak starts the speaker.
func (c *conn) speak(first spark.Envelope, endpoint string, speaker func(*peer)) {
	c.peer = &peer{conn: c, master: first.To, address: first.From, endpoint: endpoint, uids: c.seen}
	c.speaker.Go(func() { speaker(c.peer) })
}

// fail answers a request with an error. With an id that was never used, it makes the JVM log the
// text as a one-line warning, whatever its release.
func (c *conn) fail(id int64, text string) {
	c.write(spark.Frame{Kind: spark.Failure, ID: id, Body: []byte("Ferro: " + text)})
}

// write sends a frame, in one piece. If it cannot, it ends the connection.
func (c *conn) write(frame spark.Frame) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := c.Write(frame.Bytes()); err != nil {
		c.Close()
	}
}
