// Package native is the master's front door for Ferro's own protocol.
package native

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/master/hub"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

// A Door joins streams to the core, the artifact store, or each other.
type Door struct {
	Guard     protocol.Guard
	Hub       *hub.Hub
	Artifacts artifact.Store
}

// Serve serves a connection until it ends.
func (d Door) Serve(conn *protocol.Conn) error {
	return d.Guard.ServeIf(conn, func(protocol.Access) error { return d.Hub.Leading() }, func(stream *protocol.Stream, access protocol.Access) {
		first, err := stream.Recv()
		if err != nil {
			return
		}
		if err = access.Allows(first); err == nil {
			err = d.serve(stream, access, first)
		}
		if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
			_ = stream.Send(refusal)
		}
	})
}

func (d Door) serve(stream *protocol.Stream, access protocol.Access, first proto.Message) error {
	var files []*protocol.Artifact
	switch m := first.(type) {
	case *protocol.PutArtifact, *protocol.GetArtifact:
		d.Artifacts.Serve(stream, first)
		return nil
	case *protocol.PutLog:
		d.Hub.PutLog(stream, m.Token)
		return nil
	case *protocol.GetLog:
		return d.sendLog(stream, access, m)
	case *protocol.Submit:
		files = m.Job.GetFiles()
	case *protocol.RegisterApplication:
		if m.Callback, files = nil, m.Command.GetFiles(); m.Command.GetProgram() != nil {
			files = append([]*protocol.Artifact{m.Command.Program}, files...)
		}
	}
	if err := d.Artifacts.Check(files...); err != nil {
		return err
	}
	link, err := d.Hub.Open(access, first)
	if err != nil {
		return err
	}
	var receiver sync.WaitGroup
	receiver.Go(func() {
		for {
			message, err := stream.Recv()
			if err != nil {
				link.Close()
				return
			}
			link.Send(message)
		}
	})
	for message := range link.Messages {
		if stream.Send(message) != nil {
			break
		}
	}
	stream.Close()
	receiver.Wait()
	return nil
}

func (d Door) sendLog(stream *protocol.Stream, access protocol.Access, request *protocol.GetLog) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		_, _ = stream.Recv() // The reader has no more to say, so this is its leaving.
	}()
	err := d.Hub.ReadLog(ctx, access, request, func(chunk *protocol.Chunk) error { return stream.Send(chunk) })
	if err == nil {
		err = stream.Send(&protocol.Ack{})
	}
	return err
}
