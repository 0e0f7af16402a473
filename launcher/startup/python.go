package startup

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/launcher/pyhook"
)

//go:embed hook.py
var pythonCode string

// UsePython speeds up the Python processes that are started with env, if the settings allow. It adds a folder to the
// front of their path, which holds a hook and the bytecode that that keeps.
func UsePython(settings *conf.Conf, env conf.Env) {
	if !conf.StartupCache.Get(settings) {
		return
	}
	files := pyhook.Files(pythonCode)
	dir, err := private.CacheDir(fmt.Sprintf("python/%.6x", sha256.Sum256(fmt.Append(nil, files))))
	for _, file := range files {
		if err == nil {
			err = place(filepath.Join(dir, file.Name), file.Text)
		}
	}
	if err == nil {
		pyhook.Use(env, dir)
	}
}

// place makes a file appear whole, unless it is there.
func place(path, text string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(text)) {
		return nil
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
