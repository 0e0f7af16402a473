package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

var logFiles = [2]string{"stdout", "stderr"}

const (
	logChunk = 128 << 10
	// A log that is followed is looked at often while it grows, and less as it rests.
	firstLogPoll = 2 * time.Millisecond
	lastLogPoll  = 100 * time.Millisecond
)

// sendLog answers a request on a connection of its own (Q3). ended is closed when the attempt can write no more.
func (w *Worker) sendLog(request *protocol.GetLog, ended <-chan struct{}) {
	_ = w.client.Use(w.lifetime, func(session *protocol.Session) error { // If it fails, the reader asks again.
		stream, err := session.Request(&protocol.PutLog{Token: request.Token})
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(w.lifetime)
		defer cancel()
		go func() {
			defer cancel()
			_, _ = stream.Recv() // The master has no more to say, so this is its leaving.
		}()
		err = w.copyLog(ctx, stream, request, ended)
		if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
			err = stream.Send(refusal)
		}
		if err == nil {
			<-ctx.Done() // Closing first could discard what has not been read.
		}
		return err
	})
}

func (w *Worker) copyLog(ctx context.Context, stream *protocol.Stream, request *protocol.GetLog, ended <-chan struct{}) (err error) {
	var files [2]*os.File
	offsets, limits := [2]int64{request.StdoutOffset, request.StderrOffset}, [2]int64{}
	for i, name := range logFiles {
		if err = artifact.CheckName(request.Owner); err == nil {
			files[i], err = os.Open(filepath.Join(w.folder.of(protocol.Key{Owner: request.Owner, ID: request.Id}), name))
		}
		if err != nil {
			return protocol.Refuse("%s no longer has that log: see spark.worker.cleanup.* for how long it keeps them", w.id)
		}
		defer files[i].Close()
		if limits[i], _ = files[i].Seek(0, io.SeekEnd); offsets[i] < 0 {
			offsets[i] = max(0, limits[i]+offsets[i])
		}
	}
	buffer, spoke := make([]byte, logChunk), time.Now()
	for pause, last := firstLogPoll, !request.Follow; ; {
		sent := false
		for i, file := range files {
			if n, _ := file.ReadAt(buffer, offsets[i]); n > 0 && (request.Follow || offsets[i] < limits[i]) {
				if err := stream.Send(&protocol.Chunk{Data: buffer[:n], Stderr: i == 1, Offset: offsets[i]}); err != nil {
					return err
				}
				offsets[i], sent = offsets[i]+int64(n), true
			}
		}
		if sent {
			pause, spoke = firstLogPoll, time.Now()
			continue
		} else if last {
			return stream.Send(&protocol.Ack{})
		} else if time.Since(spoke) > protocol.LogHeartbeat/2 {
			spoke, _ = time.Now(), stream.Send(&protocol.Heartbeat{})
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ended:
			last = true
		case <-time.After(pause):
			pause = min(2*pause, lastLogPoll)
		}
	}
}

// onStdout matches the failures that are told there: a JVM that cannot start, and a Python driver's.
var onStdout = lazy.Regexp(`Error occurred during initialization|Could not create the Java Virtual Machine|(?m)^Traceback |^ +File ".*", line \d`)

// lastWords returns the end of an attempt's stderr, to follow a sentence.
func lastWords(folder string, redactor conf.Redactor) string {
	lines := tail(filepath.Join(folder, "stderr"))
	if stdout := tail(filepath.Join(folder, "stdout")); onStdout().MatchString(strings.Join(slices.Concat(lines, stdout), "\n")) {
		lines = append(lines, stdout...)
	}
	return launcher.Quote(lines, redactor)
}

// tail returns a file's last lines, without the stack frames that would crowd out the causes.
func tail(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-launcher.TailBytes, io.SeekEnd) // It fails, and stays at the start, if the file is shorter.
	data, _ := io.ReadAll(io.LimitReader(file, launcher.TailBytes))
	return launcher.LastLines(data)
}
