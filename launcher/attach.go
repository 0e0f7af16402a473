package launcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
)

// An attachment is how a handle reaches a job that it did not start.
type attachment struct{ kill, leave func() }

// Attach returns a handle on a submission or an application of a Ferro cluster, whoever started it. Of the Launcher
// it uses the master, the settings, the environment and the outputs, which get all that the job has written. It
// needs no ferro program.
//
// The job does not depend on this handle: the end of ctx disconnects it.
func (l *Launcher) Attach(ctx context.Context, id string) (*Handle, error) {
	client, err := l.client()
	if err != nil {
		return nil, err
	}
	if _, err := protocol.Insist[*protocol.Status](ctx, client, func(error) {}, &protocol.GetStatus{Id: cmp.Or(id, " ")}); err != nil {
		return nil, err
	}
	client.Patience = protocol.Forever
	following, leave := context.WithCancel(ctx)
	h := newHandle()
	h.attachment = &attachment{leave: leave, kill: sync.OnceFunc(func() {
		go protocol.Insist[*protocol.KillAccepted](following, client, func(error) {}, &protocol.Kill{Id: id}) //nolint:errcheck // The handle's state shows the result.
	})}
	follower := protocol.Follower{
		Client: client, ID: id,
		Changed: func(status *protocol.Status) { h.advance(status.Progress()) },
		Noticed: func(notice *protocol.Notice) { h.update(func(info *Info) { info.Reason = notice.Text }) },
	}
	if l.Stdout != nil || l.Stderr != nil {
		follower.Stdout, follower.Stderr = cmp.Or(l.Stdout, io.Discard), cmp.Or(l.Stderr, io.Discard)
	}
	go func() {
		defer leave()
		status, err := follower.Follow(following)
		h.update(func(info *Info) {
			if following.Err() != nil {
				info.State, info.Reason = Lost, "the handle was disconnected"
			} else if err != nil {
				info.State, info.Reason = Lost, err.Error()
			} else {
				info.end(status.Outcome())
			}
		})
	}()
	return h, nil
}

func (info *Info) end(outcome *protocol.LaunchEnded) {
	switch info.ExitCode, info.Reason = int(outcome.ExitCode), outcome.Reason; {
	case outcome.Lost:
		info.State, info.ExitCode = Lost, -1
	case outcome.Killed:
		info.State = Killed
	case outcome.ExitCode != 0:
		info.State = Failed
	default:
		info.State = Finished
	}
}

// client finds the masters and the secret as submit would, but runs no spark-env.sh.
func (l *Launcher) client() (protocol.Client, error) {
	args, env := l.command()
	options, err := option.Parse(args)
	if err != nil {
		return protocol.Client{}, err
	}
	program, _ := exec.LookPath(cmp.Or(l.Binary, env["FERRO_BIN"], "ferro"))
	program, _ = filepath.EvalSymlinks(program)
	sources := conf.Sources{Env: env, Dir: findConfDir(env, env["SPARK_HOME"], program), Flags: slices.Concat(concealed(env), options.Settings)}
	if sources.PropertiesFile = options.Get(option.PropertiesFile); filepath.IsLocal(sources.PropertiesFile) {
		sources.PropertiesFile = filepath.Join(l.Dir, sources.PropertiesFile)
	}
	c, err := conf.Load(conf.Submit, sources)
	if err != nil {
		return protocol.Client{}, err
	} else if conf.MasterAddress.Get(c).Kind != conf.Standalone {
		return protocol.Client{}, errors.New("a handle attaches through a Ferro master: set Launcher.Master to its spark:// URL")
	}
	return protocol.NewClient(c, conf.MasterAddress.Get(c).Addresses)
}
