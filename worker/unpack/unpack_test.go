package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// pack makes an archive of entries: NAME for a file, NAME>TARGET for a link, and NAME=TARGET for a hard one.
func pack(format string, entries ...string) []byte {
	var out bytes.Buffer
	tarred, zipped := tar.NewWriter(&out), zip.NewWriter(&out)
	for _, entry := range entries {
		header, content := &tar.Header{Name: entry, Mode: 0o4755, Size: 4}, "text"
		if name, target, ok := strings.Cut(entry, ">"); ok {
			header, content = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, target
		} else if name, target, ok := strings.Cut(entry, "="); ok {
			header = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}
		}
		if format == ".zip" {
			file := &zip.FileHeader{Name: header.Name}
			file.SetMode(header.FileInfo().Mode())
			must(must(zipped.CreateHeader(file)).Write([]byte(content)))
		} else {
			must(0, tarred.WriteHeader(header))
			must(tarred.Write([]byte(content[:header.Size])))
		}
	}
	if format == ".zip" {
		must(0, zipped.Close())
		return out.Bytes()
	}
	if must(0, tarred.Close()); format == ".tar" {
		return out.Bytes()
	}
	var packed bytes.Buffer
	squeezed := gzip.NewWriter(&packed)
	must(squeezed.Write(out.Bytes()))
	must(0, squeezed.Close())
	return packed.Bytes()
}

// extract returns the folder, and fails if anything beside it has changed.
func extract(t *testing.T, format string, data []byte) (string, error) {
	top := t.TempDir()
	dir, archive := filepath.Join(top, "in"), filepath.Join(top, "archive")
	must(0, os.Mkdir(dir, 0o700))
	must(0, os.WriteFile(archive, data, 0o600))
	err := To(t.Context(), dir, archive, "A"+strings.ToUpper(format))
	if len(must(os.ReadDir(top))) != 2 || !bytes.Equal(must(os.ReadFile(archive)), data) {
		t.Error("it wrote outside its folder")
	}
	return dir, err
}

// Rule F3.
func TestNoEntryWritesOutside(t *testing.T) {
	for _, format := range []string{".zip", ".tar", ".tar.gz", ".tgz"} {
		dir := must(extract(t, format, pack(format, "./bin/python3", "bin/python>python3", "lib>/usr/lib")))
		if mode := must(os.Stat(dir + "/bin/python")).Mode(); mode != fs.FileMode(0o700) {
			t.Errorf("%s: the mode is %v", format, mode)
		}
		for _, entries := range []string{"../x", "/x", "a/../../x", "up>.. up/x", "a>../archive a", "a>. a/b>.. b/x", "a=../archive a"} {
			if _, err := extract(t, format, pack(format, strings.Fields(entries)...)); err == nil && (format != ".zip" || !strings.Contains(entries, "=")) {
				t.Errorf("%s: %s was unpacked", format, entries)
			}
		}
	}
	if _, err := extract(t, ".rar", nil); err == nil || !strings.Contains(err.Error(), "must end in .zip") {
		t.Errorf("got %v", err)
	}
}

func FuzzTo(f *testing.F) {
	for _, format := range []string{".zip", ".tar"} {
		f.Add(format == ".zip", pack(format, "a/b", "c>a", "c/d", "e=a/b"))
	}
	f.Fuzz(func(t *testing.T, zipped bool, data []byte) {
		_, _ = extract(t, map[bool]string{true: ".zip", false: ".tar"}[zipped], data)
	})
}
