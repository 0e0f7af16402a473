package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
)

// Memory returns a store that lasts as long as the process, for embedded clusters and tests.
func Memory() Store {
	return &memory{cluster: rand.Text(), values: map[string][]byte{}}
}

type memory struct {
	cluster string

	mu     sync.Mutex // guards the rest
	values map[string][]byte
	epoch  int64
	done   chan struct{} // of the running term, or nil
}

func (m *memory) Lead(ctx context.Context) (Term, error) {
	for ctx.Err() == nil {
		term, busy := m.begin()
		if term != nil {
			return term, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// begin returns a new term, or else the Done channel of the one that runs.
func (m *memory) begin() (Term, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done != nil {
		return nil, m.done
	}
	m.epoch++
	m.done = make(chan struct{})
	t := &memoryTerm{store: m, epoch: m.epoch, done: m.done}
	for _, key := range slices.Sorted(maps.Keys(m.values)) {
		t.records = append(t.records, Record{key, bytes.Clone(m.values[key])})
	}
	return t, nil
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done != nil {
		close(m.done)
		m.done = nil
	}
	return nil
}

type memoryTerm struct {
	store   *memory
	epoch   int64
	records []Record
	done    chan struct{}
}

func (t *memoryTerm) Cluster() string       { return t.store.cluster }
func (t *memoryTerm) Epoch() int64          { return t.epoch }
func (t *memoryTerm) Records() []Record     { return t.records }
func (t *memoryTerm) Done() <-chan struct{} { return t.done }
func (t *memoryTerm) Room() error           { return nil }

func (t *memoryTerm) Leading() bool {
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

func (t *memoryTerm) Save(records []Record) error {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if !t.Leading() {
		return errors.New("this master no longer leads")
	}
	for _, r := range records {
		if r.Value == nil {
			delete(t.store.values, r.Key)
		} else {
			t.store.values[r.Key] = bytes.Clone(r.Value)
		}
	}
	return nil
}

func (t *memoryTerm) End() {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.Leading() {
		close(t.done)
		t.store.done = nil
	}
}
