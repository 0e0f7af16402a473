package protocol

import (
	"errors"
	"io"
	"time"
)

// chunkSize is half of yamux's first window, so that one chunk can travel while another is read.
const chunkSize = 128 << 10

// SendAll sends all of r as Chunks, and then Ack. If r fails, it sends a Refusal in the Ack's place.
func (s *Stream) SendAll(r io.Reader) error {
	buffer := make([]byte, chunkSize)
	for {
		n, err := 0, error(nil)
		for n < len(buffer) && err == nil {
			var more int
			more, err = r.Read(buffer[n:])
			n += more
		}
		if err != nil && !errors.Is(err, io.EOF) {
			_ = s.Send(Refuse("%v", err))
			return err
		}
		if n > 0 {
			if err := s.Send(&Chunk{Data: buffer[:n]}); err != nil {
				return err
			}
		}
		if err != nil {
			return s.Send(&Ack{})
		}
	}
}

// Reader returns what the peer sends with SendAll. It gives io.EOF only after the Ack, and fails if the
// peer is silent for as long as patience.
func (s *Stream) Reader(patience time.Duration) io.Reader {
	return &chunkReader{stream: s, patience: patience}
}

type chunkReader struct {
	stream   *Stream
	patience time.Duration
	rest     []byte
	err      error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		silence := time.AfterFunc(r.patience, r.stream.Close)
		message, err := r.stream.Recv()
		silence.Stop()
		switch m := message.(type) {
		case *Chunk:
			r.rest = m.Data
		case *Ack:
			r.err = io.EOF
		default:
			r.err = errors.New("the transfer was cut short")
			if refusal, ok := errors.AsType[*Refusal](err); ok {
				r.err = refusal
			}
		}
	}
	if len(r.rest) == 0 {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
