package shim

import (
	"io"
	"os"
	"sync"
	"time"
)

// lastOutput is how long a pipe is read after the command's tree has gone. Only a process outside it can hold one open.
const lastOutput = 2 * time.Second

// pipeOutputs returns the stdin, stdout and stderr for a command whose output goes to the shim's through pipes.
// finish returns when all has been copied.
func pipeOutputs() (files []uintptr, finish func(), err error) {
	var copying sync.WaitGroup
	var readers, writers []*os.File
	files = []uintptr{0}
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		files, readers, writers = append(files, writer.Fd()), append(readers, reader), append(writers, writer)
		copying.Go(func() { _, _ = io.Copy(lossy{out}, reader) })
	}
	return files, func() {
		for at, writer := range writers {
			writer.Close()
			_ = readers[at].SetReadDeadline(time.Now().Add(lastOutput))
		}
		copying.Wait()
	}, nil
}

// A lossy writer drops what it cannot write, so that a full disk does not block the command.
type lossy struct{ file *os.File }

func (l lossy) Write(data []byte) (int, error) {
	_, _ = l.file.Write(data)
	return len(data), nil
}
