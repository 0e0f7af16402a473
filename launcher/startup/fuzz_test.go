package startup

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The input stands for a JVM's class list, an entry's names file, a jar and a name in one.
func FuzzCache(f *testing.F) {
	const class = "a/B.class"
	hash, _ := hashClass(class)
	const manifest = "Class-Path: \r\n"
	for _, statedSize := range []uint64{uint64(len(manifest)), 1 << 62} {
		var jar bytes.Buffer
		writer := zip.NewWriter(&jar)
		entry, _ := writer.CreateRaw(&zip.FileHeader{Name: "META-INF/MANIFEST.MF", CompressedSize64: uint64(len(manifest)), UncompressedSize64: statedSize})
		_, _ = entry.Write([]byte(manifest))
		_, _ = writer.Create("META-INF/versions/9/" + class)
		writer.Close()
		f.Add(jar.Bytes())
	}
	f.Add(binary.BigEndian.AppendUint64(make([]byte, 8), hash))
	f.Add([]byte("a/B id: 1\na/B id: 2\nc/D id: 3 source: x\nscala/tools/E\nhalf"))
	f.Add([]byte(class))
	e := &Entry{Dir: f.TempDir()}
	path := filepath.Join(e.Dir, "1.classes")
	if err := errors.Join(os.WriteFile(filepath.Join(e.Dir, archiveFile), nil, 0o600), os.Symlink(path, e.namesPath(0))); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		defer os.Remove(path)
		list, err := mergeLists(e.Dir)
		defer os.Remove(list)
		merged, _ := os.ReadFile(list)
		lines := slices.Sorted(strings.Lines(string(merged)))
		if count := len(lines); err != nil || count > bytes.Count(data, []byte("\n")) || len(slices.Compact(lines)) != count {
			t.Errorf("the merged list is %q, %v", merged, err)
		}
		if err := e.classCheck()(class); err != nil && !bytes.Contains(data, binary.BigEndian.AppendUint64(nil, hash)) {
			t.Errorf("a class that is not in the names file: %v", err)
		}
		_ = entryNames(path, e.classCheck())
		if name := string(data); !strings.HasPrefix(name, "META-INF/") {
			plain, _ := hashClass(name)
			if versioned, _ := hashClass("META-INF/versions/17/" + name); versioned != plain {
				t.Error("a versioned class has a hash of its own")
			}
		}
	})
}
