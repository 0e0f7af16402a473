//go:build linux

// Package operate tests the commands and packaging that an operator meets, with the real binary.
package operate

import (
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

// binary is the ferro under test.
var binary = h.Path(".build/ferro-operated")

func TestMain(m *testing.M) { h.Main(m, binary) }

// plain starts a test whose daemons take only free ports.
func plain(t *testing.T) conf.Env {
	t.Parallel()
	return h.Env(t).With(conf.Env{"SPARK_MASTER_PORT": "0", "SPARK_WORKER_WEBUI_PORT": "0"})
}

// up starts `ferro up`, and returns it with the URL that it printed.
func up(t *testing.T, env conf.Env) (*h.Process, string) {
	t.Helper()
	p := h.Start(t, env, binary, "up", "--cores", "2", "--memory", "4g")
	return p, p.Await(`Submit with --master (\S+)\n`)
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in:\n%.3000s", part, text)
	}
}
