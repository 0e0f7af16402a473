package protocol

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net"
	"slices"
	"sync"
	"syscall"
)

const (
	alpn = "ferro/1"
	// tlsFirstByte starts a TLS handshake.
	tlsFirstByte = 0x16
)

// keys are what A5 derives from a secret.
type keys struct{ config func() *tls.Config }

func newKeys(secret string) *keys {
	if secret == "" {
		return nil
	}
	return &keys{sync.OnceValue(func() *tls.Config {
		seed, _ := hkdf.Key(sha256.New, []byte(secret), nil, "ferro tls key 1", ed25519.SeedSize) // Only a bad length fails.
		key, template := ed25519.NewKeyFromSeed(seed), &x509.Certificate{SerialNumber: big.NewInt(1)}
		certificate, _ := x509.CreateCertificate(nil, template, template, key.Public(), key) // Nothing in it varies but the key.
		return &tls.Config{
			MinVersion: tls.VersionTLS13, NextProtos: []string{alpn}, SessionTicketsDisabled: true,
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
			// The key alone is checked, in place of names and authorities. TLS proves that the peer holds it.
			ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if len(state.PeerCertificates) == 0 || !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
					return Refuse("the two ends of the connection have different cluster secrets: give both the same")
				}
				return nil
			},
		}
	})}
}

// Decrypt returns what a connection carries, if it starts with TLS, and otherwise the connection itself. A native
// client proves the secret there. Any other gets certificate, which may be nil.
func (g Guard) Decrypt(conn *Conn, certificate *tls.Certificate) (*Conn, error) {
	if first, err := conn.FirstByte(); err != nil || first != tlsFirstByte || conn.Encrypted {
		return conn, err
	}
	native := false
	secure := tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		switch native = slices.Contains(hello.SupportedProtos, alpn); {
		case native && g.keys != nil:
			return g.keys.config(), nil
		case native:
			return nil, errors.New("it has a cluster secret, and this end has none")
		case certificate == nil:
			return nil, errors.New("it asked for TLS, and this end has no certificate: set spark.ssl.keyStore, or spark.ssl.certChain and spark.ssl.privateKey")
		}
		return &tls.Config{Certificates: []tls.Certificate{*certificate}}, nil
	}})
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	return conn.over(secure, native), nil
}

// encrypt is the client's side of A5.
func (g Guard) encrypt(conn *Conn) (*Conn, error) {
	secure := tls.Client(conn, g.keys.config())
	err := secure.Handshake()
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
		return nil, Refuse("this end has a cluster secret, and the other has none: give both the same")
	} else if notTLS || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, ErrNotFerro
	}
	return conn.over(secure, true), err
}
