// Package auth authenticates and encrypts a Spark RPC connection, from either side.
//
// Both sides prove that they know the secret. What follows is only as safe as Spark's protocol
// makes it: SASL protects nothing after the handshake, CTR hides frames but does not notice a change
// to them, and GCM notices a changed frame but not one that is repeated, dropped or sent back.
//
// The caller sets the connection's deadlines, and closes it after an error. One goroutine may read
// a returned connection while several write to it, a whole frame in each Write.
package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"

	"github.com/ferro-launch/ferro/protocol/spark"
)

// A Mode is the way in which a JVM's settings make it connect. The values are stable, to be stored.
type Mode string

// All modes but SASL come from spark.network.crypto.enabled, and are named for
// spark.network.crypto.cipher and spark.network.crypto.authEngineVersion.
const (
	SASL Mode = "sasl"   // DIGEST-MD5, then clear text
	CTR1 Mode = "ctr-v1" // Spark's default encryption
	CTR2 Mode = "ctr-v2"
	GCM1 Mode = "gcm-v1"
	GCM2 Mode = "gcm-v2"
)

func (m Mode) isGCM() bool { return m == GCM1 || m == GCM2 }

// Reasons for a refusal, worded for the JVM's log.
var (
	errNoSecret    = errors.New("this master has no secret: set spark.authenticate=false, or give the master spark.authenticate.secret")
	errWrongSecret = errors.New("the secrets differ: give the application and the master the same spark.authenticate.secret")
	errMalformed   = errors.New("the handshake is not that of a supported Spark: use Spark 3.5 or later")

	errSASLEncryption = errors.New("SASL's own ciphers are not supported: set spark.network.crypto.enabled=true " +
		"in place of spark.authenticate.enableSaslEncryption and spark.network.sasl.serverAlwaysEncrypt")
)

// Accept answers the handshake that a peer began with first, and returns the connection for plain
// frames. It tells the peer why it refuses one. A peer that asks for encryption gets it or nothing,
// and Accept waits for the start of its first encrypted frame, which is all that shows the mode.
func Accept(conn net.Conn, first spark.Frame, secret string) (net.Conn, Mode, error) {
	switch {
	case !first.IsAuthentication():
		return nil, "", refuse(conn, first, errMalformed)
	case secret == "":
		return nil, "", refuse(conn, first, errNoSecret)
	case first.Body[0] == saslTag:
		if err := acceptSASL(conn, first, secret, rand.Text()); err != nil {
			return nil, "", err
		}
		return conn, SASL, nil
	}
	keys, err := acceptExchange(conn, first, secret)
	if err != nil {
		return nil, "", err
	}
	return detect(conn, keys)
}

// Dial opens a handshake, and returns the connection for plain frames. It never falls back to
// another mode. A JVM set to another cipher or version fails only when it reads the first frame.
func Dial(conn net.Conn, secret string, mode Mode) (net.Conn, error) {
	if secret == "" {
		return nil, errNoSecret
	}
	switch mode {
	case SASL:
		if err := dialSASL(conn, secret, rand.Text()); err != nil {
			return nil, err
		}
		return conn, nil
	case CTR1, CTR2, GCM1, GCM2:
		keys, err := dialExchange(conn, secret)
		if err != nil {
			return nil, err
		}
		return encrypt(conn, conn, keys, mode), nil
	}
	return nil, fmt.Errorf("unknown mode of authentication %q", mode)
}
