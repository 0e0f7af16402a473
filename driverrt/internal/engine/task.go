package engine

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/protocol"
)

const (
	// MaxInline is the most of a task's input or result that travels with the task itself.
	MaxInline    = 16 << 10
	maxOutput    = 256 << 10 // in one TaskOutput
	maxErrorText = 8 << 10
)

// A Task is one attempt at one partition. Only its own goroutine may use it, but for the methods that say so.
type Task struct {
	*protocol.Task
	Context context.Context
	Slot    Slot

	executor *Executor
	stage    *stage
	ended    *protocol.TaskEnded
	cleanups []func()
}

// Fail records the task's first error, and reports whether err is one.
func (t *Task) Fail(err error) bool {
	if err != nil && t.ended.Error == "" {
		t.record("error: " + err.Error())
		if lost, ok := errors.AsType[*unreachable](err); ok {
			t.ended.Unreachable = lost.address
		}
	}
	return err != nil
}

// record keeps only the first failure, which is the cause of any other.
func (t *Task) record(failure string) {
	if t.ended.Error == "" {
		t.ended.Error, t.ended.Stack = brief(failure), brief(string(debug.Stack()))
	}
}

// Unwind leaves a user's function, by a panic, if the task has stopped. The function would otherwise take input
// that ended early for the whole, or emit for ever.
func (t *Task) Unwind() {
	if t.Stopped() {
		panic("the task has stopped")
	}
}

func brief(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "?") }

// Stopped reports whether the task has failed or been cancelled, so that its sequences end early. It is cheap enough for every item.
func (t *Task) Stopped() bool {
	if t.stage.ended.Load() {
		t.Fail(context.Canceled)
	}
	return t.ended.Error != ""
}

// Output returns a writer to the driver. It is safe for concurrent use.
func (t *Task) Output(channel protocol.TaskOutput_Channel) io.Writer { return output{t, channel} }

type output struct {
	task    *Task
	channel protocol.TaskOutput_Channel
}

func (o output) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, maxOutput) {
		if err := o.task.executor.Send(&protocol.TaskOutput{Task: o.task.Id, Channel: o.channel, Data: part}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// File returns the path of one of the application's files.
func (t *Task) File(name string) string {
	if path, ok := t.executor.Files[name]; ok {
		return path
	}
	return name
}

// run builds the task's pipeline, and drains it into the sink.
func (t *Task) run() {
	s := t.stage
	in, items := t.source()
	for _, step := range s.Steps {
		if step.Function == "" {
			in = t.cache(step, in, items)
		} else {
			f := lookup(step.Function)
			in, items = f.Apply(t, Input{in, step}), f.Out
		}
	}
	switch s.Sink {
	case protocol.Stage_COUNT:
		t.ended.Count = items.drain(in)
	case protocol.Stage_COLLECT:
		t.ended.Count = items.drain(items.tee(t, in, t.collect, func() {}))
	case protocol.Stage_SAVE:
		t.Fail(t.save(in.(iter.Seq[string])))
	case protocol.Stage_MAP_OUTPUT:
		t.Fail(lookup(s.Output.Function).Shuffle.write(t, in))
	}
	t.Stopped()
}

// An Input is what [Function.Apply] gets: a sequence, and the step that reads it.
type Input struct {
	Items any
	Step  *protocol.Step
}

var textItems = ItemsOf[string]()

func (t *Task) source() (any, Items) {
	s := t.stage
	switch s.Source {
	case protocol.Stage_TEXT:
		return iter.Seq[string](t.lines), textItems
	case protocol.Stage_SHUFFLE:
		f := lookup(s.Input.Function)
		return f.Shuffle.read(t), f.Out
	}
	// The first function knows the type of the driver's items. With none, they are lines to save.
	items := textItems
	if len(s.Steps) > 0 {
		items = lookup(s.Steps[0].Function).In
	} else if s.Output != nil {
		items = lookup(s.Output.Function).In
	}
	return items.decode(t, func() (io.ReadCloser, error) {
		if t.Items != nil {
			return inMemory{bytes.NewReader(t.Items)}, nil
		}
		return t.executor.Get(t.Context, Driver, &protocol.GetBlocks{Dataset: s.Input.Dataset, Blocks: []int64{int64(t.Partition)}})
	}), items
}

// cache reads the step's block if the executor has it, and otherwise writes it as the items pass.
func (t *Task) cache(step *protocol.Step, in any, items Items) any {
	request := &protocol.GetBlocks{Dataset: step.Dataset, Blocks: []int64{int64(t.Partition)}}
	if t.executor.Blocks.has(request) {
		return items.decode(t, func() (io.ReadCloser, error) { return t.executor.Blocks.Open(request) })
	}
	block := t.newBlock(1)
	return items.tee(t, in, func(record []byte) error { return block.write(0, record) },
		func() { t.Fail(t.executor.Blocks.keep(step.Dataset, int64(t.Partition), block)) })
}

func (t *Task) collect(record []byte) (err error) {
	if t.ended.Result = append(t.ended.Result, record...); len(t.ended.Result) > MaxInline {
		_, err = t.Output(protocol.TaskOutput_RESULT).Write(t.ended.Result)
		t.ended.Result = t.ended.Result[:0]
	}
	return err
}

// SavedName is the name of the file that a task saves.
func SavedName(task int64) string { return "task-" + strconv.FormatInt(task, 10) }

func (t *Task) save(lines iter.Seq[string]) error {
	file, err := os.Create(filepath.Join(string(t.stage.Folder), SavedName(t.Id)))
	if err != nil {
		return fmt.Errorf("%w: save to a folder that the driver and every worker can write", err)
	}
	defer file.Close()
	out := bufio.NewWriterSize(file, bufferSize)
	for line := range lines {
		_, _ = out.WriteString(line) // An error stays, for the next write.
		if err := out.WriteByte('\n'); err != nil {
			return err
		}
		t.ended.Count++
	}
	return errors.Join(out.Flush(), file.Sync())
}
