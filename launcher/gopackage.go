package launcher

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/launcher/install"
)

func isGoPackage(dir string) bool {
	sources, _ := fs.Glob(os.DirFS(dir), "*.go")
	return len(sources) > 0
}

// goBinary returns where a package is built. The place is always the same, so that Go can see that the
// binary is up to date.
func goBinary(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	cache, err := private.CacheDir(fmt.Sprintf("go/%.8x", sha256.Sum256([]byte(dir))))
	return filepath.Join(cache, filepath.Base(dir)), err
}

// buildGo builds a main package. If it does not compile, it shows the compiler's messages.
func buildGo(ctx context.Context, env conf.Env, dir string, show install.Progress) error {
	if _, err := exec.LookPath("go"); err != nil {
		return fmt.Errorf("%s is a Go package, and no go is on PATH: install Go, or submit a built binary", dir)
	}
	binary, err := goBinary(dir)
	if err != nil {
		return err
	}
	lock := flock.New(binary + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	build := exec.CommandContext(ctx, "go", "build", "-buildmode=exe", "-o", binary, ".")
	build.Dir, build.Env = dir, env.With(conf.Env{"GOOS": "", "GOARCH": ""}).List()
	if output, err := build.CombinedOutput(); err != nil {
		show("%s", strings.TrimSpace(string(output)))
		return fmt.Errorf("%s does not build as a Go main package: mend what Go reports above", dir)
	}
	return nil
}

// UsesDriverrt reports whether a program can start a Go driver. Even a stripped binary names its functions.
func UsesDriverrt(path string) bool {
	if _, err := buildinfo.ReadFile(path); err != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	name := bytes.Join([][]byte{[]byte("ferro/driverrt"), []byte("Start")}, []byte(".")) // This program must not hold it whole.
	for in := bufio.NewReaderSize(file, 256<<10); ; {
		window, err := in.Peek(in.Size())
		if found := bytes.Contains(window, name); found || err != nil {
			return found
		}
		_, _ = in.Discard(len(window) - len(name))
	}
}
