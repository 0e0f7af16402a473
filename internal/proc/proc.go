// Package proc reads Linux's /proc.
package proc

import (
	"bytes"
	"os"
	"strconv"
)

// A Stat is the fields that follow the name in the stat file of a process or a thread. It is empty if that has gone.
type Stat [][]byte

// A Field is a place in a Stat: see proc(5).
type Field int

// The fields that Ferro reads.
const (
	Parent      Field = 1
	UserTicks   Field = 11
	SystemTicks Field = 12
)

// ReadStat reads the stat file in a folder.
func ReadStat(dir string) Stat {
	text, _ := os.ReadFile(dir + "/stat")
	return bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:]) // The name may itself hold spaces and brackets.
}

// Number returns a field, and whether there is one.
func (s Stat) Number(field Field) (int, bool) {
	if int(field) >= len(s) {
		return 0, false
	}
	number, err := strconv.Atoi(string(s[field]))
	return number, err == nil
}
