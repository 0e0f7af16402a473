// Package backend is the LauncherBackend: the side of a handle stream that submit and Go drivers hold. The
// stream is defined in protocol/SPEC.md.
package backend

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
)

// The variables by which a Launcher is found.
const (
	EnvAddress      = "FERRO_LAUNCHER_ADDRESS"
	EnvSubmitSecret = "_FERRO_SUBMIT_SECRET"
	EnvDriverSecret = "_SPARK_LAUNCHER_SECRET"
	EnvPort         = "_SPARK_LAUNCHER_PORT"
)

// A Backend is a stream to a handle. It is safe for concurrent use, and a nil one does nothing.
type Backend struct {
	session *protocol.Session
	sending sync.Mutex
	stream  *protocol.Stream
}

// Join opens a stream to the handle that has this secret.
func Join(ctx context.Context, address, secret string) (*Backend, error) {
	session, err := protocol.Guard{}.Dial(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the program that launched this job: %w", err)
	}
	defer time.AfterFunc(protocol.HandshakeTimeout, func() { session.Close() }).Stop()
	stream, err := session.Request(&protocol.JoinHandle{Secret: secret})
	if err == nil {
		_, err = stream.Recv()
	}
	if err != nil {
		session.Close()
		return nil, fmt.Errorf("the program that launched this job does not know it: %w", err)
	}
	return &Backend{session: session, stream: stream}, nil
}

// JoinAsDriver returns the stream to this process's handle, or nil if it has none, or the handle has let go.
func JoinAsDriver(ctx context.Context) *Backend {
	if os.Getenv(EnvAddress) == "" {
		return nil
	}
	b, _ := Join(ctx, os.Getenv(EnvAddress), os.Getenv(EnvDriverSecret))
	return b
}

// Send tells the handle something, if it is still there.
func (b *Backend) Send(message proto.Message) {
	if b != nil {
		b.sending.Lock()
		defer b.sending.Unlock()
		_ = b.stream.Send(message)
	}
}

// Report sends a state, and the application's id if that is known.
func (b *Backend) Report(state protocol.LaunchChanged_State, appID string) {
	b.Send(&protocol.LaunchChanged{State: state, AppId: appID})
}

// Recv returns the handle's next order, or nil when the stream has ended.
func (b *Backend) Recv() proto.Message {
	message, _ := b.stream.Recv()
	return message
}

// Close ends the stream.
func (b *Backend) Close() error {
	if b == nil {
		return nil
	}
	return b.session.Close()
}
