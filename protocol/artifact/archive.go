package artifact

import (
	"fmt"
	"path/filepath"
	"strings"
)

// A Format is one in which workers unpack archives.
type Format int

// Spark unpacks the same.
const (
	Zip Format = iota + 1
	Tar
	GzippedTar
)

var formats = map[string]Format{".zip": Zip, ".jar": Zip, ".tar": Tar, ".tgz": GzippedTar, ".gz": GzippedTar}

// ArchiveFormat tells an archive's format by the ending of its name.
func ArchiveFormat(name string) (Format, error) {
	if format, known := formats[strings.ToLower(filepath.Ext(name))]; known {
		return format, nil
	}
	return 0, fmt.Errorf("%q must end in .zip, .jar, .tar, .tar.gz or .tgz to be unpacked: rename it, or use --files", name)
}
