package auth

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ferro-launch/ferro/protocol/spark"
)

// sampleSize covers a frame's header. No frame with an envelope and an object is shorter.
const sampleSize = 21

var errUnknownCipher = errors.New("the peer's first frame does not decrypt: " +
	"set spark.network.crypto.cipher to AES/CTR/NoPadding or AES/GCM/NoPadding")

// detect finds the mode in which the dialler's first bytes decrypt to a frame's header. That also
// proves that the dialler has the keys, which a recorded offer played again does not give.
func detect(conn net.Conn, k keys) (net.Conn, Mode, error) {
	sample := make([]byte, sampleSize)
	if _, err := io.ReadFull(conn, sample); err != nil {
		return nil, "", fmt.Errorf("waiting for the first encrypted frame: %w", err)
	}
	// A try at CTR reads only the sample. A try at GCM reads on, but the sample fits one key at most.
	for _, mode := range []Mode{CTR1, CTR2, GCM1, GCM2} {
		if mode.isGCM() && !startsGCM(k.of(mode), sample) {
			continue
		}
		c := encrypt(conn, io.MultiReader(bytes.NewReader(sample), conn), k, mode)
		header, err := c.plain.Peek(sampleSize)
		if err != nil {
			return nil, "", fmt.Errorf("reading the first encrypted frame: %w", err)
		}
		if startsFrame(header) {
			return c, mode, nil
		}
	}
	return nil, "", errUnknownCipher
}

// startsFrame reports whether a header is a dialler's, with lengths that agree. Random bytes pass
// once in 2^71 tries.
func startsFrame(header []byte) bool {
	empty := spark.Frame{Kind: spark.Kind(header[8])}
	size := len(empty.Bytes())
	return (empty.Kind == spark.Request || empty.Kind == spark.OneWay) &&
		binary.BigEndian.Uint64(header) == uint64(size)+uint64(binary.BigEndian.Uint32(header[size-4:]))
}
