package worker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
	"github.com/ferro-launch/ferro/worker/unpack"
)

// placeFiles puts a copy of each file in an attempt's folder, and unpacks the archives. It returns what it has made.
func (w *Worker) placeFiles(ctx context.Context, files []*protocol.Artifact, folder string) (made []string, err error) {
	for _, file := range files {
		if err := cmp.Or(artifact.CheckName(file.Name), artifact.CheckName(cmp.Or(file.UnpackAs, file.Name))); err != nil { // F3
			return made, err
		}
		source, err := w.fetch(ctx, file)
		if err != nil {
			return made, err
		}
		target := filepath.Join(folder, file.Name)
		if file.UnpackAs != "" {
			archives, unpacked := filepath.Join(folder, launcher.ArchiveFolder), filepath.Join(folder, file.UnpackAs)
			if err := cmp.Or(os.MkdirAll(archives, 0o700), os.Mkdir(unpacked, 0o700)); err != nil {
				return made, err
			}
			target, made = filepath.Join(archives, file.Name), append(made, archives, unpacked)
			if err := unpack.To(ctx, unpacked, source, file.Name); err != nil {
				return made, fmt.Errorf("cannot unpack the archive for %s: %w", file.UnpackAs, err)
			}
		}
		if err := copyFile(source, target); err != nil {
			return made, err
		}
		made = append(made, target)
	}
	return made, nil
}

// fetch returns the path of an artifact in the worker's store, which it downloads once (F2).
func (w *Worker) fetch(ctx context.Context, a *protocol.Artifact) (string, error) {
	if w.Artifacts != nil {
		if path, have := w.Artifacts.Path(a); have {
			return path, nil
		}
	}
	download := w.downloads.DoChan(a.Digest, func() (any, error) {
		if _, have := w.artifacts.Path(a); have {
			return nil, nil
		}
		// A connection of its own keeps the transfer from delaying heartbeats. Other attempts may be
		// waiting for it too, so it outlives this one.
		return nil, w.client.Persist(w.lifetime, func(error) {}, func(session *protocol.Session) error { return w.artifacts.Download(session, a) })
	})
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case result := <-download:
		if result.Err != nil {
			return "", fmt.Errorf("cannot download %s: %w", a.Name, result.Err)
		}
	}
	path, _ := w.artifacts.Path(a)
	return path, nil
}

// copyFile makes a copy that the job may change or run.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}
