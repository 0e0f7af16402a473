// Package worker is the daemon that runs drivers and executors for a master. Its decisions are in core.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
	"github.com/ferro-launch/ferro/worker/core"
)

// A Kind says what outlives a worker, for the next one in its folder.
type Kind int

// The kinds.
const (
	Temporary Kind = iota // nothing
	Tied                  // its identity, and how its attempts ended, which they do when it does
	Durable               // its attempts too
)

// Config is what a worker needs.
type Config struct {
	// Site's settings must have passed the checks of [conf.Worker].
	Site    *launcher.Site
	Masters []string // addresses
	// Sparks returns the releases to offer. It is asked again from time to time.
	Sparks func() []*install.Spark
	Kind   Kind
	// Folder is its folder unless the settings name one. Without either, it takes one that goes with the masters' port.
	Folder string
	// Artifacts, if set, is the store of a master in this process, which spares the worker its own.
	Artifacts *artifact.Store
	// BuildsCache allows starting the start-up cache's builder after a JVM has run without it.
	BuildsCache bool
	// Registered, if set, is called after each registration.
	Registered func()
	// Pages, if set, returns the handler of its web port.
	Pages func(*Worker) http.Handler
	Log   zerolog.Logger
}

// A Worker holds its folder from New until Run returns.
type Worker struct {
	Config
	id, host, bindHost string
	client             protocol.Client
	folder             *folder
	removal            sync.RWMutex // keeps an owner's folder from being removed as an attempt's is made in it
	web                *webPort
	sparks             catalog
	artifacts          artifact.Store
	downloads          singleflight.Group
	events             chan core.Event
	lifetime           context.Context // of Run
	running            sync.WaitGroup

	// Only Run's goroutine touches these.
	core     *core.Worker
	link     link
	attempts map[protocol.Key]*control // those that have not ended
}

// A control reaches the goroutine of one attempt.
type control struct {
	stop  context.CancelFunc
	ended chan struct{}
}

// New checks the worker's address, finds its resources and locks its folder.
func New(ctx context.Context, config Config) (w *Worker, err error) {
	c := config.Site.Conf
	w = &Worker{Config: config, events: make(chan core.Event), attempts: map[protocol.Key]*control{}}
	if w.client, err = protocol.NewClient(c, config.Masters); err != nil {
		return nil, err
	}
	w.client.Patience = protocol.Forever
	if err := w.findAddress(ctx); err != nil {
		return nil, err
	}
	offer := &protocol.RegisterWorker{
		Host: w.host, Platform: protocol.Platform,
		Cores:     int32(cmp.Or(conf.WorkerCores.Get(c), runtime.GOMAXPROCS(0))), // That follows a container's limit.
		MemoryMib: cmp.Or(conf.WorkerMemory.Get(c), spareMemory()).MiB(),
	}
	if offer.Resources, err = resource.Discover(ctx, c, "spark.worker"); err != nil {
		return nil, err
	}
	if w.folder, err = openFolder(cmp.Or(conf.WorkDir.Get(c), w.Folder), w.Masters, w.host, w.Kind != Temporary); err != nil {
		return nil, err
	}
	if w.Pages != nil {
		if w.web, err = w.listen(ctx); err != nil {
			w.folder.Close()
			return nil, err
		}
		offer.WebPort = int32(protocol.Port(w.web.listener))
	}
	w.id, w.artifacts = w.folder.identity.ID, artifact.Open(w.folder.file("artifacts"))
	offer.Id, offer.Boot, offer.Attempts = w.id, w.folder.identity.Boot, w.folder.attempts
	w.core, w.Log = core.New(offer, w.folder.identity.Leader), w.Log.With().Str("worker", w.id).Logger()
	w.artifacts.Recover()
	return w, nil
}

// findAddress settles what the worker's jobs bind, and how others reach them. It waits for the masters' names to
// resolve, since a cluster's machines start in any order.
func (w *Worker) findAddress(ctx context.Context) error {
	c := w.Site.Conf
	toward := func() string {
		for retries, told := protocol.Retries(), false; ctx.Err() == nil; time.Sleep(retries.NextBackOff()) {
			if ip := protocol.AddressToward(ctx, w.Masters); ip != "" {
				return ip
			} else if !told {
				told = true
				w.Log.Warn().Strs("masters", w.Masters).Msg("no master's name resolves to an address that can be reached, and retrying")
			}
		}
		return ""
	}
	host := conf.WorkerHost.Get(c)
	if host == "" {
		host = toward()
	}
	ip, err := w.client.Bindable(ctx, host)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	w.bindHost, w.host = ip.String(), conf.WorkerAdvertisedHost.Get(c)
	if w.host == "" || strings.Contains(w.host, "_") { // Java's URIs allow no underscore in a host.
		if w.host = w.bindHost; ip.IsUnspecified() {
			w.host = toward()
		}
		w.host = strings.TrimSuffix(net.JoinHostPort(w.host, ""), ":")
	}
	return nil
}

// spareMemory leaves 1 GiB to the rest of the machine or container, but offers at least as much.
func spareMemory() conf.Size {
	total, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return max(conf.Size(total)-conf.GiB, conf.GiB)
}

// ErrLeave, as the cause of the end of Run's context, makes even a durable worker end its attempts.
var ErrLeave = errors.New("the worker is leaving the cluster")

