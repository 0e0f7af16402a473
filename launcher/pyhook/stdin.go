package pyhook

import (
	_ "embed"
	"path/filepath"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/shim"
)

//go:embed stdin.py
var stdin string

// PassStdin changes the spec of a JVM, whose variables are env, so that the Python driver which it starts takes its
// stdin. dir is a private folder.
func PassStdin(spec *shim.Spec, env conf.Env, dir string) {
	Use(env, dir)
	spec.Env, spec.StdinSocket = env.List(), filepath.Join(dir, "stdin")
	for _, file := range Files(stdin) {
		spec.Files[filepath.Join(dir, file.Name)] = file.Text
	}
}
