package worker

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/protocol"
)

// programSpec returns the command of an executor that is an artifact, with more variables. It puts the
// command's files in folder, until the executor ends.
func (w *Worker) programSpec(ctx context.Context, start *protocol.StartExecutor, folder string, more conf.Env) (shim.Spec, error) {
	command := start.Command
	program, err := w.fetch(ctx, command.Program)
	if err != nil {
		return shim.Spec{}, err
	}
	env := w.Site.Env.ForChild().With(more).With(conf.Env{"SPARK_LOCAL_IP": w.bindHost}).With(command.Environment)
	spec := shim.Spec{Path: program, Args: append([]string{command.Program.Name}, start.Arguments()...), Env: env.List()}
	for _, file := range command.Files {
		if !filepath.IsLocal(file.Name) || file.Name != filepath.Base(file.Name) { // F3
			return spec, fmt.Errorf("%q is not a plain file name", file.Name)
		}
		source, err := w.fetch(ctx, file)
		if err == nil {
			err = copyFile(source, filepath.Join(folder, file.Name))
		}
		if err != nil {
			return spec, err
		}
		spec.Remove = append(spec.Remove, filepath.Join(folder, file.Name))
	}
	return spec, nil
}

// fetch returns the path of an artifact in the worker's store, which it downloads once (F2).
func (w *Worker) fetch(ctx context.Context, a *protocol.Artifact) (string, error) {
	download := w.downloads.DoChan(a.Digest, func() (any, error) {
		if _, have := w.artifacts.Path(a); have {
			return nil, nil
		}
		// A connection of its own keeps the transfer from delaying heartbeats. Other executors may be
		// waiting for it too, so it outlives this one.
		session, err := protocol.Connect(context.WithoutCancel(ctx), w.Masters)
		if err != nil {
			return nil, err
		}
		defer session.Close()
		return nil, w.artifacts.Download(session, a)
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
	defer target.Close()
	_, err = io.Copy(target, source)
	return err
}
