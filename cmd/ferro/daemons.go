package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/master"
	"github.com/ferro-launch/ferro/worker"
)

var masterFlags = []cli.Flag{
	settingFlag("host", "HOST", conf.MasterHost.Declaration, "ip", "i"),
	settingFlag("port", "PORT", conf.MasterPort.Declaration, "p"),
	settingFlag("rest-port", "PORT", conf.RESTPort.Declaration),
	settingFlag("webui-port", "PORT", conf.MasterWebPort.Declaration),
	settingFlag("state-dir", "FOLDER", conf.StateDir.Declaration),
	propertiesFlag,
}

var masterCommand = &cli.Command{
	Name: "master", Usage: "run a master",
	Flags: append([]cli.Flag{settingFlag("etcd", "URLS", conf.Etcd.Declaration), settingFlag("artifact-dir", "FOLDER", conf.ArtifactDir.Declaration)}, masterFlags...),
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 0, 0); err != nil {
			return err
		}
		site, err := loadSite(c, conf.Master, false)
		if err != nil {
			return err
		}
		ctx := untilStopped(c)
		m, err := newMaster(ctx, site.Conf)
		if err != nil {
			return err
		}
		return m.Run(ctx)
	},
}

func newMaster(ctx context.Context, c *conf.Conf) (*master.Master, error) {
	log := logger()
	return master.New(ctx, master.Config{Conf: c, Log: log, OpenStore: storeOpener(c, log), Pages: masterPages})
}

var workerFlags = []cli.Flag{
	settingFlag("cores", "N", conf.WorkerCores.Declaration, "c"),
	settingFlag("memory", "SIZE", conf.WorkerMemory.Declaration, "m"),
	settingFlag("work-dir", "FOLDER", conf.WorkDir.Declaration, "d"),
	&cli.StringSliceFlag{Name: "spark-home", KeepSpace: true, Usage: "Offer the Spark in `FOLDER`. May be repeated. Without it, every Spark that can be found."},
}

var workerCommand = &cli.Command{
	Name: "worker", Usage: "run a worker. SIGTERM leaves its jobs for the next, and Ctrl-C ends them", ArgsUsage: "spark://HOST:PORT[,HOST:PORT]",
	Flags: append([]cli.Flag{
		settingFlag("host", "HOST", conf.WorkerHost.Declaration, "ip", "i"),
		settingFlag("webui-port", "PORT", conf.WorkerWebPort.Declaration),
		&cli.UintFlag{Name: "port", Aliases: []string{"p"}, Usage: "Accepted, as by Spark's worker. Ferro's makes its own connections, and needs no `PORT`.", DefaultText: "none"},
		propertiesFlag,
	}, workerFlags...),
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 1, 1); err != nil {
			return err
		}
		masters, err := masterAddresses(c.Args().First())
		if err != nil {
			return err
		}
		site, err := loadSite(c, conf.Worker, !c.IsSet("spark-home"))
		if err != nil {
			return err
		}
		ctx := untilStopped(c)
		w, err := newWorker(ctx, c, site, worker.Config{Masters: masters, Kind: worker.Durable, Pages: workerPages})
		if err != nil {
			return err
		}
		return w.Run(ctx)
	},
}

func newWorker(ctx context.Context, c *cli.Context, site *launcher.Site, config worker.Config) (_ *worker.Worker, err error) {
	if config.Sparks, err = worker.Installed(ctx, site, c.StringSlice("spark-home")); err != nil {
		return nil, err
	}
	config.Site, config.BuildsCache, config.Log = site, true, logger()
	return worker.New(ctx, config)
}

// untilStopped returns a context that ends at SIGTERM or SIGHUP, or at SIGINT with [worker.ErrLeave] as its cause.
func untilStopped(c *cli.Context) context.Context {
	ctx, stop := context.WithCancelCause(c.Context)
	signals := make(chan os.Signal, 1)
	if signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM); !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals) // A second signal ends the process at once.
		if <-signals == syscall.SIGINT {
			stop(worker.ErrLeave)
		}
		stop(nil)
	}()
	return ctx
}

// masterAddresses reads a spark:// URL, whose scheme may be left out.
func masterAddresses(url string) ([]string, error) {
	parsed, err := conf.ParseMasterURL("spark://" + strings.TrimPrefix(url, "spark://"))
	if err != nil {
		return nil, fmt.Errorf("%q is not a master's URL: %w", url, err)
	}
	return parsed.Addresses, nil
}

// logger writes for people on a terminal, and JSON otherwise.
func logger() zerolog.Logger {
	log := zerolog.New(os.Stderr)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return log.With().Timestamp().Logger()
}
