// Package private gives Ferro folders that only this user can touch.
package private

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// CacheDir returns the named folder of Ferro's cache, which it creates.
func CacheDir(name string) (string, error) { return userDir("XDG_CACHE_HOME", ".cache", name) }

// StateDir returns the folder for daemons' state, which it creates.
func StateDir() (string, error) { return userDir("XDG_STATE_HOME", ".local/state", "") }

// userDir follows the XDG rules. A user with no usable home gets a folder under TMPDIR.
func userDir(variable, underHome, name string) (string, error) {
	var roots []string
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		roots = append(roots, filepath.Join(base, "ferro"))
	} else {
		if home := os.Getenv("HOME"); filepath.IsAbs(home) && exists(home) {
			roots = append(roots, filepath.Join(home, underHome, "ferro"))
		}
		roots = append(roots, filepath.Join(os.TempDir(), fmt.Sprintf("ferro-%d-%s", os.Geteuid(), filepath.Base(underHome))))
	}
	var err error
	for _, root := range roots {
		if err = claim(root); err == nil {
			dir := filepath.Join(root, name)
			return dir, os.MkdirAll(dir, 0o700)
		}
	}
	return "", fmt.Errorf("%w: set %s to a folder that you own", err, variable)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// claim makes dir if need be, and fails unless both it and any link to it are this user's.
func claim(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	link, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if !mine(link) || !mine(info) {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return os.Chmod(dir, 0o700)
	}
	return nil
}

func mine(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// Trusted reports whether a file is this user's, and no one else can change it.
func Trusted(info fs.FileInfo) bool { return mine(info) && info.Mode().Perm()&0o022 == 0 }

// A Folder is a daemon's folder, locked until Close or the end of the process.
type Folder struct {
	Path string
	lock *flock.Flock
}

var errLocked = errors.New("another daemon is using it")

// handover is how long a daemon that is exiting may take to let go of its folder.
const handover = 250 * time.Millisecond

// Lock creates and locks the folder at path.
func Lock(path string) (*Folder, error) { return lockAny(path) }

// LockFree locks one of name, name-2 and so on in [StateDir], so that several daemons can run with no settings. It
// takes the free one that was used last, whose work a daemon that restarts must go on with, or else a new one.
func LockFree(name string) (*Folder, error) {
	state, err := StateDir()
	if err != nil {
		return nil, err
	}
	nth := func(n int) string {
		return filepath.Join(state, strings.TrimSuffix(fmt.Sprintf("%s-%d", name, n), "-1"))
	}
	var existing []string
	for exists(nth(len(existing) + 1)) {
		existing = append(existing, nth(len(existing)+1))
	}
	slices.SortStableFunc(existing, func(x, y string) int { return lastUse(y).Compare(lastUse(x)) })
	folder, err := lockAny(existing...)
	for n := len(existing) + 1; errors.Is(err, errLocked); n++ {
		folder, err = lock(nth(n))
	}
	return folder, err
}

func lastUse(dir string) (last time.Time) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// lockAny locks the first of the folders that is free, or soon will be.
func lockAny(paths ...string) (folder *Folder, err error) {
	err = errLocked
	for began := time.Now(); len(paths) > 0 && time.Since(began) < handover; time.Sleep(5 * time.Millisecond) {
		for _, path := range paths {
			if folder, err = lock(path); !errors.Is(err, errLocked) {
				return folder, err
			}
		}
	}
	return nil, err
}

func lock(path string) (*Folder, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	folder := &Folder{path, flock.New(filepath.Join(path, "ferro.lock"))}
	if err == nil {
		var locked bool
		if locked, err = folder.lock.TryLock(); locked {
			return folder, nil
		} else if err == nil {
			err = errLocked
		}
	}
	return nil, fmt.Errorf("cannot use the folder %s: %w", path, err)
}

// Close releases the folder.
func (f *Folder) Close() error { return f.lock.Close() }
