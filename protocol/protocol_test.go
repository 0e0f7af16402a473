package protocol

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/internal/golden"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// echo serves streams that repeat each message, and returns its address and what Serve returns.
func echo(t *testing.T) (string, <-chan error) { return guardedEcho(t, Guard{}) }

func guardedEcho(t *testing.T, guard Guard) (string, <-chan error) {
	listener, results := must(Guard{}.Listen(t.Context(), "localhost", 0)), make(chan error, 8)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				results <- guard.Serve(NewConn(conn), func(s *Stream) {
					for m, err := s.Recv(); err == nil && s.Send(m) == nil; {
						m, err = s.Recv()
					}
				})
			}()
		}
	}()
	return listener.Addr().String(), results
}

func dialRaw(t *testing.T, address string) *Conn {
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	return NewConn(conn)
}

func open(t *testing.T, address string) (*Session, *Stream) {
	session := must(Guard{}.Dial(t.Context(), address))
	t.Cleanup(func() { session.Close() })
	return session, must(session.Open())
}

func wantEcho(t *testing.T, s *Stream) {
	t.Helper()
	sent := &Notice{Text: "hello"}
	if err := s.Send(sent); err != nil {
		t.Fatal(err)
	}
	if got, err := s.Recv(); err != nil || !proto.Equal(got, sent) {
		t.Fatalf("got %v, %v", got, err)
	}
}

// Rule B1.
func TestGarbageCostsOnlyItsConnection(t *testing.T) {
	address, results := echo(t)
	_, stream := open(t, address)
	must(dialRaw(t, address).Write([]byte("GET / HTTP/1.1\r\n\r\n")))
	if err := <-results; !errors.Is(err, ErrNotFerro) {
		t.Errorf("got %v", err)
	}
	wantEcho(t, stream)
}

// Rule B2.
func TestVersionHandshake(t *testing.T) {
	address, _ := echo(t)
	for hello, want := range map[[2]uint32]*Welcome{
		{1, 9}: {Version: 1},
		{2, 9}: {Refusal: "the client speaks protocol versions 2 to 9, and the server 1 to 1: use the same release of Ferro for both"},
	} {
		conn, got := dialRaw(t, address), &Welcome{}
		if err := errors.Join(conn.greet(&Hello{MinVersion: hello[0], MaxVersion: hello[1]}), conn.readGreeting(got)); err != nil || !proto.Equal(got, want) {
			t.Errorf("%v: got %v, %v", hello, got, err)
		}
	}
}

