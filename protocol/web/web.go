// Package web serves HTTP behind the one check of [protocol.Guard]. A program proves the secret with a bearer token,
// and a browser signs in for a cookie. The rules cited here are those of protocol/SPEC.md.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferro-launch/ferro/protocol"
)

const (
	// MaxBody bounds a request's body (B8).
	MaxBody   = 4 << 20
	maxHeader = 64 << 10
	idle      = 2 * time.Minute

	// Product is the Server header of every reply.
	Product = "Ferro"
)

// A Server hands Handler the requests that its guard admits.
type Server struct {
	Guard   protocol.Guard
	Handler http.Handler
	// Names are those by which a browser may know this server, beside localhost and the machine's own.
	Names []string
	// Refuse, if set, may answer a request that is refused, and reports whether it has.
	Refuse func(w http.ResponseWriter, r *http.Request, status int, err error) bool
}

type accessKey struct{}

// Access returns what the sender of an admitted request may do.
func Access(r *http.Request) protocol.Access { return r.Context().Value(accessKey{}).(protocol.Access) }

// Serve serves a listener until ctx ends. With a certificate it serves HTTPS there too.
func (s Server) Serve(ctx context.Context, listener net.Listener, certificate *tls.Certificate) {
	protocol.Accept(ctx, listener, protocol.MaxConnections, func(conn *protocol.Conn) {
		if conn, err := s.Guard.Decrypt(conn, certificate); err == nil {
			s.ServeConn(ctx, conn)
		}
	})
}

// ServeConn serves one connection, to its end.
func (s Server) ServeConn(ctx context.Context, conn *protocol.Conn) {
	one := &oneConn{conn: conn, closed: make(chan struct{})}
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(conn, w, r) }),
		ReadHeaderTimeout: protocol.HandshakeTimeout, IdleTimeout: idle, MaxHeaderBytes: maxHeader,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(one.closed)
			}
		},
	}
	_ = server.Serve(one) // It ends with the connection.
}

// oneConn is a listener that gives one connection, and ends when that has closed.
type oneConn struct {
	conn   net.Conn
	given  sync.Once
	closed chan struct{}
}

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if l.given.Do(func() { conn = l.conn }); conn != nil {
		return conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }

var crossOrigin = http.NewCrossOriginProtection()

func (s Server) serve(conn *protocol.Conn, w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Server": Product, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "Referrer-Policy": "same-origin",
		"Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
	} {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, MaxBody)
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(protocol.HandshakeTimeout))
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(time.Now().Add(protocol.HandshakeTimeout))
	}
	status, access, err := http.StatusForbidden, protocol.Access(0), crossOrigin.Check(r)
	if err != nil { // A6
		err = errors.New("a page of another site sent this request: use this server's own pages, or a program")
	} else if r.Method == http.MethodPost && r.URL.Path == signInPath {
		s.signIn(w, r, conn.Encrypted)
		return
	} else if access, err = s.admit(conn, r); s.Guard.Secret() != "" {
		status = http.StatusUnauthorized
	}
	if err == nil {
		_ = control.SetWriteDeadline(time.Time{})
		s.Handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accessKey{}, access)))
		return
	}
	if w.Header().Set("Connection", "close"); status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	switch {
	case s.Refuse != nil && s.Refuse(w, r, status, err):
	case status == http.StatusUnauthorized && strings.Contains(r.Header.Get("Accept"), "text/html"):
		AskToSignIn(w, r, "")
	default:
		http.Error(w, err.Error(), status)
	}
}

// admit applies A2 and A6.
func (s Server) admit(conn *protocol.Conn, r *http.Request) (protocol.Access, error) {
	proven := s.signedIn(r)
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if proven = s.Guard.IsSecret(strings.TrimSpace(token)); !proven {
			return 0, errors.New("the bearer token is not this cluster's secret: send that, or no token")
		}
	}
	// Another site can point its own name at this address, and so borrow the place from which a browser asks.
	browser := r.Header.Get("Origin") != "" || strings.Contains(r.UserAgent(), "Mozilla") || conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback()
	if !proven && browser && !s.knownAs((&url.URL{Host: r.Host}).Hostname()) {
		return 0, errors.New("ask for this server by its address or as localhost, or give it this name in spark.ferro.publicHost")
	}
	return s.Guard.Admit(conn, proven)
}

func (s Server) knownAs(host string) bool {
	own, _ := os.Hostname()
	return net.ParseIP(host) != nil || slices.ContainsFunc(append([]string{"localhost", own}, s.Names...), func(name string) bool { return strings.EqualFold(name, host) })
}
