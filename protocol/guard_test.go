package protocol

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
)

func guardWith(settings map[string]string) Guard {
	return must(NewGuard(must(conf.Load(conf.Master, conf.Sources{Flags: conf.Given(settings, "the test")}))))
}

func withSecret(secret string) Guard { return guardWith(map[string]string{conf.Secret.Key: secret}) }

// Rules A2, A5.
func TestASecretIsProvedByBothEnds(t *testing.T) {
	for _, c := range []struct{ server, client, want string }{
		{"one", "one", ""},
		{"one", "", ""}, // The same user needs none.
		{"one", "two", "different cluster secrets"},
		{"", "one", "the other has none"},
	} {
		address, _ := guardedEcho(t, withSecret(c.server))
		session, err := withSecret(c.client).Dial(t.Context(), address)
		if c.want == "" {
			wantEcho(t, must(must(session, err).Open()))
			session.Close()
		} else if err == nil || Temporary(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// Rule A5. A client that does not care whom it talks to is still refused.
func TestAServerChecksItsClientsKey(t *testing.T) {
	address, results := guardedEcho(t, withSecret("one"))
	for _, change := range []func(*tls.Config){func(*tls.Config) {}, func(c *tls.Config) { c.Certificates = nil }} {
		config := withSecret("two").keys.config().Clone()
		config.VerifyConnection = nil
		change(config)
		conn, welcome := NewConn(tls.Client(dialRaw(t, address), config)), &Welcome{}
		_ = conn.greet(&Hello{MinVersion: 1, MaxVersion: 1})
		if conn.readGreeting(welcome) == nil || <-results == nil {
			t.Errorf("it got %v", welcome)
		}
	}
}

// Rule A5.
func TestNothingTravelsInClearWithASecret(t *testing.T) {
	guard := withSecret("one")
	address, _ := guardedEcho(t, guard)
	relay, seen, done := must(guard.Listen(t.Context(), "127.0.0.1", 0)), &bytes.Buffer{}, make(chan struct{})
	defer relay.Close()
	go func() {
		defer close(done)
		near, far := must(relay.Accept()), must(net.Dial("tcp", address))
		defer near.Close()
		defer far.Close()
		go io.Copy(near, far) //nolint:errcheck // It ends with the test.
		_, _ = io.Copy(io.MultiWriter(far, seen), near)
	}()
	session := must(guard.Dial(t.Context(), relay.Addr().String()))
	wantEcho(t, must(session.Open()))
	session.Close()
	if <-done; seen.Len() == 0 || strings.Contains(seen.String(), "hello") || strings.Contains(seen.String(), Magic) {
		t.Errorf("the wire had %q", seen)
	}
}

// from is a connection that seems to come from an address.
type from struct {
	net.Conn
	ip string
}

func (f from) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(f.ip), Port: 1} }

// Rules A1, A2.
func TestNetworksAreAdmittedAsListed(t *testing.T) {
	guard := guardWith(map[string]string{conf.TrustedNetworks.Key: " 10.1.0.0/16, fd00::1 ", conf.MonitorNetworks.Key: "10.0.0.0/8"})
	address, _ := echo(t)
	for ip, want := range map[string]Access{"10.1.2.3": Full, "::ffff:10.1.2.3": Full, "fd00::1": Full, "10.2.0.1": Monitor, "11.1.0.1": 0, "fd00::2": 0} {
		if got, err := guard.Admit(NewConn(from{dialRaw(t, address), ip}), false); got != want || (err == nil) != (want != 0) {
			t.Errorf("%s: got %v, %v", ip, got, err)
		}
	}
	for i, g := range []Guard{guard, withSecret("one"), guardWith(map[string]string{conf.MonitorNetworks.Key: "10.0.0.0/8"})} {
		if _, err := g.Bindable(t.Context(), "192.0.2.1"); (err == nil) != (i < 2) {
			t.Errorf("guard %d: %v", i, err)
		}
	}
}

// Rule A4. It covers each message that a later change adds, too.
func TestAMonitorCanStartNothing(t *testing.T) {
	var allowed []string
	for i, fields := 0, bodies().Fields(); i < fields.Len(); i++ {
		if body := (&Message{}).ProtoReflect().NewField(fields.Get(i)).Message().Interface(); Monitor.Allows(body) == nil {
			allowed = append(allowed, string(proto.MessageName(body).Name()))
		}
	}
	if got := strings.Join(allowed, " "); got != "GetStatus Watch Kill" || Monitor.Allows(&Kill{All: true}) == nil {
		t.Errorf("a monitor may send %s", got)
	}
	reason := "it failed" + LogIntro + "\n    private"
	status := &Status{
		Submissions:  []*Submission{{Reason: reason, Attempts: []*Attempt{{Reason: reason}}}},
		Applications: []*Application{{Reason: reason, Executors: []*Attempt{{Reason: reason}}}},
	}
	if Monitor.Censor(status); strings.Contains(status.String(), "private") || strings.Count(status.String(), "it failed") != 4 {
		t.Errorf("a monitor reads %v", status)
	}
}

func serve(t *testing.T, limit int, welcome error) string {
	listener, done := must(Guard{}.Listen(t.Context(), "127.0.0.1", 0)), make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		Accept(t.Context(), listener, limit, func(conn *Conn) {
			_ = Guard{}.ServeIf(conn, func(Access) error { return welcome }, func(s *Stream, _ Access) { _ = s.Send(must(s.Recv())) })
		})
	}()
	return listener.Addr().String()
}

