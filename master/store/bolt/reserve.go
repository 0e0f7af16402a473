package bolt

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	reserveSize = 4 << 20
	lowSpace    = 8 << 20 // With less than this free beside the reserve, there is no room for new work.
)

// A reserve is a file that holds space back, so that running work can record its end on a full disk.
type reserve struct {
	dir string

	mu      sync.Mutex // guards the rest
	held    bool
	failure error // of the last attempt to make the file
	tried   time.Time
}

func (r *reserve) path() string { return filepath.Join(r.dir, "state.reserve") }

// keep makes the file if it is missing and there is space. It returns nil if there is room for new work.
func (r *reserve) keep() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	need := uint64(lowSpace)
	if !r.held {
		info, err := os.Stat(r.path())
		if r.held = err == nil && info.Size() == reserveSize; !r.held {
			need += reserveSize
		}
	}
	// A file system that gives no sizes is judged by the reserve alone.
	var disk syscall.Statfs_t
	if syscall.Statfs(r.dir, &disk) == nil && disk.Blocks > 0 {
		if free := disk.Bavail * uint64(disk.Bsize); free < need {
			return fmt.Errorf("the disk of %s has %d MiB free, and the master needs %d: free some space", r.dir, free>>20, need>>20)
		}
	}
	if r.held {
		return nil
	}
	if r.failure == nil || time.Since(r.tried) > time.Second {
		r.failure, r.tried = r.write(), time.Now()
	}
	if r.held = r.failure == nil; !r.held {
		return fmt.Errorf("the master cannot hold disk space in reserve: %w: free some space, or raise the quota", r.failure)
	}
	return nil
}

// write fills the file with a random block, larger than those that file systems compress.
func (r *reserve) write() error {
	file, err := os.OpenFile(r.path(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	block := make([]byte, 256<<10)
	_, _ = rand.Read(block) // It never fails.
	for size := 0; size < reserveSize && err == nil; size += len(block) {
		_, err = file.Write(block)
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(r.path())
	}
	return err
}

// spend gives the space back to the disk.
func (r *reserve) spend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = os.Remove(r.path())
	r.held = false
}

// diskFull goes by the text, because bbolt does not wrap the errors of growing a file.
func diskFull(err error) bool {
	return err != nil && (strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error()))
}
