package engine

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// A tree has every kind of value that a codec takes.
type tree struct {
	Rich     rich
	Own      verbatim
	Set      map[string]struct{}
	Empties  []struct{}
	Children []*tree
}

type verbatim struct{ data []byte }

func (v *verbatim) MarshalBinary() ([]byte, error) { return v.data, nil }

func (v *verbatim) UnmarshalBinary(data []byte) error {
	v.data = data
	return nil
}

type lists []lists

// step is the size of a text split, and of a write to a block.
func FuzzInput(f *testing.F) {
	trees, _ := NewCodec[tree]()
	nested, _ := NewCodec[lists]()
	item := tree{
		rich{A{-1}, B{2}, 3.5, true, "text", []byte{4}, [2][]float64{{5}}, map[A]map[string]*int{{6}: {"k": new(7)}}},
		verbatim{[]byte("own")}, map[string]struct{}{"a": {}}, make([]struct{}, 3), []*tree{nil, {}},
	}
	one, _ := trees.Append(nil, item)
	records, _ := trees.EncodeAll([]tree{item, {}})
	f.Add(one, uint8(7))
	f.Add(records, uint8(3))
	f.Add([]byte("\uFEFFone\r\n\ntwo\nno end"), uint8(0))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\x7f"), uint8(0)) // a length
	f.Add(bytes.Repeat([]byte("\xff\x07"), 1000), uint8(0))         // lists that each claim half of the input
	path := filepath.Join(f.TempDir(), "text")
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		checkCodec(t, trees, data)
		checkCodec(t, nested, data)
		checkCodec(t, intCodec, data)
		checkRecords(t, data)
		size := max(1+int(step), len(data)/8)
		task := &Task{
			Task: &protocol.Task{}, Context: t.Context(), stage: &stage{}, ended: &protocol.TaskEnded{},
			executor: New(Config{Memory: conf.GiB, Dirs: []string{filepath.Dir(path)}}),
		}
		checkBlock(t, task, data, size)
		checkSplits(t, task, path, data, size)
	})
}

// checkAllocation fails if read takes memory out of proportion to data.
func checkAllocation(t *testing.T, data []byte, read func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > uint64(1<<20+2048*len(data)) {
		t.Errorf("%d bytes took %d to read", len(data), used)
	}
}

func checkCodec[T any](t *testing.T, codec Codec[T], data []byte) {
	var items []T
	checkAllocation(t, data, func() {
		items, _ = codec.DecodeAll(nil, data)
		if item, err := codec.Decode(data); err == nil {
			items = append(items, item)
		}
	})
	records, err := codec.EncodeAll(items)
	if err != nil {
		t.Fatal(err)
	}
	back, err := codec.DecodeAll(nil, records)
	if again, _ := codec.EncodeAll(back); err != nil || !bytes.Equal(again, records) {
		t.Errorf("%+v came back as %+v, %v", items, back, err)
	}
}

// checkRecords compares the readers of records with each other.
func checkRecords(t *testing.T, data []byte) {
	var got []string
	pairs := newPairReader(bytes.NewReader(data))
	checkAllocation(t, data, func() {
		for pairs.next() {
			got = append(got, string(pairs.key), string(pairs.value))
		}
	})
	want, err := stringCodec.DecodeAll(nil, data)
	if whole := err == nil && len(want)%2 == 0; whole != (pairs.err == nil) || whole && !slices.Equal(got, want) {
		t.Errorf("got %q and %v from a stream, and %q and %v from memory", got, pairs.err, want, err)
	}
}

// checkBlock deals data out to the two parts of a block's file, and reads them back.
func checkBlock(t *testing.T, task *Task, data []byte, size int) {
	var want [2][]byte
	w := task.newBlock(int32(len(want)))
	defer w.discard()
	for chunk := range slices.Chunk(data, size) {
		part := int(chunk[0]) % len(want)
		want[part] = append(want[part], chunk...)
		task.Fail(w.write(part, chunk))
	}
	task.Fail(w.finish())
	for part := range want {
		in := &partReader{blocks: []*block{&w.block}, part: int32(part)}
		if got, err := io.ReadAll(in); task.Fail(err) || !bytes.Equal(got, want[part]) {
			t.Errorf("part %d is %q, want %q: %s", part, got, want[part], task.ended.Error)
		}
		in.Close()
	}
}

// checkSplits reads data as a text file, whose splits must give each line once.
func checkSplits(t *testing.T, task *Task, path string, data []byte, size int) {
	task.Fail(os.WriteFile(path, data, 0o600))
	defer os.Remove(path)
	var got, want []string
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\uFEFF")) {
		want = append(want, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	for start := 0; start < len(data); start += size {
		task.Split = &protocol.Split{Path: []byte(path), Start: int64(start), End: int64(min(start+size, len(data)))}
		got = slices.AppendSeq(got, task.lines)
	}
	if task.Stopped() || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q: %s", got, want, task.ended.Error)
	}
}
