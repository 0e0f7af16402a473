package launcher

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/launcher/install"
)

// The input stands for a log, the name of a file and a version.
func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"27/01/02 06:52:51 INFO a\nError: --token x a=é\n\tat b\n\ngoroutine 1\nmain.f(0x1)\n\t/c.go:1\n",
		"file:///a%20b.jar#c", "hdfs://a/b", "a.zip#b", "1.8.0_392", "4.0.0-preview2",
	} {
		f.Add(seed)
	}
	redactor := (&conf.Conf{}).Redactor()
	f.Fuzz(func(t *testing.T, text string) {
		lines := LastLines([]byte(text))
		if len(lines) > tailLines || !slices.Equal(LastLines([]byte(strings.Join(lines, "\n"))), lines) {
			t.Errorf("the last lines are %q", lines)
		}
		if quote := Quote(lines, redactor); !utf8.ValidString(quote) || len(quote) > (tailLines+1)*maxLineLength {
			t.Errorf("the quote is %q", quote)
		}
		if line := install.LastLine([]byte(text)); strings.Contains(line, "\n") || !strings.HasSuffix(strings.TrimSpace(text), line) {
			t.Errorf("the last line is %q", line)
		}

		if path, local := localPath(text); local && strings.HasPrefix(path, "/") {
			if again, _ := localPath((&url.URL{Scheme: "file", Path: path}).String()); again != path {
				t.Errorf("%q came back as %q", path, again)
			}
		}

		if err := (&install.Java{Version: text}).Check(&install.Spark{MinJava: 17}); err != nil && strings.HasPrefix(text, "21.") {
			t.Error(err)
		}
		a, b := text[:len(text)/2], text[len(text)/2:]
		if order := version.Compare(a, b); order != -version.Compare(b, a) || (order == 0) != (a == b) {
			t.Errorf("%q and %q have no one order", a, b)
		}
	})
}
