package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

// A Stream carries messages in order, in both directions. One goroutine may send while another
// receives.
type Stream struct {
	raw *yamux.Stream
	in  *bufio.Reader
}

func newStream(raw *yamux.Stream) *Stream { return &Stream{raw, bufio.NewReader(raw)} }

// Send sends any body of [Message], and waits for as long as the peer is slow to read this stream. If the
// connection itself stalls, it ends the session, since yamux cannot recover from that.
func (s *Stream) Send(body proto.Message) error {
	err := writeFrame(s.raw, nil, wrap(body))
	if errors.Is(err, yamux.ErrConnectionWriteTimeout) {
		s.raw.Session().Close()
	}
	return err
}

// writeFrame writes prefix and the frame in one piece.
func writeFrame(w io.Writer, prefix []byte, message proto.Message) error {
	size := proto.Size(message)
	frame := binary.AppendUvarint(append(make([]byte, 0, len(prefix)+binary.MaxVarintLen32+size), prefix...), uint64(size))
	frame, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, message)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

// Recv returns the body of the next message. A [Refusal] is returned as the error.
func (s *Stream) Recv() (proto.Message, error) {
	for {
		message := &Message{}
		if err := (protodelim.UnmarshalOptions{MaxSize: maxMessage}).UnmarshalFrom(s.in, message); err != nil {
			return nil, err
		}
		switch body := unwrap(message).(type) {
		case nil:
		case *Refusal:
			return nil, body
		default:
			return body, nil
		}
	}
}

// Close ends the stream in both directions, and wakes a waiting Recv.
func (s *Stream) Close() {
	_ = s.raw.SetReadDeadline(time.Unix(1, 0)) // yamux's Close ends only the sending half.
	s.raw.Close()
}
