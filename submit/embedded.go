package submit

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/master"
	"github.com/ferro-launch/ferro/worker"
)

// An embedded cluster is the master and workers of local-cluster[…], in this process.
type embedded struct {
	address string
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// startCluster starts one on a free port, with its state in dir.
func startCluster(ctx context.Context, s *launcher.Submission, dir string) (*embedded, error) {
	set := func(d conf.Declaration, value any) conf.Value {
		return conf.Value{Key: d.Key, Text: fmt.Sprint(value), Layer: conf.Flag, Origin: "--master"}
	}
	site, err := s.As(conf.Master,
		set(conf.MasterHost.Declaration, "127.0.0.1"), set(conf.MasterPort.Declaration, 0), set(conf.PublicHost.Declaration, ""),
		set(conf.RecoveryMode.Declaration, ""), set(conf.ArtifactDir.Declaration, ""), set(conf.StateDir.Declaration, filepath.Join(dir, "master")))
	if err != nil {
		return nil, err
	}
	m, err := master.New(ctx, master.Config{Conf: site.Conf, Log: zerolog.Nop(), NumberApp: numberApps()})
	if err != nil {
		return nil, err
	}
	cluster := &embedded{address: m.Address()}
	ctx, cluster.cancel = context.WithCancel(context.WithoutCancel(ctx)) // It outlives the driver.
	cluster.running.Go(func() { _ = m.Run(ctx) })                        // Its store is in memory, and cannot fail.

	var sparks []*install.Spark
	if s.Spark != nil {
		sparks = append(sparks, s.Spark)
	} else if spark, err := s.LoadSpark(); err == nil { // An executable may start a Spark driver.
		sparks = append(sparks, spark)
	}
	var joining sync.WaitGroup
	size := s.Master()
	for i := range size.Workers {
		site, err := s.As(conf.Worker,
			set(conf.WorkerHost.Declaration, "127.0.0.1"), set(conf.WorkerAdvertisedHost.Declaration, ""),
			set(conf.WorkerCores.Declaration, size.Cores), set(conf.WorkerMemory.Declaration, size.Memory), set(conf.ShuffleService.Declaration, i == 0 && conf.ShuffleService.Get(s.Conf)),
			set(conf.WorkDir.Declaration, filepath.Join(dir, fmt.Sprint("worker-", i))))
		joining.Add(1)
		joined := sync.OnceFunc(joining.Done)
		var w *worker.Worker
		if err == nil {
			w, err = worker.New(ctx, worker.Config{
				Site: site, Masters: []string{cluster.address}, Log: zerolog.Nop(), Registered: joined, Artifacts: new(m.Artifacts()),
				Sparks: func() []*install.Spark { return sparks },
			})
		}
		if err != nil {
			cluster.stop()
			return nil, err
		}
		cluster.running.Go(func() {
			defer joined()
			_ = w.Run(ctx) // Were it refused, the application would say why it waits.
		})
	}
	if s.Kind == launcher.Executable { // Unlike a JVM, it could ask about the cluster before the workers are in it.
		joining.Wait()
	}
	return cluster, nil
}

// stop returns when every executor has ended.
func (c *embedded) stop() {
	c.cancel()
	c.running.Wait()
}
