package auth

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol/spark"
)

const secret = "example-secret"

var (
	modes    = []Mode{SASL, CTR1, CTR2, GCM1, GCM2}
	testKeys = newKeys(bytes.Repeat([]byte{7}, 32), nil, nil)
	hello    = request(7, []byte("an envelope and an object"))
)

func request(id int64, body []byte) spark.Frame {
	return spark.Frame{Kind: spark.Request, ID: id, Body: body}
}

// A script is a connection whose peer sends fixed bytes and then closes.
type script struct {
	net.Conn
	in   io.Reader
	sent bytes.Buffer
}

func play(data ...[]byte) *script { return &script{in: bytes.NewReader(slices.Concat(data...))} }

func (s *script) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.sent.Write(p) }

func frames(data []byte) (all []spark.Frame) {
	for in := bytes.NewReader(data); in.Len() > 0; {
		all = append(all, must(spark.ReadFrame(in, len(data))))
	}
	return all
}

// capture returns the first two frames that stock Spark processes sent one way.
func capture(release, direction string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", release, "sasl."+direction+".bin")))
}

func pipe(t *testing.T) (a, b net.Conn) {
	a, b = net.Pipe()
	return patient(t, a), patient(t, b)
}

func patient(t *testing.T, conn net.Conn) net.Conn {
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(h.Patience))
	return conn
}

func accept(conn net.Conn, secret string) (net.Conn, Mode, error) {
	first, err := spark.ReadFrame(conn, maxRequest)
	if err != nil {
		return nil, "", err
	}
	return Accept(conn, first, secret)
}

type outcome struct {
	mode Mode
	err  error
}

// echo accepts a connection and answers each request with its body, until the peer closes.
func echo(raw net.Conn, secret string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		defer raw.Close()
		conn, mode, err := accept(raw, secret)
		done <- outcome{mode, err}
		for err == nil {
			var frame spark.Frame
			if frame, err = spark.ReadFrame(conn, 1<<20); err == nil {
				err = answer(conn, frame, frame.Body)
			}
		}
	}()
	return done
}

func TestEveryModeCarriesFramesFromManyWriters(t *testing.T) {
	full := segmentSize - tagSize - sampleSize // the body that fills a segment
	sizes := []int{0, 1, 100, full - 1, full, full + 1, 2*full + sampleSize, 200_000}
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			near, far := pipe(t)
			accepted := echo(far, secret)
			conn := h.Must(Dial(near, secret, mode))(t)
			var writers sync.WaitGroup
			bodies := map[int64][]byte{}
			for id, size := range sizes {
				frame := request(int64(id), random(size))
				bodies[frame.ID] = frame.Body
				writers.Go(func() { _, _ = conn.Write(frame.Bytes()) })
			}
			for range sizes {
				if frame := h.Must(spark.ReadFrame(conn, 1<<20))(t); !bytes.Equal(frame.Body, bodies[frame.ID]) {
					t.Errorf("frame %d came back changed", frame.ID)
				}
			}
			writers.Wait()
			if got := <-accepted; got != (outcome{mode, nil}) {
				t.Errorf("accepted as %v", got)
			}
		})
	}
}

func TestARefusalGivesItsReasonToBothSides(t *testing.T) {
	for _, mode := range modes {
		for masters, reason := range map[string]error{"another-secret": errWrongSecret, "": errNoSecret} {
			near, far := pipe(t)
			accepted := echo(far, masters)
			_, err := Dial(near, secret, mode)
			if err == nil || !strings.Contains(err.Error(), "Ferro: "+reason.Error()) {
				t.Errorf("%s: Dial: %v", mode, err)
			}
			near.Close()
			if got := <-accepted; !errors.Is(got.err, reason) {
				t.Errorf("%s: Accept: %v", mode, got)
			}
		}
	}
}

func TestSASLCannotFollowAFailedKeyExchange(t *testing.T) {
	near, far := pipe(t)
	accepted := echo(far, secret)
	for _, try := range []struct {
		secret string
		mode   Mode
	}{{"another-secret", CTR1}, {secret, SASL}} {
		if _, err := Dial(near, try.secret, try.mode); err == nil || !strings.Contains(err.Error(), errWrongSecret.Error()) {
			t.Errorf("%s: %v", try.mode, err)
		}
	}
	if got := <-accepted; got.err == nil {
		t.Errorf("accepted as %s", got.mode)
	}
}

