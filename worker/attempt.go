package worker

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/launcher/startup"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
	"github.com/ferro-launch/ferro/worker/core"
)

// A plan is how an attempt runs.
type plan struct {
	spec    shim.Spec
	unbuilt *startup.Entry   // the start-up cache that it lacks, or nil
	python  *protocol.Python // a driver's
}

// runAttempt starts an attempt in its own folder, and follows it. The end of stopped stops it.
func (w *Worker) runAttempt(stopped context.Context, start *protocol.StartAttempt) {
	attempt := start.Attempt
	attempt.ServesShuffle = start.Command != nil && start.Command.Program == nil && conf.ShuffleService.Get(w.Site.Conf)
	process, p, err := w.start(stopped, start)
	update := &protocol.Attempt{Owner: attempt.Owner, Id: attempt.Id, State: protocol.Attempt_FAILED}
	if err != nil {
		for _, path := range p.spec.Remove {
			_ = os.RemoveAll(path)
		}
		if update.Reason = "it could not start: " + strings.ToValidUTF8(err.Error(), "?"); stopped.Err() != nil {
			update.State, update.Reason = protocol.Attempt_RETURNED, "it was stopped before it started"
		}
		w.logFor(attempt.Key()).Warn().Msg(update.Reason)
		w.post(core.Advanced{Attempt: update})
		return
	}
	update.State, update.Folder, update.Python, update.ServesShuffle = protocol.Attempt_RUNNING, p.spec.Dir, p.python, attempt.ServesShuffle
	w.post(core.Advanced{Attempt: update})

	var checking sync.WaitGroup
	defer checking.Wait()
	if start.Python != nil {
		checking.Go(func() {
			if problem := pythonProblem(stopped, w.Site.Env.With(start.Command.GetEnvironment()), start.Python); problem != "" {
				w.post(core.Noticed{Notice: &protocol.Notice{Id: attempt.Owner, Text: fmt.Sprintf("on %s, %s", attempt.WorkerId, problem)}})
			}
		})
	}
	if w.follow(stopped, attempt.Key(), process) && p.unbuilt != nil && w.BuildsCache {
		p.unbuilt.StartBuilder(w.Site.Env, conf.StartupCacheSize.Get(w.Site.Conf))
	}
}

func (w *Worker) start(ctx context.Context, start *protocol.StartAttempt) (*shim.Process, plan, error) {
	attempt, key := start.Attempt, start.Attempt.Key()
	if err := artifact.CheckName(key.Owner); err != nil {
		return nil, plan{}, err
	}
	w.removal.RLock()
	err := w.folder.add(attempt)
	w.removal.RUnlock()
	if err != nil {
		return nil, plan{}, fmt.Errorf("%w: check the worker's disk", err)
	}
	dir, prepare := w.folder.of(key), w.planExecutor
	env := w.jobEnv().With(resource.Env(attempt.Resources))
	logPrefix := "SPARK_LOG_URL_"
	if start.Job != nil {
		prepare, logPrefix = w.planDriver, "SPARK_DRIVER_LOG_URL_"
	}
	for _, name := range logFiles {
		env[logPrefix+strings.ToUpper(name)] = w.logURL(key, name)
	}
	made, err := w.placeFiles(ctx, append(start.Job.GetFiles(), start.Command.GetFiles()...), dir)
	var p plan
	if err == nil {
		p, err = prepare(ctx, start, dir, env)
	}
	p.spec.Dir, p.spec.Remove = dir, append(p.spec.Remove, made...)
	if w.Kind != Temporary {
		p.spec.Record = w.folder.shim(key)
	}
	if w.Kind == Durable {
		p.spec.Lease = shim.Lease{Path: w.folder.lease(attempt.Supervised), Length: time.Duration(attempt.LeaseMs) * time.Millisecond, Strict: attempt.Supervised}
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, p, err
	}
	process, err := startLogged(p.spec, os.O_APPEND)
	return process, p, err
}

// logURL returns where Spark's pages link to for an attempt's log. Any master serves it, but for an embedded one.
func (w *Worker) logURL(key protocol.Key, name string) string {
	if w.Pages == nil {
		return (&url.URL{Scheme: "file", Path: filepath.Join(w.folder.of(key), name)}).String()
	}
	return (&url.URL{Scheme: "http", Host: w.Masters[0], Path: fmt.Sprintf("/logs/%v/%s", key, name)}).String()
}

