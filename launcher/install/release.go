package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/internal/private"
)

// Progress tells the user of something slow.
type Progress func(format string, args ...any)

var versionForm = lazy.Regexp(`^\d+\.\d+\.\d+[\w.]*$`)

// Release returns the home of a Spark release in Ferro's cache, and installs it on first use.
func Release(ctx context.Context, version string, progress Progress) (string, error) {
	if !versionForm().MatchString(version) {
		return "", fmt.Errorf("--spark-version %q is not a release: give all three numbers, such as 4.1.2", version)
	}
	cache, err := private.CacheDir("spark")
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, version)
	err = once(ctx, home, func() error {
		scratch := filepath.Join(cache, ".installing")
		if err := os.RemoveAll(scratch); err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		found, err := download(ctx, version, scratch, progress)
		if err != nil {
			return err
		}
		if _, err := LoadSpark(found); err != nil {
			return err
		}
		return os.Rename(found, home)
	})
	if err != nil {
		return "", fmt.Errorf("cannot install Spark %s: %w", version, err)
	}
	return home, nil
}

// Releases returns the home of each release in Ferro's cache.
func Releases() (homes []string) {
	cache, err := private.CacheDir("spark")
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if versionForm().MatchString(entry.Name()) {
			homes = append(homes, filepath.Join(cache, entry.Name()))
		}
	}
	return homes
}

// once calls create unless path exists. One installation runs at a time, across processes.
func once(ctx context.Context, path string, create func() error) error {
	if exists(path) {
		return nil
	}
	cache, err := private.CacheDir("spark")
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cache, ".lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if exists(path) {
		return nil
	}
	return create()
}

// download fetches the pyspark package, which is a whole Spark, into dir. It returns the package's folder.
func download(ctx context.Context, version, dir string, progress Progress) (string, error) {
	if conda := findConda(); conda != "" {
		progress("installing Spark %s with %s", version, filepath.Base(conda))
		// Python is there only because a package needs one to say where site-packages is.
		if err := condaCreate(ctx, conda, dir, "--no-deps", "pyspark=="+version, "python"); err != nil {
			return "", err
		}
		found, _ := fs.Glob(os.DirFS(dir), "lib/python*/site-packages/pyspark")
		if len(found) == 0 {
			return "", fmt.Errorf("%s installed no pyspark: try another package manager", conda)
		}
		return filepath.EvalSymlinks(filepath.Join(dir, found[0]))
	}
	for _, pip := range []string{"pip3", "pip"} {
		if _, err := exec.LookPath(pip); err == nil {
			progress("installing Spark %s with %s", version, pip)
			return filepath.Join(dir, "pyspark"), run(ctx, pip, "install", "--quiet", "--no-deps", "--target", dir, "pyspark=="+version)
		}
	}
	return "", errors.New("no micromamba, mamba, conda or pip is on PATH: install one, or set SPARK_HOME and drop --spark-version")
}

func findConda() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func condaCreate(ctx context.Context, conda, prefix string, args ...string) error {
	return run(ctx, conda, append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, args...)...)
}

func run(ctx context.Context, program string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%s): check that the release exists and that the network is up", filepath.Base(program), LastLine(output))
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
