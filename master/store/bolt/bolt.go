// Package bolt keeps a lone master's state in one bbolt file.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
)

// Open returns the store in dir, which the caller has locked. Lead makes the file, or checks it.
func Open(dir string) (store.Store, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("cannot keep the master's state: %w", err)
	}
	s := &fileStore{dir: dir, turn: make(chan struct{}, 1)}
	s.open, s.close = context.WithCancel(context.Background())
	return s, nil
}

type fileStore struct {
	dir   string
	open  context.Context // ends with Close
	close context.CancelFunc
	turn  chan struct{} // full while a term has the file open
}

func (s *fileStore) Lead(ctx context.Context) (store.Term, error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t, err := s.begin(ctx)
	if err != nil {
		<-s.turn
		return nil, err
	}
	go func() {
		<-t.Done()
		t.End()
	}()
	return t, nil
}

func (s *fileStore) begin(ctx context.Context) (*term, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if s.open.Err() != nil {
		return nil, errors.New("the store is closed")
	}
	path := filepath.Join(s.dir, "state.db")
	db, records, err := openDatabase(path)
	if refusal := seal.Refusal(path, err); refusal != nil {
		return nil, refusal
	} else if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w: check the folder's permissions and free space", path, err)
	}
	// The stored epoch covers a clock that was set back, and the clock covers a disk too full to store it.
	db.head.Epoch = max(db.head.Epoch+1, time.Now().UnixMicro())
	_ = db.commit(nil)

	t := &term{db: db, records: records, reserve: reserve{dir: s.dir}}
	_ = t.reserve.keep() // Room reports a failure.
	running, stop := context.WithCancel(s.open)
	t.running = running
	t.end = sync.OnceFunc(func() {
		stop()
		_ = db.Close() // It waits for a Save, which leaves nothing to flush.
		<-s.turn
	})
	return t, nil
}

func (s *fileStore) Close() error {
	s.close()
	s.turn <- struct{}{}
	<-s.turn
	return nil
}

type term struct {
	db      *database
	records []store.Record
	reserve reserve
	running context.Context
	end     func()
}

func (t *term) Cluster() string       { return t.db.head.Cluster }
func (t *term) Epoch() int64          { return t.db.head.Epoch }
func (t *term) Leading() bool         { return t.running.Err() == nil }
func (t *term) Done() <-chan struct{} { return t.running.Done() }
func (t *term) Room() error           { return t.reserve.keep() }
func (t *term) End()                  { t.end() }

func (t *term) Records() []store.Record {
	records := t.records
	t.records = nil
	return records
}

func (t *term) Save(records []store.Record) error {
	if !t.Leading() {
		return errors.New("this master no longer leads")
	} else if len(records) == 0 {
		return nil
	}
	err := t.db.commit(records)
	if diskFull(err) {
		t.reserve.spend()
		err = t.db.commit(records)
	}
	if diskFull(err) {
		return fmt.Errorf("cannot save in %s: %w: free some space on that disk", t.reserve.dir, err)
	} else if err != nil {
		return fmt.Errorf("cannot save in %s: %w", t.reserve.dir, err)
	}
	return nil
}
