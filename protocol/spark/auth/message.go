package auth

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/ferro-launch/ferro/protocol/spark"
)

const (
	saslTag     = 0xEA
	exchangeTag = 0xFB

	// user is the name under which every RPC connection authenticates.
	user = "sparkSaslUser"

	// maxRequest and maxAnswer bound a frame of a handshake. An answer may be a JVM's stack trace.
	maxRequest = 4 << 10
	maxAnswer  = 32 << 10
)

// pack returns a message of a handshake: the tag, then the user and each field after its length.
func pack(tag byte, fields ...[]byte) []byte {
	message := []byte{tag}
	for _, field := range append([][]byte{[]byte(user)}, fields...) {
		message = append(binary.BigEndian.AppendUint32(message, uint32(len(field))), field...)
	}
	return message
}

// unpack returns the fields of a message that pack made from this tag and count of fields.
func unpack(message []byte, tag byte, count int) (fields [][]byte, err error) {
	if len(message) == 0 || message[0] != tag {
		return nil, errMalformed
	}
	for rest := message[1:]; len(rest) > 0; {
		if len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return nil, errMalformed
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		fields, rest = append(fields, rest[4:end]), rest[end:]
	}
	if len(fields) != 1+count || string(fields[0]) != user {
		return nil, errMalformed
	}
	return fields[1:], nil
}

// ask sends a request and returns the body of its response.
func ask(conn io.ReadWriter, id int64, message []byte) ([]byte, error) {
	if _, err := conn.Write(spark.Frame{Kind: spark.Request, ID: id, Body: message}.Bytes()); err != nil {
		return nil, err
	}
	frame, err := spark.ReadFrame(conn, maxAnswer)
	switch {
	case err != nil:
		return nil, err
	case frame.Kind == spark.Failure:
		return nil, fmt.Errorf("the peer refused the handshake: %.300q", frame.Body)
	case frame.Kind != spark.Response || frame.ID != id:
		return nil, errMalformed
	}
	return frame.Body, nil
}

func answer(conn io.Writer, request spark.Frame, body []byte) error {
	_, err := conn.Write(spark.Frame{Kind: spark.Response, ID: request.ID, Body: body}.Bytes())
	return err
}

// refuse fails a request, and returns the reason. A JVM hides why its key exchange failed and tries
// SASL, so that request is awaited and failed for the same reason.
func refuse(conn io.ReadWriter, request spark.Frame, reason error) error {
	failure := spark.Frame{Kind: spark.Failure, ID: request.ID, Body: []byte("Ferro: " + reason.Error())}
	if _, err := conn.Write(failure.Bytes()); err != nil || !request.IsAuthentication() || request.Body[0] != exchangeTag {
		return reason
	}
	if fallback, err := spark.ReadFrame(conn, maxRequest); err == nil {
		failure.ID = fallback.ID
		_, _ = conn.Write(failure.Bytes())
	}
	return reason
}
