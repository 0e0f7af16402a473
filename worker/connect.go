package worker

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/internal/queue"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/worker/core"
)

// stayConnected keeps a stream open to some master until ctx ends. A refusal before the first
// registration is an error, since it is the operator's to fix. After that, the worker only retries.
func (w *Worker) stayConnected(ctx context.Context) error {
	var everRegistered bool
	var logged string
	for retries := protocol.Retries(); ; {
		began := time.Now()
		registered, err := w.serveMaster(ctx)
		if ctx.Err() != nil {
			return nil
		}
		refusal, _ := errors.AsType[*protocol.Refusal](err)
		switch {
		case registered:
			if everRegistered, logged, err = true, "", errors.New("the master has gone, or is not the latest leader"); time.Since(began) > time.Second {
				retries.Reset()
			}
		case refusal != nil && !refusal.Retry && !everRegistered:
			return err
		case !protocol.Unreachable(err):
			w.post(core.Leaderless{})
		}
		if err.Error() != logged {
			logged = err.Error()
			w.Log.Warn().Err(err).Msg("not registered, and retrying")
		}
		select {
		case <-time.After(retries.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

// serveMaster passes one stream's messages to the core, and returns why the stream ended.
func (w *Worker) serveMaster(ctx context.Context) (registered bool, err error) {
	session, err := w.client.Connect(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { session.Close() })()
	stream, err := session.Open()
	if err != nil {
		return false, err
	}
	// The worker's loop never waits for a master that has stopped reading.
	outbox := queue.New[proto.Message]()
	defer outbox.Close()
	go func() {
		for message := range outbox.All {
			if stream.Send(message) != nil {
				session.Close()
			}
		}
	}()
	w.post(connected{link{outbox, session}})
	defer w.post(core.Disconnected{})
	for {
		message, err := stream.Recv()
		if err != nil {
			return registered, err
		}
		_, accepted := message.(*protocol.WorkerRegistered)
		registered = registered || accepted
		w.post(core.Received{Message: message})
	}
}

// A link is the worker's end of a worker stream.
type link struct {
	outbox  *queue.Queue[proto.Message]
	session *protocol.Session
}

// connected is [core.Connected], with the link.
type connected struct{ link }
