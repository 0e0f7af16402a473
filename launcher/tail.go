package launcher

import (
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/protocol"
)

// TailBytes is how much of the end of a log [LastLines] needs.
const TailBytes = 32 << 10

const (
	tailLines     = 6
	maxLineLength = 400
)

// LastLines returns the end of a log, without the stack frames and routine lines that would crowd out the cause.
func LastLines(log []byte) []string {
	lines := slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || routine().MatchString(line)
	})
	return lines[max(0, len(lines)-tailLines):]
}

// routine matches the frames of Java's and Go's stacks, and what Spark logs at INFO.
var routine = lazy.Regexp(`^\t(at |\.\.\. |/)|^\S+ \S+ INFO |^(goroutine \d|created by |[\w./*()\[\]-]+\(.*\)$)`)

// Quote returns a log's last lines as they may be shown, to follow a sentence.
func Quote(lines []string, redactor conf.Redactor) string {
	if len(lines) == 0 {
		return ""
	}
	text := protocol.LogIntro
	for _, line := range lines {
		line = strings.Join(redactor.Args(strings.Split(line, " ")), " ")
		text += "\n    " + strings.ToValidUTF8(line[:min(len(line), maxLineLength)], "?")
	}
	return text
}
