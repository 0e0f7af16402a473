package auth

import (
	"bufio"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// Under GCM a frame travels as one message: a header, then sealed segments, all full but the last.
// The header has the message's whole length as an int64, a byte with the header's size without that
// length, a salt as long as the key, and a nonce prefix.
//
// Spark 3.5.5, 4.0.1 and 4.1.2 decrypt only the first message on a connection, whoever sends it.
const (
	lengthSize  = 8
	prefixSize  = 7
	tagSize     = 16
	segmentSize = 32 << 10 // with its tag
)

var errCorrupt = errors.New("an encrypted frame was damaged or forged")

func gcmHeaderSize(key []byte) int { return lengthSize + 1 + len(key) + prefixSize }

// startsGCM reports whether data, of more than lengthSize bytes, can start a message under key.
func startsGCM(key, data []byte) bool {
	length, size := binary.BigEndian.Uint64(data), gcmHeaderSize(key)
	return length >= uint64(size+tagSize) && length <= math.MaxInt32 && int(data[lengthSize]) == size-lengthSize
}

// A gcmMessage is the cipher of one message, and the position in it.
type gcmMessage struct {
	aead    cipher.AEAD
	prefix  []byte
	segment uint32 // the number of the next one
	left    int    // bytes still to come
}

func newGCMMessage(key, header []byte) gcmMessage {
	length, salt, prefix := header[:lengthSize], header[lengthSize+1:][:len(key)], header[len(header)-prefixSize:]
	return gcmMessage{
		aead:   must(cipher.NewGCM(newAES(derive(key, salt, string(length), len(key))))),
		prefix: slices.Clone(prefix),
		left:   int(binary.BigEndian.Uint64(length)) - len(header),
	}
}

// nextSize returns the sealed size of the next segment.
func (m *gcmMessage) nextSize() int { return min(m.left, segmentSize) }

// advance passes the next segment, and returns its nonce.
func (m *gcmMessage) advance() []byte {
	nonce := binary.BigEndian.AppendUint32(slices.Clone(m.prefix), m.segment)
	m.segment++
	if m.left -= m.nextSize(); m.left == 0 {
		return append(nonce, 1)
	}
	return append(nonce, 0)
}

func sealGCM(key, frame []byte) []byte {
	segments := 1 + max(len(frame)-1, 0)/(segmentSize-tagSize)
	length := gcmHeaderSize(key) + len(frame) + segments*tagSize
	out := binary.BigEndian.AppendUint64(make([]byte, 0, length), uint64(length))
	out = append(append(out, byte(gcmHeaderSize(key)-lengthSize)), random(len(key)+prefixSize)...)
	for message := newGCMMessage(key, out); message.left > 0; {
		size := message.nextSize() - tagSize
		out, frame = message.aead.Seal(out, message.advance(), frame[:size], nil), frame[size:]
	}
	return out
}

// A gcmReader holds one segment at a time, whatever length a message claims, and gives out no byte
// before checking its tag. It survives a timeout, but nothing follows a corrupt message.
type gcmReader struct {
	key     []byte
	in      *bufio.Reader
	message gcmMessage
	plain   []byte // opened and not yet read
}

func newGCMReader(key []byte, in io.Reader) *gcmReader {
	return &gcmReader{key: key, in: bufio.NewReaderSize(in, segmentSize)}
}

func (r *gcmReader) Read(p []byte) (int, error) {
	for len(r.plain) == 0 {
		step := r.readSegment
		if r.message.left == 0 {
			step = r.readHeader
		}
		if err := step(); err != nil {
			if errors.Is(err, io.EOF) && r.message.left+r.in.Buffered() > 0 {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
	}
	n := copy(p, r.plain)
	r.plain = r.plain[n:]
	return n, nil
}

func (r *gcmReader) readHeader() error {
	header, err := r.in.Peek(gcmHeaderSize(r.key))
	if err != nil {
		return err
	}
	if !startsGCM(r.key, header) {
		return errCorrupt
	}
	r.message = newGCMMessage(r.key, header)
	_, err = r.in.Discard(len(header))
	return err
}

func (r *gcmReader) readSegment() error {
	sealed, err := r.in.Peek(r.message.nextSize())
	if err != nil {
		return err
	}
	after := r.message
	plain, err := after.aead.Open(nil, after.advance(), sealed, nil)
	if err != nil {
		return errCorrupt
	}
	r.message, r.plain = after, plain
	_, err = r.in.Discard(len(sealed))
	return err
}
