package engine

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// AppendRecord appends data as a record: its length, and then itself. Blocks and results are records.
func AppendRecord[Data string | []byte](buffer []byte, data Data) []byte {
	return append(binary.AppendUvarint(buffer, uint64(len(data))), data...)
}

// A recordReader reads records. After Next returns false, err is nil if the input ended cleanly.
type recordReader struct {
	in  *bufio.Reader
	err error
}

func newRecordReader(r io.Reader) *recordReader {
	return &recordReader{in: bufio.NewReaderSize(r, bufferSize)}
}

const bufferSize = 32 << 10

// next reads a record into buffer's space.
func (r *recordReader) next(buffer []byte) ([]byte, bool) {
	size, err := binary.ReadUvarint(r.in)
	// The buffer grows as the data arrives, since the size may be damaged.
	for buffer = buffer[:0]; err == nil && uint64(len(buffer)) < size; {
		have := len(buffer)
		more := int(min(size-uint64(have), uint64(max(have, bufferSize))))
		buffer = slices.Grow(buffer, more)[:have+more]
		if _, err = io.ReadFull(r.in, buffer[have:]); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
	}
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return buffer, err == nil
}

// EncodeAll returns items as records.
func (c Codec[T]) EncodeAll(items []T) (records []byte, err error) {
	var data []byte
	for _, item := range items {
		if data, err = c.Append(data[:0], item); err != nil {
			return nil, err
		}
		records = AppendRecord(records, data)
	}
	return records, nil
}

// DecodeAll appends the items in records.
func (c Codec[T]) DecodeAll(items []T, records []byte) ([]T, error) {
	for len(records) > 0 {
		size, n := binary.Uvarint(records)
		if n <= 0 || size > uint64(len(records)-n) {
			return nil, errDamaged
		}
		item, err := c.Decode(records[n : n+int(size)])
		if err != nil {
			return nil, err
		}
		items, records = append(items, item), records[n+int(size):]
	}
	return items, nil
}
