package auth

import (
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/rand"
	"io"
	"slices"

	"github.com/ferro-launch/ferro/protocol/spark"
)

// In the key exchange each side sends one offer: a fresh X25519 public key, sealed under the secret.
// The acceptor's is bound to the dialler's.

func acceptExchange(conn io.ReadWriter, request spark.Frame, secret string) (keys, error) {
	private := must(ecdh.X25519().GenerateKey(rand.Reader))
	shared, err := agree(private, secret, request.Body, nil)
	if err != nil {
		return keys{}, refuse(conn, request, err)
	}
	ours := offer(private, secret, request.Body)
	return newKeys(shared, request.Body, ours).reversed(), answer(conn, request, ours)
}

func dialExchange(conn io.ReadWriter, secret string) (keys, error) {
	private := must(ecdh.X25519().GenerateKey(rand.Reader))
	ours := offer(private, secret, nil)
	theirs, err := ask(conn, 1, ours)
	if err != nil {
		return keys{}, err
	}
	shared, err := agree(private, secret, theirs, ours)
	if err != nil {
		return keys{}, err
	}
	return newKeys(shared, ours, theirs), nil
}

// offer returns the message that follows earlier, which is nil for the first.
func offer(private *ecdh.PrivateKey, secret string, earlier []byte) []byte {
	salt := random(16)
	aead, context := offerCipher(secret, salt, earlier)
	return pack(exchangeTag, salt, aead.Seal(nil, nil, private.PublicKey().Bytes(), context))
}

// agree opens the peer's offer, and returns the value that the two keys share.
func agree(private *ecdh.PrivateKey, secret string, theirs, earlier []byte) ([]byte, error) {
	fields, err := unpack(theirs, exchangeTag, 2)
	if err != nil {
		return nil, err
	}
	aead, context := offerCipher(secret, fields[0], earlier)
	opened, err := aead.Open(nil, nil, fields[1], context)
	if err != nil {
		return nil, errWrongSecret
	}
	public, err := ecdh.X25519().NewPublicKey(opened)
	if err != nil {
		return nil, errMalformed
	}
	shared, err := private.ECDH(public)
	if err != nil {
		return nil, errMalformed
	}
	return shared, nil
}

func offerCipher(secret string, salt, earlier []byte) (aead cipher.AEAD, context []byte) {
	context = slices.Concat([]byte(user), salt, earlier)
	return must(cipher.NewGCMWithRandomNonce(newAES(derive([]byte(secret), salt, string(context), 16)))), context
}
