// Package phaseone answers `ferro class --list CLASS [ARGS...]` for bin/class. It does so as the program starts, so
// as not to pay for initialising the stores and the pages.
package phaseone

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
)

func init() {
	if len(os.Args) >= 3 && os.Args[1] == "class" && os.Args[2] == "--list" {
		os.Exit(list(os.Args[3:]))
	}
}

// list prints the command's arguments and then its own exit code, each ended by NUL.
func list(args []string) (code int) {
	command, err := launcher.CommandList(context.Background(), conf.Environ(), args, say)
	if err != nil {
		say("%v", err)
		command, code = nil, 1
	}
	os.Stdout.WriteString(strings.Join(append(command, fmt.Sprint(code)), "\x00") + "\x00") // The code's absence shows a failed write.
	return code
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "ferro:", strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; "))
}
