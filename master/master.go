// Package master is the daemon that places drivers and executors on workers. Its decisions are in core, and each
// protocol that it serves has a front door of its own.
package master

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/master/core"
	"github.com/ferro-launch/ferro/master/hub"
	"github.com/ferro-launch/ferro/master/native"
	"github.com/ferro-launch/ferro/master/rest"
	"github.com/ferro-launch/ferro/master/sparkrpc"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
	"github.com/ferro-launch/ferro/protocol/certificate"
	"github.com/ferro-launch/ferro/protocol/web"
)

// Config is what a master needs.
type Config struct {
	// Conf must have passed the checks of [conf.Master].
	Conf *conf.Conf
	Log  zerolog.Logger
	// OpenStore is given the master's folder and its address. Without it, state is kept in memory.
	OpenStore func(folder, address string) (store.Store, error)
	// Pages, if set, returns the handler of all HTTP but the REST API. Only then are the REST and web ports opened.
	Pages func(*Master) http.Handler
	// NumberApp is that of [core.Config].
	NumberApp func() int64
}

// A Master holds its ports, its folder and its store from New until Run returns.
type Master struct {
	Config
	Hub *hub.Hub

	host        string // by which others reach it
	listeners   []net.Listener
	folder      *private.Folder
	store       store.Store
	artifacts   artifact.Store
	guard       protocol.Guard
	certificate *tls.Certificate
	calling     *tls.Config
}

// New binds the master's ports, locks its folder and opens its store.
func New(ctx context.Context, config Config) (m *Master, err error) {
	c := config.Conf
	m = &Master{Config: config, Hub: hub.New(config.policy(), config.Log)}
	if m.guard, err = protocol.NewGuard(c); err != nil {
		return nil, err
	}
	if m.certificate, err = certificate.Load(c); err != nil {
		return nil, err
	}
	if m.calling, err = certificate.ForCalling(c, m.certificate); err != nil {
		return nil, err
	}
	if err := m.open(ctx); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m Config) policy() core.Config {
	c := m.Conf
	config := core.Config{
		NumberApp: m.NumberApp,
		SpreadOut: conf.SpreadOut.Get(c), SpreadOutDrivers: conf.SpreadOutDrivers.Get(c), WorkerPolicy: conf.WorkerPolicy.Get(c),
		DefaultCores: int32(conf.DefaultCores.Get(c)), MaxDrivers: conf.MaxDrivers.Get(c), MaxQueue: conf.MaxQueue.Get(c),
		MaxExecutorRetries:   conf.MaxExecutorRetries.Get(c),
		RetainedApplications: conf.RetainedApplications.Get(c), RetainedSubmissions: conf.RetainedSubmissions.Get(c),
		WorkerTimeout: conf.WorkerTimeout.Get(c), AwayLimit: conf.AwayLimit.Get(c), SuperviseLease: conf.SuperviseLease.Get(c),
	}
	shortest := min(config.WorkerTimeout, config.AwayLimit, config.SuperviseLease)
	config.Heartbeat = max(min(time.Second, shortest/(protocol.MissedHeartbeats+1)), core.Tick)
	return config
}

func (m *Master) open(ctx context.Context) error {
	c := m.Conf
	host, port := conf.MasterHost.Get(c), conf.MasterPort.Get(c)
	listener, err := m.guard.Listen(ctx, host, port)
	if err != nil {
		return err
	}
	m.listeners, m.host = append(m.listeners, listener), cmp.Or(conf.PublicHost.Get(c), protocol.PublicHost(listener))
	if m.folder, err = lockFolder(c); err != nil {
		return fmt.Errorf("%w: choose another with --state-dir", err)
	}
	m.artifacts = artifact.Open(cmp.Or(conf.ArtifactDir.Get(c), filepath.Join(m.folder.Path, "artifacts")))
	m.artifacts.Temporary = m.OpenStore == nil
	for _, setting := range []conf.Setting[int]{conf.RESTPort, conf.MasterWebPort} {
		if m.Pages == nil || setting.Key == conf.RESTPort.Key && !conf.RESTEnabled.Get(c) {
			continue
		}
		listen, wanted := m.guard.ListenNear, setting.Get(c)
		if setting.IsSet(c) {
			listen = m.guard.Listen
		} else if port == 0 { // It is no cluster that a tool would look for.
			wanted = 0
		}
		if listener, err = listen(ctx, host, wanted); err != nil {
			return err
		}
		m.listeners = append(m.listeners, listener)
	}
	if m.store = store.Memory(); m.OpenStore != nil {
		m.store, err = m.OpenStore(m.folder.Path, m.Address())
	}
	return err
}

// lockFolder takes the folder that goes with the master's port, and never another, which would look like an empty
// cluster. A master on any free port, or on etcd, has no folder that is its own in that way.
func lockFolder(c *conf.Conf) (*private.Folder, error) {
	port := conf.MasterPort.Get(c)
	if dir := conf.StateDir.Get(c); dir != "" {
		return private.Lock(dir)
	} else if port == 0 || conf.Etcd.Get(c) != "" {
		return private.LockFree("master-any")
	}
	state, err := private.StateDir()
	if err != nil {
		return nil, err
	}
	return private.Lock(filepath.Join(state, fmt.Sprint("master-", port)))
}

