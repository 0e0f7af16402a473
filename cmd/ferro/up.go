package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/worker"
)

var upCommand = &cli.Command{
	Name: "up", Usage: "run a master and one worker, in the foreground. Their jobs end when they stop",
	Flags: slices.Concat(masterFlags, workerFlags),
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 0, 0); err != nil {
			return err
		}
		site, err := loadSite(c, conf.Worker, !c.IsSet("spark-home"))
		if err != nil {
			return err
		}
		masterSite, err := site.As(conf.Master)
		if err != nil {
			return err
		}
		daemons, ctx := errgroup.WithContext(untilStopped(c))
		m, err := newMaster(ctx, masterSite.Conf)
		if err != nil {
			return err
		}
		// The master outlasts the worker, to record how each job ended.
		serving, stopMaster := context.WithCancel(c.Context)
		daemons.Go(func() error { return m.Run(serving) })
		daemons.Go(func() error {
			defer stopMaster()
			ready := sync.OnceFunc(func() {
				fmt.Printf("Submit with --master %s\nThe web page is at %s\nCtrl-C stops the cluster and its jobs.\n", conf.StandaloneURL(m.Address()), m.WebURL())
			})
			w, err := newWorker(ctx, c, site, worker.Config{
				Masters: []string{m.Address()}, Kind: worker.Tied, Folder: filepath.Join(m.Folder(), "worker"), Pages: workerPages, Registered: ready,
			})
			if err != nil {
				return err
			}
			return w.Run(ctx)
		})
		return daemons.Wait()
	},
}