// Run serves until ctx ends, or a master refuses the worker before it has ever registered. Unless it is durable, it
// first ends its attempts, and tells the master.
func (w *Worker) Run(ctx context.Context) error {
	defer w.folder.Close()
	defer w.running.Wait()
	var cancel context.CancelFunc
	w.lifetime, cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()

	w.step(core.Offered{Sparks: w.sparks.update(w.Sparks(), w.Log)})
	for _, attempt := range w.core.Attempts() {
		w.spawn(attempt.Key(), func(stopped context.Context) { w.reattach(stopped, attempt.Key()) })
	}
	fatal := make(chan error, 2)
	w.running.Go(func() { fatal <- w.stayConnected(w.lifetime) })
	w.running.Go(func() { w.watchSparks(w.lifetime) })
	w.running.Go(func() { w.clean(w.lifetime) })
	if conf.ShuffleService.Get(w.Site.Conf) {
		w.running.Go(func() { fatal <- w.serveShuffles(w.lifetime) })
	}
	if w.web != nil {
		w.running.Go(func() { w.serveWeb(w.lifetime) })
	}
	for ticks, told := time.Tick(core.TickInterval), ctx.Done(); ; {
		var event core.Event = core.Tick{}
		select {
		case <-ticks:
		case event = <-w.events:
		case err := <-fatal:
			return err
		case <-told:
			if told, event = nil, (core.Leave{}); w.Kind == Durable && !errors.Is(context.Cause(ctx), ErrLeave) {
				return nil
			}
		}
		if w.step(event) {
			return nil
		}
	}
}

// post hands an event to Run's goroutine, unless that has returned.
func (w *Worker) post(event core.Event) {
	select {
	case w.events <- event:
	case <-w.lifetime.Done():
	}
}

// spawn starts an attempt's goroutine.
func (w *Worker) spawn(key protocol.Key, run func(stopped context.Context)) {
	stopped, stop := context.WithCancel(w.lifetime)
	w.attempts[key] = &control{stop, make(chan struct{})}
	w.running.Go(func() { run(stopped) })
}

// reattach follows an attempt that an earlier worker in this folder started.
func (w *Worker) reattach(stopped context.Context, key protocol.Key) {
	process := shim.Attach(w.folder.shim(key))
	if process.Pid != 0 {
		w.post(core.Advanced{Attempt: &protocol.Attempt{Owner: key.Owner, Id: key.ID, State: protocol.Attempt_RUNNING, Folder: w.folder.of(key)}})
	}
	w.follow(stopped, key, process)
}

// step carries out an event's effects, and reports whether the worker has left.
func (w *Worker) step(event core.Event) bool {
	switch e := event.(type) {
	case connected:
		w.link, event = e.link, core.Connected{}
	case query:
		e.answer <- Status{w.core.Registration(), w.core.Registered()}
		return false
	case core.Advanced:
		if control := w.attempts[e.Attempt.Key()]; e.Attempt.State.Final() {
			control.stop()
			close(control.ended)
			delete(w.attempts, e.Attempt.Key())
		}
	}
	wasRegistered := w.core.Registered()
	effects := w.core.Step(time.Now(), event)
	if effects.Follow != nil {
		w.folder.identity.Leader = *effects.Follow
		w.warnOf(w.folder.saveIdentity())
	}
	for _, key := range effects.Stop {
		w.attempts[key].stop()
	}
	for supervised, at := range map[bool]time.Time{true: effects.Heard, false: effects.Answered} {
		if !at.IsZero() && w.Kind == Durable {
			w.warnOf(shim.Renew(w.folder.lease(supervised), at))
		}
	}
	for _, start := range effects.Start {
		w.spawn(start.Attempt.Key(), func(stopped context.Context) { w.runAttempt(stopped, start) })
	}
	for _, key := range effects.Forget {
		w.forget(key)
	}
	for _, request := range effects.Logs {
		ended := make(chan struct{})
		if control := w.attempts[protocol.Key{Owner: request.Owner, ID: request.Id}]; control != nil {
			ended = control.ended
		} else {
			close(ended)
		}
		w.running.Go(func() { w.sendLog(request, ended) })
	}
	for _, message := range effects.Send {
		w.link.outbox.Push(message)
	}
	if effects.Disconnect {
		go w.link.session.Close()
	}
	if w.core.Registered() && !wasRegistered {
		w.Log.Info().Str("folder", w.folder.Path).Str("web", w.WebURL()).Msg("worker registered")
		if w.Registered != nil {
			w.Registered()
		}
	}
	return effects.Left
}

func (w *Worker) warnOf(err error) {
	if err != nil {
		w.Log.Error().Err(fmt.Errorf("%w: check the disk", err)).Msg("cannot write to the work folder")
	}
}

// forget frees an attempt's folder for cleaning, and removes any scratch files that were kept for its application.
func (w *Worker) forget(key protocol.Key) {
	if artifact.CheckName(key.Owner) != nil {
		return
	}
	if w.folder.forget(key); conf.ShuffleService.Get(w.Site.Conf) {
		w.running.Go(func() {
			for _, dir := range w.scratchFolders(key) {
				_ = os.RemoveAll(dir)
			}
		})
	}
}