func (m *Master) close() {
	for _, listener := range m.listeners {
		listener.Close()
	}
	if m.store != nil {
		m.store.Close()
	}
	if m.folder != nil {
		m.folder.Close()
	}
}

func (m *Master) address(listener int) string {
	return net.JoinHostPort(m.host, fmt.Sprint(protocol.Port(m.listeners[min(listener, len(m.listeners)-1)])))
}

// Address returns the host and port at which the master is reached.
func (m *Master) Address() string { return m.address(0) }

// Folder returns the path of its folder.
func (m *Master) Folder() string { return m.folder.Path }

// Artifacts returns its store of uploads.
func (m *Master) Artifacts() artifact.Store { return m.artifacts }

// WebURL returns where its pages are.
func (m *Master) WebURL() string { return "http://" + m.address(2) }

// Run serves until ctx ends or the store cannot be used, and returns when every connection has closed.
func (m *Master) Run(ctx context.Context) error {
	defer m.close()
	var running sync.WaitGroup
	defer running.Wait()
	// Connections outlast the term, so that the core does not take their end for their peers' leaving.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	rpc := sparkrpc.Door{Guard: m.guard, Hub: m.Hub, TLS: m.calling, Address: m.Address(), WebURL: m.WebURL(), Log: m.Log}
	open := sync.OnceFunc(func() {
		serve := m.doors(serving, rpc)
		for _, listener := range m.listeners {
			running.Go(func() { protocol.Accept(serving, listener, conf.MaxConnections.Get(m.Conf), serve) })
		}
		ready := m.Log.Info().Str("url", conf.StandaloneURL(m.Address()))
		if conf.RESTEnabled.Get(m.Conf) {
			ready.Str("rest", "http://"+m.address(1))
		}
		ready.Str("web", m.WebURL()).Msg("master ready")
	})
	if shared, ok := m.store.(store.Shared); ok { // It may stand by for a long time.
		m.Hub.Leader = func(ctx context.Context) (protocol.Client, bool) {
			address := shared.Leader(ctx)
			return protocol.Client{Guard: m.guard, Addresses: []string{address}}, address != "" && address != m.Address()
		}
		open()
	}
	cleaning := artifact.Policy(m.Conf)
	running.Go(func() {
		cleaning.Every(serving, func() {
			if needed := m.Hub.Artifacts(); needed != nil {
				m.artifacts.Sweep(cleaning, needed)
			}
		})
	})
	for {
		term, err := m.store.Lead(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		m.artifacts.Recover()
		lead, err := m.Hub.Lead(term)
		if err != nil {
			return err
		}
		open()
		m.Log.Info().Int64("epoch", term.Epoch()).Msg("master leads")
		calling, hangUp := context.WithCancel(serving)
		for id, callback := range m.Hub.Absent() {
			running.Go(func() { rpc.Recall(calling, id, callback) })
		}
		lead(ctx)
		if hangUp(); ctx.Err() != nil {
			return nil
		}
		m.Log.Warn().Int64("epoch", term.Epoch()).Msg("master no longer leads")
	}
}

// doors returns a function that serves a connection, through the front door that its first byte picks.
func (m *Master) doors(ctx context.Context, rpc sparkrpc.Door) func(*protocol.Conn) {
	api, pages := rest.Door{Hub: m.Hub}, http.NotFoundHandler()
	if m.Pages != nil {
		pages = m.Pages(m)
	}
	server := web.Server{Guard: m.guard, Names: []string{m.host, conf.MasterHost.Get(m.Conf)}, Refuse: api.Refuse}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !rest.Owns(r):
			pages.ServeHTTP(w, r)
		case conf.RESTEnabled.Get(m.Conf):
			api.ServeHTTP(w, r)
		default:
			api.Refuse(w, r, http.StatusForbidden, fmt.Errorf("the REST API is off: use `ferro submit`, or set %s for the master", conf.RESTEnabled.Key))
		}
	})
	serve := func(conn *protocol.Conn) error {
		conn, err := m.guard.Decrypt(conn, m.certificate)
		if err != nil {
			return err
		}
		switch first, err := conn.FirstByte(); {
		case err != nil:
			return err
		case first == protocol.Magic[0]:
			return native.Door{Guard: m.guard, Hub: m.Hub, Artifacts: m.artifacts}.Serve(conn)
		case first == 0: // the top byte of a frame's length
			return rpc.Serve(conn)
		case 'A' <= first && first <= 'Z':
			server.ServeConn(ctx, conn)
			return nil
		}
		return errors.New("it speaks none of Ferro's protocol, Spark's RPC and HTTP")
	}
	log := m.Log.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Second}) // A stranger must not fill the disk.
	return func(conn *protocol.Conn) {
		err := serve(conn)
		if refusal, _ := errors.AsType[*protocol.Refusal](err); err != nil && !refusal.GetRetry() && !errors.Is(err, io.EOF) && ctx.Err() == nil {
			log.Warn().Stringer("peer", conn.RemoteAddr()).Err(err).Msg("connection refused")
		}
	}
}
