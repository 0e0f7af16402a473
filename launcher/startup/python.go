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
	hook := []byte(pyhook.Source(pythonCode))
	dir, err := private.CacheDir(fmt.Sprintf("python/%.6x", sha256.Sum256(hook)))
	if err != nil {
		return
	}
	path := filepath.Join(dir, pyhook.Name)
	if info, err := os.Stat(path); err != nil || info.Size() != int64(len(hook)) {
		draft, err := os.CreateTemp(dir, ".draft-")
		if err != nil {
			return
		}
		defer os.Remove(draft.Name())
		if _, err = draft.Write(hook); errors.Join(err, draft.Close()) != nil || os.Rename(draft.Name(), path) != nil {
			return
		}
	}
	pyhook.Use(env, dir)
}