// logFor returns the log, with an attempt's fields as the master writes them.
func (w *Worker) logFor(key protocol.Key) *zerolog.Logger {
	return new(w.Log.With().Str("id", key.Owner).Int32("attempt", key.ID).Logger())
}

// jobEnv returns the variables by which every job takes the worker's address and its secrets.
func (w *Worker) jobEnv() conf.Env {
	c := w.Site.Conf
	env := conf.Env{"SPARK_LOCAL_IP": w.bindHost, "SPARK_LOCAL_HOSTNAME": w.host}
	for name, value := range map[string]string{
		"_SPARK_AUTH_SECRET": w.client.Secret(), conf.TrustedNetworks.Env[0]: conf.TrustedNetworks.Text(c),
		"_SPARK_SSL_RPC_KEY_STORE_PASSWORD": conf.KeyStorePassword.Get(c), "_SPARK_SSL_RPC_KEY_PASSWORD": conf.KeyPassword.Get(c),
		"_SPARK_SSL_RPC_TRUST_STORE_PASSWORD": conf.TrustStorePassword.Get(c),
	} {
		if value != "" {
			env[name] = value
		}
	}
	if w.Site.Env[conf.Secret.Env[0]] != "" { // A setting may have beaten it.
		env[conf.Secret.Env[0]] = w.client.Secret()
	}
	return env
}

// startLogged starts a command with no input, and its output in its folder's logs.
func startLogged(spec shim.Spec, mode int) (*shim.Process, error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	var logs [2]*os.File
	for i, name := range logFiles {
		if logs[i], err = os.OpenFile(filepath.Join(spec.Dir, name), os.O_WRONLY|os.O_CREATE|mode, 0o600); err != nil {
			return nil, err
		}
		defer logs[i].Close()
	}
	spec.Piped = true
	return shim.Start(spec, stdin, logs[0], logs[1])
}

// follow reports how an attempt's process ends, and whether it saw that. A worker that exits does not wait to.
func (w *Worker) follow(stopped context.Context, key protocol.Key, process *shim.Process) bool {
	defer context.AfterFunc(stopped, func() {
		if w.lifetime.Err() == nil || w.Kind != Durable {
			process.Stop()
		}
	})()
	if w.Kind == Durable {
		select {
		case <-process.Done():
		case <-w.lifetime.Done():
			return false
		}
	}
	exit, dir := process.Wait(), w.folder.of(key)
	ended := &protocol.Attempt{Owner: key.Owner, Id: key.ID, Folder: dir, State: protocol.Attempt_FAILED, ExitCode: new(int32(exit.Code))}
	switch {
	case exit.Unstarted:
		ended.State, ended.ExitCode, ended.Folder, ended.Reason = protocol.Attempt_RETURNED, nil, "", "its worker was interrupted before it could start it"
	case exit.Lost:
		ended.State, ended.ExitCode, ended.Reason = protocol.Attempt_LOST, nil, "its shim was killed, or its machine restarted"
	case exit.Lapsed:
		ended.State, ended.ExitCode, ended.Reason = protocol.Attempt_LOST, nil, "it was stopped, since its worker was away for longer than its lease"
	case exit.Stopped:
		ended.State, ended.Reason = protocol.Attempt_KILLED, "it was stopped"
	case exit.Code == 0:
		ended.State = protocol.Attempt_EXITED
	default:
		ended.Reason = "it " + exit.String() + oomHint(exit) + w.conceal(lastWords(dir, w.Site.Conf.Redactor()))
	}
	w.logFor(key).Info().Stringer("state", ended.State).Int("code", exit.Code).Msg("attempt ended")
	w.post(core.Advanced{Attempt: ended})
	return !exit.Stopped || strings.HasPrefix(key.Owner, "app-") // Executors are always stopped.
}

func oomHint(exit shim.Exit) string {
	if exit.Signal == syscall.SIGKILL {
		return ", as the kernel does when memory runs out"
	}
	return ""
}

// conceal takes the cluster secret out of a job's words, which the master will show.
func (w *Worker) conceal(text string) string {
	if secret := w.client.Secret(); secret != "" {
		return strings.ReplaceAll(text, secret, conf.Redacted)
	}
	return text
}
