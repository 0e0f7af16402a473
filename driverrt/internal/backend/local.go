// Package backend gives a scheduler its executors: one in this process, or many on a cluster. It is also
// the main program of those on a cluster. The rules cited here are those of protocol/SPEC.md.
package backend

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/driverrt/internal/engine"
	"github.com/ferro-launch/ferro/driverrt/internal/scheduler"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/protocol"
)

// A Backend is one application's source of executors.
type Backend interface {
	// AppID returns the application's id.
	AppID() string
	// Cores returns how many cores the application has, or is about to have.
	Cores() int
	// Run serves the scheduler until ctx ends, and then gives everything back.
	Run(ctx context.Context)
}

type local struct {
	id        string
	cores     int
	scheduler *scheduler.Scheduler
	config    engine.Config
}

// Local returns the backend of local[N].
func Local(c *conf.Conf, s *scheduler.Scheduler, files map[string]string) (Backend, error) {
	l := &local{id: fmt.Sprint("local-", time.Now().UnixNano()), cores: cmp.Or(conf.MasterAddress.Get(c).Cores, runtime.GOMAXPROCS(0)), scheduler: s}
	slots, err := resource.Share(resource.TaskAmounts(c), max(l.cores/s.TaskCores, 1))
	if err != nil {
		return nil, err
	}
	root := os.TempDir()
	if properties := os.Getenv(protocol.EnvProperties); properties != "" { // The shim removes that folder, come what may.
		root = filepath.Dir(properties)
	}
	dir, err := os.MkdirTemp(cmp.Or(append(conf.List(conf.LocalDirs.Get(c)), root)...), "ferro-blocks-")
	if err != nil {
		return nil, fmt.Errorf("%w: set %s to a folder that you can write", err, conf.LocalDirs.Key)
	}
	l.config = engine.Config{
		Slots: slots, Memory: conf.DriverMemory.Get(c), Dirs: []string{dir}, Files: files, Blocks: &s.Blocks,
		Get: func(_ context.Context, _ string, request *protocol.GetBlocks) (io.ReadCloser, error) {
			return s.Blocks.Open(request)
		},
	}
	return l, nil
}

func (l *local) AppID() string { return l.id }
func (l *local) Cores() int    { return l.cores }

func (l *local) Run(ctx context.Context) {
	defer os.RemoveAll(l.config.Dirs[0])
	link := l.scheduler.Add("driver", "localhost", "driver", l.cores)
	l.config.Send = func(message proto.Message) error {
		l.scheduler.Handle(link, message)
		return nil
	}
	executor := engine.New(l.config)
	running, stop := context.WithCancel(context.Background())
	var reporter sync.WaitGroup
	reporter.Go(func() { executor.Run(running) })
	context.AfterFunc(ctx, func() { l.scheduler.Lose(link, "") })
	for message := range link.Outbox.All {
		executor.Handle(message)
	}
	stop()
	reporter.Wait()
}
