package auth

import (
	"bufio"
	"crypto/cipher"
	"io"
	"net"
	"sync"
)

// An encrypted connection reads and writes plain frames.
type encrypted struct {
	net.Conn
	plain *bufio.Reader

	mu     sync.Mutex // guards what follows, and keeps writes in the order of their sealing
	seal   func(frame []byte) []byte
	broken error // from a write, after which the peer could decrypt no other
}

// encrypt wraps conn, whose unread bytes come from in.
func encrypt(conn net.Conn, in io.Reader, k keys, mode Mode) *encrypted {
	key := k.of(mode)
	if mode.isGCM() {
		seal := func(frame []byte) []byte { return sealGCM(key, frame) }
		return &encrypted{Conn: conn, plain: bufio.NewReader(newGCMReader(key, in)), seal: seal}
	}
	reading, writing := cipher.NewCTR(newAES(key), k.readIV), cipher.NewCTR(newAES(key), k.writeIV)
	seal := func(frame []byte) []byte {
		sealed := make([]byte, len(frame))
		writing.XORKeyStream(sealed, frame)
		return sealed
	}
	return &encrypted{Conn: conn, plain: bufio.NewReader(cipher.StreamReader{S: reading, R: in}), seal: seal}
}

func (c *encrypted) Read(p []byte) (int, error) { return c.plain.Read(p) }

func (c *encrypted) Write(frame []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken == nil {
		_, c.broken = c.Conn.Write(c.seal(frame))
	}
	if c.broken != nil {
		return 0, c.broken
	}
	return len(frame), nil
}