func TestSASLMatchesSparksBytes(t *testing.T) {
	for _, release := range h.Supported {
		requests, answers := frames(capture(release, "to-master")), frames(capture(release, "from-master"))
		nonces := directives(requests[1].Body)

		conn := play(requests[1].Bytes())
		err := acceptSASL(conn, requests[0], secret, nonces["nonce"])
		if err != nil || !bytes.Equal(conn.sent.Bytes(), capture(release, "from-master")) {
			t.Errorf("%s: accepting: %v, having sent %q", release, err, &conn.sent)
		}

		requests[0].ID, answers[0].ID, requests[1].ID, answers[1].ID = 1, 1, 2, 2
		conn = play(answers[0].Bytes(), answers[1].Bytes())
		err = dialSASL(conn, secret, nonces["cnonce"])
		if err != nil || !bytes.Equal(conn.sent.Bytes(), slices.Concat(requests[0].Bytes(), requests[1].Bytes())) {
			t.Errorf("%s: dialling: %v, having sent %q", release, err, &conn.sent)
		}
	}
}

// record returns what each side sent in a handshake and one request.
func record(t testing.TB, mode Mode) (dialler, acceptor []byte) {
	near, far := net.Pipe()
	defer near.Close()
	var sent, received bytes.Buffer
	echo(tap{far, &sent}, secret)
	conn := h.Must(Dial(tap{near, &received}, secret, mode))(t)
	h.Must(ask(conn, hello.ID, hello.Body))(t)
	return sent.Bytes(), received.Bytes()
}

// A tap keeps what is read through it.
type tap struct {
	net.Conn
	read *bytes.Buffer
}

func (t tap) Read(p []byte) (int, error) { return io.TeeReader(t.Conn, t.read).Read(p) }

func TestARecordingAdmitsNobodyAndShowsNoEncryptedFrame(t *testing.T) {
	for _, mode := range modes {
		dialler, acceptor := record(t, mode)
		if wire := slices.Concat(dialler, acceptor); bytes.Contains(wire, hello.Body) != (mode == SASL) {
			t.Errorf("%s: the wire carried %q", mode, wire)
		}
		for cut := range len(dialler) + 1 {
			if _, _, err := accept(play(dialler[:cut]), secret); err == nil {
				t.Errorf("%s: accepted %d recorded bytes", mode, cut)
			}
		}
		for cut := range len(acceptor) + 1 {
			if _, err := Dial(play(acceptor[:cut]), secret, mode); err == nil {
				t.Errorf("%s: dialled %d recorded bytes", mode, cut)
			}
		}
	}
}

func TestAChangedOfferIsRefused(t *testing.T) {
	dialler, _ := record(t, CTR1)
	first := h.Must(spark.ReadFrame(play(dialler), maxRequest))(t)
	for i := range first.Body {
		first.Body[i] ^= 1
		conn := play()
		if _, _, err := Accept(conn, first, secret); err == nil || frames(conn.sent.Bytes())[0].Kind != spark.Failure {
			t.Errorf("byte %d changed: %v", i, err)
		}
		first.Body[i] ^= 1
	}
}

func TestHandshakeFramesAreBounded(t *testing.T) {
	large := request(1, make([]byte, maxAnswer)).Bytes()
	_, _, accepting := Accept(play(large), request(1, pack(saslTag, nil)), secret)
	_, dialling := Dial(play(large), secret, CTR1)
	for _, err := range []error{accepting, dialling} {
		if err == nil || !strings.Contains(err.Error(), "the limit is") {
			t.Errorf("a large frame gave %v", err)
		}
	}
}

func TestDialNeedsASecretAndAKnownMode(t *testing.T) {
	for mode, secret := range map[Mode]string{SASL: "", "": secret, "ctr-v3": secret} {
		conn := play()
		if _, err := Dial(conn, secret, mode); err == nil || conn.sent.Len() > 0 {
			t.Errorf("mode %q: %v, having sent %q", mode, err, &conn.sent)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	f.Add(capture(h.Latest, "to-master"))
	for _, mode := range modes {
		dialler, acceptor := record(f, mode)
		f.Add(dialler)
		f.Add(acceptor)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, mode, err := accept(play(data), secret); err == nil {
			t.Errorf("accepted fixed bytes as %s", mode)
		}
		for _, mode := range []Mode{SASL, CTR1} {
			if _, err := Dial(play(data), secret, mode); err == nil {
				t.Errorf("dialled fixed bytes as %s", mode)
			}
		}
	})
}
