package submit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/protocol"
)

const (
	// unreachableAfter is how long a master may be missing before the user is told.
	unreachableAfter = 3 * time.Second
	// reportTimeout bounds the wait for a master to take the outcome. A restart or a failover takes less.
	reportTimeout = 5 * time.Second
)

// watch keeps a launch stream open beside the driver, and shows the user the master's notices. Against
// an Apache master it quietly gives up. It calls stop if the master asks for that. The caller must call report
// once, with the outcome.
func watch(s *launcher.Submission, id string, masters protocol.Client, stop func(), console Console) (report func(*protocol.LaunchEnded)) {
	w := &watcher{masters: masters, stop: stop, console: console, impliedSecret: masters.Secret() != "" && !conf.Authenticate.IsSet(s.Conf)}
	tried := make(chan struct{})
	w.tried = sync.OnceFunc(func() { close(tried) })
	running, ended := context.WithCancel(context.Background())
	w.ended = running.Done()
	reporting, abandon := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.run(running, reporting, describe(running, s, id))
	}()
	if s.Kind == launcher.Executable { // Unlike a JVM, it could register and end before the master knows of its launch.
		select {
		case <-tried:
		case <-time.After(reportTimeout):
		}
	}
	return func(outcome *protocol.LaunchEnded) {
		w.outcome, outcome.Lost = outcome, s.IsGateway() // A gateway's exit code says nothing of the Python program's.
		ended()
		defer time.AfterFunc(reportTimeout, abandon).Stop()
		<-done
		abandon()
	}
}

func describe(ctx context.Context, s *launcher.Submission, id string) *protocol.WatchLaunch {
	launch := &protocol.WatchLaunch{Id: id, Python: s.Python(ctx)}
	if s.Spark != nil {
		launch.Spark, _ = s.Spark.Offer() // Without it, the master learns the release from a worker.
	}
	return launch
}

type watcher struct {
	masters protocol.Client
	stop    func()
	console Console
	ended   <-chan struct{}       // closed when the driver has
	outcome *protocol.LaunchEnded // set by then
	tried   func()                // called once the first try to open the stream has succeeded or failed

	impliedSecret bool // whether the driver will authenticate only because there is a secret
}

// run opens streams while the driver is running. After that it goes on only to give a master that it has reached
// before the outcome.
func (w *watcher) run(running, reporting context.Context, launch *protocol.WatchLaunch) {
	retries, since, told, trying := protocol.Retries(), time.Now(), false, running
	for trying.Err() == nil {
		session, err := w.masters.Connect(trying)
		if err != nil {
			w.tried()
		}
		switch {
		case err == nil:
			if w.follow(reporting, session, launch) {
				return
			}
			since, told, trying = time.Now(), false, reporting
		case errors.Is(err, protocol.ErrNotFerro) && trying == running:
			if w.impliedSecret {
				w.console.Say("the master is not Ferro's: %s", protocol.ApacheSecretHint)
			}
			return
		case !protocol.Temporary(err):
			return // The driver will speak for itself.
		case !told && running.Err() == nil && time.Since(since) > unreachableAfter:
			told = true
			w.console.notify(&protocol.Notice{Text: err.Error()})
		}
		select {
		case <-time.After(retries.NextBackOff()):
		case <-trying.Done():
		}
	}
}

// follow serves one launch stream, to its end. It reports whether there is no more to say.
func (w *watcher) follow(ctx context.Context, session *protocol.Session, launch *protocol.WatchLaunch) (done bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { session.Close() })
	stream, err := session.Request(launch)
	if err != nil {
		return false
	}
	go func() {
		select {
		case <-w.ended:
			_ = stream.Send(w.outcome) // If it is lost, the next stream takes it.
		case <-ctx.Done():
		}
	}()
	for {
		message, err := stream.Recv()
		w.tried()
		switch m := message.(type) {
		case *protocol.Notice:
			w.console.notify(m)
		case *protocol.StopLaunch:
			w.stop()
		case *protocol.Ack:
			return true
		case nil:
			return !protocol.Temporary(err) || ctx.Err() != nil
		}
	}
}
