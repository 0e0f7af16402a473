package startup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/shim"
)

// A Trainer runs typical jobs in dir, with javaOption given to every JVM.
type Trainer func(ctx context.Context, dir, javaOption string) error

func (e *Entry) root() string { return filepath.Dir(e.Dir) }

// lock admits one builder at a time, whatever it builds.
func (e *Entry) lock() *flock.Flock { return flock.New(filepath.Join(e.root(), ".lock")) }

// Build builds the entry unless it is ready, after waiting for any other builder. Readers see all of
// it or none. Then it evicts other entries, down to maxSize in all.
func (e *Entry) Build(ctx context.Context, train Trainer, maxSize conf.Size) error {
	lock := e.lock()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return e.build(ctx, train, maxSize)
}

func (e *Entry) build(ctx context.Context, train Trainer, maxSize conf.Size) error {
	if e.Ready() {
		return e.evict(maxSize)
	}
	scratch := filepath.Join(e.root(), ".building")
	built := filepath.Join(scratch, "entry")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(built, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := train(ctx, scratch, `-XX:DumpLoadedClassList="`+filepath.Join(scratch, "%p.classes")+`"`); err != nil {
		return err
	}
	archive := filepath.Join(built, archiveFile)
	if err := e.dump(ctx, scratch, archive); err != nil {
		return err
	}
	size, err := seal(archive)
	if err != nil {
		return err
	}
	index, err := e.index()
	if err != nil {
		return err
	}
	names := filepath.Join(built, filepath.Base(e.namesPath(size)))
	if err := os.WriteFile(names, index, 0o600); err != nil {
		return err
	}
	if _, err := seal(names); err != nil {
		return err
	}
	if total := conf.Size(size + int64(len(index))); total > maxSize {
		return fmt.Errorf("the archive takes %dm, and %s is %v: raise that, or turn the cache off", total.MiB()+1, conf.StartupCacheSize.Key, maxSize)
	}
	if err := errors.Join(os.RemoveAll(e.Dir), os.Rename(built, e.Dir)); err != nil {
		return err
	}
	return e.evict(maxSize)
}

// seal puts a file on disk and makes it read-only. It returns its size.
func seal(path string) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), errors.Join(file.Chmod(0o400), file.Sync())
}

// listID is a number that later JVMs put after each class, and that would clash between two lists.
var listID = lazy.Regexp(` id: \d+$`)

// mergeLists joins the class lists in dir. It leaves out classes that other loaders made, and the
// Scala compiler's, which only a shell needs.
func mergeLists(dir string) (string, error) {
	lists, _ := fs.Glob(os.DirFS(dir), "*.classes")
	var merged strings.Builder
	seen := map[string]bool{}
	for _, list := range lists {
		content, err := os.ReadFile(filepath.Join(dir, list))
		if err != nil {
			return "", err
		}
		lines := strings.Split(string(content), "\n")
		for _, line := range lines[:len(lines)-1] { // A JVM that was killed may leave half a line.
			line = listID().ReplaceAllString(line, "")
			if !seen[line] && !strings.Contains(line, " source: ") && !strings.Contains(line, "scala/tools/") {
				seen[line] = true
				merged.WriteString(line + "\n")
			}
		}
	}
	path := filepath.Join(dir, "merged")
	return path, os.WriteFile(path, []byte(merged.String()), 0o600)
}

// dump has the JVM write an archive of the classes that training loaded, and checks that it takes it.
func (e *Entry) dump(ctx context.Context, scratch, archive string) error {
	list, err := mergeLists(scratch)
	if err != nil {
		return err
	}
	// Spark names one jar twice. Java 21 drops the repeat from the archive's class path, and then finds
	// that it differs from the real one, unless the two are spelt differently here.
	spelt := e.spark.ClassPath()
	if len(spelt) > 1 {
		spelt[0] = filepath.Dir(spelt[0]) + "/./" + filepath.Base(spelt[0])
	}
	// Later JVMs use an archive only under the modules that it was made with.
	options := slices.DeleteFunc(slices.Clone(e.spark.ModuleOptions), func(o string) bool { return !strings.HasPrefix(o, "--add-modules") })
	options = append(options, "-Xmx1g", "-XX:SharedArchiveFile="+archive)
	if err := e.runJava(ctx, scratch, append(options, "-Xshare:dump", "-XX:SharedClassListFile="+list, "-cp", strings.Join(spelt, ":"))); err != nil {
		return fmt.Errorf("cannot write the archive: %w", err)
	}
	if err := e.runJava(ctx, scratch, append(options, "-Xshare:on", "-cp", scratch+hidden+":"+strings.Join(e.spark.ClassPath(), ":"), "-version")); err != nil {
		return fmt.Errorf("the JVM refuses its own archive: %w", err)
	}
	return nil
}

func (e *Entry) runJava(ctx context.Context, dir string, args []string) error {
	output, exit, err := shim.Output(ctx, shim.Spec{Path: e.java.Path, Args: append([]string{e.java.Path}, args...), Dir: dir})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("java %v: %s", exit, install.LastLine(output))
	}
	return err
}

// evict removes the entries that were used longest ago, but never this one. A JVM that has an archive
// open keeps it.
func (e *Entry) evict(maxSize conf.Size) error {
	others, err := os.ReadDir(e.root())
	if err != nil {
		return err
	}
	var entries []fs.FileInfo
	for _, other := range others {
		if info, err := other.Info(); err == nil && !strings.HasPrefix(other.Name(), ".") && other.Name() != filepath.Base(e.Dir) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := sizeOf(e.Dir)
	for _, entry := range entries {
		dir := filepath.Join(e.root(), entry.Name())
		if total += sizeOf(dir); total > maxSize {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

func sizeOf(dir string) (size conf.Size) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += conf.Size(info.Size())
		}
	}
	return size
}
