package startup

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/private"
)

//go:embed sitecustomize.py
var pythonHook []byte

// UsePython speeds up the Python processes that are started with env, if the settings allow. It adds a folder to the
// front of their path, which holds sitecustomize.py and the bytecode that that keeps.
func UsePython(settings *conf.Conf, env conf.Env) {
	if !conf.StartupCache.Get(settings) {
		return
	}
	dir, err := private.CacheDir(fmt.Sprintf("python/%.6x", sha256.Sum256(pythonHook)))
	if err != nil || strings.Contains(dir, ":") {
		return
	}
	path := filepath.Join(dir, "sitecustomize.py")
	if info, err := os.Stat(path); err != nil || info.Size() != int64(len(pythonHook)) {
		draft, err := os.CreateTemp(dir, ".draft-")
		if err != nil {
			return
		}
		defer os.Remove(draft.Name())
		if _, err = draft.Write(pythonHook); errors.Join(err, draft.Close()) != nil || os.Rename(draft.Name(), path) != nil {
			return
		}
	}
	if own := env["PYTHONPATH"]; own != "" {
		dir += ":" + own
	}
	env["PYTHONPATH"] = dir
}
