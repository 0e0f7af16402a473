package auth

import (
	"bytes"
	"crypto/md5"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// The tokens of DIGEST-MD5 (RFC 2831), with the values that Spark fixes. The challenge offers
// auth-conf only so that a JVM which wants it says so, and can be told what to set instead.
const (
	realm     = "default"
	digestURI = "null/" + realm

	challengeFormat = `realm="` + realm + `",nonce="%s",qop="auth-conf,auth",charset=utf-8,` +
		`cipher="3des,rc4,des,rc4-56,rc4-40",algorithm=md5-sess`
	responseFormat = `charset=utf-8,username="%s",realm="` + realm + `",nonce="%s",nc=00000001,cnonce="%s",` +
		`digest-uri="` + digestURI + `",maxbuf=65536,response=%s,qop=auth`
)

func acceptSASL(conn io.ReadWriter, request spark.Frame, secret, nonce string) error {
	if _, err := unpack(request.Body, saslTag, 1); err != nil {
		return refuse(conn, request, err)
	}
	if err := answer(conn, request, fmt.Appendf(nil, challengeFormat, nonce)); err != nil {
		return err
	}
	request, err := spark.ReadFrame(conn, maxRequest)
	if err != nil {
		return err
	}
	fields, err := unpack(request.Body, saslTag, 1)
	if err != nil || request.Kind != spark.Request {
		return refuse(conn, request, errMalformed)
	}
	response := directives(fields[0])
	if response["qop"] != "auth" {
		return refuse(conn, request, errSASLEncryption)
	}
	dialler, acceptor := proofs(secret, nonce, response["cnonce"])
	if !equal(response["response"], dialler) {
		return refuse(conn, request, errWrongSecret)
	}
	return answer(conn, request, []byte("rspauth="+acceptor))
}

func dialSASL(conn io.ReadWriter, secret, cnonce string) error {
	token, err := ask(conn, 1, pack(saslTag, nil))
	if err != nil {
		return err
	}
	challenge := directives(token)
	if challenge["nonce"] == "" {
		return errMalformed
	}
	if !slices.Contains(strings.Split(challenge["qop"], ","), "auth") {
		return errSASLEncryption
	}
	dialler, acceptor := proofs(secret, challenge["nonce"], cnonce)
	response := fmt.Appendf(nil, responseFormat, credential(user), challenge["nonce"], cnonce, dialler)
	if token, err = ask(conn, 2, pack(saslTag, response)); err != nil {
		return err
	}
	if !equal(directives(token)["rspauth"], acceptor) {
		return errWrongSecret
	}
	return nil
}

// proofs returns the digest by which each side shows that it knows the secret.
func proofs(secret, nonce, cnonce string) (dialler, acceptor string) {
	login := md5.Sum(fmt.Appendf(nil, "%s:%s:%s", credential(user), realm, credential(secret)))
	session := md5.Sum(fmt.Appendf(nil, "%s:%s:%s", login[:], nonce, cnonce))
	proof := func(method string) string {
		target := md5.Sum([]byte(method + ":" + digestURI))
		return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%x:%s:00000001:%s:auth:%x", session, nonce, cnonce, target)))
	}
	return proof("AUTHENTICATE"), proof("")
}

// credential returns a name or a secret as Spark gives it to SASL: base64 in lines of 76 characters.
func credential(text string) []byte {
	encoded := base64.StdEncoding.AppendEncode(nil, []byte(text))
	return bytes.Join(slices.Collect(slices.Chunk(encoded, 76)), []byte("\n"))
}

var directive = lazy.Regexp(`([a-z-]+)=(?:"([^"\\]*)"|([^"\\,]*))`)

// directives returns a token's values by name. It takes no escapes, as no value of Spark's has one.
func directives(token []byte) map[string]string {
	values := map[string]string{}
	for _, match := range directive().FindAllStringSubmatch(string(token), -1) {
		values[match[1]] = match[2] + match[3]
	}
	return values
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
