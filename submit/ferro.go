package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// A ferroCluster is asked in the native protocol.
type ferroCluster struct {
	client  protocol.Client
	s       *launcher.Submission
	console Console
	known   bool // whether a master has answered as Ferro's do

	job   *protocol.Job
	files []artifact.File
	unfit error // why there is no job
}

// errApache means that the master is not Ferro's.
var errApache = errors.New("it is an Apache master")

// persist is [protocol.Client.Persist], once it has seen that the masters are not Apache's.
func (c *ferroCluster) persist(ctx context.Context, exchange func(*protocol.Session) error) error {
	if !c.known {
		err := c.client.Use(ctx, func(session *protocol.Session) error {
			c.known, c.client.Patience = true, protocol.Forever
			return exchange(session)
		})
		if errors.Is(err, protocol.ErrNotFerro) && isApache(ctx, c.client.Addresses) {
			return errApache
		} else if !protocol.Temporary(err) {
			return err
		}
	}
	err := c.client.Persist(ctx, func(err error) { c.console.Say("still trying: %v", err) }, exchange)
	c.known = c.known || err == nil
	return err
}

func (c *ferroCluster) submit(ctx context.Context) (id string, err error) {
	if c.unfit != nil { // An Apache master is sent no files, so it may find that the workers have them.
		if err := c.client.Use(ctx, func(*protocol.Session) error { return nil }); errors.Is(err, protocol.ErrNotFerro) {
			return "", errApache
		}
		return "", c.unfit
	}
	request := &protocol.Submit{Key: cmp.Or(c.s.Options.Get(option.SubmissionKey), rand.Text()), Job: c.job}
	// Once the request may have been taken, only its answer ends the trying.
	trying, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	commit, committed := context.AfterFunc(ctx, func() { giveUp(context.Cause(ctx)) }), false
	err = c.persist(trying, func(session *protocol.Session) error {
		for _, file := range c.files {
			if err := file.Upload(session, func() io.Writer { return c.console.progress(file) }); err != nil {
				return err
			}
		}
		if committed = committed || commit(); !committed {
			return context.Cause(ctx)
		}
		status, err := protocol.Exchange[*protocol.Status](session, request)
		if err == nil {
			id = status.Submissions[0].Id
		}
		return err
	})
	c.client.Patience = protocol.Forever
	return id, err
}

// progress returns a bar for an upload, which shows only on a terminal, and goes when it is full.
func (c Console) progress(file artifact.File) io.Writer {
	if !term.IsTerminal(int(c.Stderr.Fd())) || file.Size == 0 {
		return io.Discard
	}
	return progressbar.NewOptions64(file.Size, progressbar.OptionSetWriter(c.Stderr), progressbar.OptionSetDescription("uploading "+quote(file.Name)),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(20))
}

// ask returns no answer and no error for an id that the master does not know.
func ask[Answer proto.Message](ctx context.Context, c *ferroCluster, request proto.Message) (answer Answer, err error) {
	err = c.persist(ctx, func(session *protocol.Session) (err error) {
		if answer, err = protocol.Exchange[Answer](session, request); !protocol.Temporary(err) {
			return nil
		}
		return err
	})
	return answer, err
}

func (c *ferroCluster) status(ctx context.Context, id string) (spark.Reply, error) {
	status, err := ask[*protocol.Status](ctx, c, &protocol.GetStatus{Id: cmp.Or(id, " ")})
	return protocol.StatusReply(id, status), err
}

func (c *ferroCluster) kill(ctx context.Context, id string) (spark.Reply, error) {
	accepted, err := ask[*protocol.KillAccepted](ctx, c, &protocol.Kill{Id: id})
	return protocol.KillReply(id, accepted), err
}

func (c *ferroCluster) follow(ctx context.Context, id string) (*protocol.LaunchEnded, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The master keeps the timeout. But if it or the worker is away, that is no reason to wait for ever.
	limit := protocol.Forever
	if c.s.Timeout > 0 {
		limit = max(c.s.Timeout, c.s.Timeout+conf.StopGrace.Get(c.s.Conf)+conf.ConnectTimeout.Get(c.s.Conf))
	}
	overdue := time.AfterFunc(limit, func() { cancel(errTimeout) })
	defer overdue.Stop()
	follower := protocol.Follower{Client: c.client, ID: id, Noticed: c.console.notify, Stdout: c.console.Stdout, Stderr: c.console.Stderr}
	follower.Changed = func(status *protocol.Status) {
		if status.Final() { // Its output may take any time.
			overdue.Stop()
		}
		if h := c.console.handle; h != nil {
			h.backend.Send(status.Progress())
		}
	}
	status, err := follower.Follow(ctx)
	if errors.Is(err, errTimeout) {
		return &protocol.LaunchEnded{
			ExitCode: protocol.TimedOut, Lost: true,
			Reason: "its --timeout has passed, and the master has not said that it ended: `ferro wait " + id + "` gives its outcome",
		}, nil
	} else if err != nil {
		return nil, err
	}
	return status.Outcome(), nil
}
