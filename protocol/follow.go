package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
)

// A Follower follows a submission or an application to its end, through restarts of masters and workers.
type Follower struct {
	Client
	ID string
	// Changed is given each status, and Noticed each notice and each trouble. Either may be nil.
	Changed func(*Status)
	Noticed func(*Notice)
	// Stdout and Stderr get the output of its attempts, one after another. With no Stdout, none is read.
	Stdout, Stderr io.Writer
	// Only, if set, selects the attempts. Tail, if above 0, is how many bytes of each file's end to start with.
	Only func(*Attempt) bool
	Tail int64
}

func (f Follower) notice(notice *Notice) {
	if f.Noticed != nil {
		f.Noticed(notice)
	}
}

func (f Follower) trouble(err error) {
	f.notice(&Notice{Id: f.ID, Text: "still trying: " + err.Error()})
}

// Follow returns the final status, once all the output has been written.
func (f Follower) Follow(ctx context.Context) (last *Status, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var copying sync.WaitGroup
	previous, seen := make(chan struct{}), map[int32]bool{}
	close(previous)
	err = f.Persist(ctx, f.trouble, func(session *Session) error {
		stream, err := session.Request(&Watch{Id: f.ID})
		for last == nil || !last.Final() {
			var message any
			if err == nil {
				message, err = stream.Recv()
			}
			switch m := message.(type) {
			case *Notice:
				f.notice(m)
			case *Status:
				if last = m; f.Changed != nil {
					f.Changed(m)
				}
				for _, attempt := range f.readable(m, seen) {
					turn, done := previous, make(chan struct{})
					previous, seen[attempt.Id] = done, true
					copying.Go(func() {
						defer close(done)
						<-turn
						if err := f.copyLog(ctx, attempt, true); isLocal(err) {
							cancel(err)
						} else if err != nil && ctx.Err() == nil {
							f.notice(&Notice{Id: f.ID, Text: "its output is incomplete: " + err.Error()})
						}
					})
				}
			case nil:
				return err
			}
		}
		return nil
	})
	if err != nil {
		cancel(err)
	}
	copying.Wait()
	return last, context.Cause(ctx)
}

// readable returns the selected attempts that have a log, but for those seen.
func (f Follower) readable(status *Status, seen map[int32]bool) []*Attempt {
	return slices.DeleteFunc(slices.Clone(status.Attempts()), func(a *Attempt) bool {
		return f.Stdout == nil || seen[a.Id] || a.Folder == "" || f.Only != nil && !f.Only(a)
	})
}

// Read writes the output that there is so far, and returns the status.
func (f Follower) Read(ctx context.Context) (*Status, error) {
	status, err := Insist[*Status](ctx, f.Client, f.trouble, &GetStatus{Id: f.ID})
	if err != nil {
		return nil, err
	}
	for _, attempt := range f.readable(status, nil) {
		err = errors.Join(err, f.copyLog(ctx, attempt, false))
	}
	return status, err
}

// copyLog goes on from where it was, whenever a stream is cut.
func (f Follower) copyLog(ctx context.Context, attempt *Attempt, follow bool) error {
	request := &GetLog{Owner: attempt.Owner, Id: attempt.Id, StdoutOffset: -f.Tail, StderrOffset: -f.Tail, Follow: follow}
	exchange := func(session *Session) error {
		stream, err := session.Request(request)
		for err == nil {
			var message any
			switch message, err = stream.Recv(); m := message.(type) {
			case *Ack:
				return nil
			case *Chunk:
				out, offset := f.Stdout, &request.StdoutOffset
				if m.Stderr {
					out, offset = f.Stderr, &request.StderrOffset
				}
				if _, err := out.Write(m.Data); err != nil {
					return &fs.PathError{Op: "write", Path: "the output", Err: err}
				}
				*offset = m.Offset + int64(len(m.Data))
			}
		}
		return fmt.Errorf("cannot read the log of %v: %w", attempt.Key(), err)
	}
	if !follow {
		return f.Use(ctx, exchange)
	}
	f.Patience = Forever
	return f.Persist(ctx, func(error) {}, exchange)
}
