package etcd

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
)

// A state is what the journal's records add up to.
type state struct {
	values map[string][]byte
	size   int // of the keys and values
}

func (s *state) apply(key string, value []byte) {
	if old, ok := s.values[key]; ok {
		s.size -= len(key) + len(old)
	}
	if value == nil {
		delete(s.values, key)
		return
	}
	s.values[key] = bytes.Clone(value)
	s.size += len(key) + len(value)
}

// records returns a copy of the state, sorted by key.
func (s *state) records() []store.Record {
	records := make([]store.Record, 0, len(s.values))
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		records = append(records, store.Record{Key: key, Value: bytes.Clone(s.values[key])})
	}
	return records
}

// appendRecord encodes a record as two fields, the key and the value.
func appendRecord(b []byte, key string, value []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(key))+1), key...)
	if value == nil {
		return append(b, 0)
	}
	return append(binary.AppendUvarint(b, uint64(len(value))+1), value...)
}

// cutField decodes a field: a varint that is 0 for nil and otherwise the length plus one, and then the bytes.
func cutField(b []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n)+1 {
		return nil, nil, false
	} else if size == 0 {
		return nil, b[n:], true
	}
	return b[n:][:size-1], b[n:][size-1:], true
}

// replay applies encoded records.
func (s *state) replay(b []byte) error {
	for len(b) > 0 {
		key, rest, _ := cutField(b)
		value, rest, ok := cutField(rest)
		if key == nil || !ok {
			return seal.Damage("its journal is malformed")
		}
		s.apply(string(key), value)
		b = rest
	}
	return nil
}
