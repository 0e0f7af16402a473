package driverrt

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/ferro-launch/ferro/driverrt/internal/engine"
	"github.com/ferro-launch/ferro/driverrt/internal/scheduler"
	"github.com/ferro-launch/ferro/launcher/resource"
	"github.com/ferro-launch/ferro/protocol"
)

// A Task is one attempt at one partition, as a function sees it. It is a context, which is cancelled when
// its job is. Its methods are safe for concurrent use.
type Task struct {
	context.Context
	task       *engine.Task
	broadcasts map[string]int32
}

// Partition returns the partition's number, from 0.
func (t *Task) Partition() int { return int(t.task.Partition) }

// Attempt returns how often this partition has failed before.
func (t *Task) Attempt() int { return int(t.task.Attempt) }

// File returns the path of one of the files given to --files, by its name.
func (t *Task) File(name string) string { return t.task.File(name) }

// Resources returns the addresses of a resource, such as "gpu", that this task may use: its share, if
// spark.task.resource.NAME.amount is set, and otherwise all that its executor has.
func (t *Task) Resources(name string) []string {
	if share, set := t.task.Slot[name]; set {
		return slices.Clone(share)
	}
	return resource.Own(name)
}

// Resources returns the addresses of a resource that the driver has, through spark.driver.resource.NAME.amount.
func (c *Context) Resources(name string) []string { return resource.Own(name) }

// Stdout returns a writer to the driver's stdout. A write of up to 256 KiB is never mixed with another.
// What a task writes to its own os.Stdout goes to its executor's log.
func (t *Task) Stdout() io.Writer { return t.task.Output(protocol.TaskOutput_STDOUT) }

// Stderr is like Stdout, for the driver's stderr.
func (t *Task) Stderr() io.Writer { return t.task.Output(protocol.TaskOutput_STDERR) }

// A Broadcast is a value that the driver sets and functions read. Each executor fetches it once.
type Broadcast[T any] struct {
	name  string
	codec engine.Codec[T]
	err   error
}

// NewBroadcast declares a broadcast. Call it at package level, with a name of its own.
func NewBroadcast[T any](name string) *Broadcast[T] {
	b := &Broadcast[T]{name: name}
	b.codec, b.err = engine.NewCodec[T]()
	engine.Declare(&engine.Function{Name: "broadcast " + name, Signature: fmt.Sprintf("%T", b)})
	return b
}

// Set gives a copy of value to the transforms that are applied from now on. Datasets that exist keep the
// value that they were made with, so they can be computed again.
func (b *Broadcast[T]) Set(c *Context, value T) error {
	if b.err != nil {
		return fmt.Errorf("the broadcast %q: %w", b.name, b.err)
	}
	data, err := b.codec.Append(nil, value)
	if err != nil {
		return err
	}
	dataset := c.scheduler.DefineBroadcast(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	broadcasts := map[string]*scheduler.Dataset{}
	maps.Copy(broadcasts, c.broadcasts)
	broadcasts[b.name], c.broadcasts = dataset, broadcasts
	return nil
}

// Get returns the value, which tasks share and must not change. If it has none, or cannot fetch it, it
// fails the task with a panic.
func (b *Broadcast[T]) Get(t *Task) T {
	dataset, set := t.broadcasts[b.name]
	if !set {
		panic(fmt.Sprintf("the broadcast %q has no value: call Set before applying the function that reads it", b.name))
	}
	value, err := t.task.Broadcast(dataset, func(data []byte) (any, error) { return b.codec.Decode(data) })
	if err != nil {
		panic(fmt.Sprintf("cannot get the broadcast %q: %v", b.name, err))
	}
	return value.(T)
}

func (c *Context) currentBroadcasts() map[string]*scheduler.Dataset {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.broadcasts
}
