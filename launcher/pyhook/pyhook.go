// Package pyhook runs code of Ferro's at the start of Python processes that Spark's JVM starts.
package pyhook

import (
	_ "embed"
	"strings"

	"github.com/ferro-launch/ferro/conf"
)

// Name is that of a hook's file, which Python imports as it starts.
const Name = "sitecustomize.py"

//go:embed leave.py
var leave string

// Source returns the text of a hook that runs code, and then leaves the path and the environment as they were.
func Source(code string) string { return code + "\n" + leave }

// Use puts the hook in dir ahead of any others of env, unless PYTHONPATH cannot name that folder.
func Use(env conf.Env, dir string) {
	if strings.Contains(dir, ":") {
		return
	} else if others := env["PYTHONPATH"]; others != "" {
		dir += ":" + others
	}
	env["PYTHONPATH"] = dir
}
