package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"slices"
)

// keys are what one side has from a key exchange.
type keys struct {
	v1, v2          []byte // the AES key of each engine version
	writeIV, readIV []byte // for CTR
}

// newKeys returns the dialler's keys, given the shared value and each side's offer.
func newKeys(shared, dialler, acceptor []byte) keys {
	named := func(name string) []byte { return derive(shared, slices.Concat(dialler, acceptor), name, 16) }
	return keys{v1: shared, v2: named("derivedKey"), writeIV: named("outputIv"), readIV: named("inputIv")}
}

// reversed returns the other side's keys.
func (k keys) reversed() keys {
	k.writeIV, k.readIV = k.readIV, k.writeIV
	return k
}

func (k keys) of(mode Mode) []byte {
	if mode == CTR1 || mode == GCM1 {
		return k.v1
	}
	return k.v2
}

func derive(secret, salt []byte, info string, size int) []byte {
	return must(hkdf.Key(sha256.New, secret, salt, info, size))
}

func newAES(key []byte) cipher.Block { return must(aes.NewCipher(key)) }

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// must is for calls that fail only on a wrong size, where no peer chooses the size.
func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
