package startup

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/ferro-launch/ferro/internal/classfile"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/launcher/install"
)

// HotSpot ignores an archive unless the class path starts with the jars that it was made from, and Spark
// puts its conf folder first. But HotSpot passes over an entry that it cannot stat, while Java's class
// loader reads "DIR/absent/.." as DIR. Spelt that way, an entry keeps its place for every resource. Only
// a class in the archive would wrongly win over one of the same name there, so that is checked.
const hidden = "/.ferro-absent/.."

// maxNames bounds the look through the entries ahead of the jars. More would cost more than it saves.
const maxNames = 50_000

// versioned matches the prefix under which a multi-release jar keeps a class.
var versioned = lazy.Regexp(`^META-INF/versions/\d+/`)

var addsEntries = lazy.Regexp(`(?im)^Class-Path: *\S`)

// hashClass returns the hash of a file's name, if it is a class. It ignores case, as some file systems do.
func hashClass(name string) (uint64, bool) {
	if !strings.HasSuffix(name, ".class") || strings.HasSuffix(name, "module-info.class") {
		return 0, false
	}
	if strings.HasPrefix(name, "META-INF/") {
		name = versioned().ReplaceAllString(name, "")
	}
	hash := fnv.New64a()
	hash.Write([]byte(strings.ToLower(name)))
	return hash.Sum64(), true
}

// index returns the content of the names file: the sorted hashes of the classes in Spark's jars.
func (e *Entry) index() ([]byte, error) {
	var hashes []uint64
	jars, err := classfile.Open(e.spark.Find("")...)
	if err != nil {
		return nil, err
	}
	defer jars.Close()
	for _, jar := range jars {
		for _, file := range jar.File {
			if hash, ok := hashClass(file.Name); ok {
				hashes = append(hashes, hash)
			}
		}
	}
	slices.Sort(hashes)
	return binary.Append(nil, binary.BigEndian, slices.Compact(hashes))
}

// hideFront returns the entries ahead of Spark's jars, spelt so that HotSpot does not see them, or why
// that would change which class a name means. dir is where the JVM will run, or "" for here.
func (e *Entry) hideFront(entries []string, dir string) (spelt []string, err error) {
	check := e.classCheck()
	for _, entry := range entries {
		if dir != "" && !filepath.IsAbs(entry) {
			return nil, fmt.Errorf("%s is ahead of Spark's jars, and files may yet arrive there", entry)
		}
		for _, path := range expand(entry) {
			real, err := filepath.EvalSymlinks(path)
			if errors.Is(err, fs.ErrNotExist) {
				spelt = append(spelt, path)
				continue
			} else if err == nil {
				err = entryNames(real, check)
			}
			if err != nil {
				return nil, fmt.Errorf("%s is ahead of Spark's jars, and %w", path, err)
			}
			spelt = append(spelt, real+hidden)
		}
	}
	return spelt, nil
}

// expand returns the jars that an entry like DIR/* stands for, or else the entry.
func expand(entry string) (paths []string) {
	dir, name := filepath.Split(entry)
	if name != "*" {
		return []string{entry}
	}
	jars, _ := install.ListJars(filepath.Join(dir, "."))
	for _, jar := range jars {
		paths = append(paths, dir+jar)
	}
	return paths
}

// classCheck returns a function that refuses the name of any class of Spark's.
func (e *Entry) classCheck() func(name string) error {
	load := sync.OnceValues(func() ([]byte, error) {
		archive, err := os.Stat(filepath.Join(e.Dir, archiveFile))
		if err != nil {
			return nil, err
		}
		return os.ReadFile(e.namesPath(archive.Size()))
	})
	seen := 0
	return func(name string) error {
		if seen++; seen > maxNames {
			return fmt.Errorf("it has over %d files", maxNames)
		}
		hash, isClass := hashClass(name)
		if !isClass {
			return nil
		}
		index, err := load()
		if _, found := sort.Find(len(index)/8, func(i int) int { return cmp.Compare(hash, binary.BigEndian.Uint64(index[8*i:])) }); found {
			return fmt.Errorf("both have %s", name)
		}
		return err
	}
}

// entryNames visits each name in a folder or a jar.
func entryNames(path string, visit func(name string) error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return folderNames(path, "", visit)
	}
	jar, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer jar.Close()
	if addsEntries().MatchString(classfile.Manifest(jar)) {
		return errors.New("its manifest adds to the class path")
	}
	for _, file := range jar.File {
		if file.Name == "META-INF/INDEX.LIST" {
			return errors.New("its index may add to the class path")
		} else if err := visit(file.Name); err != nil {
			return err
		}
	}
	return nil
}

// folderNames follows links, as Java does. The kernel ends a loop of them.
func folderNames(root, prefix string, visit func(name string) error) error {
	children, err := os.ReadDir(filepath.Join(root, prefix))
	for _, child := range children {
		name := prefix + child.Name()
		if err := visit(name); err != nil {
			return err
		}
		if info, err := os.Stat(filepath.Join(root, name)); err == nil && info.IsDir() {
			if err := folderNames(root, name+"/", visit); err != nil {
				return err
			}
		}
	}
	return err
}
