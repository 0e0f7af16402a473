package sparkrpc

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
	"github.com/ferro-launch/ferro/protocol/spark/auth"
)

// A callback is what a new leader needs to call a driver, which would otherwise wait for ever. It is stored as
// JSON, so its fields keep their names.
type callback struct {
	Address spark.Address
	Way     way
	UIDs    spark.UIDs
}

// Recall tells the driver of an application that this master leads, and then serves it until it or ctx ends (D8).
func (d Door) Recall(ctx context.Context, id string, stored []byte) {
	var call callback
	if json.Unmarshal(stored, &call) != nil || call.UIDs == nil {
		return
	}
	raw, err := backoff.Retry(ctx, func() (net.Conn, error) {
		raw, err := d.call(ctx, call)
		if _, wanted := d.Hub.Absent()[id]; err != nil && (!wanted || errors.Is(err, syscall.ECONNREFUSED)) {
			err = backoff.Permanent(err)
		}
		return raw, err
	}, backoff.WithBackOff(protocol.Retries()), backoff.WithMaxElapsedTime(0))
	if ctx.Err() != nil {
		return
	}
	link, refused := d.Hub.Open(protocol.Full, &protocol.ResumeApplication{AppId: id})
	if refused == nil {
		defer link.Close() // If the driver has gone, that is all that the core hears of it.
	}
	if err != nil {
		d.Log.Warn().Str("id", id).Err(err).Msg("cannot reach a driver")
		return
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	if refused != nil {
		return
	}
	c := d.newConn(raw, call.Way)
	c.link, c.access, c.seen = link, protocol.Full, call.UIDs
	host, port, _ := net.SplitHostPort(d.Address)
	number, _ := strconv.Atoi(port)
	c.speak(spark.Envelope{From: call.Address, To: spark.Address{Host: host, Port: int32(number)}}, spark.DriverEndpoint, func(p *peer) { c.relay(p, true) })
	_ = c.read(nil) // However it ends, the driver has left.
}

// call connects to a driver in the way that it connected. Without the secret, the guard must admit it as before.
func (d Door) call(ctx context.Context, call callback) (net.Conn, error) {
	address := net.JoinHostPort(strings.Trim(call.Address.Host, "[]"), fmt.Sprint(call.Address.Port))
	raw, err := (&net.Dialer{Timeout: protocol.HandshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := protocol.NewConn(raw)
	secure := net.Conn(conn)
	if call.Way.TLS {
		secure = tls.Client(conn, d.TLS)
	}
	if call.Way.Auth != "" {
		secure, err = auth.Dial(secure, d.Guard.Secret(), call.Way.Auth)
	} else if peer, _ := netip.ParseAddrPort(raw.RemoteAddr().String()); peer.Addr().IsLoopback() {
		// The kernel names the owner only once the other end has accepted the connection.
		_, err = backoff.Retry(ctx, func() (protocol.Access, error) { return d.Guard.Admit(conn, false) },
			backoff.WithBackOff(protocol.Retries()), backoff.WithMaxElapsedTime(time.Second))
	}
	if err != nil {
		raw.Close()
	}
	return secure, err
}
