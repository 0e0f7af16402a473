// Package pyhook runs code of Ferro's at the start of Python processes that Spark's JVM starts.
package pyhook

import (
	_ "embed"
	"strings"

	"github.com/ferro-launch/ferro/conf"
)

//go:embed sitecustomize.py
var loader string

// A File is one of those in a hook's folder.
type File struct{ Name, Text string }

// Files returns a hook that runs code, and then leaves the path and the environment as they were. The last file
// needs the others.
func Files(code string) []File { return []File{{"_ferro_hook.py", code}, {"sitecustomize.py", loader}} }

// Use puts the hook in dir ahead of any others of env, unless PYTHONPATH cannot name that folder.
func Use(env conf.Env, dir string) {
	if strings.Contains(dir, ":") {
		return
	} else if others := env["PYTHONPATH"]; others != "" {
		dir += ":" + others
	}
	env["PYTHONPATH"] = dir
}
