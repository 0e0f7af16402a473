// Package unpack extracts the archives that Spark does, and lets no entry write outside its folder.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ferro-launch/ferro/protocol/artifact"
)

// The limits on what one archive holds. A Python environment with CUDA is a tenth of each.
const (
	maxBytes   = 100 << 30
	maxEntries = 2_000_000
)

// To extracts the archive at path into dir. The ending of name tells its format.
func To(ctx context.Context, dir, path, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	u := &unpacker{ctx: ctx, root: root}
	format, err := artifact.ArchiveFormat(name)
	switch format {
	case artifact.Zip:
		return u.zip(file)
	case artifact.Tar:
		return u.tar(file)
	case artifact.GzippedTar:
		plain, err := gzip.NewReader(file)
		if err != nil {
			return err
		}
		return u.tar(plain)
	}
	return err
}

type unpacker struct {
	ctx            context.Context
	root           *os.Root
	bytes, entries int64
}

func (u *unpacker) zip(file *os.File) error {
	size, _ := file.Seek(0, io.SeekEnd)
	archive, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: entry.Name, Typeflag: tar.TypeReg, Mode: int64(entry.Mode().Perm()), Size: int64(min(entry.UncompressedSize64, maxBytes+1))}
		if entry.Mode().IsDir() {
			header.Typeflag = tar.TypeDir
		} else if entry.Mode()&fs.ModeSymlink != 0 {
			target, _ := io.ReadAll(io.LimitReader(content, 4096))
			header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
		}
		if err := cmp.Or(u.add(header, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) tar(in io.Reader) error {
	for archive := tar.NewReader(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		} else if err := u.add(header, archive); err != nil {
			return err
		}
	}
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	name := filepath.Clean(header.Name)
	if u.bytes, u.entries = u.bytes+min(header.Size, maxBytes+1), u.entries+1; u.bytes > maxBytes || u.entries > maxEntries {
		return errors.New("it holds over 100 GiB or 2,000,000 entries: put that much on the workers instead")
	} else if !filepath.IsLocal(name) {
		return fmt.Errorf("its entry %.200q is outside its folder: pack it again with relative names", header.Name)
	}
	err := cmp.Or(u.ctx.Err(), u.root.MkdirAll(filepath.Dir(name), 0o700))
	switch kind := header.Typeflag; {
	case err != nil:
	case kind == tar.TypeDir:
		err = u.root.MkdirAll(name, 0o700)
	case kind == tar.TypeSymlink:
		_ = u.root.Remove(name) // A later entry replaces an earlier one.
		err = u.root.Symlink(header.Linkname, name)
	case kind == tar.TypeLink:
		_ = u.root.Remove(name)
		err = u.root.Link(header.Linkname, name)
	case kind == tar.TypeReg || kind == tar.TypeGNUSparse:
		var file *os.File
		if file, err = u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fs.FileMode(header.Mode)&0o700|0o600); err == nil {
			_, err = io.Copy(file, content)
			err = cmp.Or(err, file.Close())
		}
	}
	if err != nil {
		return fmt.Errorf("its entry %.200q: %w", header.Name, err)
	}
	return nil
}
