// Package startup is the start-up cache. A short Spark job spends most of its time loading classes,
// so Ferro keeps an archive of them, parsed and verified, for each pair of Java and Spark: the JVM's
// class-data sharing. Drivers and executors use the same archive, and so share its memory.
package startup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/jvm"
)

// format is part of every key. Raise it when the files or the training change.
const format = 2

// The files of an entry.
const (
	archiveFile = "classes.jsa"
	namesFile   = "names"
)

// An Entry is the cache's place for one Java and one Spark. It may not have been built.
type Entry struct {
	Dir   string
	java  *install.Java
	spark *install.Spark
}

// For returns the entry for a Java and a Spark as they are on disk now. Any change to either gives
// another entry, so a stale archive is never used.
func For(java *install.Java, spark *install.Spark) (*Entry, error) {
	library := map[string]string{"linux": "libjvm.so", "darwin": "libjvm.dylib"}[runtime.GOOS]
	if _, err := os.Stat(filepath.Join(java.Home, "lib", "j9vm")); err == nil || java.Home == "" {
		return nil, fmt.Errorf("%s is not a HotSpot JVM, which the start-up cache needs: use an OpenJDK build", java.Path)
	}
	dir, err := filepath.EvalSymlinks(spark.JarsDir())
	if err != nil {
		return nil, err
	}
	jars, err := install.ListJars(dir)
	if err != nil {
		return nil, err
	}
	files := []string{filepath.Join(java.Home, "lib", "server", library), filepath.Join(java.Home, "lib", "modules")}
	for _, jar := range jars {
		files = append(files, filepath.Join(dir, jar))
	}
	key := sha256.New()
	fmt.Fprintln(key, format)
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return nil, err
		}
		fmt.Fprintln(key, file, info.Size(), info.ModTime().Unix()) // The JVM checks no finer, and tar keeps no finer.
	}
	root, err := private.CacheDir("startup")
	if err != nil {
		return nil, err
	}
	return &Entry{filepath.Join(root, fmt.Sprintf("%s-%x", spark.Version, key.Sum(nil)[:12])), java, spark}, nil
}

// Ready reports whether the entry is built and safe to use. An archive is code, so it must be this
// user's, and whole.
func (e *Entry) Ready() bool {
	archive, err := os.Lstat(filepath.Join(e.Dir, archiveFile))
	if err != nil || !private.Trusted(archive) {
		return false
	}
	// The JVM trusts an archive's contents. A later write, as by a bad restore, shows in its size.
	_, err = os.Stat(e.namesPath(archive.Size()))
	return err == nil
}

func (e *Entry) namesPath(archiveSize int64) string {
	return filepath.Join(e.Dir, fmt.Sprintf("%s-%d", namesFile, archiveSize))
}

// optionFiles matches the JVM options that read others from a file, which could hold any.
const optionFiles = `-XX:VMOptionsFile|-XX:Flags=|(?:^|\s)@`

// ownSharing matches the JVM options with which the archive would clash or be refused: the user's own
// class-data settings, and those that change the layout of objects, the JDK's classes or how jars are read.
var ownSharing = lazy.Regexp(`-Xshare|SharedArchiveFile|ArchiveClassesAtExit|ArchiveRelocationMode|DumpLoadedClassList|-XX:AOT|-Xlog:[^\s:]*cds|` +
	`-Xbootclasspath|--patch-module|--upgrade-module-path|--limit-modules|java\.system\.class\.loader|jdk\.util\.jar\.|` +
	`-XX:-UseCompressed|UseZGC|ObjectAlignmentInBytes|CompactObjectHeaders|-XX:-CompactStrings|` + optionFiles)

// ownCompiling matches the options of a user who tunes the JVM's compilers.
var ownCompiling = lazy.Regexp(`-XX:[+-]?(Tier|Compil)|-Xint|-Xcomp|` + optionFiles)

func allOptions(c *jvm.Command) string {
	return strings.Join(append([]string{c.Env["JAVA_TOOL_OPTIONS"], c.Env["JDK_JAVA_OPTIONS"], c.Env["_JAVA_OPTIONS"]}, c.Options...), " ")
}

const unlockOptions = "-XX:+UnlockDiagnosticVMOptions"

// maxHeap is about where the JVM stops compressing pointers, and so refuses the archive.
const maxHeap = 31 * conf.GiB

// ErrNotBuilt is why a command runs uncached when building the entry would help.
var ErrNotBuilt = errors.New("it is not built yet")

// Apply makes c use the archive. If that cannot be done without changing what c does, it leaves c
// alone and returns why. dir is where c will run, or "" for here.
func (e *Entry) Apply(c *jvm.Command, dir string) error {
	switch option := ownSharing().FindString(allOptions(c)); {
	case option != "":
		return fmt.Errorf("the JVM option %s rules it out", option)
	case c.Heap > maxHeap:
		return fmt.Errorf("the heap is over %v", maxHeap)
	case !slices.Equal(c.Jars, e.spark.ClassPath()):
		return errors.New("a Spark Connect client has a class path of its own")
	case !e.Ready():
		return ErrNotBuilt
	}
	front, err := e.hideFront(c.Front, dir)
	if err != nil {
		return err
	}
	// Their plain names follow the jars, for code that reads java.class.path itself. The loader skips repeats.
	c.Front, c.Back = front, slices.Concat(c.Front, c.Back)
	options := []string{
		"-XX:SharedArchiveFile=" + filepath.Join(e.Dir, archiveFile),
		// Should the JVM refuse it after all, it must not say so on the application's stdout.
		"-Xlog:cds*=off",
		// At the address that it was made for, the archive needs no patching, and JVMs share its pages.
		unlockOptions, "-XX:ArchiveRelocationMode=0",
	}
	if !strings.Contains(allOptions(c), unlockOptions) {
		options = append(options, "-XX:-UnlockDiagnosticVMOptions")
	}
	c.Options = append(options, c.Options...)
	_ = os.Chtimes(e.Dir, time.Time{}, time.Now()) // for eviction
	return nil
}

// Use speeds up c's start if the settings allow. It returns the entry if that has yet to be built,
// and why c runs uncached, if it does.
func Use(settings *conf.Conf, c *jvm.Command, dir string) (unbuilt *Entry, why error) {
	if !conf.StartupCache.Get(settings) {
		return nil, errors.New(conf.StartupCache.Key + " is false")
	}
	c.HoldJIT = !ownCompiling().MatchString(allOptions(c))
	entry, err := For(c.Java, c.Spark)
	if err != nil {
		return nil, err
	}
	if err = entry.Apply(c, dir); errors.Is(err, ErrNotBuilt) {
		return entry, err
	}
	return nil, err
}
