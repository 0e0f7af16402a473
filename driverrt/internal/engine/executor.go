package engine

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/queue"
	"github.com/ferro-launch/ferro/protocol"
)

// Driver stands for the driver's address in [Config.Get].
const Driver = ""

// MaxBatch is the most tasks in one message, which keeps it well under the protocol's limit.
const MaxBatch = 400

// returnAfter is how long a task waits for a core before it goes back to the driver (X2).
const returnAfter = 100 * time.Millisecond

// Config is what an executor has.
type Config struct {
	Slots  []Slot // one for each task that may run at once
	Memory conf.Size
	Dirs   []string          // for blocks
	Files  map[string]string // the path of each of the application's files, by name
	Blocks *Blocks
	// Send sends a message to the driver, and keeps no reference to it. It is safe for concurrent use.
	Send func(proto.Message) error
	// Get reads blocks from the executor at an address, which may be this one, or from the [Driver].
	Get func(ctx context.Context, address string, request *protocol.GetBlocks) (io.ReadCloser, error)
}

// A Slot is the addresses of the resources that one task has, by name.
type Slot = map[string][]string

// An Executor runs the tasks that its driver sends.
type Executor struct {
	Config
	ended      *queue.Queue[*protocol.TaskEnded]
	broadcasts sync.Map // dataset → func() (any, error)

	mu      sync.Mutex // guards the fields below
	stages  map[int32]*stage
	waiting []waitingTask
	free    []Slot // those that no goroutine runs tasks in
}

type stage struct {
	*protocol.Stage
	ctx    context.Context
	cancel context.CancelFunc
	ended  atomic.Bool // like ctx.Err, but cheaper
}

type waitingTask struct {
	*Task
	since time.Time
}

// New returns an idle executor.
func New(config Config) *Executor {
	return &Executor{Config: config, ended: queue.New[*protocol.TaskEnded](), stages: map[int32]*stage{}, free: slices.Clone(config.Slots)}
}

// Run reports on tasks until ctx ends. Then it cancels those that are left, but does not wait for them.
func (e *Executor) Run(ctx context.Context) {
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for batch := range e.ended.Batches {
			for tasks := range slices.Chunk(batch, MaxBatch) {
				_ = e.Send(&protocol.TasksEnded{Tasks: tasks}) // If the driver has gone, ctx ends.
			}
		}
	})
	for ticks := time.Tick(returnAfter / 2); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
			e.returnWaiting()
		}
	}
	e.ended.Close()
	reporter.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	for id := range e.stages {
		e.endStage(id)
	}
}

// Handle takes a message from the driver. It does not wait for tasks.
func (e *Executor) Handle(message proto.Message) {
	if m, ok := message.(*protocol.RemoveBlocks); ok {
		e.broadcasts.Delete(m.Dataset)
		e.Blocks.Remove(m.Dataset)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch m := message.(type) {
	case *protocol.Stage:
		s := &stage{Stage: m}
		s.ctx, s.cancel = context.WithCancel(context.Background())
		e.stages[m.Id] = s
	case *protocol.EndStage:
		e.endStage(m.Id)
	case *protocol.RunTasks:
		now := time.Now()
		for _, task := range m.Tasks {
			if s := e.stages[task.Stage]; s != nil {
				t := &Task{Task: task, Context: s.ctx, executor: e, stage: s, ended: &protocol.TaskEnded{Id: task.Id}}
				e.waiting = append(e.waiting, waitingTask{t, now})
			}
		}
		for range min(len(e.waiting), len(e.free)) {
			go e.work(e.free[len(e.free)-1])
			e.free = e.free[:len(e.free)-1]
		}
	}
}

func (e *Executor) endStage(id int32) {
	if s := e.stages[id]; s != nil {
		s.ended.Store(true)
		s.cancel()
		delete(e.stages, id)
	}
}

func (e *Executor) returnWaiting() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.waiting) > 0 && time.Since(e.waiting[0].since) > returnAfter {
		e.ended.Push(&protocol.TaskEnded{Id: e.waiting[0].Id, Returned: true})
		e.waiting = e.waiting[1:]
	}
}

// work runs waiting tasks until there are none.
func (e *Executor) work(slot Slot) {
	for {
		e.mu.Lock()
		if len(e.waiting) == 0 {
			e.free = append(e.free, slot)
			e.waiting = nil
			e.mu.Unlock()
			return
		}
		t := e.waiting[0].Task
		e.waiting = e.waiting[1:]
		e.mu.Unlock()
		t.Slot = slot
		e.runTask(t)
	}
}

func (e *Executor) runTask(t *Task) {
	start, returned := time.Now(), false
	defer func() {
		if r := recover(); r != nil {
			t.record(fmt.Sprint("panic: ", r))
		} else if !returned { // This goroutine is ending, so another takes its place.
			t.record("the task called runtime.Goexit")
			go e.work(t.Slot)
		}
		for _, cleanup := range t.cleanups {
			cleanup()
		}
		t.ended.RunNs = int64(time.Since(start))
		e.ended.Push(t.ended)
	}()
	if !t.Stopped() {
		t.run()
	}
	returned = true
}

// Broadcast returns the value that a dataset holds. The executor fetches and decodes it once. It is safe
// for concurrent use.
func (t *Task) Broadcast(dataset int32, decode func([]byte) (any, error)) (any, error) {
	e := t.executor
	load, known := e.broadcasts.Load(dataset)
	if !known {
		load, _ = e.broadcasts.LoadOrStore(dataset, sync.OnceValues(func() (any, error) {
			in, err := e.Get(context.Background(), Driver, &protocol.GetBlocks{Dataset: dataset, Blocks: []int64{0}})
			if err != nil {
				return nil, err
			}
			defer in.Close()
			data, err := io.ReadAll(in)
			if err != nil {
				return nil, err
			}
			return decode(data)
		}))
	}
	value, err := load.(func() (any, error))()
	if err != nil { // The next attempt fetches it again.
		e.broadcasts.Delete(dataset)
	}
	return value, err
}