// Rule B7.
func TestConnectionsAreLimited(t *testing.T) {
	address := serve(t, 1, nil)
	_, first := open(t, address)
	for tries := 1; ; tries++ { // One that is slow to speak is dropped with no reason.
		if _, err := (Guard{}).Dial(t.Context(), address); strings.Contains(fmt.Sprint(err), "limit of 1 connections") {
			break
		} else if err == nil || tries == 10 {
			t.Fatalf("got %v", err)
		}
	}
	wantEcho(t, first)
}

// Rule B9.
func TestAClientFindsTheLeader(t *testing.T) {
	silent := must(Guard{}.Listen(t.Context(), "127.0.0.1", 0))
	defer silent.Close()
	standby := serve(t, 9, &Refusal{Reason: "standing by", Retry: true})
	client := Client{Addresses: []string{silent.Addr().String(), "127.0.0.1:1", standby}}
	if _, err := client.Connect(t.Context()); !Temporary(err) || errors.Is(err, ErrNoMaster) || !strings.Contains(err.Error(), "standing by") {
		t.Errorf("with no leader: %v", err)
	}
	client.Addresses = append(client.Addresses, serve(t, 9, nil))
	if answer, err := Ask[*Notice](t.Context(), client, &Notice{Text: "hello"}); answer.GetText() != "hello" {
		t.Errorf("got %v, %v", answer, err)
	}
}

// FuzzServe gives a server any bytes, before and after a good handshake.
func FuzzServe(f *testing.F) {
	const hello, syn = Magic + "\x04\x08\x01\x10\x01", "\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x04"
	for _, seed := range []string{"", hello, hello + syn + "\x03\x82\x04\x00", "\x16\x03\x01\x00\x05hello"} {
		f.Add([]byte(seed))
	}
	guard := guardWith(map[string]string{conf.TrustedNetworks.Key: "10.0.0.0/8", conf.Secret.Key: "one"})
	f.Fuzz(func(_ *testing.T, data []byte) {
		_ = guard.Serve(NewConn(replay{from{ip: "10.0.0.1"}, bytes.NewReader(data)}), func(s *Stream) {
			for m, err := s.Recv(); err == nil; m, err = s.Recv() {
				wrap(m)
			}
		})
	})
}

// A replay is a connection that has some bytes to be read, and takes any.
type replay struct {
	from
	in io.Reader
}

func (r replay) Read(p []byte) (int, error)     { return r.in.Read(p) }
func (replay) Write(p []byte) (int, error)      { return len(p), nil }
func (replay) Close() error                     { return nil }
func (replay) SetDeadline(time.Time) error      { return nil }
func (replay) SetWriteDeadline(time.Time) error { return nil }
func (replay) LocalAddr() net.Addr              { return &net.TCPAddr{} }
