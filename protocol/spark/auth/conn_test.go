package auth

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// sealed returns what a dialler with testKeys sends for these writes.
func sealed(mode Mode, writes ...[]byte) []byte {
	wire := play()
	conn := encrypt(wire, wire, testKeys, mode)
	for _, data := range writes {
		must(conn.Write(data))
	}
	return wire.sent.Bytes()
}

// opened returns what an acceptor with testKeys reads.
func opened(mode Mode, wire []byte) ([]byte, error) {
	return io.ReadAll(encrypt(nil, play(wire), testKeys.reversed(), mode))
}

func TestTheModeShowsInEitherKindOfFirstFrame(t *testing.T) {
	for _, mode := range modes[1:] {
		for _, kind := range []spark.Kind{spark.Request, spark.OneWay} {
			first := spark.Frame{Kind: kind, Body: random(40_000)}.Bytes()
			wire := &script{in: iotest.OneByteReader(play(sealed(mode, first)))}
			conn, got, err := detect(wire, testKeys.reversed())
			if got != mode || !bytes.Equal(h.Must(io.ReadAll(conn))(t), first) {
				t.Errorf("%s, type %d: detected %q, %v", mode, kind, got, err)
			}
		}
	}
}

func TestClearTextCannotFollowAKeyExchange(t *testing.T) {
	if _, mode, err := detect(play(hello.Bytes()), testKeys); !errors.Is(err, errUnknownCipher) {
		t.Errorf("detected %q, %v", mode, err)
	}
}

func TestGCMNoticesEveryChangedOrMissingByte(t *testing.T) {
	for _, mode := range []Mode{GCM1, GCM2} {
		wire := sealed(mode, hello.Bytes())
		for i := range wire {
			if got, err := opened(mode, wire[:i]); len(got) > 0 || i > 0 && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s: cut at %d: read %q, %v", mode, i, got, err)
			}
			wire[i] ^= 1
			if got, err := opened(mode, wire); len(got) > 0 || err == nil {
				t.Errorf("%s: byte %d changed: read %q, %v", mode, i, got, err)
			}
			wire[i] ^= 1
		}
	}
}

func TestGCMNoticesSwappedSegments(t *testing.T) {
	wire, start := sealed(GCM2, make([]byte, 3*segmentSize)), gcmHeaderSize(testKeys.v2)
	segments := slices.Collect(slices.Chunk(wire[start:], segmentSize))
	wire = slices.Concat(wire[:start], segments[1], segments[0], segments[2], segments[3])
	if got, err := opened(GCM2, wire); len(got) > 0 || !errors.Is(err, errCorrupt) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestGCMReadsOneSegmentWhateverTheLength(t *testing.T) {
	start := gcmHeaderSize(testKeys.v2)
	for _, length := range []uint64{0, uint64(start), uint64(start + tagSize - 1), math.MaxInt32, math.MaxInt32 + 1, math.MaxUint64} {
		wire := sealed(GCM2, make([]byte, 3*segmentSize))
		binary.BigEndian.PutUint64(wire, length)
		in := bytes.NewReader(wire)
		if _, err := io.ReadAll(newGCMReader(testKeys.v2, in)); !errors.Is(err, errCorrupt) || len(wire)-in.Len() > start+segmentSize {
			t.Errorf("length %d: %v after %d bytes", length, err, len(wire)-in.Len())
		}
	}
}

func TestAReadSurvivesATimeout(t *testing.T) {
	for _, mode := range modes[1:] {
		wire := iotest.TimeoutReader(iotest.OneByteReader(play(sealed(mode, hello.Bytes()))))
		conn := encrypt(nil, wire, testKeys.reversed(), mode)
		before, err := io.ReadAll(conn)
		if after := h.Must(io.ReadAll(conn))(t); !errors.Is(err, iotest.ErrTimeout) || !bytes.Equal(append(before, after...), hello.Bytes()) {
			t.Errorf("%s: read %q, %v, then %q", mode, before, err, after)
		}
	}
}

func TestNoWriteFollowsAFailedOne(t *testing.T) {
	near, far := pipe(t)
	go func() { _, _ = io.Copy(io.Discard, far) }()
	conn := encrypt(near, near, testKeys, CTR1)
	for _, deadline := range []time.Time{time.Unix(1, 0), {}} {
		_ = conn.SetWriteDeadline(deadline)
		if _, err := conn.Write(hello.Bytes()); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("deadline %v: %v", deadline, err)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	for _, mode := range modes[1:] {
		f.Add(sealed(mode, hello.Bytes(), hello.Bytes()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if conn, mode, err := detect(play(data), testKeys.reversed()); err == nil {
			got, _ := io.ReadAll(conn)
			if mode.isGCM() && len(bytes.ReplaceAll(got, hello.Bytes(), nil)) > 0 {
				t.Errorf("%s: read %q, which was never sealed", mode, got)
			}
		}
		for _, mode := range modes[1:] {
			if got, err := opened(mode, sealed(mode, data)); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s: came back as %q, %v", mode, got, err)
			}
		}
	})
}