// Rule B3. Neither body is ever sent.
func TestOversizedFramesAreRefusedUnread(t *testing.T) {
	address, results := echo(t)
	must(dialRaw(t, address).Write(binary.AppendUvarint([]byte(Magic), maxGreeting+1)))
	if err := <-results; err == nil || !strings.Contains(err.Error(), "1025") {
		t.Errorf("got %v", err)
	}
	_, stream := open(t, address)
	must(stream.raw.Write(binary.AppendUvarint(nil, maxMessage+1)))
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

// Rule B4.
func TestASilentClientIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		defer client.Close()
		start := time.Now()
		if err := (Guard{}).Serve(NewConn(server), nil); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

// Rule B5.
func TestALaterVersionsMessageIsIgnored(t *testing.T) {
	address, _ := echo(t)
	_, stream := open(t, address)
	unknown := protowire.AppendBytes(protowire.AppendTag(nil, 999, protowire.BytesType), []byte("new"))
	must(stream.raw.Write(protowire.AppendBytes(nil, unknown)))
	wantEcho(t, stream)
}

// Rule B6.
func TestStreamsAreLimited(t *testing.T) {
	address, _ := echo(t)
	session, first := open(t, address)
	for range 255 {
		wantEcho(t, must(session.Open()))
	}
	if _, err := must(session.Open()).Recv(); err == nil || !strings.Contains(err.Error(), "limit of 256 streams") {
		t.Errorf("got %v", err)
	}
	wantEcho(t, first)
}

// Rule A1.
func TestOnlyLoopbackIsBound(t *testing.T) {
	for _, host := range []string{"0.0.0.0", "::", "192.0.2.1", ""} {
		if listener, err := (Guard{}).Listen(t.Context(), host, 0); err == nil {
			listener.Close()
			t.Errorf("%q was bound", host)
		}
	}
}

// Rule A2. The kernel says that a closed socket is root's, so a root master must not believe it.
func TestAClosedPeerHasNoOwner(t *testing.T) {
	listener := must(Guard{}.Listen(t.Context(), "127.0.0.1", 0))
	defer listener.Close()
	client := dialRaw(t, listener.Addr().String())
	server := must(listener.Accept())
	defer server.Close()
	must(Guard{}.Admit(NewConn(server), false))
	must(Guard{}.Admit(client, false))
	if other, err := ownedBy(os.Geteuid()+1, endpoint(server.RemoteAddr()), endpoint(server.LocalAddr())); other || err != nil {
		t.Errorf("another user owns it: %v, %v", other, err)
	}
	client.Close()
	if _, err := (Guard{}).Admit(NewConn(server), false); err == nil {
		t.Error("a closed peer was admitted")
	}
}

func TestDialGivesUpWithItsContext(t *testing.T) {
	listener := must(Guard{}.Listen(t.Context(), "127.0.0.1", 0))
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		conn := must(listener.Accept())
		defer conn.Close()
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	}()
	if _, err := (Guard{}).Dial(ctx, listener.Addr().String()); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestVectors(t *testing.T) {
	var text strings.Builder
	text.WriteString("# Example bytes for SPEC.md. Each has a title, the message as JSON, and the bytes in hex.\n")
	for _, v := range []struct {
		title, prefix string
		message       proto.Message
	}{
		{"magic, frame(Hello)", Magic, &Hello{MinVersion: 1, MaxVersion: 1}},
		{"magic, frame(Welcome)", Magic, &Welcome{Version: 1}},
		{"magic, frame(Welcome)", Magic, &Welcome{Refusal: "no"}},
		{"frame(Message)", "", wrap(&GetStatus{})},
		{"frame(Message)", "", wrap(&Heartbeat{})},
		{"frame(Message)", "", wrap(Refuse("no"))},
		{"frame(Message)", "", wrap(&RegisterWorker{Id: "w", Host: "127.0.0.1", Cores: 2, MemoryMib: 4096, Sparks: []*Spark{{Version: "4.1.2", Uids: map[string]int64{"A": -2}}}})},
		{"frame(Message)", "", wrap(&Attempt{Owner: "app-20270102065251-0000", Id: 1, State: Attempt_EXITED, ExitCode: new(int32(0))})},
		{"frame(Message)", "", wrap(&Submit{Key: "k", Job: &Job{Arguments: []string{"true"}, Needs: &Needs{Driver: &Size{Cores: 1, MemoryMib: 64}}}})},
		{"frame(Message)", "", wrap(&LaunchEnded{ExitCode: 143, Killed: true})},
	} {
		var frame strings.Builder
		if err := writeFrame(&frame, []byte(v.prefix), v.message); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&text, "\n%s\n%s\n% x\n", v.title, strings.ReplaceAll(string(must(protojson.Marshal(v.message))), " ", ""), frame.String())
	}
	golden.Check(t, "testdata/vectors.txt", text.String())
}

func TestEveryRuleIsCitedByATest(t *testing.T) {
	var tests strings.Builder
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".scenario") {
			tests.Write(must(os.ReadFile(path)))
		}
		return err
	})
	rules := regexp.MustCompile(`\*\*([A-Z]\d+)\.\*\*`).FindAllStringSubmatch(string(must(os.ReadFile("SPEC.md"))), -1)
	if err != nil || len(rules) == 0 {
		t.Fatalf("%d rules, %v", len(rules), err)
	}
	for _, rule := range rules {
		if !regexp.MustCompile(`Rules? [\w, ]*\b` + rule[1] + `\b`).MatchString(tests.String()) {
			t.Errorf("no test cites %s", rule[1])
		}
	}
}
