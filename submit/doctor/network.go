package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/protocol"
)

// addresses binds each address that the settings name. It only warns, since they may be meant for other machines.
func (e *exam) addresses(ctx context.Context, guard protocol.Guard) {
	bind := func(who string, c *conf.Conf, host conf.Setting[string]) {
		if host.Get(c) == "" {
			return
		}
		if listener, err := guard.Listen(ctx, host.Get(c), 0); err != nil {
			e.say(Warning, "addresses", "for %s on this machine, %v", who, c.Invalid(host.Key, err))
		} else {
			e.say(OK, "addresses", "%s can bind %s", who, host.Get(c))
			listener.Close()
		}
	}
	bind("a master", e.master, conf.MasterHost)
	e.masterPort(ctx, guard)
	bind("a worker", e.worker, conf.WorkerHost)
	if conf.DriverBindAddress.IsSet(e.Conf) {
		bind("a driver", e.Conf, conf.DriverBindAddress)
	} else {
		bind("a driver", e.Conf, conf.DriverHost)
	}
}

// masterPort warns if something other than a master holds the port that the settings give one.
func (e *exam) masterPort(ctx context.Context, guard protocol.Guard) {
	if !conf.MasterPort.IsSet(e.master) {
		return
	}
	host, port := conf.MasterHost.Get(e.master), conf.MasterPort.Get(e.master)
	address := net.JoinHostPort(host, fmt.Sprint(port))
	listener, err := net.Listen("tcp", address)
	if err == nil {
		listener.Close()
	} else if errors.Is(err, syscall.EADDRINUSE) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := protocol.Client{Guard: guard, Addresses: []string{address}}.Use(ctx, func(*protocol.Session) error { return nil })
		if _, refused := errors.AsType[*protocol.Refusal](err); err != nil && !refused {
			e.say(Warning, "addresses", "another program has %s, so no master can start there: stop it, or change %s", address, conf.MasterPort.Key)
		}
	}
}

// cluster asks the master for its workers. The usual one need not be running.
func (e *exam) cluster(ctx context.Context, guard protocol.Guard, usual string, spark *install.Spark) {
	master, level := conf.MasterAddress.Get(e.Conf), Failure
	if master.Kind != conf.Standalone {
		master, _ = conf.ParseMasterURL(usual)
		level = Warning
	}
	url, patience := conf.StandaloneURL(master.Addresses...), max(conf.ConnectTimeout.Get(e.Conf), time.Second)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	from := protocol.AddressToward(ctx, master.Addresses)
	if from == "" {
		e.say(level, "master", "%s does not resolve, or there is no route to it: check the name, or give its address", url)
		return
	}
	e.say(OK, "addresses", "this machine reaches %s from %s", url, from)

	status, err := protocol.Ask[*protocol.Status](ctx, protocol.Client{Guard: guard, Addresses: master.Addresses}, &protocol.GetStatus{Limit: 1})
	switch {
	case err == nil:
		e.workers(url, status.Workers, spark)
	case errors.Is(err, protocol.ErrNoMaster) && level == Warning:
		e.say(OK, "master", "none is at %s, and local jobs need none: `ferro up` starts one", url)
	case ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded):
		e.say(level, "master", "%s has not answered in %v: check that it is running, and that no firewall is in the way", url, patience)
	case errors.Is(err, protocol.ErrNotFerro) && guard.Secret() != "":
		e.say(Warning, "master", "%s is not a Ferro master: %s", url, protocol.ApacheSecretHint)
	case errors.Is(err, protocol.ErrNotFerro):
		e.say(Warning, "master", "%s is not a Ferro master: unless it is Apache's, check the port", url)
	default:
		e.say(level, "master", "%v", err)
	}
}

func (e *exam) workers(url string, workers []*protocol.Worker, spark *install.Spark) {
	workers = slices.DeleteFunc(workers, func(w *protocol.Worker) bool { return w.State != protocol.Worker_ALIVE || w.Draining })
	cores, offered, fits := int32(0), spark == nil, false
	memory, width := conf.ExecutorMemory.Get(e.Conf), max(conf.ExecutorCores.Get(e.Conf), 1)
	for _, w := range workers {
		cores += w.Cores
		fits = fits || memory.MiB() <= w.MemoryMib && width <= int(w.Cores)
		offered = offered || slices.Contains(w.SparkVersions, spark.Version)
	}
	switch {
	case len(workers) == 0:
		e.say(Warning, "master", "%s has no worker that takes work, so jobs will wait: start one with `ferro worker %[1]s`", url)
	case !offered:
		e.say(Warning, "master", "no worker of %s has Spark %s: run `ferro warm --spark-version %[2]s` as each worker's user, or use a release that `ferro status` lists", url, spark.Version)
	case !fits:
		e.say(Warning, "master", "no worker of %s is as large as an executor (memory: %v, cores: %d), so applications will wait: lower %s or %s",
			url, memory, width, conf.ExecutorMemory.Key, conf.ExecutorCores.Key)
	default:
		e.say(OK, "master", "%s answers, with workers: %d, cores: %d", url, len(workers), cores)
	}
}
