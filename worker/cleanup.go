package worker

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/sweep"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

// clean removes artifacts, and the folders of attempts that have ended, until ctx ends.
func (w *Worker) clean(ctx context.Context) {
	c := w.Site.Conf
	policy := sweep.Policy{Interval: conf.CleanupInterval.Get(c), MaxAge: conf.WorkMaxAge.Get(c), MaxSize: int64(conf.WorkMaxSize.Get(c))}
	known := map[string]sweep.Item{} // Such a folder does not change, so each is measured once.
	policy.Every(ctx, func() {
		if w.artifacts.Sweep(artifact.Policy(c), nil); !conf.Cleanup.Get(c) {
			return
		}
		marks, _ := fs.Glob(os.DirFS(w.folder.Path), "*-*/*"+endedSuffix)
		var items []sweep.Item
		for _, mark := range marks {
			path := w.folder.file(strings.TrimSuffix(mark, endedSuffix))
			if _, measured := known[path]; !measured {
				info, err := os.Lstat(path + endedSuffix)
				if err != nil || !w.folder.isMark(path) {
					continue
				}
				known[path] = sweep.Item{Path: path, Size: sizeOf(path), Used: info.ModTime()}
			}
			items = append(items, known[path])
		}
		for _, item := range policy.Surplus(items, time.Now()) {
			w.removal.Lock()
			if err := removeTree(item.Path); err != nil {
				w.Log.Warn().Err(err).Msg("cannot clean a folder")
			} else {
				_ = os.Remove(item.Path + endedSuffix)
				_ = os.Remove(filepath.Dir(item.Path)) // It stays unless it is empty.
				delete(known, item.Path)
			}
			w.removal.Unlock()
		}
	})
}

// sizeOf counts a block for each entry, so that many small folders reach the limit too.
func sizeOf(dir string) (size int64) {
	const block = 4096
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if size += block; err == nil {
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// removeTree also removes what a job has made read-only, as Go does its module cache.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
